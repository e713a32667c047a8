//! How a run was made, and how well it did: the contents of `run.json`.

use serde::{Deserialize, Serialize};

use super::Analysis;
use crate::data::{Counts, Pairs, Split};
use crate::gpu::AdapterInfo;
use crate::rank::Metrics;
use crate::train::{Config, Progress};

/// A run's record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// The release of recgraph that began training it.
    pub version: String,
    /// The model, the seed and every setting.
    pub config: Config,
    /// A hash of the data.
    pub fingerprint: String,
    /// The data's size, after splitting.
    pub counts: Counts,
    /// Whether the model used a knowledge graph.
    pub uses_graph: bool,
    /// The adapter.
    pub adapter: AdapterInfo,
    /// The kernels that it used, in words.
    pub kernels: String,
    /// The epochs from which the best was chosen.
    pub history: Progress,
    /// The chosen epoch, and its metrics.
    pub outcome: Outcome,
    /// The test results in more detail.
    pub analysis: Analysis,
    /// What the served model was trained on.
    pub served_on: ServedOn,
    /// Whether the users' and the items' ids came in as integers, so that Python can give them back as such.
    pub integer_ids: [bool; 2],
}

/// The chosen epoch, and its metrics.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The epoch with the best validation recall; without validation, the last.
    pub best_epoch: usize,
    /// The evaluated model's metrics on the test pairs.
    pub test: Metrics,
    /// The best epoch's metrics on the validation pairs, if there are any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub validation: Option<Metrics>,
    /// The test metrics of recommending the most popular unseen items.
    pub popularity: Metrics,
}

/// The pairs that a model is trained on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ServedOn {
    /// The training pairs.
    Train,
    /// The training and validation pairs.
    TrainAndValidation,
    /// Every pair.
    All,
}

impl ServedOn {
    /// Those parts of a split.
    pub fn parts(self, split: &Split) -> impl Iterator<Item = &Pairs> {
        [&split.train, &split.validation, &split.test].into_iter().take(self as usize + 1)
    }

    /// Those pairs.
    pub fn pairs(self, split: &Split) -> Pairs {
        self.parts(split).skip(1).fold(split.train.clone(), |all, part| all.union(part))
    }
}

/// Metrics over several seeds.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Spread {
    /// The number of runs.
    pub seeds: usize,
    /// Each metric's mean.
    pub mean: Metrics,
    /// Each metric's sample standard deviation; 0 for one run.
    pub std: Metrics,
}

impl Spread {
    /// The spread of runs that have the same metrics.
    pub fn of(runs: &[Metrics]) -> Spread {
        let names = runs.iter().take(1).flat_map(|first| &first.0);
        let (mean, std) = names
            .map(|(name, _)| {
                let values = || runs.iter().filter_map(|run| run.get(name));
                let mean = values().sum::<f64>() / runs.len() as f64;
                let variance =
                    values().map(|value| (value - mean).powi(2)).sum::<f64>() / (runs.len() - 1).max(1) as f64;
                ((name.clone(), mean), (name.clone(), variance.sqrt()))
            })
            .unzip();
        Spread { seeds: runs.len(), mean: Metrics(mean), std: Metrics(std) }
    }
}
