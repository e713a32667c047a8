//! Text ids and their dense indices.

use std::fmt;
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use rayon::prelude::*;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Distinct text ids, numbered from 0 in the order of insertion. Serialised as a list of strings.
#[derive(Clone, Default)]
pub struct Ids {
    text: String,
    ends: Vec<usize>,
    /// Each id's [`key`] and index.
    table: HashTable<(u64, u32)>,
}

/// Set in the key of an id that is too long to be its own key.
const HASHED: u64 = 1 << 63;

/// A short id is packed into its key, which spares a look-up the two cache misses of reading its text.
fn key(name: &str) -> u64 {
    if name.len() < 8 { name.bytes().fold(1, |key, byte| key << 8 | u64::from(byte)) } else { hash(name) | HASHED }
}

fn hash(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}

impl Ids {
    /// How many ids there are.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The index of `name`, if it is here.
    pub fn index(&self, name: &str) -> Option<u32> {
        let key = key(name);
        let is_it = |&(other, index): &(u64, u32)| other == key && (key & HASHED == 0 || self.name(index) == name);
        self.table.find(hash(key), is_it).map(|&(_, index)| index)
    }

    /// The id at `index`. Panics if there is none.
    pub fn name(&self, index: u32) -> &str {
        &self.text[self.span(index)]
    }

    fn span(&self, index: u32) -> Range<usize> {
        let index = index as usize;
        index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]
    }

    /// Every id, in index order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> + DoubleEndedIterator + Clone {
        (0..self.len() as u32).map(|index| self.name(index))
    }

    /// The index of `name`, which is added if it is new.
    pub fn insert(&mut self, name: &str) -> u32 {
        self.index(name).unwrap_or_else(|| {
            let (key, index) = (key(name), self.len() as u32);
            self.text.push_str(name);
            self.ends.push(self.text.len());
            self.table.insert_unique(hash(key), (key, index), |&(key, _)| hash(key));
            index
        })
    }

    /// [`insert`](Self::insert) for each of `names`. A look-up among a million ids misses the cache at each of its
    /// three steps, so each step is taken for all the names at once, which lets the processor overlap the misses.
    pub(super) fn insert_all(&mut self, names: &[&str]) -> Vec<u32> {
        let keys: Vec<u64> = names.iter().map(|name| key(name)).collect();
        let find = |&key: &u64| self.table.find(hash(key), |&(other, _)| other == key).map(|&(_, index)| index);
        let mut found: Vec<Option<u32>> = keys.iter().map(find).collect();
        let span =
            |(index, key): (&Option<u32>, &u64)| index.filter(|_| key & HASHED != 0).map(|index| self.span(index));
        let spans: Vec<Option<Range<usize>>> = found.iter().zip(&keys).map(span).collect();
        for ((index, span), name) in found.iter_mut().zip(spans).zip(names) {
            if span.is_some_and(|span| self.text.as_bytes()[span] != *name.as_bytes()) {
                *index = None;
            }
        }
        found.into_iter().zip(names).map(|(index, name)| index.unwrap_or_else(|| self.insert(name))).collect()
    }

    /// Every index: the first `earlier` as they are, and then the others by their ids. Whole numbers come first, by
    /// value, and then other text, so that the order does not depend on that of a file's rows.
    pub(super) fn order(&self, earlier: usize) -> Vec<u32> {
        let mut new: Vec<_> = (earlier as u32..self.len() as u32)
            .map(|index| (self.name(index).parse().unwrap_or(u64::MAX), self.name(index), index))
            .collect();
        new.par_sort_unstable();
        (0..earlier as u32).chain(new.into_iter().map(|(.., index)| index)).collect()
    }
}

impl PartialEq for Ids {
    fn eq(&self, other: &Ids) -> bool {
        self.ends == other.ends && self.text == other.text
    }
}

impl Eq for Ids {}

impl fmt::Debug for Ids {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

impl<S: AsRef<str>> FromIterator<S> for Ids {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Ids {
        let mut ids = Ids::default();
        for name in names {
            ids.insert(name.as_ref());
        }
        ids
    }
}

impl Serialize for Ids {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de> Deserialize<'de> for Ids {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Ids, D::Error> {
        let names = Vec::<String>::deserialize(deserializer)?;
        let mut ids = Ids { table: HashTable::with_capacity(names.len()), ..Ids::default() };
        for (position, name) in names.iter().enumerate() {
            if ids.insert(name) as usize != position {
                return Err(de::Error::custom(format!("the id {name:?} is listed twice")));
            }
        }
        Ok(ids)
    }
}
