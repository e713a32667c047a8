//! Epoch after epoch, with validation and early stopping.

use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::{Engine, Fitted, Plan, Tensors};
use crate::Result;
use crate::data::{Dataset, Pairs};
use crate::gpu::Gpu;
use crate::rank::{Metrics, Ranker, Ranking, longest_cutoff};

/// The prefix of the best epoch's weights in a snapshot.
const BEST: &str = "best.";

/// What one epoch gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// Its number, from 1.
    pub epoch: usize,
    /// The mean loss of its steps.
    pub loss: f64,
    /// Seconds until the device had finished it, with sampling, TransE and views.
    pub train_s: f64,
    /// Metrics on the validation pairs, if there are any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validation: Option<Metrics>,
}

impl Epoch {
    /// What stopping and tuning go by: validation recall at the first cut-off.
    pub fn score(&self) -> Option<f64> {
        Some(self.validation.as_ref()?.0.first()?.1)
    }
}

/// The epochs so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress(pub Vec<Epoch>);

impl Progress {
    /// The first epoch with the highest score; without validation, the last.
    pub fn best(&self) -> Option<&Epoch> {
        self.0
            .iter()
            .reduce(|best, next| if best.score().is_none() || next.score() > best.score() { next } else { best })
    }
}

/// One model being fitted to one set of pairs. The caller drives it, so it can report, save or give up between epochs.
pub struct Fit {
    /// The model.
    pub engine: Engine,
    /// The epochs so far.
    pub progress: Progress,
    validation: Option<(Ranker, Pairs)>,
    best: Tensors,
    cutoffs: Vec<usize>,
    epochs: usize,
    patience: usize,
}

impl Fit {
    /// Prepares at most `epochs` epochs on `pairs`; with an empty `validation`, exactly that many.
    pub fn new(
        gpu: &Gpu,
        plan: &Plan,
        data: &Dataset,
        pairs: Arc<Pairs>,
        validation: &Pairs,
        epochs: usize,
    ) -> Result<Fit> {
        let cutoffs = plan.config.cutoffs.clone();
        let (k, mut ranking) = (longest_cutoff(&cutoffs)?, None);
        let engine = Engine::new(gpu, plan, data, pairs.clone(), |network| {
            let wanted = Ranking { vectors: &network.finals.1, hidden: &pairs, allowed: None, k };
            ranking = (!validation.is_empty()).then(|| wanted.plan(&gpu.profile));
            ranking.iter().flat_map(|ranking| ranking.dispatches().cloned()).collect()
        })?;
        let validation =
            ranking.map(|ranking| ranking.compile(gpu)).transpose()?.map(|ranker| (ranker, validation.clone()));
        let patience = plan.settings.whole("patience");
        Ok(Fit { engine, progress: Progress::default(), validation, best: Tensors::new(), cutoffs, epochs, patience })
    }

    /// Whether the epochs or the patience have run out.
    pub fn is_done(&self) -> bool {
        let done = self.progress.0.len();
        done >= self.epochs || self.progress.best().is_some_and(|best| done - best.epoch >= self.patience)
    }

    /// Trains and validates one more epoch. See [`Engine::epoch`] for `on_step`.
    pub fn advance(&mut self, on_step: impl FnMut(usize) -> Result<()>) -> Result<Epoch> {
        let (epoch, start) = (self.progress.0.len() + 1, Instant::now());
        let loss = self.engine.epoch(epoch, on_step)?;
        let mut report = Epoch { epoch, loss, train_s: start.elapsed().as_secs_f64(), validation: None };
        if let Some((ranker, held_out)) = &self.validation {
            self.engine.encode()?;
            report.validation = Some(ranker.measure(&mut self.engine.stream, held_out, &self.cutoffs)?);
            if self.progress.best().is_none_or(|best| report.score() > best.score()) {
                self.best = self.engine.download(false)?;
            }
        }
        self.progress.0.push(report.clone());
        Ok(report)
    }

    /// With [`Fit::progress`], all that continuing needs.
    pub fn snapshot(&mut self) -> Result<Tensors> {
        let mut tensors = self.engine.download(true)?;
        tensors.extend(self.best.iter().map(|(name, tensor)| (format!("{BEST}{name}"), tensor.clone())));
        Ok(tensors)
    }

    /// Continues from a snapshot.
    pub fn restore(&mut self, progress: Progress, tensors: Tensors) -> Result<()> {
        self.engine.upload(&tensors, true)?;
        let best = tensors.into_iter().filter_map(|(name, tensor)| Some((name.strip_prefix(BEST)?.to_owned(), tensor)));
        (self.best, self.progress) = (best.collect(), progress);
        Ok(())
    }

    /// The model of the best epoch.
    pub fn finish(mut self) -> Result<Fitted> {
        if self.validation.is_some() {
            self.engine.upload(&std::mem::take(&mut self.best), false)?;
        }
        self.engine.fitted()
    }
}
