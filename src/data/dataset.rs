//! A data set in memory.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::{Attributes, Events, FileSummary, Ids, ItemRecipe, Knowledge, Pairs, Tallies, Timed};
use crate::Message;

/// Who chose what, and what is known about the items. Every user and item of any split, of the evidence or of the
/// catalogue has an index.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Dataset {
    /// The users' ids.
    pub users: Ids,
    /// The items' ids.
    pub items: Ids,
    /// Empty, or one for each item (`""` where unknown).
    pub titles: Vec<String>,
    /// The training pairs. A single file counts wholly as these.
    pub train: Pairs,
    /// The validation pairs, if they were supplied.
    pub validation: Option<Pairs>,
    /// The test pairs, if they were supplied.
    pub test: Option<Pairs>,
    /// Pairs filtered out by their rating or by a return, which recommendations still hide.
    pub disliked: Pairs,
    /// When each pair first occurred, if every file says.
    pub times: Option<Times>,
    /// Events of other kinds than the goal, such as views. They are in no count of pairs, and hide no item.
    pub evidence: Vec<Evidence>,
    /// The units behind the pairs, and the purchases that were returned.
    pub tallies: Tallies,
    /// What lists can be filtered by.
    pub attributes: Attributes,
    /// The knowledge graph, which may be empty.
    pub knowledge: Knowledge,
    /// How to read more rows the same way.
    pub recipe: ItemRecipe,
    /// What a user must be told before training.
    pub notes: Vec<Message>,
    /// How each file was understood.
    pub files: Vec<FileSummary>,
}

/// The events of one kind that is not the goal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evidence {
    /// Its name in the data, in lower case.
    pub kind: String,
    /// Each pair once, at its first time.
    pub events: Events,
}

/// What more rows brought to a data set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Added {
    /// New pairs of the goal.
    pub pairs: usize,
    /// New users.
    pub users: usize,
    /// New items.
    pub items: usize,
    /// New pairs of other kinds.
    pub evidence: usize,
    /// Earlier pairs that a return cancelled.
    pub cancelled: usize,
    /// New triples.
    pub facts: usize,
}

/// A time for each pair, in the order of [`Pairs::iter`] and in the recipe's unit. An unknown time is −∞.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Times {
    /// Of [`Dataset::train`].
    pub train: Vec<f64>,
    /// Of [`Dataset::validation`].
    pub validation: Vec<f64>,
    /// Of [`Dataset::test`].
    pub test: Vec<f64>,
}

/// The size of a data set, in distinct ids, pairs and triples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Users.
    pub users: usize,
    /// Items.
    pub items: usize,
    /// Training pairs.
    pub train: usize,
    /// Validation pairs.
    pub validation: usize,
    /// Test pairs.
    pub test: usize,
    /// Triples.
    pub triples: usize,
}

impl Dataset {
    /// The sizes before any split is made.
    pub fn counts(&self) -> Counts {
        Counts {
            users: self.users.len(),
            items: self.items.len(),
            train: self.train.len(),
            validation: self.validation.as_ref().map_or(0, Pairs::len),
            test: self.test.as_ref().map_or(0, Pairs::len),
            triples: self.knowledge.triples.len(),
        }
    }

    /// How many items are the head or the tail of a triple.
    pub fn items_with_facts(&self) -> usize {
        let mut has_facts = vec![false; self.items.len()];
        for node in self.knowledge.triples.iter().flat_map(|triple| [triple.head, triple.tail]) {
            if let Some(has) = has_facts.get_mut(node as usize) {
                *has = true;
            }
        }
        has_facts.into_iter().filter(|&has| has).count()
    }

    /// A hash of everything that affects training: ids, pairs, the order in time of each user's pairs, triples and
    /// evidence. Titles, file names, formats and the order of rows are no part of it.
    pub fn fingerprint(&self) -> String {
        let mut hash = Xxh3::new();
        let mut add = |bytes: &[u8]| {
            hash.update(&(bytes.len() as u64).to_le_bytes());
            hash.update(bytes);
        };
        for ids in [&self.users, &self.items, &self.knowledge.entities, &self.knowledge.relations] {
            add(&(ids.len() as u64).to_le_bytes());
            ids.iter().for_each(|id| add(id.as_bytes()));
        }
        for pairs in [Some(&self.train), self.validation.as_ref(), self.test.as_ref()] {
            add(bytemuck::cast_slice(pairs.map_or(&[], Pairs::offsets)));
            add(bytemuck::cast_slice(pairs.map_or(&[], Pairs::items)));
        }
        add(bytemuck::cast_slice(&self.knowledge.triples));
        if self.times.is_some() {
            for user in 0..self.users.len() as u32 {
                let mut history: Vec<_> = self.parts().iter().flat_map(|part| part.history(user)).collect();
                history.sort_by(|a, b| a.time.total_cmp(&b.time));
                for moment in history.chunk_by(|a, b| a.time == b.time) {
                    add(bytemuck::cast_slice(&moment.iter().map(|pair| pair.item).collect::<Vec<u32>>()));
                }
            }
        }
        for Evidence { kind, events } in &self.evidence {
            add(kind.as_bytes());
            add(bytemuck::cast_slice(events.pairs.offsets()));
            add(bytemuck::cast_slice(events.pairs.items()));
            add(bytemuck::cast_slice(events.times.as_deref().unwrap_or_default()));
        }
        format!("{:032x}", hash.digest128())
    }

    /// The training, validation and test pairs, each with its times.
    pub(super) fn parts(&self) -> [Part<'_>; 3] {
        let times = self.times.as_ref().map_or([&[][..]; 3], |times| [&times.train, &times.validation, &times.test]);
        let pairs = [Some(&self.train), self.validation.as_ref(), self.test.as_ref()];
        std::array::from_fn(|part| Part { pairs: pairs[part], times: times[part] })
    }
}

/// One of a data set's three sets of pairs.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    pairs: Option<&'a Pairs>,
    times: &'a [f64],
}

impl Part<'_> {
    /// Each item of `user`, with its time or −∞.
    pub fn history(self, user: u32) -> impl Iterator<Item = Timed> {
        let timed = move |pairs: &Pairs, at: usize| Timed { item: pairs.items()[at], time: self.time(at) };
        self.pairs.into_iter().flat_map(move |pairs| pairs.span(user).map(move |at| timed(pairs, at)))
    }

    /// The time of a pair, if it is in this part.
    pub fn time_of(self, user: u32, item: u32) -> Option<f64> {
        Some(self.time(self.pairs?.position(user, item)?))
    }

    fn time(self, at: usize) -> f64 {
        self.times.get(at).copied().unwrap_or(f64::NEG_INFINITY)
    }
}
