//! Items that a run has never seen.

use crate::Tensor;
use crate::data::Ids;
use crate::run::Run;

/// New items that can be listed in place of a run's own. [`Run::new_items`] makes one.
pub struct Catalogue {
    pub(crate) ids: Ids,
    pub(crate) titles: Vec<String>,
    pub(crate) placement: Placement,
}

/// How new items are scored.
pub(crate) enum Placement {
    /// By vectors that a learned model made from their facts.
    Vectors(Tensor),
    /// By the same run with its paths recounted, in which they are the last items.
    Paths(Box<Run>),
}

impl Catalogue {
    /// The items' ids.
    pub fn ids(&self) -> &Ids {
        &self.ids
    }

    /// Their titles, as [`Run::titles`].
    pub fn titles(&self) -> &[String] {
        &self.titles
    }

    /// Their vectors, row by row, if a learned model placed them.
    pub fn vectors(&self) -> &[f32] {
        match &self.placement {
            Placement::Vectors(vectors) => &vectors.values,
            Placement::Paths(_) => &[],
        }
    }
}
