//! How a run was made, and how well it did: the contents of `run.json`.

use serde::{Deserialize, Serialize};

use crate::data::{Added, Counts, Stage};
use crate::gpu::AdapterInfo;
use crate::rank::Metrics;
use crate::train::{Analysis, Config, Outcome, Progress, Weighting, deviation, mean};

/// A run's record.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The release of recgraph that trained it.
    pub version: String,
    /// The model, the seed and every setting.
    #[serde(deserialize_with = "Config::stored")]
    pub config: Config,
    /// A hash of the data.
    pub fingerprint: String,
    /// A hash of its times, if it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub times: Option<String>,
    /// The data's size, after splitting and before any update.
    pub counts: Counts,
    /// Whether the scorer uses a knowledge graph.
    pub uses_graph: bool,
    /// Whether a user's vector is learned whole, as in matrix factorisation, so that no past item has a part in it.
    #[serde(default)]
    pub has_opaque_users: bool,
    /// The adapter that trained the learned model, if there is one.
    pub adapter: Option<AdapterInfo>,
    /// The kernels that it used, in words.
    pub kernels: String,
    /// The epochs from which the best was chosen.
    pub history: Progress,
    /// The `epochs` that were planned, if a clock or the caller stopped learning sooner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planned_epochs: Option<usize>,
    /// The weights of paths, if the scorer has them.
    #[serde(default)]
    pub paths: Option<Weighting>,
    /// The results of the test.
    pub outcome: Outcome,
    /// Those results in more detail.
    pub analysis: Analysis,
    /// What a reader of those results should know.
    #[serde(default)]
    pub notes: Vec<String>,
    /// What the served model was fitted to, before any update.
    pub served_on: Stage,
    /// What each update has added since the test.
    #[serde(default)]
    pub updates: Vec<Added>,
    /// Whether the users' and the items' ids came in as integers, so that Python can give them back as such.
    pub integer_ids: [bool; 2],
}

impl Summary {
    /// A warning that the run has been updated since it was tested, if it has.
    pub fn staleness(&self) -> Option<String> {
        let pairs: usize = self.updates.iter().map(|added| added.pairs).sum();
        let updates = match self.updates.len() {
            0 => return None,
            1 => "an update".into(),
            count => format!("{count} updates"),
        };
        Some(format!("the run's metrics predate {updates} that added {pairs} pairs; train again to measure afresh"))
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
        let over_runs = |statistic: fn(&[f64]) -> f64| {
            let values = |name| runs.iter().filter_map(|run| run.get(name)).collect::<Vec<_>>();
            let names = runs.iter().take(1).flat_map(|first| &first.0);
            Metrics(names.map(|(name, _)| (name.clone(), statistic(&values(name)))).collect())
        };
        Spread { seeds: runs.len(), mean: over_runs(mean), std: over_runs(deviation) }
    }
}
