//! Epoch after epoch, with validation and early stopping.

use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::engine::Kind;
use super::{Engine, Fitted};
use crate::data::{Dataset, Pairs};
use crate::gpu::Gpu;
use crate::models::{Learner, Work};
use crate::rank::{Metrics, Ranker, Ranking, Tally, longest_cutoff};
use crate::{Error, Result, Tensor, Tensors};

/// What one epoch gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// Its number, from 1.
    pub epoch: usize,
    /// The mean loss of its steps.
    pub loss: f64,
    /// Each term of the loss by name, with its weight applied. They add up to `loss`, except for those of an auxiliary
    /// pass, which has steps of its own.
    #[serde(default, skip_serializing_if = "has_none")]
    pub losses: Metrics,
    /// Seconds until the device had finished it, with sampling, views and any auxiliary pass.
    pub train_s: f64,
    /// Metrics on the validation pairs, if there are any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validation: Option<Metrics>,
}

fn has_none(metrics: &Metrics) -> bool {
    metrics.0.is_empty()
}

impl Epoch {
    /// What stopping and tuning go by: validation recall at the first cut-off.
    pub fn score(&self) -> Option<f64> {
        Some(self.validation.as_ref()?.0.first()?.1)
    }

    /// Whether it should be kept in place of an earlier epoch.
    fn beats(&self, earlier: &Epoch) -> bool {
        earlier.score().is_none() || self.score() > earlier.score()
    }
}

/// The epochs so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress(pub Vec<Epoch>);

impl Progress {
    /// The first epoch with the highest score; without validation, the last.
    pub fn best(&self) -> Option<&Epoch> {
        self.0.iter().reduce(|best, next| if next.beats(best) { next } else { best })
    }
}

/// Scores final vectors, users over items.
pub type HostJudge<'a> = Box<dyn FnMut(&Tensor) -> Result<Metrics> + 'a>;

/// What scores each epoch. Training keeps the epoch whose first metric is highest, and stops when patience runs out.
pub enum Judge<'a> {
    /// Nothing does, so every epoch is trained and the last is kept.
    Nobody,
    /// The device ranks all items, less their training pairs, for the users who have held-out pairs. Without any such
    /// user, this is [`Judge::Nobody`].
    Ranking {
        /// The pairs that the lists should find.
        held_out: &'a Pairs,
        /// The list lengths at which metrics are taken.
        cutoffs: &'a [usize],
    },
    /// A function on the host does.
    Host(HostJudge<'a>),
}

/// A [`Judge`] that is ready to score.
enum Validation<'a> {
    /// `held_out` numbers the users as `ranker` does: by their places among those who are ranked.
    Device {
        ranker: Ranker,
        held_out: Pairs,
        cutoffs: &'a [usize],
    },
    Host(HostJudge<'a>),
}

impl Validation<'_> {
    fn score(&mut self, engine: &mut Engine, mut watch: impl FnMut() -> Result<()>) -> Result<Metrics> {
        match self {
            Validation::Host(judge) => judge(&engine.vectors(watch)?),
            Validation::Device { ranker, held_out, cutoffs } => {
                let mut tally = Tally::new(held_out, cutoffs);
                engine.encode(&mut watch)?;
                ranker.run_watched(&mut engine.stream, watch, |lists| {
                    tally.add(lists);
                    Ok(())
                })?;
                Ok(tally.metrics())
            }
        }
    }
}

/// One model being fitted to one set of pairs. The caller drives it, so it can report, save or give up between epochs.
pub struct Fit<'a> {
    /// The epochs so far.
    pub progress: Progress,
    engine: Engine,
    validation: Option<Validation<'a>>,
    epochs: usize,
    patience: usize,
}

impl<'a> Fit<'a> {
    /// Prepares at most `epochs` epochs on `pairs`, which need not hold every user and item of `data`.
    pub fn new(
        gpu: &Gpu,
        learner: &Learner,
        data: &Dataset,
        pairs: Arc<Pairs>,
        judge: Judge<'a>,
        epochs: usize,
    ) -> Result<Fit<'a>> {
        let network = learner.network(gpu.profile, data, &pairs)?;
        let (engine, validation) = match judge {
            Judge::Ranking { held_out, cutoffs } if !held_out.is_empty() => {
                let k = longest_cutoff(cutoffs)?;
                let users: Vec<_> = (0..pairs.users() as u32).filter(|&user| !held_out.of(user).is_empty()).collect();
                let ranking = Ranking { vectors: &network.finals.1, hidden: &pairs, allowed: None, k };
                let plan = ranking.plan_for(&gpu.profile, &users);
                let engine = Engine::new(gpu, learner, network, pairs, &Vec::from_iter(plan.dispatches().cloned()))?;
                let ranker = plan.compile(gpu)?;
                let by_place = (0..)
                    .zip(&users)
                    .flat_map(|(place, &user)| held_out.of(user).iter().map(move |&item| (place, item)));
                (engine, Some(Validation::Device { ranker, held_out: Pairs::new(users.len(), by_place), cutoffs }))
            }
            other => {
                let validation = if let Judge::Host(judge) = other { Some(Validation::Host(judge)) } else { None };
                (Engine::new(gpu, learner, network, pairs, &[])?, validation)
            }
        };
        let patience = learner.settings.common().patience;
        Ok(Fit { progress: Progress::default(), engine, validation, epochs, patience })
    }

    /// Replaces the random start of the users' and the items' learned vectors. Call it before the first epoch.
    pub fn start_from(&mut self, users: &Tensor, items: &Tensor) -> Result<()> {
        let mut weights = self.engine.download(&[Kind::VALUES])?;
        for (name, start) in [("users", users), ("items", items)] {
            let random = weights.get_mut(name).expect("every model has both tables");
            if start.width != random.width || start.values.len() != random.values.len() || !start.is_finite() {
                let (rows, width) = (random.rows(), random.width);
                return Err(Error::setting(format!("the {name}' start must be {rows} rows of {width} finite values")));
            }
            random.clone_from(start);
        }
        self.engine.upload(&weights, &[Kind::VALUES])
    }

    /// Replaces the random start with an earlier fit's weights. Call it before the first epoch.
    pub(crate) fn go_on_from(&mut self, weights: &Tensors) -> Result<()> {
        self.engine.upload(weights, &[Kind::VALUES])
    }

    /// Main steps in an epoch.
    pub fn steps(&self) -> usize {
        self.engine.steps()
    }

    /// What an epoch costs.
    pub fn work(&self) -> Work {
        self.engine.network.work()
    }

    /// Whether the epochs or the patience have run out.
    pub fn is_done(&self) -> bool {
        let done = self.progress.0.len();
        done >= self.epochs || self.progress.best().is_some_and(|best| done - best.epoch >= self.patience)
    }

    /// Trains and validates one more epoch.
    ///
    /// `watch` hears what share of the epoch has been queued: after every step, and about every quarter of a second
    /// within a long one. During validation it hears 1. An error from it ends the epoch half done, so only
    /// [`Fit::finish`] is of use afterwards.
    pub fn advance(&mut self, mut watch: impl FnMut(f64) -> Result<()>) -> Result<Epoch> {
        let (epoch, start) = (self.progress.0.len() + 1, Instant::now());
        let losses = self.engine.epoch(epoch, &mut watch)?;
        let train_s = start.elapsed().as_secs_f64();
        let validation =
            self.validation.as_mut().map(|judge| judge.score(&mut self.engine, || watch(1.0))).transpose()?;
        let terms = Metrics(losses.terms.into_iter().map(|(name, term)| (name.into(), term)).collect());
        let report = Epoch { epoch, loss: losses.total, losses: terms, train_s, validation };
        if self.validation.is_some() && self.progress.best().is_none_or(|best| report.beats(best)) {
            self.engine.keep()?;
        }
        self.progress.0.push(report.clone());
        Ok(report)
    }

    /// With [`Fit::progress`], all that continuing needs.
    pub fn snapshot(&mut self) -> Result<Tensors> {
        self.engine.download(&self.state())
    }

    /// Continues from a snapshot.
    pub fn restore(&mut self, progress: Progress, tensors: Tensors) -> Result<()> {
        self.progress = progress;
        self.engine.upload(&tensors, &self.state())
    }

    /// The model of the best epoch.
    pub fn finish(mut self) -> Result<Fitted> {
        if self.has_best() {
            self.engine.recall()?;
        }
        self.engine.fitted()
    }

    /// Whether the device holds a copy of the best epoch's weights.
    fn has_best(&self) -> bool {
        self.progress.best().is_some_and(|best| best.validation.is_some())
    }

    /// The tables that a snapshot has.
    fn state(&self) -> Vec<Kind> {
        Kind::TRAINED.into_iter().chain(self.has_best().then_some(Kind::BEST)).collect()
    }
}
