//! Collecting triples from any source into one graph.

use rayon::prelude::*;

use crate::Result;
use crate::data::{Dataset, Ids, Knowledge, Triple, limits};

/// A graph that is being read.
pub(super) struct Graph {
    users: usize,
    items: u32,
    knowledge: Knowledge,
}

impl Graph {
    pub fn new(data: &Dataset) -> Graph {
        Graph { users: data.users.len(), items: data.items.len() as u32, knowledge: Knowledge::default() }
    }

    /// The node of the entity `name`.
    pub fn entity(&mut self, name: &str) -> u32 {
        self.items + self.knowledge.entities.insert(name)
    }

    /// Adds a triple from the table `place`, within the limits.
    pub fn add(&mut self, place: &str, head: u32, relation: &str, tail: u32) -> Result<()> {
        let Knowledge { entities, relations, triples } = &mut self.knowledge;
        triples.push(Triple { head, relation: relations.insert(relation), tail });
        limits::check_nodes(place, self.users + self.items as usize + entities.len())?;
        limits::check(place, "relations", relations.len(), limits::MAX_RELATIONS)?;
        limits::check(place, "triples", triples.len(), limits::MAX_TRIPLES)
    }

    /// Drops repeated triples, and says how many there were.
    pub fn drop_repeats(&mut self) -> usize {
        let triples = &mut self.knowledge.triples;
        let before = triples.len();
        triples.par_sort_unstable();
        triples.dedup();
        before - triples.len()
    }

    /// The graph so far.
    pub fn knowledge(&self) -> &Knowledge {
        &self.knowledge
    }

    /// The graph, numbered so that the order of rows does not matter.
    pub fn finish(mut self) -> Knowledge {
        let Knowledge { entities, relations, triples } = &mut self.knowledge;
        let renumber = |ids: &mut Ids| {
            let (sorted, moved) = ids.sorted(|_| true);
            *ids = sorted;
            moved.into_iter().flatten().collect::<Vec<u32>>()
        };
        let (new_entity, new_relation, items) = (renumber(entities), renumber(relations), self.items);
        let node = |old: u32| old.checked_sub(items).map_or(old, |entity| items + new_entity[entity as usize]);
        for Triple { head, relation, tail } in triples {
            (*head, *relation, *tail) = (node(*head), new_relation[*relation as usize], node(*tail));
        }
        self.drop_repeats();
        self.knowledge
    }
}
