//! One training under way: paths first, so that there is a run to use, and then the learned model.

use std::time::{Duration, Instant};

use super::trainer::needed_gpu;
use crate::gpu::Gpu;
use crate::models::{Common, Value};
use crate::run::checkpoint::{self, Checkpoint};
use crate::run::folder::Folder;
use crate::run::origin::Origin;
use crate::run::sealed::Deferred;
use crate::run::store::MANIFEST;
use crate::run::{Attention, Names, Run, Summary};
use crate::train::{
    Analysis, Deadline, Job, Learned, Learning, Observer, Outcome, Plan, Selection, SplitKind, Stages, State, Trained,
    Weighting, trust_for,
};
use crate::{Error, Message, Result, Tensors, option, option_as};

/// The share of a budget of time that a learned model alone leaves for the test and for saving.
const FINISHING_SHARE: f64 = 0.1;

pub(super) struct Session<'a> {
    pub job: Job<'a>,
    pub origin: Origin,
    pub folder: Option<&'a Folder>,
    pub integer_ids: [bool; 2],
    pub started: Instant,
}

/// An adapter with only the kernels that passed their checks, and what learning continues from.
struct Device {
    gpu: Gpu,
    /// The adapter and its kernels, in words.
    name: String,
    state: State,
}

impl Session<'_> {
    /// Fits whatever is left, tests, and saves.
    pub fn complete(
        &self,
        gpu: Option<&Gpu>,
        checkpoint: Option<Checkpoint>,
        offer: Option<Message>,
        observer: &mut Observer,
    ) -> Result<Run> {
        let Job { plan, data, .. } = self.job;
        if checkpoint.is_none() {
            self.folder.map(|folder| Checkpoint::write(folder, &self.origin, "", None)).transpose()?;
        }
        let graph = match (plan.uses_graph(data), data.knowledge.triples.is_empty()) {
            (true, _) => "with the knowledge graph",
            (false, true) => "with no knowledge graph",
            (false, false) => "without using the knowledge graph",
        };
        let width = plan.learner.as_ref().map_or_default(|it| format!(" at width {}", it.settings.common().dim));
        observer.info(format!("training {}{width}, {graph}", plan.config.name()))?;
        offer.map(|offer| observer.info(offer)).transpose()?;

        if plan.paths.is_some() {
            return self.with_paths(gpu, checkpoint, observer);
        }
        let mut device = self.device(gpu, checkpoint, observer)?;
        let reserve = Duration::from_secs_f64(plan.asked.minutes.unwrap_or(0.0) * 60.0 * FINISHING_SHARE);
        let learned = self.learn(&mut device, None, self.deadline(reserve, false), observer)?;
        let trained = self.job.alone(learned.expect("only a blend gives up"))?;
        self.save(self.test(plan, trained, Some(&device.gpu), observer)?, true, observer)
    }

    /// Fits paths, and then any learned model to blend with them.
    fn with_paths(&self, gpu: Option<&Gpu>, checkpoint: Option<Checkpoint>, observer: &mut Observer) -> Result<Run> {
        let Job { plan, data, split, .. } = self.job;
        let selection = Selection::new(plan, data, split, observer)?;
        let finishing = Instant::now();
        let mut later = Vec::new();
        let trained = selection.recount(&self.job, observer, plan.learner.as_ref().map(|_| &mut later))?;
        if plan.learner.is_none() {
            drop(selection);
            return self.save(self.test(plan, trained, None, observer)?, true, observer);
        }
        let mut alone = self.test(&plan.paths_alone(), trained, None, observer)?;
        let recall = |weighting: &Option<Weighting>| weighting.as_ref().and_then(|it| it.recall).unwrap_or(0.0);
        let before = recall(&alone.summary.paths);
        let mut news = format!("paths alone have a validation recall@{} of {before:.4}", selection.k);
        // A run that is being replaced may be serving a site, so it stays until its successor is finished.
        let is_saved = self.folder.is_some_and(|folder| !folder.has(MANIFEST));
        if is_saved {
            alone = self.save(alone, false, observer)?;
            news += "; that run is saved, and can be used meanwhile";
        }
        observer.info(news)?;

        // The blend is weighted, tested and saved as paths just were, with wider vectors.
        let deadline = self.deadline(2 * finishing.elapsed() + Duration::from_millis(500), true);
        let attempt = || {
            if deadline.is_some_and(|deadline| deadline.at < Instant::now()) {
                return Ok(None);
            }
            let mut device = self.device(gpu, checkpoint, observer)?;
            let learned = self.learn(&mut device, Some(&selection), deadline, observer)?;
            learned.map(|learned| Ok((selection.blend(&self.job, &later, learned)?, device.gpu))).transpose()
        };
        let is_last = match attempt() {
            Ok(Some((blend, gpu))) if !plan.is_open() || recall(&blend.weighting) > before => {
                observer.info(format!("the blend has {:.4}", recall(&blend.weighting)))?;
                drop((alone, later, selection));
                return self.save(self.test(plan, blend, Some(&gpu), observer)?, true, observer);
            }
            Ok(Some((blend, _))) => {
                observer.info(format!("the blend has {:.4}, so paths alone are kept", recall(&blend.weighting)))?;
                true
            }
            Ok(None) => {
                let minutes = option("minutes");
                observer
                    .note(format!("{minutes} ran out before the learned model was ready, so paths alone are kept"))?;
                true
            }
            Err(error @ (Error::Device(_) | Error::Diverged(_))) if plan.is_open() => {
                let can_resume = matches!(error, Error::Device(_)) && self.folder.is_some_and(checkpoint::has_progress);
                let way_on = if can_resume {
                    format!("; {} goes on learning", option_as("resume", true))
                } else {
                    String::new()
                };
                observer.note(format!("{}. Paths alone are kept{way_on}", error.message().unspelt()))?;
                !can_resume
            }
            Err(error) => return Err(error),
        };
        if !is_saved {
            return self.save(alone, is_last, observer);
        }
        if let Some(folder) = self.folder.filter(|_| is_last) {
            folder.change(&checkpoint::own_files(folder), |_| Ok(()))?;
        }
        Ok(alone)
    }

    /// When learning must end, to leave `reserve` of any budget of time for what follows.
    fn deadline(&self, reserve: Duration, is_hard: bool) -> Option<Deadline> {
        let budget = Duration::from_secs_f64(60.0 * self.job.plan.asked.minutes?);
        Some(Deadline { at: self.started + budget.saturating_sub(reserve), is_hard })
    }

    /// Checks the adapter's fast kernels, and loads any checkpoint.
    fn device(&self, gpu: Option<&Gpu>, checkpoint: Option<Checkpoint>, observer: &mut Observer) -> Result<Device> {
        let learner = self.job.plan.learner.as_ref().expect("only a plan with a learned model learns");
        observer.status("checking the adapter's kernels", 0.0)?;
        let (gpu, notes) = trust_for(needed_gpu(gpu)?, learner, self.job.data, &self.job.split.train)?;
        notes.into_iter().try_for_each(|note| observer.note(note))?;
        let name = format!("{}: {}", gpu.info, gpu.profile.kernels());
        observer.info(format!("{} runs on {name}", learner.model.name))?;

        gpu.info.advice().map(|advice| observer.info(advice)).transpose()?;

        let mut state = State::default();
        if let Some((checkpoint, folder)) = checkpoint.zip(self.folder).filter(|(it, _)| !it.phases.is_empty()) {
            state = checkpoint.state(folder, self.job.stages.tested)?;
            let epochs: usize = state.phases.iter().map(|phase| phase.0.len()).sum();
            observer.info(format!("resuming after {epochs} epochs"))?;
            if checkpoint.device != name {
                observer.note("this training began on another adapter or other kernels, so rounding will differ")?;
            }
        }
        Ok(Device { gpu, name, state })
    }

    /// Trains the learned model.
    fn learn(
        &self,
        device: &mut Device,
        paths: Option<&Selection>,
        deadline: Option<Deadline>,
        observer: &mut Observer,
    ) -> Result<Option<Learned>> {
        let Job { plan, data, split, ref stages } = self.job;
        let learning = Learning {
            gpu: &device.gpu,
            learner: plan.learner.as_ref().expect("only a plan with a learned model learns"),
            data,
            split,
            cutoffs: &plan.config.cutoffs,
            stages: stages.learned(&plan.config),
            continues: Stages::continues(&plan.config),
            paths,
            deadline,
        };
        let name = &device.name;
        let mut keep =
            self.folder.map(|it| move |state: &State| Checkpoint::write(it, &self.origin, name, Some(state)));
        learning.run(std::mem::take(&mut device.state), observer, keep.as_mut().map(|keep| keep as _))
    }

    /// Makes the run and tests it.
    fn test(&self, plan: &Plan, trained: Trained, gpu: Option<&Gpu>, observer: &mut Observer) -> Result<Run> {
        let Job { data, split, ref stages, .. } = self.job;
        let Trained { served, evaluated, validation, weighting, learned } = trained;
        // The stored config repeats the run, so it has no more epochs than were trained.
        let mut config = plan.config.clone();
        let planned_epochs = learned.as_ref().zip(plan.learner.as_ref()).and_then(|(learned, learner)| {
            let (common, trained) = (learner.settings.common(), learned.history.0.len());
            let is_cut_short = trained < common.epochs && trained - learned.history.best()?.epoch < common.patience;
            is_cut_short.then(|| config.settings.insert(Common::epochs.key.into(), Value::Whole(trained as i64)))?;
            Some(common.epochs)
        });
        let (history, weights, attention) =
            learned.map_or_else(Default::default, |Learned { history, last, .. }| {
                (history, last.weights, Attention { facts: last.facts, consistency: last.consistency })
            });
        let outcome = Outcome {
            best_epoch: history.best().map_or(0, |best| best.epoch),
            split: Some(SplitKind::of(split)),
            moment: split.moments.filter(|_| !split.supplied_test).map(|[_, test]| data.describe_time(test)),
            validation,
            ..Outcome::default()
        };
        let summary = Summary {
            version: env!("CARGO_PKG_VERSION").into(),
            config,
            fingerprint: self.origin.fingerprint.clone(),
            times: self.origin.times.clone(),
            counts: data.counts_after(split),
            uses_graph: plan.uses_graph(data),
            has_opaque_users: plan.paths.is_none() && plan.learner.as_ref().is_some_and(|it| !it.model.sums_messages),
            adapter: gpu.map(|gpu| gpu.info.clone()),
            kernels: gpu.map_or_default(|gpu| gpu.profile.kernels()),
            history,
            planned_epochs,
            paths: weighting,
            outcome,
            analysis: Analysis::default(),
            notes: split.notes.iter().map(Message::to_string).collect(),
            served_on: stages.served_on(),
            updates: Vec::new(),
            integer_ids: self.integer_ids,
        };
        let mut run = Run {
            summary,
            names: Names::of(data),
            split: split.clone(),
            disliked: data.disliked.clone(),
            served,
            attention,
            weights: Deferred::<Tensors>::Held(weights),
            evaluated: evaluated.map(Deferred::Held),
            tallies: Deferred::Held(data.tallies.clone()),
            dense: Default::default(),
        };
        let watch = &mut |done| observer.status("testing", done);
        (run.summary.outcome, run.summary.analysis) = run.analyse(&plan.config.cutoffs, 0.0, None, watch)?;
        run.summary.notes.extend(run.summary.outcome.caveat());
        Ok(run)
    }

    /// Saves the run, if there is a folder. The checkpoint goes if this `is_last`.
    fn save(&self, run: Run, is_last: bool, observer: &mut Observer) -> Result<Run> {
        if let Some(folder) = self.folder {
            observer.status("saving", 0.0)?;
            run.write(folder, &run.report()?, &if is_last { checkpoint::own_files(folder) } else { Vec::new() })?;
        }
        Ok(run)
    }
}
