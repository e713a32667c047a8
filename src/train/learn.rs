//! Training the learned model for each stage, with checkpoints, an estimate and a deadline.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::carry::split_vectors;
use super::count::Selection;
use super::events::{Observer, Status, duration};
use super::judge::Panel;
use super::{Control, Event, Fit, Fitted, Judge, Phase, Progress, budget};
use crate::data::{Dataset, Split, Stage};
use crate::gpu::Gpu;
use crate::models::{Learner, Work};
use crate::score::Vectors;
use crate::{Error, Result, Tensor, Tensors, option};

/// Training runs this many times as long as the last checkpoint took before it writes another.
const CHECKPOINT_SPACING: u32 = 20;
/// A fit that goes on from the one before has this share of the best epoch's number.
const CONTINUING_SHARE: f64 = 0.2;
/// The estimate from counted work weighs as much as this many measured seconds.
const ESTIMATE_WEIGHT: f64 = 0.5;

/// Where learning stands: all that continuing it needs.
#[derive(Default)]
pub(crate) struct State {
    /// The epochs of each fit that has begun; the last is under way.
    pub phases: Vec<Progress>,
    /// The snapshot of the fit that is under way.
    pub current: Tensors,
    /// The final vectors and messages of the earlier fits, named by [`kept_name`].
    pub kept: Tensors,
}

/// The name under which a finished fit's table is kept.
pub(crate) fn kept_name(fit: usize, table: &str) -> String {
    format!("{fit}.{table}")
}

/// The time by which learning must end.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    pub at: Instant,
    /// Whether to give up in the middle of an epoch, because there is a run to fall back on.
    pub is_hard: bool,
}

/// Stores a checkpoint.
pub(crate) type Keeper<'a> = &'a mut dyn FnMut(&State) -> Result<()>;

/// The training of one learned model.
pub(crate) struct Learning<'a> {
    pub gpu: &'a Gpu,
    pub learner: &'a Learner,
    pub data: &'a Dataset,
    pub split: &'a Split,
    pub cutoffs: &'a [usize],
    /// The fits to make.
    pub stages: &'a [(Phase, Stage)],
    /// See [`super::Stages::continues`].
    pub continues: bool,
    /// The paths that the model is blended with, which then judge its epochs.
    pub paths: Option<&'a Selection>,
    pub deadline: Option<Deadline>,
}

/// What learning gave.
pub(crate) struct Learned {
    /// The epochs of the first fit, from which the best was chosen.
    pub history: Progress,
    /// The last fit.
    pub last: Fitted,
    kept: Tensors,
    fits: usize,
    users: usize,
}

impl Learned {
    /// The vectors of this fit, or of the last if there were fewer.
    pub fn vectors(&self, fit: usize) -> Result<Vectors> {
        if fit + 1 >= self.fits {
            return Ok(split_vectors(&self.last.vectors, self.last.messages.clone(), self.users));
        }
        let finals = self.kept.get(&kept_name(fit, "vectors")).filter(|it| it.rows() == self.last.vectors.rows());
        let finals = finals.ok_or_else(|| Error::run("the checkpoint lacks the vectors of an earlier fit"))?;
        // A checkpoint in format 1 has no messages, which the test does not need.
        let none = || Tensor { width: finals.width, values: vec![0.0; self.last.messages.values.len()] };
        Ok(split_vectors(finals, self.kept.get(&kept_name(fit, "messages")).cloned().unwrap_or_else(none), self.users))
    }
}

/// The seconds that an epoch takes: first by counted work, and then more and more as measured.
struct Pace {
    estimate: f64,
    started: Instant,
    epochs_done: f64,
}

impl Pace {
    fn epoch_seconds(&self, under_way: f64) -> f64 {
        let measured = self.started.elapsed().as_secs_f64();
        (measured + ESTIMATE_WEIGHT) / (self.epochs_done + under_way + ESTIMATE_WEIGHT / self.estimate)
    }
}

impl Learning<'_> {
    /// Makes whatever fits `state` has left. Returns `None` if a hard deadline passed first.
    pub fn run(
        &self,
        mut state: State,
        observer: &mut Observer,
        mut keeper: Option<Keeper>,
    ) -> Result<Option<Learned>> {
        let (mut estimate, mut earlier) = (None, None);
        let mut index = state.phases.len().clamp(1, self.stages.len()) - 1;
        loop {
            let Some(fitted) = self.fit(index, earlier.take(), &mut estimate, &mut state, observer, &mut keeper)?
            else {
                return Ok(None);
            };
            if index + 1 == self.stages.len() {
                let (fits, users) = (self.stages.len(), self.data.users.len());
                let history = state.phases.swap_remove(0);
                return Ok(Some(Learned { history, last: fitted, kept: state.kept, fits, users }));
            }
            state.kept.insert(kept_name(index, "vectors"), fitted.vectors);
            state.kept.insert(kept_name(index, "messages"), fitted.messages);
            earlier = self.continues.then_some(fitted.weights);
            index += 1;
        }
    }

    /// Tells the observer how long learning may take, and returns the seconds expected of an epoch.
    fn estimate(&self, work: &Work, observer: &mut Observer) -> Result<f64> {
        let estimate = budget::seconds(self.gpu, work) + if self.paths.is_some() { budget::JUDGING_S } else { 0.0 };
        let epochs = self.learner.settings.common().epochs;
        let all = epochs + (self.stages.len() - 1) * self.later_epochs(epochs);
        let more = if all > epochs { format!(", and {} to refit", all - epochs) } else { String::new() };
        let in_all = duration((estimate * all as f64).min(self.seconds_left().max(estimate)));
        let each = duration(estimate);
        observer.info(format!("estimate: {each} an epoch; up to {epochs} epochs{more}, so at most {in_all}"))?;
        Ok(estimate)
    }

    /// The epochs of each later fit, if the first one's best is this.
    fn later_epochs(&self, best: usize) -> usize {
        if self.continues { (CONTINUING_SHARE * best as f64).ceil() as usize } else { best }
    }

    /// Makes one fit: from its checkpoint if there is one, or else from any `earlier` weights. The first also makes the
    /// `estimate`.
    fn fit(
        &self,
        index: usize,
        earlier: Option<Tensors>,
        estimate: &mut Option<f64>,
        state: &mut State,
        observer: &mut Observer,
        keeper: &mut Option<Keeper>,
    ) -> Result<Option<Fitted>> {
        let (phase, stage) = self.stages[index];
        let panel = Panel::new(self.split, self.cutoffs);
        let (judge, epochs) = match state.phases.first().and_then(Progress::best) {
            Some(best) if phase != Phase::Select => (Judge::Nobody, self.later_epochs(best.epoch)),
            _ => (panel.judge(self.gpu, self.paths), self.learner.settings.common().epochs),
        };
        observer.status("preparing the adapter", 0.0)?;
        let pairs = Arc::new(self.data.log(self.split, stage).likes.pairs);
        let mut fit = Fit::new(self.gpu, self.learner, self.data, pairs, judge, epochs)?;
        let estimate = *estimate.insert(estimate.map_or_else(|| self.estimate(&fit.work(), observer), Ok)?);
        match state.phases.get(index) {
            Some(progress) => fit.restore(progress.clone(), std::mem::take(&mut state.current))?,
            None => {
                self.paths.map(|paths| paths.start(&mut fit, self.learner.settings.common().dim)).transpose()?;
                earlier.map(|weights| fit.go_on_from(&weights)).transpose()?;
                state.phases.push(Progress::default());
            }
        }

        let later_fits = self.stages.len() - index - 1;
        let each_later = if phase == Phase::Select { self.later_epochs(epochs) } else { epochs };
        let mut pace = Pace { estimate, started: Instant::now(), epochs_done: 0.0 };
        let (mut saved_at, mut spacing) = (Instant::now(), Duration::ZERO);
        while !fit.is_done() {
            let number = fit.progress.0.len() + 1;
            let task = format!("{} {number}/{epochs}", phase.task());
            let mut is_late = false;
            let epoch = fit.advance(|done| {
                let epochs_left = (epochs + later_fits * each_later + 1 - number) as f64 - done;
                let seconds_left = (epochs_left * pace.epoch_seconds(done)).min(self.seconds_left());
                observer.emit(Event::Status(Status { task: task.clone(), done, seconds_left: Some(seconds_left) }))?;
                is_late = self.deadline.is_some_and(|deadline| deadline.is_hard && Instant::now() > deadline.at);
                if is_late { Err(Error::Interrupted) } else { Ok(()) }
            });
            if is_late {
                // A first fit that is also the last is whole up to its best epoch.
                let is_usable = self.stages.len() == 1 && fit.progress.best().is_some_and(|it| it.score().is_some());
                return is_usable.then(|| fit.finish()).transpose();
            }
            let epoch = epoch?;
            pace.epochs_done += 1.0;
            state.phases[index].0.push(epoch.clone());
            if let Some(keep) = keeper.as_mut().filter(|_| saved_at.elapsed() >= spacing) {
                let start = Instant::now();
                state.current = fit.snapshot()?;
                keep(state)?;
                state.current.clear();
                (saved_at, spacing) = (Instant::now(), start.elapsed() * CHECKPOINT_SPACING);
            }
            let event = if phase == Phase::Select { Event::Epoch(epoch) } else { Event::Refit { phase, epoch } };
            let control = observer.emit(event)?;
            // One more epoch could be the best, and then every later fit has its epochs, on a ninth more pairs each.
            let needed = (2.0 + 1.25 * (later_fits * self.later_epochs(number + 1)) as f64) * pace.epoch_seconds(0.0);
            let is_out_of_time = needed > self.seconds_left() && !fit.is_done();
            if phase == Phase::Select && (control == Control::Stop || is_out_of_time) {
                let note = format!("{} stopped learning after {number} of {epochs} epochs", option("minutes"));
                is_out_of_time.then(|| observer.note(note)).transpose()?;
                break;
            }
        }
        fit.finish().map(Some)
    }

    fn seconds_left(&self) -> f64 {
        self.deadline.map_or(f64::MAX, |deadline| deadline.at.saturating_duration_since(Instant::now()).as_secs_f64())
    }
}

impl Phase {
    fn task(self) -> &'static str {
        match self {
            Phase::Select => "epoch",
            Phase::Refit => "refit with validation pairs, epoch",
            Phase::Serve => "refit on all pairs, epoch",
        }
    }
}
