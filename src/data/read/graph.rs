//! Collecting triples from any source into one graph.

use rayon::prelude::*;

use crate::Result;
use crate::data::knowledge::scoped;
use crate::data::{Dataset, Ids, KgIds, Knowledge, Triple, limits};

/// A graph that is being read.
pub(super) struct Graph {
    users: usize,
    items: u32,
    knowledge: Knowledge,
    /// How many entities and relations an earlier data set had. They keep their indices.
    earlier: [usize; 2],
    /// Its triples whose heads were items, ascending.
    known: Vec<Triple>,
}

impl Graph {
    /// The graph of `base` over the items of `data`, which has all of its items and perhaps more. A new item takes
    /// over the triples that named it while it was a mere entity.
    pub fn extending(base: &Dataset, data: &Dataset) -> Graph {
        let (old_items, items) = (base.items.len() as u32, data.items.len() as u32);
        let mut knowledge = base.knowledge.clone();
        let new_item = |name: &str| {
            let name = match base.recipe.kg_ids? {
                KgIds::Separate => name.strip_prefix(&scoped("item", ""))?,
                KgIds::Shared => name,
            };
            base.recipe.item_ids(name, false).find_map(|id| data.items.index(id)).filter(|&item| item >= old_items)
        };
        let moved = (items..).zip(knowledge.entities.iter()).map(|(node, name)| new_item(name).unwrap_or(node));
        let nodes: Vec<u32> = (0..old_items).chain(moved).collect();
        let mut known = Vec::new();
        for triple in &mut knowledge.triples {
            let was_of_item = triple.head < old_items;
            (triple.head, triple.tail) = (nodes[triple.head as usize], nodes[triple.tail as usize]);
            known.extend(was_of_item.then_some(*triple));
        }
        known.par_sort_unstable();
        let earlier = [knowledge.entities.len(), knowledge.relations.len()];
        Graph { users: data.users.len(), items, knowledge, earlier, known }
    }

    /// Whether the earlier data set had a fact of this `relation` on `item`.
    pub fn had(&self, item: u32, relation: &str) -> bool {
        let find = |relation| self.known.binary_search_by_key(&(item, relation), |it| (it.head, it.relation)).is_ok();
        !self.known.is_empty() && self.knowledge.relations.index(relation).is_some_and(find)
    }

    /// Makes attributes of the new triples whose heads are items, so that lists can be filtered by them.
    pub fn describe(&self, data: &mut Dataset) {
        let is_new = |triple: &&Triple| triple.head < self.items && self.known.binary_search(triple).is_err();
        let mut triples: Vec<Triple> = self.knowledge.triples.iter().filter(is_new).copied().collect();
        triples.par_sort_unstable_by_key(|triple| (triple.relation, triple.tail));
        for same in triples.chunk_by(|a, b| (a.relation, a.tail) == (b.relation, b.tail)) {
            let Triple { relation, tail, .. } = same[0];
            let (name, value) =
                (self.knowledge.relations.name(relation), self.knowledge.node_name(&data.items, relation, tail));
            data.attributes.add(name, value, same.iter().map(|triple| triple.head));
        }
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
        let renumber = |ids: &mut Ids, earlier: usize| {
            let order = ids.order(earlier);
            let mut moved = vec![0; order.len()];
            order.iter().zip(0..).for_each(|(&old, new)| moved[old as usize] = new);
            *ids = order.iter().map(|&old| ids.name(old)).collect();
            moved
        };
        let (new_entity, new_relation) = (renumber(entities, self.earlier[0]), renumber(relations, self.earlier[1]));
        let items = self.items;
        let node = |old: u32| old.checked_sub(items).map_or(old, |entity| items + new_entity[entity as usize]);
        for Triple { head, relation, tail } in triples {
            (*head, *relation, *tail) = (node(*head), new_relation[*relation as usize], node(*tail));
        }
        self.drop_repeats();
        self.knowledge
    }
}
