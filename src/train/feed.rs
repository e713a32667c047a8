//! Prepares batches on other threads, ahead of the device.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use rand::RngExt;
use rayon::prelude::*;

use crate::data::sample::{table_rows, triples_by_head, triplets};
use crate::data::{Pairs, Triple, rng};
use crate::gpu::Profile;
use crate::models::TRIPLES_PER_STEP;
use crate::ops::{Batch, BatchShape, Step, TripleBatch, adam_clock};

/// Keeps the shaders' seeds apart from the samplers' generators.
const SHADERS: u64 = 202;
/// Samples prepared at a time, which bounds the memory that waiting batches take.
const SAMPLES_AHEAD: usize = 1 << 21;

/// An epoch's work, in the order in which it comes.
pub enum Work {
    TransE(TripleBatch),
    Views(Step),
    Pairs(Batch),
    End,
}

/// Everything that decides the batches.
pub struct Schedule {
    pub profile: Profile,
    pub shape: BatchShape,
    pub pairs: Arc<Pairs>,
    /// Empty without TransE.
    pub triples: Vec<Triple>,
    pub lr: f64,
    pub seed: u64,
}

impl Schedule {
    /// Main steps in an epoch.
    pub fn steps(&self) -> usize {
        self.pairs.len().div_ceil(self.shape.pairs)
    }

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
        let triples = triples_by_head(&self.triples, self.seed, epoch);
        let (steps, transe_steps) = (self.steps(), triples.len().div_ceil(TRIPLES_PER_STEP));
        // Updates before this epoch: of rows that only the main steps move, and of those that TransE moves too.
        let before = [steps, steps + transe_steps].map(|per_epoch| ((epoch - 1) * per_epoch) as u64);
        let (shape, views) = (&self.shape, self.views(epoch));

        let work = |index: usize| match index.checked_sub(transe_steps + 1) {
            None if index == transe_steps => Work::Views(views),
            None => {
                let row = |node: u32| shape.users as u32 + node;
                let samples = triples[index * TRIPLES_PER_STEP..].iter().take(TRIPLES_PER_STEP);
                let samples = samples.map(|&(t, other)| [row(t.head), row(t.tail), row(other), t.relation]);
                let mut batch = TripleBatch::new(&self.profile, samples.collect());
                batch.step.second_adam = adam_clock(self.lr, before[1] + index as u64 + 1);
                Work::TransE(batch)
            }
            Some(step) if step == steps => Work::End,
            Some(step) => {
                let places = step * shape.pairs..self.pairs.len().min((step + 1) * shape.pairs);
                let samples = triplets(&self.pairs, shape.items, self.seed, epoch, places);
                let [users, items] = table_rows([shape.users, shape.items], shape.drawn(), self.seed, epoch, step);
                let mut batch = Batch::new(&self.profile, shape, &samples, [&users, &items]);
                batch.step = Step {
                    seed: rng(self.seed, &[SHADERS, epoch as u64, step as u64]).random(),
                    epoch_seed: views.epoch_seed,
                    stamp: ((before[0] + step as u64) % u64::from(u32::MAX)) as u32 + 1,
                    adam: adam_clock(self.lr, before[0] + step as u64 + 1),
                    second_adam: adam_clock(self.lr, before[1] + (transe_steps + step) as u64 + 1),
                    ..batch.step
                };
                Work::Pairs(batch)
            }
        };
        let total = transe_steps + steps + 2;
        (0..total).step_by(ahead).all(|first| {
            let ready: Vec<_> = (first..total.min(first + ahead)).into_par_iter().map(work).collect();
            ready.into_iter().all(|work| sender.send(work).is_ok())
        })
    }
}
