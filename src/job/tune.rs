//! Searching settings on the validation split.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::trainer::{Prepared, needed_gpu, prepare};
use super::{Existing, Space};
use crate::data::{Dataset, Split, Stage, rng};
use crate::gpu::Gpu;
use crate::run::folder::Folder;
use crate::run::origin::Origin;
use crate::run::sealed;
use crate::settings::Value;
use crate::train::{Config, Control, Epoch, Event, Fit, Observer, Panel, Plan, Selection, trust_for};
use crate::{Error, Result, option, option_as};

pub(super) const RECORD: &str = "trials.json";
/// The file in which a search leaves its best config.
pub const BEST_CONFIG: &str = "best.toml";
/// Trials are compared after this many epochs, and after each doubling. Earlier, CGCL's dip would mislead.
pub const FIRST_RUNG: usize = 16;
/// Trials that must have reached a rung before any is dropped there.
const RIVALS: usize = 3;
/// Keeps the search's generators apart from training's.
const DRAWS: u64 = 301;
/// Draws after which a space counts as exhausted.
const ATTEMPTS: usize = 1000;

/// How a trial ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// Its epochs or its patience ran out.
    Finished,
    /// It fell below the median of earlier trials.
    Dropped,
    /// Its loss diverged.
    Diverged,
    /// Its settings cannot be trained, or do not fit the adapter.
    Failed,
    /// The search's time ran out. Resuming runs it again.
    OutOfTime,
}

/// One set of settings, tried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// Its number, from 1. The first has the settings that the search started from.
    pub trial: usize,
    /// The searched settings.
    pub settings: BTreeMap<String, Value>,
    /// Its best validation recall at the first cut-off; 0 if it has none.
    pub score: f64,
    /// The epoch that gave it; 0 for paths alone.
    pub best_epoch: usize,
    /// How it ended.
    pub ending: Ending,
    /// Why it failed, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Each epoch's validation recall.
    pub scores: Vec<f64>,
}

impl Trial {
    fn has_score(&self) -> bool {
        !self.scores.is_empty() && self.ending != Ending::Diverged
    }
}

/// Whether a trial with these scores, one for each epoch so far, should be dropped: it is at a rung, and its best is
/// below the median that its rivals had there. Each rival comes with whether it ran to its end.
pub fn falls_behind<'a>(scores: &[f64], rivals: impl Iterator<Item = (&'a [f64], bool)>, first_rung: usize) -> bool {
    let epoch = scores.len();
    let best = |scores: &[f64]| scores.iter().take(epoch).copied().fold(0.0, f64::max);
    let rivals: Vec<_> =
        rivals.filter(|(theirs, ended)| *ended || theirs.len() >= epoch).map(|it| best(it.0)).collect();
    let ahead = rivals.iter().filter(|&&rival| rival > best(scores)).count();
    let is_rung = epoch.is_multiple_of(first_rung.max(1)) && (epoch / first_rung.max(1)).is_power_of_two();
    is_rung && rivals.len() >= RIVALS && 2 * ahead > rivals.len()
}

/// What happens during a search.
pub enum TuneEvent<'a> {
    /// A note, or the progress of the trial under way.
    Training(&'a Event),
    /// A trial has ended.
    Trial(&'a Trial),
}

/// A search. It never looks at the test pairs.
pub struct Search<'a> {
    /// The data, which is split once.
    pub data: &'a Dataset,
    /// The scorer, and the settings that the search starts from.
    pub plan: Plan,
    /// The settings to search. `None` is each setting's own range around its start.
    pub space: Option<Space>,
    /// The settings that those ranges leave alone.
    pub fixed: Config,
    /// The most trials, counting those of a resumed search.
    pub trials: usize,
    /// The longest that this call may take.
    pub time: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(flatten)]
    origin: Origin,
    space: Space,
    trials: Vec<Trial>,
    /// The checksum of [`BEST_CONFIG`] as it was written. Format 1 has none.
    #[serde(default)]
    best: Option<String>,
}

/// What the trials of one search share.
struct Bench<'a> {
    data: &'a Dataset,
    split: &'a Split,
    gpu: Option<&'a Gpu>,
    deadline: Option<Instant>,
    /// The paths of the last trial, and the settings that they were counted with.
    paths: Option<(Config, Selection)>,
}

impl Search<'_> {
    /// Runs the search in the folder `out`, where it keeps its trials and [`BEST_CONFIG`], and returns the trials, best
    /// first. Paths alone need no adapter.
    pub fn run<'g>(
        &self,
        gpu: impl Into<Option<&'g Gpu>>,
        out: &Path,
        existing: Existing,
        mut observer: impl FnMut(TuneEvent) -> Control,
    ) -> Result<Vec<Trial>> {
        let (gpu, deadline) = (gpu.into(), self.time.and_then(|time| Instant::now().checked_add(time)));
        let folder = Folder::lock(out)?;
        let earlier = claim(&folder, existing)?;
        let origin = earlier.as_ref().map(|record| &record.origin);
        let Prepared { plan: start, split, notes, .. } = prepare(&self.plan, self.data, gpu, origin.zip(Some(out)))?;
        if split.validation.is_empty() {
            return Err(Error::setting(format!(
                "tuning needs validation pairs; give {} a share above 0",
                option("validation")
            )));
        }
        let mut record = self.record(earlier, &start, out)?;
        let mut tell = |event: &Event| observer(TuneEvent::Training(event));
        notes.into_iter().try_for_each(|note| Observer(&mut tell).note(note))?;
        Observer(&mut tell).info(format!("tuning {}", start.config.name()))?;

        let mut bench = Bench { data: self.data, split: &split, gpu, deadline, paths: None };
        while record.trials.len() < self.trials && (record.trials.is_empty() || !bench.is_out_of_time()) {
            let Some(config) = record.next(&start) else { break };
            let mut trial = record.begin(&config);
            let mut tell = |event: &Event| observer(TuneEvent::Training(event));
            let ended = start.varied(&config, self.data).and_then(|plan| {
                bench.try_out(&plan, &mut trial, &record.trials, &mut Observer(&mut tell)).map(|ending| (ending, plan))
            });
            let plan = match ended {
                Ok((ending, plan)) => {
                    trial.ending = ending;
                    Some(plan)
                }
                // A device that has failed would fail every later trial too, so that ends the search.
                Err(error @ Error::Device(_)) if gpu.is_none_or(|gpu| gpu.stream().is_err()) => return Err(error),
                Err(error @ (Error::Setting(_) | Error::Device(_))) => {
                    trial.error = Some(error.to_string());
                    None
                }
                Err(error) => return Err(error),
            };
            let leads = trial.has_score() && record.trials.iter().all(|it| !it.has_score() || it.score < trial.score);
            record.trials.push(trial);
            folder.change(&[], |change| {
                if let Some(plan) = plan.filter(|_| leads) {
                    record.best = Some(change.write_text(BEST_CONFIG, &plan.config.to_toml()?)?);
                }
                change.write_sealed(RECORD, &record)
            })?;
            if observer(TuneEvent::Trial(&record.trials[record.trials.len() - 1])) == Control::Abort {
                return Err(Error::Interrupted);
            }
        }
        if !record.trials.iter().any(Trial::has_score) {
            return Err(match record.trials.iter().find_map(|trial| trial.error.as_ref()) {
                Some(error) => Error::setting(format!("no trial could run: {error}")),
                None => Error::diverged("every trial diverged; search lower values of `lr`"),
            });
        }
        record
            .trials
            .sort_by(|a, b| (b.has_score(), b.score).partial_cmp(&(a.has_score(), a.score)).expect("never NaN"));
        Ok(record.trials)
    }

    /// The record to continue, or a new one.
    fn record(&self, earlier: Option<Record>, start: &Plan, out: &Path) -> Result<Record> {
        let Some(mut record) = earlier else {
            let space = self.space.clone().unwrap_or_else(|| Space::around(start, &self.fixed));
            space.check(start)?;
            return Ok(Record { origin: Origin::new(start, self.data), space, trials: Vec::new(), best: None });
        };
        if self.space.as_ref().is_some_and(|space| *space != record.space) {
            let (path, overwrite) = (out.display(), option_as("overwrite", true));
            return Err(Error::run(format!(
                "cannot resume {path}: the space has changed; start again with {overwrite}"
            )));
        }
        record.trials.retain(|trial| trial.ending != Ending::OutOfTime);
        Ok(record)
    }
}

/// Takes the folder over. Returns its search, if that is to be resumed.
fn claim(folder: &Folder, existing: Existing) -> Result<Option<Record>> {
    if !folder.has_sealed(RECORD) {
        return folder.refuse_foreign([RECORD, BEST_CONFIG]).map(|()| None);
    }
    let earlier: Result<Record> = sealed::read(&folder.path, RECORD);
    let written = earlier.as_ref().ok().and_then(|record| record.best.as_ref());
    folder.refuse_foreign(written.filter(|it| !folder.has_unchanged(BEST_CONFIG, it)).map(|_| BEST_CONFIG))?;
    match existing {
        Existing::Resume => earlier.map(Some),
        Existing::Overwrite => Ok(None),
        Existing::Refuse => {
            let (path, resume, overwrite) =
                (folder.path.display(), option_as("resume", true), option_as("overwrite", true));
            Err(Error::run(format!("{path} already holds a search; continue it with {resume}, or pass {overwrite}")))
        }
    }
}

impl Bench<'_> {
    fn is_out_of_time(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Fits `plan` to the training pairs, and fills in the trial's scores.
    fn try_out(&mut self, plan: &Plan, trial: &mut Trial, rivals: &[Trial], observer: &mut Observer) -> Result<Ending> {
        let counted_with = plan.paths_alone().config;
        if plan.paths.is_some()
            && self.paths.as_ref().is_none_or(|(config, _)| config.settings != counted_with.settings)
        {
            self.paths = Some((counted_with, Selection::new(plan, self.data, self.split, observer)?));
        }
        let paths = self.paths.as_ref().map(|(_, paths)| paths);
        let Some(learner) = &plan.learner else {
            trial.scores.extend(paths.and_then(|paths| paths.recall(None)));
            trial.score = trial.scores.first().copied().unwrap_or(0.0);
            return Ok(Ending::Finished);
        };

        let common = learner.settings.common();
        let (gpu, notes) = trust_for(needed_gpu(self.gpu)?, learner, self.data, &self.split.train)?;
        notes.into_iter().try_for_each(|note| observer.note(note))?;
        let panel = Panel::new(self.split, &plan.config.cutoffs);
        let pairs = Arc::new(self.data.log(self.split, Stage::Train).likes.pairs);
        let mut fit = Fit::new(&gpu, learner, self.data, pairs, panel.judge(&gpu, paths), common.epochs)?;
        paths.map(|paths| paths.start(&mut fit, common.dim)).transpose()?;
        loop {
            let task = format!("trial {}, epoch {}/{}", trial.trial, fit.progress.0.len() + 1, common.epochs);
            match fit.advance(|done| observer.status(&task, done)) {
                Ok(epoch) => trial.scores.extend(epoch.score()),
                Err(Error::Diverged(_)) => {
                    (trial.score, trial.best_epoch) = (0.0, 0);
                    return Ok(Ending::Diverged);
                }
                Err(other) => return Err(other),
            }
            trial.score = fit.progress.best().and_then(Epoch::score).unwrap_or(0.0);
            trial.best_epoch = fit.progress.best().map_or(0, |best| best.epoch);
            let rivals = rivals.iter().map(|rival| (&rival.scores[..], rival.ending == Ending::Finished));
            if fit.is_done() {
                return Ok(Ending::Finished);
            } else if falls_behind(&trial.scores, rivals, FIRST_RUNG) {
                return Ok(Ending::Dropped);
            } else if self.is_out_of_time() {
                return Ok(Ending::OutOfTime);
            }
        }
    }
}

impl Record {
    fn searched(&self, config: &Config) -> BTreeMap<String, Value> {
        let mut settings = config.settings.clone();
        settings.retain(|key, _| self.space.0.contains_key(key));
        settings
    }

    /// A trial that counts as failed until it has run.
    fn begin(&self, config: &Config) -> Trial {
        let (trial, settings) = (self.trials.len() + 1, self.searched(config));
        Trial { trial, settings, score: 0.0, best_epoch: 0, ending: Ending::Failed, error: None, scores: Vec::new() }
    }

    /// A config with settings that no trial has had.
    fn next(&self, start: &Plan) -> Option<Config> {
        let mut rng = rng(start.config.seed, &[DRAWS, self.trials.len() as u64]);
        (0..ATTEMPTS).find_map(|_| {
            let mut config = start.config.clone();
            for (key, choice) in self.space.0.iter().filter(|_| !self.trials.is_empty()) {
                let (setting, _) = start.settings().find(|(setting, _)| setting.key == key)?;
                config.settings.insert(key.clone(), setting.check(choice.draw(&mut rng)?).ok()?);
            }
            self.trials.iter().all(|trial| trial.settings != self.searched(&config)).then_some(config)
        })
    }
}
