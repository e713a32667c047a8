//! A named model's defaults, by the data's size and density. `docs/results.md` gives the reasons.

use super::sgl::ViewContrast;
use super::{Common, Model, Setting, Settings, Value};
use crate::Result;
use crate::data::Dataset;

/// What defaults may depend on. The adapter is not among it, so that a command means the same everywhere.
#[derive(Clone, Copy, Debug)]
pub struct DataShape {
    /// Users.
    pub users: usize,
    /// Items.
    pub items: usize,
    /// Pairs in all splits.
    pub pairs: usize,
    /// The share of items that have a fact in the knowledge graph.
    pub coverage: f64,
}

impl DataShape {
    /// The shape of this data.
    pub fn of(data: &Dataset) -> DataShape {
        let counts = data.counts();
        let (pairs, coverage) =
            (counts.train + counts.validation + counts.test, data.items_with_facts() as f64 / counts.items as f64);
        DataShape { users: counts.users, items: counts.items, pairs, coverage }
    }

    /// Whether it is the size of the published benchmarks, or larger. Smaller data gets settings that stay quick on a
    /// software adapter.
    pub fn is_large(&self) -> bool {
        self.pairs >= 500_000
    }

    /// Whether users and items have many pairs each. On such data facts measured no gain, and contrast makes validation
    /// recall dip for hundreds of steps.
    pub fn is_dense(&self) -> bool {
        self.pairs >= 25 * (self.users + self.items)
    }

    /// Whether an epoch is so few steps that a dip or a plateau can outlast the usual patience.
    pub(super) fn has_short_epochs(&self) -> bool {
        self.pairs < 250_000
    }

    /// Enough negatives for contrast between views on small, sparse data. Such data needs many epochs, and sampling
    /// this few keeps each of them cheap.
    pub(super) fn few_negatives(&self) -> f64 {
        ((self.users + self.items) / 32).max(256) as f64
    }

    /// For each model that has these settings.
    fn shared_defaults(&self) -> Vec<(Setting, f64)> {
        // Every step propagates over the whole graph, so an epoch is linear in the data only if its steps are bounded,
        // and InfoNCE only if its negatives are.
        let batch = match self.is_large() {
            true => (self.pairs / 128).next_multiple_of(1024).clamp(8192, 1 << 21),
            false => (self.pairs / 8).next_power_of_two().clamp(256, 16_384),
        };
        let negatives = ((1 << 28) / batch).clamp(4096, 32_768);
        // Training keeps about 15 tables of this width: 3 GiB at each of the first two bounds.
        let dim = match self.users + self.items {
            ..=200_000 if self.is_large() => 256,
            ..=400_000 if self.is_large() => 128,
            _ => 64,
        };
        let by_kind: &[_] = match (self.is_large(), self.is_dense()) {
            (true, _) => &[(Common::lr, 0.003), (Common::l2, 1e-4), (Common::patience, 15.0), (Common::epochs, 200.0)],
            (false, true) => {
                &[(Common::lr, 0.02), (Common::l2, 1e-3), (Common::patience, 20.0), (Common::epochs, 300.0)]
            }
            (false, false) => &[
                (Common::lr, 0.01),
                (Common::l2, 1e-3),
                (Common::patience, 30.0),
                (Common::epochs, 300.0),
                (Common::layers, 4.0),
            ],
        };
        [(Common::dim, dim), (Common::batch, batch), (ViewContrast::negatives, negatives)]
            .map(|(setting, count)| (setting, count as f64))
            .into_iter()
            .chain(by_kind.iter().copied())
            .collect()
    }
}

impl Model {
    /// The default settings for such data.
    pub fn defaults(&self, shape: &DataShape) -> Result<Settings> {
        let mut settings = self.paper();
        let shared: Vec<_> =
            shape.shared_defaults().into_iter().filter(|(setting, _)| settings.get(setting.key).is_some()).collect();
        for (setting, number) in shared.into_iter().chain((self.defaults)(shape)) {
            settings.set(setting.key, Value::Real(number))?;
        }
        Ok(settings)
    }
}
