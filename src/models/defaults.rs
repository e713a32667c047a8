//! Defaults, by simple rules of the data's size and density. `docs/results.md` says how they were chosen.

use super::{Model, Settings, Value};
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

    /// The model that measured best on such data.
    pub fn best_model(&self) -> &'static Model {
        &super::cgcl::CGCL
    }

    fn shared_defaults(&self) -> Vec<(&'static str, f64)> {
        vec![("lr", 0.01)]
    }
}

impl Model {
    /// The default settings for such data.
    pub fn defaults(&self, shape: &DataShape) -> Result<Settings> {
        let mut settings = self.paper();
        let shared: Vec<_> =
            shape.shared_defaults().into_iter().filter(|(key, _)| settings.get(key).is_some()).collect();
        for (key, number) in shared.into_iter().chain((self.defaults)(shape)) {
            settings.set(key, Value::Real(number))?;
        }
        Ok(settings)
    }
}
