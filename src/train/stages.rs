//! The sets of pairs that a run is fitted to, one after another.

use super::{Config, Learned, Phase, Plan, Recommender, Weighting};
use crate::Result;
use crate::data::{Dataset, Split, SplitBy, Stage};
use crate::rank::Metrics;
use crate::score::Scorer;

/// What one training works from.
pub(crate) struct Job<'a> {
    pub plan: &'a Plan,
    pub data: &'a Dataset,
    pub split: &'a Split,
    pub stages: Stages,
}

/// What it gives.
pub(crate) struct Trained {
    /// What answers queries.
    pub served: Recommender,
    /// What never saw the test pairs, if that is another.
    pub evaluated: Option<Recommender>,
    pub validation: Option<Metrics>,
    pub weighting: Option<Weighting>,
    pub learned: Option<Learned>,
}

impl Job<'_> {
    /// A learned model that stands alone.
    pub fn alone(&self, learned: Learned) -> Result<Trained> {
        let (served, evaluated) = self.stages.served_and_evaluated(|index| {
            let log = self.data.log(self.split, self.stages.all[index].1);
            Ok(Recommender::new(Scorer::of_vectors(learned.vectors(index)?), log))
        })?;
        let validation = learned.history.best().and_then(|best| best.validation.clone());
        Ok(Trained { served, evaluated, validation, weighting: None, learned: Some(learned) })
    }
}

/// The fits of one run. The first chooses, one of them is tested, and the last is served.
pub(crate) struct Stages {
    pub all: Vec<(Phase, Stage)>,
    /// The index of the fit that is tested.
    pub tested: usize,
}

impl Stages {
    pub fn of(config: &Config, split: &Split) -> Stages {
        let mut all = vec![(Phase::Select, Stage::Train)];
        // A model that ends a stretch of time before its test would be judged on stale trends, so a split by moment
        // refits unless told not to.
        let refits = config.refit.unwrap_or(split.by == SplitBy::Moment);
        if refits && !split.validation.is_empty() {
            all.push((Phase::Refit, Stage::TrainAndValidation));
        }
        let tested = all.len() - 1;
        if config.refit != Some(false) && !split.supplied_test {
            all.push((Phase::Serve, Stage::All));
        }
        Stages { all, tested }
    }

    /// The fits for which the learned model is trained. In a blend, paths take in the later pairs and the vectors are
    /// carried over, unless a refit was asked for.
    pub fn learned(&self, config: &Config) -> &[(Phase, Stage)] {
        if config.blend && config.refit != Some(true) { &self.all[..1] } else { &self.all }
    }

    /// Whether a learned model's later fits go on from the fit before, and so need few epochs. A refit that was asked
    /// for starts afresh, as every fit did in format 1.
    pub fn continues(config: &Config) -> bool {
        config.refit != Some(true) && !config.is_format_1
    }

    /// The pairs that the served model is fitted to.
    pub fn served_on(&self) -> Stage {
        self.all[self.all.len() - 1].1
    }

    /// Makes the served fit's recommender, and the tested fit's if that is another.
    pub fn served_and_evaluated(
        &self,
        make: impl Fn(usize) -> Result<Recommender>,
    ) -> Result<(Recommender, Option<Recommender>)> {
        let served = self.all.len() - 1;
        Ok((make(served)?, (self.tested != served).then(|| make(self.tested)).transpose()?))
    }
}
