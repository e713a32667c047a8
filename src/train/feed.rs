//! Prepares batches on other threads, ahead of the device.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use rand::RngExt;
use rayon::prelude::*;

use crate::data::sample::{table_rows, triplets};
use crate::data::{Pairs, rng};
use crate::models::{Sampler, Upload};
use crate::ops::{Batch, BatchShape, Step, adam_clock};

/// Keeps the shaders' seeds apart from the samplers' generators.
const SHADERS: u64 = 202;
/// Samples prepared at a time, which bounds the memory that waiting batches take.
const SAMPLES_AHEAD: usize = 1 << 21;

/// An epoch's work, in the order in which it comes.
pub enum Work {
    /// A step of the model's auxiliary pass.
    Auxiliary(Upload),
    /// The seed from which the epoch's views are drawn.
    Views(Step),
    /// A main step.
    Pairs(Batch),
    End,
}

/// Everything that decides the batches.
#[derive(Clone)]
pub struct Schedule {
    pub shape: BatchShape,
    /// Main steps in an epoch.
    pub steps: usize,
    pub pairs: Arc<Pairs>,
    /// The batches of the model's auxiliary pass, if it has one.
    pub auxiliary: Option<Arc<dyn Sampler>>,
    pub lr: f64,
    pub seed: u64,
}

impl Schedule {
    /// Starts preparing the work of `epoch` and all after it. The thread ends when the receiver is dropped.
    pub fn feed(self: &Arc<Self>, epoch: usize) -> Receiver<Work> {
        let ahead = (SAMPLES_AHEAD / self.shape.pairs).clamp(1, 4 * rayon::current_num_threads());
        let ((sender, receiver), schedule) = (sync_channel(ahead), self.clone());
        std::thread::spawn(move || (epoch..).all(|epoch| schedule.send(epoch, ahead, &sender)));
        receiver
    }

    /// What the shaders need to draw an epoch's views.
    pub fn views(&self, epoch: usize) -> Step {
        Step { epoch_seed: rng(self.seed, &[SHADERS, epoch as u64]).random(), ..Step::default() }
    }

    /// Sends one epoch, counting from 1, and says whether anyone is still listening.
    fn send(&self, epoch: usize, ahead: usize, sender: &SyncSender<Work>) -> bool {
        let steps = self.steps;
        let auxiliary_steps = self.auxiliary.as_ref().map_or(0, |sampler| sampler.steps());
        let auxiliary = self.auxiliary.as_ref().map(|sampler| sampler.epoch(epoch));
        // Updates before this epoch: of rows that only the main steps move, and of those that both kinds move.
        let before = [steps, steps + auxiliary_steps].map(|per_epoch| ((epoch - 1) * per_epoch) as u64);
        let (shape, views) = (&self.shape, self.views(epoch));

        let work = |index: usize| match index.checked_sub(auxiliary_steps + 1) {
            None => match auxiliary.as_ref().filter(|_| index < auxiliary_steps) {
                Some(batch) => Work::Auxiliary(batch(index, adam_clock(self.lr, before[1] + index as u64 + 1))),
                None => Work::Views(views),
            },
            Some(step) if step == steps => Work::End,
            Some(step) => {
                let places = step * shape.pairs..self.pairs.len().min((step + 1) * shape.pairs);
                let samples = triplets(&self.pairs, shape.items, self.seed, epoch, places);
                let [users, items] = table_rows([shape.users, shape.items], shape.drawn(), self.seed, epoch, step);
                let mut batch = Batch::new(shape, &samples, [&users, &items]);
                batch.step = Step {
                    seed: rng(self.seed, &[SHADERS, epoch as u64, step as u64]).random(),
                    epoch_seed: views.epoch_seed,
                    stamp: ((before[0] + step as u64) % u64::from(u32::MAX)) as u32 + 1,
                    adam: adam_clock(self.lr, before[0] + step as u64 + 1),
                    second_adam: adam_clock(self.lr, before[1] + (auxiliary_steps + step) as u64 + 1),
                    ..batch.step
                };
                Work::Pairs(batch)
            }
        };
        let total = auxiliary_steps + steps + 2;
        (0..total).step_by(ahead).all(|first| {
            let ready: Vec<_> = (first..total.min(first + ahead)).into_par_iter().map(work).collect();
            ready.into_iter().all(|work| sender.send(work).is_ok())
        })
    }
}
