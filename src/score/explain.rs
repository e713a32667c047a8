//! Taking a score apart. Once a history's weights and scales are fixed, every term is a sum over its items.

use std::collections::BTreeMap;

use super::{Reading, Scorer, Subject};
use crate::data::Fact;

/// A score, taken apart. `own + Σ by_item` and `Σ by_kind` both equal `score`, but for rounding.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parts {
    /// The score, exactly as a list has it.
    pub score: f32,
    /// The part that comes from no item of the history: a user's own learned vector, and constant popularity.
    pub own: f32,
    /// The part from each item of the history, largest first.
    pub by_item: Vec<(u32, f32)>,
    /// The part from each kind of term that the scorer has, largest first: `likes`, `events`, `repeat`, `facts`,
    /// `spectrum`, `popular` and `learned`.
    pub by_kind: Vec<(&'static str, f32)>,
    /// The part of `facts` from each fact that the item shares with the history, largest first.
    pub by_fact: Vec<(Fact, f32)>,
}

/// The parts of a score so far.
#[derive(Default)]
struct Ledger {
    by_item: BTreeMap<u32, f64>,
    by_kind: BTreeMap<&'static str, f64>,
    by_fact: BTreeMap<Fact, f64>,
}

fn add<K: Ord>(parts: &mut BTreeMap<K, f64>, key: K, part: f32) {
    *parts.entry(key).or_default() += f64::from(part);
}

fn largest_first<K>(parts: BTreeMap<K, f64>) -> Vec<(K, f32)> {
    let mut parts: Vec<_> = parts.into_iter().map(|(key, part)| (key, part as f32)).collect();
    parts.sort_by(|a, b| b.1.total_cmp(&a.1));
    parts
}

impl Scorer {
    /// Takes the subject's score for `item` apart.
    pub fn explain(&self, subject: &Subject, item: u32) -> Parts {
        let (probe, target) = (self.probe(subject), item as usize);
        let mut sums = vec![0.0; self.items()];
        self.sparse_part(&probe, &mut sums);
        let score = sums[target] + self.dense_part(&probe, target);

        let mut ledger = Ledger::default();
        self.tables().for_each(|table| add(&mut ledger.by_kind, table.kind, table.score(&probe.vector, target)));
        self.explain_routes(&probe.reading, item, &mut ledger);
        let mut tables = self.tables();
        if let Some((paths, table)) = self.paths.as_ref().and_then(|paths| Some((paths, tables.next()?))) {
            for (amount, column) in probe.popular.iter().zip(paths.popular.columns()) {
                add(&mut ledger.by_kind, "popular", amount * column[target]);
            }
            for (source, weights) in probe.reading.iter() {
                let alone = Reading { items: vec![source as u32], weights: weights.to_vec() };
                let popular = paths.popular.masses[source] * paths.popular.by_mass[target];
                add(&mut ledger.by_item, source as u32, table.score(&paths.spectrum.vector(&alone), target) + popular);
            }
        }
        if let Some((vectors, table)) = self.learned.as_ref().zip(tables.next()) {
            let scale = self.blend().map_or(1.0, |blend| blend.scale(&probe.reading, &vectors.of(subject)));
            let likes = &subject.history.likes;
            for like in likes {
                let mut message = vec![0.0; probe.vector.len()];
                vectors.add_message(&mut message[table.start..], like.item, likes.len());
                add(&mut ledger.by_item, like.item, scale * table.score(&message, target));
            }
        }

        let own = (f64::from(score) - ledger.by_item.values().sum::<f64>()) as f32;
        let by_item = largest_first(ledger.by_item);
        Parts { score, own, by_item, by_kind: largest_first(ledger.by_kind), by_fact: largest_first(ledger.by_fact) }
    }

    fn explain_routes(&self, reading: &Reading, item: u32, ledger: &mut Ledger) {
        let Some(paths) = &self.paths else { return };
        for route in &paths.routes {
            let kind = if route.way.through_facts() { "facts" } else { route.way.name() };
            add(&mut ledger.by_kind, kind, 0.0);
            for (source, weights) in reading.iter() {
                route.step(source, weights, |reached, value| {
                    let part = match &route.back {
                        None => (reached == item).then_some(value),
                        Some(back) => {
                            let entry = back.row(reached as usize).find(|&(column, _)| column == item);
                            let part = entry.map(|(_, onward)| value * onward[0]);
                            part.inspect(|&part| add(&mut ledger.by_fact, paths.facts[reached as usize], part))
                        }
                    };
                    if let Some(part) = part {
                        add(&mut ledger.by_item, source as u32, part);
                        add(&mut ledger.by_kind, kind, part);
                    }
                });
            }
        }
    }
}
