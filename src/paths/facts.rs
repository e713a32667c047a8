//! Paths item → entity → item: the facts that items share.

use rayon::prelude::*;

use super::neighbours::transposed;
use crate::Tensor;
use crate::data::{Fact, Knowledge, Pairs};
use crate::score::add_scaled;

/// How many of the largest relations get weights of their own.
const OWN_RELATIONS: usize = 8;
/// Following a fact costs a step for each item that has it. The most common facts are left out until the mean user
/// needs at most this many steps for each item of the catalogue, or `FREE_STEPS` in all.
const STEPS_PER_ITEM: f64 = 3.0;
const FREE_STEPS: f64 = 50_000.0;

/// The facts that two or more items have.
pub(super) struct Facts {
    pub keys: Vec<Fact>,
    /// Each fact's items.
    pub holders: Pairs,
    /// Each item's facts.
    pub of_item: Pairs,
    /// For each item, one over the root of its number of facts.
    pub scales: Vec<f32>,
    /// For each fact, its number of items to the powers −½ and −1.
    pub rarities: Vec<[f32; 2]>,
    /// The relations that share weights: each of the largest alone, with its index and name, then `None` for the rest.
    pub classes: Vec<Option<(u32, String)>>,
    /// Each fact's place in `classes`.
    pub class_of: Vec<u8>,
}

impl Facts {
    /// `likes` has each item's number of users, of whom there are `users` in all.
    pub fn new(knowledge: &Knowledge, likes: &[u32], users: usize) -> Facts {
        let items = likes.len();
        let ends = knowledge.triples.iter().flat_map(|triple| {
            [(triple.head, false, triple.tail), (triple.tail, true, triple.head)]
                .map(|(item, inverse, node)| (Fact { relation: triple.relation, inverse, node }, item))
        });
        let mut held: Vec<_> = ends.filter(|&(_, item)| (item as usize) < items).collect();
        held.par_sort_unstable();
        held.dedup();
        let mut shared: Vec<_> = held.chunk_by(|a, b| a.0 == b.0).filter(|same| same.len() > 1).collect();

        shared.sort_by_key(|same| same.len());
        let mut steps_left = FREE_STEPS.max(STEPS_PER_ITEM * items as f64);
        shared.retain(|same| {
            let likes: f64 = same.iter().map(|&(_, item)| f64::from(likes[item as usize])).sum();
            steps_left -= same.len() as f64 * (likes / users.max(1) as f64).min(1.0);
            steps_left >= 0.0
        });
        shared.sort_unstable_by_key(|same| same[0].0);

        let keys: Vec<_> = shared.iter().map(|same| same[0].0).collect();
        let pairs = (0..).zip(&shared).flat_map(|(fact, same)| same.iter().map(move |&(_, item)| (fact, item)));
        let holders = Pairs::new(keys.len(), pairs);
        let of_item = transposed(&holders, items);
        let scales = (0..items as u32).map(|item| (of_item.of(item).len().max(1) as f32).sqrt().recip()).collect();
        let rarities = shared.iter().map(|same| (same.len() as f32).recip()).map(|rare| [rare.sqrt(), rare]).collect();

        let relations = shared.chunk_by(|a, b| a[0].0.relation == b[0].0.relation);
        let mut sizes: Vec<(u32, usize)> =
            relations.map(|facts| (facts[0][0].0.relation, facts.iter().map(|same| same.len()).sum())).collect();
        sizes.sort_by_key(|&(_, size)| std::cmp::Reverse(size));
        let own = &sizes[..sizes.len().min(OWN_RELATIONS)];
        let named = own.iter().map(|&(relation, _)| Some((relation, knowledge.relations.name(relation).into())));
        let classes = named.chain((sizes.len() > own.len()).then_some(None)).collect();
        let class = |fact: &Fact| own.iter().position(|own| own.0 == fact.relation).unwrap_or(own.len()) as u8;
        let class_of = keys.iter().map(class).collect();
        Facts { keys, holders, of_item, scales, rarities, classes, class_of }
    }

    /// A row for each of the `borrowers`: a mean of the rows of the other items that share its facts and are not
    /// `new`, in which a rare fact counts for more. It is all zeros if there are none.
    pub fn borrowed(&self, table: &Tensor, new: &[bool], borrowers: &[u32]) -> Tensor {
        let width = table.width;
        let mut values = vec![0.0; borrowers.len() * width];
        let mut totals = vec![0.0; borrowers.len()];
        let wanted = (0..).zip(borrowers).flat_map(|(at, &item)| self.of_item.of(item).iter().map(move |&e| (e, at)));
        let wanted = Pairs::new(self.keys.len(), wanted);
        let mut sum = vec![0.0; width];
        for fact in (0..self.keys.len() as u32).filter(|&fact| !wanted.of(fact).is_empty()) {
            let lenders = self.holders.of(fact).iter().filter(|&&item| !new[item as usize]);
            sum.fill(0.0);
            let count = lenders.map(|&item| add_scaled(&mut sum, 1.0, table.row(item as usize))).count();
            for at in wanted.of(fact).iter().map(|&at| at as usize) {
                let own = Some(borrowers[at] as usize).filter(|&item| !new[item]);
                let others = (count - own.iter().len()) as f32;
                if others > 0.0 {
                    let (row, weight) = (&mut values[at * width..][..width], others.sqrt().recip());
                    add_scaled(row, weight / others, &sum);
                    own.into_iter().for_each(|item| add_scaled(row, -weight / others, table.row(item)));
                    totals[at] += weight;
                }
            }
        }
        for (row, total) in values.chunks_mut(width).zip(totals).filter(|(_, total)| *total > 0.0) {
            row.iter_mut().for_each(|value| *value /= total);
        }
        Tensor { width, values }
    }
}
