//! Searching settings on the validation split.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use crate::data::{Dataset, Rng, rng};
use crate::gpu::Gpu;
use crate::models::Value;
use crate::run::folder::{Folder, read_sealed};
use crate::run::{Existing, Origin};
use crate::train::{Config, Epoch, Fit, Judge, Plan, trust};
use crate::{Error, Result};

const RECORD: &str = "trials.json";
/// The file in which a search leaves its best config.
pub const BEST_CONFIG: &str = "best.toml";
/// Keeps the search's generators apart from training's.
const DRAWS: u64 = 301;
/// Trials are compared after this many epochs, and after each doubling. Earlier, CGCL's dip would mislead.
const FIRST_RUNG: usize = 16;
/// Trials that must have reached a rung before any is dropped there.
const RIVALS: usize = 3;
/// Draws after which a space counts as exhausted.
const ATTEMPTS: usize = 1000;

/// The values that one setting may take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a list of values, or { min = …, max = …, log = true }")]
pub enum Choice {
    /// One of these.
    List(Vec<Value>),
    /// Anything between two bounds, rounded to three digits, or to a whole number if both bounds are whole.
    Range {
        /// The lower bound.
        min: Value,
        /// The upper bound.
        max: Value,
        /// Draw evenly on a logarithmic scale.
        #[serde(default)]
        log: bool,
    },
}

impl Choice {
    fn draw(&self, rng: &mut Rng) -> Option<Value> {
        let &Choice::Range { min, max, log } = self else { return self.ends().choose(rng).copied() };
        let (low, high, share) = (min.number(), max.number(), rng.random::<f64>());
        let number = if log { low * (high / low).powf(share) } else { low + (high - low) * share };
        Some(match (min, max) {
            (Value::Whole(_), Value::Whole(_)) if high > 1.0 => Value::Whole(number.round() as i64),
            _ => Value::Real(format!("{number:.2e}").parse::<f64>().ok()?.clamp(low, high)),
        })
    }

    fn ends(&self) -> Vec<Value> {
        match self {
            Choice::List(values) => values.clone(),
            &Choice::Range { min, max, .. } => vec![min, max],
        }
    }
}

/// The settings to search, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Space(pub BTreeMap<String, Choice>);

impl Space {
    /// Reads a TOML file such as `dim = [64, 128]` and `lr = { min = 0.001, max = 0.03, log = true }`.
    pub fn read(path: &Path) -> Result<Space> {
        Config::read_table(path)?
            .try_into()
            .map_err(|error| Error::setting(format!("{}: {}", path.display(), error.to_string().trim())))
    }

    /// A space around a plan's settings, leaving alone those in `fixed`.
    pub fn around(plan: &Plan, fixed: &Config) -> Space {
        let searched = plan.settings.iter().filter(|(setting, _)| !fixed.settings.contains_key(setting.key));
        let choices =
            searched.filter_map(|(setting, value)| Some((setting.key.into(), Choice::List(setting.choices(value)?))));
        Space(choices.collect())
    }

    /// Whether it is [`Space::around`] this plan, or a part of that.
    fn is_built_in(&self, plan: &Plan) -> bool {
        let whole = Space::around(plan, &Config::default());
        self.0.iter().all(|(key, choice)| whole.0.get(key) == Some(choice))
    }

    fn check(&self, plan: &Plan) -> Result<()> {
        for (key, choice) in &self.0 {
            let problem = match *choice {
                Choice::List(ref values) => values.is_empty().then_some("its list is empty"),
                Choice::Range { min, max, .. } if min.number() > max.number() => Some("min is above max"),
                Choice::Range { min, log, .. } => {
                    (log && min.number() <= 0.0).then_some("a log range must start above 0")
                }
            };
            if let Some(problem) = problem {
                return Err(Error::setting(format!("cannot search `{key}`: {problem}")));
            }
            choice.ends().into_iter().try_for_each(|value| plan.settings.clone().set(key, value))?;
        }
        if self.0.is_empty() { Err(Error::setting("there is no setting left to search")) } else { Ok(()) }
    }
}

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
    /// Its best validation recall at the first cut-off; 0 if it completed no epoch.
    pub score: f64,
    /// The epoch that gave it.
    pub best_epoch: usize,
    /// How it ended.
    pub ending: Ending,
    /// Each epoch's validation recall.
    pub scores: Vec<f64>,
}

impl Trial {
    /// The best score in its first `epochs`, unless it was cut short before then.
    fn best_by(&self, epochs: usize) -> Option<f64> {
        let counts = self.scores.len() >= epochs || self.ending == Ending::Finished;
        counts.then(|| self.scores.iter().take(epochs).copied().fold(0.0, f64::max))
    }
}

/// What happens during a search.
pub enum TuneEvent<'a> {
    /// A step of this trial has been queued.
    Step {
        /// The trial's number.
        trial: usize,
        /// Its epoch.
        epoch: usize,
    },
    /// A trial has ended.
    Trial(&'a Trial),
}

/// A search. It never looks at the test pairs.
pub struct Search<'a> {
    /// The data, which is split once.
    pub data: &'a Dataset,
    /// The model, and the settings that are not searched.
    pub plan: Plan,
    /// The settings that are.
    pub space: Space,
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
}

impl Search<'_> {
    /// Runs the search in the folder `out`, where it keeps its trials and [`BEST_CONFIG`], and returns the trials, best
    /// first. An error from `observer` ends it.
    pub fn run(
        &self,
        gpu: &Gpu,
        out: &Path,
        existing: Existing,
        mut observer: impl FnMut(TuneEvent) -> Result<()>,
    ) -> Result<Vec<Trial>> {
        self.space.check(&self.plan)?;
        let split = self.data.split(&self.plan.config.split_options())?;
        if split.validation.is_empty() {
            return Err(Error::setting("tuning needs validation pairs; give --validation a share above 0"));
        }
        let (folder, start, train) = (Folder::lock(out)?, Instant::now(), Arc::new(split.train));
        let (mut record, start_plan) = self.claim(&folder, existing)?;
        let out_of_time = || self.time.is_some_and(|time| start.elapsed() >= time);

        while record.trials.len() < self.trials && (record.trials.is_empty() || !out_of_time()) {
            let Some((settings, plan)) = record.next(&start_plan, self.data) else { break };
            let (number, gpu) = (record.trials.len() + 1, trust(gpu, &plan)?.0);
            let judge = Judge::Ranking { held_out: &split.validation, cutoffs: &plan.config.cutoffs };
            let mut fit =
                Fit::new(&gpu, &plan.learner(), self.data, train.clone(), judge, plan.settings.common().epochs)?;
            let ending = loop {
                let epoch = fit.progress.0.len() + 1;
                match fit.advance(|_| observer(TuneEvent::Step { trial: number, epoch })) {
                    Err(Error::Diverged(_)) => break Ending::Diverged,
                    Err(other) => return Err(other),
                    Ok(_) if fit.is_done() => break Ending::Finished,
                    Ok(_) if is_poor(&record.trials, epoch, fit.progress.best().and_then(Epoch::score)) => {
                        break Ending::Dropped;
                    }
                    Ok(_) if out_of_time() => break Ending::OutOfTime,
                    Ok(_) => {}
                }
            };
            let (best, scores) = (fit.progress.best(), fit.progress.0.iter().filter_map(Epoch::score).collect());
            let best = best.filter(|_| ending != Ending::Diverged);
            let (score, best_epoch) = (best.and_then(Epoch::score).unwrap_or(0.0), best.map_or(0, |best| best.epoch));
            let leads =
                best.is_some() && record.trials.iter().all(|other| other.best_epoch == 0 || other.score < score);
            record.trials.push(Trial { trial: number, settings, score, best_epoch, ending, scores });
            folder.together(|| {
                leads.then(|| folder.write_text(BEST_CONFIG, &plan.config.to_toml()?)).transpose()?;
                folder.write_sealed(RECORD, &record)
            })?;
            observer(TuneEvent::Trial(&record.trials[number - 1]))?;
        }
        if record.trials.iter().all(|trial| trial.best_epoch == 0) {
            return Err(Error::diverged("every trial diverged; search lower values of `lr`"));
        }
        record.trials.sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(record.trials)
    }

    /// The record to continue, and the plan that its trials vary.
    fn claim(&self, folder: &Folder, existing: Existing) -> Result<(Record, Plan)> {
        let path = folder.path.display();
        if existing == Existing::Resume && folder.has(RECORD) {
            let mut record: Record = read_sealed(&folder.path.join(RECORD))?;
            let plan = record.origin.continued(folder, &self.plan, self.data)?;
            // The built-in space is a default too.
            let keeps_space = record.origin.is_another_release() && self.space.is_built_in(&self.plan);
            if record.space != self.space && !keeps_space {
                return Err(Error::run(format!(
                    "cannot resume {path}: the space has changed; start again with --overwrite"
                )));
            }
            record.trials.retain(|trial| trial.ending != Ending::OutOfTime);
            return Ok((record, plan));
        }
        if existing != Existing::Overwrite && (folder.has(RECORD) || folder.has(BEST_CONFIG)) {
            return Err(Error::run(format!(
                "{path} already holds a search; continue it with --resume, or pass --overwrite"
            )));
        }
        let record =
            Record { origin: Origin::new(&self.plan, self.data), space: self.space.clone(), trials: Vec::new() };
        Ok((record, self.plan.clone()))
    }
}

impl Record {
    /// Settings that no trial has had, and their plan.
    fn next(&self, start: &Plan, data: &Dataset) -> Option<(BTreeMap<String, Value>, Plan)> {
        let earlier = &self.trials;
        let mut rng = rng(start.config.seed, &[DRAWS, earlier.len() as u64]);
        (0..ATTEMPTS).find_map(|_| {
            let mut config = start.config.clone();
            for (key, choice) in self.space.0.iter().filter(|_| !earlier.is_empty()) {
                config.settings.insert(key.clone(), choice.draw(&mut rng)?);
            }
            let plan = config.plan_for(start.model, data).ok()?;
            let mut settings = plan.config.settings.clone();
            settings.retain(|key, _| self.space.0.contains_key(key));
            earlier.iter().all(|trial| trial.settings != settings).then_some((settings, plan))
        })
    }
}

/// Whether `epoch` is a rung, and `score` is below the median that earlier trials had there.
fn is_poor(earlier: &[Trial], epoch: usize, score: Option<f64>) -> bool {
    let rivals: Vec<_> = earlier.iter().filter_map(|trial| trial.best_by(epoch)).collect();
    let ahead = rivals.iter().filter(|&&rival| Some(rival) > score).count();
    epoch >= FIRST_RUNG && epoch.is_power_of_two() && rivals.len() >= RIVALS && 2 * ahead > rivals.len()
}
