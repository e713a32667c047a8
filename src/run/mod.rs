//! A run: training from start to finish, its folder, and the questions that it answers in the user's own ids.

mod analysis;
mod arrays;
mod checkpoint;
mod explain;
mod export;
pub(crate) mod folder;
mod origin;
mod recommend;
mod report;
mod store;
mod summary;
mod text;
mod training;

pub use analysis::{Analysis, Group};
pub use explain::{AttendedFact, Contribution, Explanation};
pub use folder::FORMAT;
pub(crate) use origin::Origin;
pub use recommend::{Catalogue, Query, Recommendation, Which};
pub use summary::{Outcome, ServedOn, Spread, Summary};
pub use text::spreadsheet_safe;
pub use training::{Control, Event, Existing, Phase, Trainer, train};

use serde::{Deserialize, Serialize};

use crate::data::{Fact, Ids, ItemRecipe, Knowledge, Pairs, Split, Triple};
use crate::train::Tensor;
use crate::{Error, Result};
use arrays::Deferred;

/// A trained recommender.
///
/// It has an *evaluated* model, which never saw the test pairs, and a *served* one, which answers queries. They are the
/// same unless the data had no test split of its own; then the served model was retrained on every pair.
pub struct Run {
    /// How it was made, and how well it did.
    pub summary: Summary,
    names: Names,
    split: Split,
    disliked: Pairs,
    served: Served,
    weights: Deferred,
    /// The evaluated model's `vectors`, where it is not the served one.
    evaluated: Option<Deferred>,
}

/// Ids, titles and the graph, if the model used it.
#[derive(Serialize, Deserialize)]
struct Names {
    users: Ids,
    items: Ids,
    titles: Vec<String>,
    #[serde(with = "Vocabulary")]
    graph: Knowledge,
    recipe: ItemRecipe,
}

/// A graph as JSON: without its triples, which are stored as an array.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Knowledge")]
struct Vocabulary {
    entities: Ids,
    relations: Ids,
    #[serde(skip)]
    triples: Vec<Triple>,
}

/// What queries need of the served model: [`crate::train::Fitted`] without its weights.
struct Served {
    vectors: Tensor,
    messages: Tensor,
    facts: Vec<Vec<(Fact, f32)>>,
    consistency: Vec<f32>,
}

impl Run {
    /// The users' ids, in the order of their vectors.
    pub fn users(&self) -> &Ids {
        &self.names.users
    }

    /// The items' ids, in the order of their vectors.
    pub fn items(&self) -> &Ids {
        &self.names.items
    }

    /// The items' titles, with "" where one is unknown; none if the data had none.
    pub fn titles(&self) -> &[String] {
        &self.names.titles
    }

    /// The pairs that were trained, validated and tested on.
    pub fn split(&self) -> &Split {
        &self.split
    }

    /// The width of a vector.
    pub fn dim(&self) -> usize {
        self.served.vectors.width
    }

    /// The users' final vectors, row by row. A score is the dot product of a user's and an item's.
    pub fn user_vectors(&self) -> &[f32] {
        &self.served.vectors.values[..self.users().len() * self.dim()]
    }

    /// The items' final vectors, row by row.
    pub fn item_vectors(&self) -> &[f32] {
        &self.served.vectors.values[self.users().len() * self.dim()..]
    }

    /// The served model's learned tables.
    pub fn weights(&self) -> Result<&crate::train::Tensors> {
        self.weights.all()
    }

    fn user(&self, id: &str) -> Result<u32> {
        let hint = "for someone new, pass the items they like as a history (--history)";
        self.users()
            .index(id.trim())
            .ok_or_else(|| Error::unknown_id(format!("unknown user `{id}`: not in this run; {hint}")))
    }

    fn item(&self, id: &str) -> Result<u32> {
        let example = self.items().name(0);
        let unknown =
            || Error::unknown_id(format!("unknown item `{id}`: not in this run, whose item ids look like `{example}`"));
        self.items().index(id.trim()).ok_or_else(unknown)
    }

    fn evaluated_vectors(&self) -> Result<&Tensor> {
        let served = &self.served.vectors;
        self.evaluated.as_ref().map_or(Ok(served), |own| own.get("vectors", served.rows(), served.width))
    }
}
