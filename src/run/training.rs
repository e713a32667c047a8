//! From data to a run: choose the epoch, refit, test, serve and save.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::arrays::Deferred;
use super::checkpoint::{self, Checkpoint, Saved};
use super::folder::Folder;
use super::{Analysis, Names, Origin, Outcome, Run, Served, ServedOn, Summary, store};
use crate::data::{Counts, Dataset, Knowledge, Pairs, Split};
use crate::gpu::{Gpu, GpuOptions};
use crate::train::{Config, Epoch, Fit, Fitted, Judge, Plan, Tensors, trust};
use crate::{Error, Result};

/// Training runs this many times as long as the last checkpoint took before it writes another.
const CHECKPOINT_SPACING: u32 = 20;

/// Why a model is being trained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// On the training pairs, to find the best epoch.
    Select,
    /// Again with the validation pairs, before testing.
    Refit,
    /// Again on every pair, to answer queries.
    Serve,
}

/// What happens during training.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// The data's size, after splitting.
    Data(Counts),
    /// Something that the user should be told.
    Note {
        /// A sentence.
        message: String,
    },
    /// A step has been queued.
    Step {
        /// The phase.
        phase: Phase,
        /// The epoch, from 1.
        epoch: usize,
        /// The most epochs that the phase will take.
        epochs: usize,
        /// The step within the epoch, from 1.
        step: usize,
        /// Steps in an epoch.
        steps: usize,
    },
    /// An epoch of [`Phase::Select`] has ended.
    Epoch(Epoch),
    /// An epoch of a later phase has ended.
    Refit {
        /// The phase.
        phase: Phase,
        /// The epoch.
        #[serde(flatten)]
        epoch: Epoch,
    },
    /// The run is complete, and saved if it has a folder.
    Result(Outcome),
}

/// What to do after an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// Go on.
    Continue,
    /// In answer to [`Event::Epoch`]: search no further, and finish the run with the best epoch so far.
    Stop,
    /// Give up with [`Error::Interrupted`], leaving the last checkpoint.
    Abort,
}

/// What to do if the folder is not empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existing {
    /// Fail rather than replace anything.
    #[default]
    Refuse,
    /// Continue the same training, or return its run if it has finished.
    Resume,
    /// Start again. A finished run stays until the new one is saved.
    Overwrite,
}

impl Existing {
    /// From the usual pair of flags.
    pub fn from_flags(resume: bool, overwrite: bool) -> Existing {
        [(resume, Existing::Resume), (overwrite, Existing::Overwrite)]
            .iter()
            .find(|(set, _)| *set)
            .map_or(Existing::Refuse, |choice| choice.1)
    }
}

/// Trains on the best adapter, silently, and saves nothing. [`Trainer`] gives control over all three.
pub fn train(data: &Dataset, config: &Config) -> Result<Run> {
    Trainer::new(data, config.plan(data)?).run(&Gpu::open(&GpuOptions::default())?, |_| Control::Continue)
}

/// One training, from data to a [`Run`].
pub struct Trainer<'a> {
    data: &'a Dataset,
    plan: Plan,
    out: Option<(PathBuf, Existing)>,
    integer_ids: [bool; 2],
}

/// What `--resume` found in the folder.
enum Earlier {
    Unfinished(Box<Checkpoint>),
    Finished(Box<Run>),
}

impl Earlier {
    fn find(folder: &Folder) -> Result<Option<Earlier>> {
        match Checkpoint::find(folder)? {
            Some(checkpoint) => Ok(Some(Earlier::Unfinished(checkpoint.into()))),
            None if folder.has(store::MANIFEST) => Ok(Some(Earlier::Finished(Run::open(&folder.path)?.into()))),
            None => Ok(None),
        }
    }

    fn origin(&self) -> Origin {
        match self {
            Earlier::Unfinished(checkpoint) => checkpoint.origin.clone(),
            Earlier::Finished(run) => Origin::of(&run.summary),
        }
    }
}

/// A training under way.
struct Session<'a> {
    trainer: &'a Trainer<'a>,
    plan: &'a Plan,
    gpu: Gpu,
    split: Split,
    folder: Option<Folder>,
    state: Checkpoint,
    saved: Saved,
    observer: &'a mut dyn FnMut(&Event) -> Control,
}

impl<'a> Trainer<'a> {
    /// A training that saves nothing.
    pub fn new(data: &'a Dataset, plan: Plan) -> Trainer<'a> {
        Trainer { data, plan, out: None, integer_ids: [false; 2] }
    }

    /// Keeps checkpoints in this folder, and saves the run there.
    #[must_use]
    pub fn save_to(self, folder: impl AsRef<Path>, existing: Existing) -> Trainer<'a> {
        Trainer { out: Some((folder.as_ref().into(), existing)), ..self }
    }

    /// Sets [`Summary::integer_ids`].
    #[must_use]
    pub fn integer_ids(self, integer_ids: [bool; 2]) -> Trainer<'a> {
        Trainer { integer_ids, ..self }
    }

    /// Trains, telling `observer` what happens.
    pub fn run(&self, gpu: &Gpu, mut observer: impl FnMut(&Event) -> Control) -> Result<Run> {
        let data = self.data;
        let folder = self.out.as_ref().map(|(path, _)| Folder::lock(path)).transpose()?;
        let resumed = folder.as_ref().filter(|_| matches!(self.out, Some((_, Existing::Resume))));
        let earlier = resumed.map(Earlier::find).transpose()?.flatten();
        let (plan, origin) = match resumed.zip(earlier.as_ref().map(Earlier::origin)) {
            Some((folder, origin)) => (&origin.continued(folder, &self.plan, data)?, origin),
            None => (&self.plan, Origin::new(&self.plan, data)),
        };
        let split = data.split(&plan.config.split_options())?;
        let (gpu, mut warnings) = trust(gpu, plan)?;
        if plan.config.settings != self.plan.config.settings {
            warnings.push(format!("keeping the settings that recgraph {} began this run with", origin.version));
        }
        let state = Checkpoint::new(origin, format!("{}: {}", gpu.info, gpu.profile.kernels()));
        let (saved, observer) = (Saved::default(), &mut observer);
        let mut session = Session { trainer: self, plan, gpu, split, folder, state, saved, observer };

        let finished = session.claim(earlier)?;
        session.emit(Event::Data(session.counts()))?;
        let graph = match (plan.uses_graph(data), data.knowledge.triples.is_empty()) {
            (true, _) => "with the knowledge graph",
            (false, true) => "with no knowledge graph",
            (false, false) => "without using the knowledge graph",
        };
        let opening = format!("training {}, {graph}, on {}", plan.model.name, session.state.device);
        for message in data.notes.iter().map(|note| note.spell(crate::Spelling::Flags)).chain(warnings).chain([opening])
        {
            session.emit(Event::Note { message })?;
        }
        let run = finished.map_or_else(|| session.complete(), Ok)?;
        observer(&Event::Result(run.summary.outcome.clone()));
        Ok(run)
    }
}

impl Session<'_> {
    fn emit(&mut self, event: Event) -> Result<Control> {
        Some((self.observer)(&event)).filter(|&control| control != Control::Abort).ok_or(Error::Interrupted)
    }

    fn counts(&self) -> Counts {
        self.trainer.data.counts_after(&self.split)
    }

    /// Takes the folder over, and loads any earlier checkpoint. Returns the run if that is already complete.
    fn claim(&mut self, earlier: Option<Earlier>) -> Result<Option<Run>> {
        let (Some(folder), Some((_, existing))) = (&self.folder, &self.trainer.out) else { return Ok(None) };
        match earlier {
            Some(Earlier::Unfinished(earlier)) => {
                self.saved = earlier.tensors(folder)?;
                let (epochs, device) =
                    (earlier.phases.iter().map(|phase| phase.0.len()).sum::<usize>(), self.state.device.clone());
                let caveat = if earlier.device == device {
                    ""
                } else {
                    ", on another adapter or kernels, so rounding will differ"
                };
                self.state = *earlier;
                self.state.device = device;
                return self
                    .emit(Event::Note { message: format!("resuming after {epochs} epochs{caveat}") })
                    .map(|_| None);
            }
            Some(Earlier::Finished(run)) => return checkpoint::remove(folder).map(|()| Some(*run)),
            None => {}
        }
        if *existing != Existing::Overwrite {
            checkpoint::refuse_unfinished(folder, "continue it with --resume, or start again with --overwrite")?;
            store::refuse_taken(folder, "choose another --out, or replace it with --overwrite")?;
        }
        checkpoint::remove(folder)?;
        self.state.write_record(folder).map(|()| None)
    }

    /// Trains whatever phases are left, tests, and saves.
    fn complete(mut self) -> Result<Run> {
        let (Trainer { data, integer_ids, .. }, plan) = (self.trainer, self.plan);
        let (split, refit) = (&self.split, plan.config.refit);
        let mut phases = vec![(Phase::Select, ServedOn::Train)];
        if refit == Some(true) && !split.validation.is_empty() {
            phases.push((Phase::Refit, ServedOn::TrainAndValidation));
        }
        let (tested, tested_on) = (phases.len() - 1, phases[phases.len() - 1].1);
        let left_out = ServedOn::All.parts(split).skip(tested_on as usize + 1).any(|part| !part.is_empty());
        if refit != Some(false) && !split.supplied_test && left_out {
            phases.push((Phase::Serve, ServedOn::All));
        }

        let mut index = self.state.phases.len().clamp(1, phases.len()) - 1;
        let Fitted { weights, vectors, messages, facts, consistency } = loop {
            let fitted = self.fit(index, phases[index])?;
            if index + 1 == phases.len() {
                break fitted;
            }
            if index == tested {
                self.saved.kept = Tensors::from([("vectors".into(), fitted.vectors)]);
            }
            index += 1;
        };

        let history = self.state.phases[0].clone();
        let best = history.best().expect("every phase trains an epoch");
        let summary = Summary {
            version: self.state.origin.version.clone(),
            config: plan.config.clone(),
            fingerprint: self.state.origin.fingerprint.clone(),
            counts: self.counts(),
            uses_graph: plan.uses_graph(data),
            adapter: self.gpu.info.clone(),
            kernels: self.gpu.profile.kernels(),
            outcome: Outcome { best_epoch: best.epoch, validation: best.validation.clone(), ..Outcome::default() },
            history,
            analysis: Analysis::default(),
            served_on: phases[index].1,
            integer_ids: *integer_ids,
        };
        let names = Names {
            users: data.users.clone(),
            items: data.items.clone(),
            titles: data.titles.clone(),
            graph: if summary.uses_graph { data.knowledge.clone() } else { Knowledge::default() },
            recipe: data.recipe.clone(),
        };
        let (served, weights) = (Served { vectors, messages, facts, consistency }, Deferred::holding(weights));
        let evaluated = (index > tested).then(|| Deferred::holding(self.saved.kept));
        let mut run =
            Run { summary, names, split: self.split, disliked: data.disliked.clone(), served, weights, evaluated };
        (run.summary.outcome, run.summary.analysis) = run.analyse(&self.gpu, &plan.config.cutoffs)?;
        self.folder.iter().try_for_each(|folder| run.write(folder))?;
        Ok(run)
    }

    /// Trains one phase, from its checkpoint if there is one.
    fn fit(&mut self, index: usize, (phase, on): (Phase, ServedOn)) -> Result<Fitted> {
        let (data, plan) = (self.trainer.data, self.plan);
        let (none, chosen) = (Pairs::empty(data.users.len()), self.state.phases.first().and_then(|first| first.best()));
        let (validation, epochs) = match chosen {
            Some(best) if phase != Phase::Select => (&none, best.epoch),
            _ => (&self.split.validation.clone(), plan.settings.common().epochs),
        };
        let judge = Judge::Ranking { held_out: validation, cutoffs: &plan.config.cutoffs };
        let mut fit = Fit::new(&self.gpu, &plan.learner(), data, Arc::new(on.pairs(&self.split)), judge, epochs)?;
        match self.state.phases.get(index) {
            Some(progress) => fit.restore(progress.clone(), std::mem::take(&mut self.saved.current))?,
            None => self.state.phases.push(Default::default()),
        }

        let (steps, mut saved_at, mut spacing) = (fit.steps(), Instant::now(), Duration::ZERO);
        while !fit.is_done() {
            let epoch = fit.progress.0.len() + 1;
            let epoch = fit.advance(|share| {
                let step = ((share * steps as f64).round() as usize).max(1);
                self.emit(Event::Step { phase, epoch, epochs, step, steps }).map(drop)
            })?;
            self.state.phases[index].0.push(epoch.clone());
            if let Some(folder) = self.folder.as_ref().filter(|_| saved_at.elapsed() >= spacing) {
                let start = Instant::now();
                self.state.write(folder, &fit.snapshot()?, &self.saved.kept)?;
                (saved_at, spacing) = (Instant::now(), start.elapsed() * CHECKPOINT_SPACING);
            }
            let event = if phase == Phase::Select { Event::Epoch(epoch) } else { Event::Refit { phase, epoch } };
            if self.emit(event)? == Control::Stop && phase == Phase::Select {
                break;
            }
        }
        fit.finish()
    }
}
