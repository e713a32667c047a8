//! A run: a trained recommender, and its folder.
//!
//! This module holds the run and its formats. For convenience it also names what makes a run, [`train`] and
//! [`Trainer`], and what asks one questions, [`Query`].

mod arrays;
pub(crate) mod checkpoint;
pub(crate) mod folder;
mod open;
pub(crate) mod origin;
pub(crate) mod sealed;
pub(crate) mod store;
mod summary;

use std::sync::OnceLock;

pub use open::Version;
pub(crate) use open::holds_run;
use sealed::Deferred;
pub use sealed::FORMAT;
use serde::{Deserialize, Serialize};
pub use summary::{Spread, Summary};

use crate::Tensors;
use crate::data::{Attributes, Dataset, Fact, Ids, ItemRecipe, Knowledge, Pairs, Split, Tallies, Triple};
pub use crate::job::{Existing, Trainer, train};
pub use crate::query::{Catalogue, Explanation, List, Person, Query, Recommendation, Which};
use crate::train::Recommender;
pub use crate::train::{Control, Event, ListSource, Outcome, Phase};

/// A trained recommender. It never changes, and threads can share it.
///
/// It has an *evaluated* model, which never saw the test pairs, and a *served* one, which answers queries. They are the
/// same if the data came with a test split; otherwise the served model was fitted again, to every pair.
pub struct Run {
    /// How it was made, and how well it did.
    pub summary: Summary,
    pub(crate) names: Names,
    pub(crate) split: Split,
    pub(crate) disliked: Pairs,
    pub(crate) served: Recommender,
    pub(crate) attention: Attention,
    pub(crate) weights: Deferred<Tensors>,
    /// The evaluated model, where it is not the served one.
    pub(crate) evaluated: Option<Deferred<Recommender>>,
    pub(crate) tallies: Deferred<Tallies>,
    /// The users' and the items' vectors, once someone has asked for them.
    pub(crate) dense: [OnceLock<Vec<f32>>; 2],
}

/// Ids, and what is known about the items.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Names {
    pub users: Ids,
    pub items: Ids,
    pub titles: Vec<String>,
    #[serde(with = "Vocabulary")]
    pub graph: Knowledge,
    pub recipe: ItemRecipe,
    #[serde(default)]
    pub attributes: Attributes,
    /// The name of each kind of evidence.
    #[serde(default)]
    pub kinds: Vec<String>,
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

/// How a learned model weighs each item's facts. Both lists are empty unless it uses a knowledge graph.
#[derive(Clone, Default)]
pub(crate) struct Attention {
    pub facts: Vec<Vec<(Fact, f32)>>,
    /// How little each item's vector changes when some of its facts are dropped.
    pub consistency: Vec<f32>,
}

impl Names {
    pub fn of(data: &Dataset) -> Names {
        Names {
            users: data.users.clone(),
            items: data.items.clone(),
            titles: data.titles.clone(),
            graph: data.knowledge.clone(),
            recipe: data.recipe.clone(),
            attributes: data.attributes.clone(),
            kinds: data.evidence.iter().map(|evidence| evidence.kind.clone()).collect(),
        }
    }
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

    pub(crate) fn title(&self, item: u32) -> &str {
        self.names.titles.get(item as usize).map_or("", String::as_str)
    }
}
