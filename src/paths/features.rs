//! One held-out user's candidates, and the value of every term for each of them.

use std::ops::Range;

use super::Terms;
use super::neighbours::LAYERS;
use super::term::{Group, MASS_SOURCE, Path, Term, count};
use crate::Tensor;
use crate::data::{History, Pairs};
use crate::rank::dot;
use crate::score::{Blend, Reading, Scored, add_rows, add_scaled};

/// How many new items are among a user's candidates.
const NEW_CANDIDATES: usize = 40;

/// A held-out user.
pub(super) struct Sample {
    pub user: u32,
    pub history: History,
    /// The candidates: first those with events, and then those that are new or that pose as new.
    pub items: Vec<u32>,
    /// How many have events.
    pub old: usize,
    /// Whether each is what it seems, and no old item posing as new.
    pub real: Vec<bool>,
    /// For each candidate that is held out, one over the user's number of held-out items. For the others, 0.
    pub wanted: Vec<f32>,
    /// For each term but the learned ones, its values for the candidates that its group scores.
    pub columns: Vec<Vec<f32>>,
    /// For each trait, its values for all candidates.
    pub traits: Vec<Vec<f32>>,
    /// All columns have been multiplied by this, which gives every user's scores about the same size.
    pub scale: f32,
    /// [`Blend::sizes`].
    pub sizes: [f32; 3],
}

impl Sample {
    /// The share of the user's held-out items among the real candidates with the `k` best `scores`.
    pub fn recall(&self, scores: &[f32], k: usize) -> f64 {
        let above = |at: usize| {
            let count = |range: Range<usize>, floor: f32| -> u32 {
                let each = scores[range.clone()].iter().zip(&self.real[range]);
                each.map(|(&score, &real)| u32::from(real & (score >= floor))).sum()
            };
            count(0..at, scores[at]) + count(at..scores.len(), scores[at].next_up())
        };
        let hits = (0..scores.len()).filter(|&at| self.wanted[at] > 0.0 && self.real[at] && (above(at) as usize) < k);
        hits.map(|at| f64::from(self.wanted[at])).sum()
    }

    /// The candidates that a group scores.
    pub fn range(&self, group: Group) -> Range<usize> {
        (if group.scores(false) { 0 } else { self.old })..(if group.scores(true) { self.items.len() } else { self.old })
    }
}

/// A user's old candidates.
pub(super) struct Candidates {
    pub items: Vec<u32>,
    /// One over the mean of their first scores.
    scale: f32,
}

impl Candidates {
    pub fn new(list: &[Scored]) -> Candidates {
        let size = list.iter().map(|entry| entry.score.abs()).sum::<f32>() / list.len() as f32;
        Candidates {
            items: list.iter().map(|entry| entry.item).collect(),
            scale: if size > 1e-6 { size.recip() } else { 1.0 },
        }
    }
}

/// The items that can be new candidates. An old item poses as new with what it would borrow if it had no events.
pub(super) struct Newcomers {
    items: Vec<u32>,
    spectrum: Tensor,
    traits: Tensor,
    /// For each fact, the places in `items` of those that have it.
    by_fact: Pairs,
}

impl Newcomers {
    pub fn new(terms: &Terms, items: Vec<u32>) -> Newcomers {
        let facts = &terms.facts;
        let mut traits = facts.borrowed(&terms.traits, &terms.new, &items);
        traits.values.chunks_mut(traits.width).for_each(|traits| traits[1] = 1.0);
        let held = (0..).zip(&items).flat_map(|(at, &item)| facts.of_item.of(item).iter().map(move |&fact| (fact, at)));
        let by_fact = Pairs::new(facts.keys.len(), held);
        Newcomers { spectrum: facts.borrowed(&terms.spectrum, &terms.new, &items), traits, by_fact, items }
    }
}

/// Makes samples, and holds the working space for it, which is all zeros between calls.
pub(super) struct Sampler<'a> {
    terms: &'a Terms,
    newcomers: &'a Newcomers,
    /// For each item, 1 + its place among the old candidates.
    places: Vec<u32>,
    by_fact: Vec<f32>,
}

/// A candidate's item, its row of the spectrum and its traits.
struct Candidate<'a> {
    item: u32,
    row: &'a [f32],
    traits: &'a [f32],
}

impl<'a> Sampler<'a> {
    pub fn new(terms: &'a Terms, newcomers: &'a Newcomers) -> Sampler<'a> {
        Sampler { terms, newcomers, places: vec![0; terms.items()], by_fact: vec![0.0; terms.facts.keys.len()] }
    }

    /// `None` if no candidate is `held_out`.
    pub fn sample(&mut self, user: u32, history: &History, old: &Candidates, held_out: &[u32]) -> Option<Sample> {
        let Candidates { items: ref best, scale } = *old;
        let Sampler { terms, newcomers, .. } = *self;
        let reading = Reading::new(history, &terms.lenses, terms.items());
        let candidate = |item, at, rows: &'a Tensor, traits: &'a Tensor| Candidate {
            item,
            row: rows.row(at),
            traits: traits.row(at),
        };
        let old = best.iter().map(|&item| candidate(item, item as usize, &terms.spectrum, &terms.traits));
        let new = self.best_newcomers(&reading).into_iter();
        let new = new.map(|at| candidate(newcomers.items[at], at, &newcomers.spectrum, &newcomers.traits));
        let candidates: Vec<_> = old.chain(new).collect();

        let items: Vec<u32> = candidates.iter().map(|candidate| candidate.item).collect();
        let share = |item| f32::from(held_out.binary_search(item).is_ok()) / held_out.len() as f32;
        let wanted: Vec<f32> = items.iter().map(share).collect();

        if wanted.iter().all(|&share| share == 0.0) {
            return None;
        }
        let traits = |at: usize| candidates.iter().map(|candidate| candidate.traits[at]).collect();
        let mut sample = Sample {
            user,
            history: history.clone(),
            real: items.iter().enumerate().map(|(at, &item)| at < best.len() || terms.new[item as usize]).collect(),
            items,
            old: best.len(),
            wanted,
            columns: Vec::new(),
            traits: (0..terms.traits.width).map(traits).collect(),
            scale,
            sizes: Blend::sizes(&terms.strengths, &reading),
        };

        (1..).zip(best).for_each(|(place, &item)| self.places[item as usize] = place);
        let fitted = &terms.list[..terms.list.partition_point(|term| term.group != Group::Learned)];
        for same in fitted.chunk_by(|a, b| (a.group, a.lens, a.source) == (b.group, b.lens, b.source)) {
            let Term { group, lens, source, .. } = same[0];
            let powers = terms.powers(group);
            let weighted =
                reading.iter().map(|(item, weights)| (item, sample.scale * weights[lens] * powers[item][source]));
            let sources: Vec<_> = weighted.filter(|&(_, weight)| weight != 0.0).collect();
            let candidates = &candidates[sample.range(group)];
            sample.columns.extend(match same[0].path {
                Path::Layer(_) => self.through_users(same, &sources, candidates),
                Path::Stay => vec![self.repeated(&sources, candidates)],
                Path::Facts { .. } => self.through_facts(same, &sources, candidates),
                Path::Band(_) => self.through_spectrum(same, &sources, candidates),
                Path::Count { .. } | Path::Size(_) => self.counts(same, &reading, sample.scale, candidates),
            });
        }
        best.iter().for_each(|&item| self.places[item as usize] = 0);
        Some(sample)
    }

    /// The places of the newcomers that share the most with a history.
    fn best_newcomers(&self, reading: &Reading) -> Vec<usize> {
        let Sampler { terms: Terms { facts, .. }, newcomers, .. } = *self;
        let mut own: Vec<u32> = reading.items.iter().flat_map(|&item| facts.of_item.of(item)).copied().collect();
        own.sort_unstable();
        let mut sums = vec![0.0; newcomers.items.len()];
        for same in own.chunk_by(|a, b| a == b) {
            let worth = same.len() as f32 * facts.rarities[same[0] as usize][1];
            newcomers.by_fact.of(same[0]).iter().for_each(|&at| sums[at as usize] += worth);
        }
        let unseen = |at: usize| reading.items.binary_search(&newcomers.items[at]).is_err();
        let mut best: Vec<_> = (0..sums.len()).filter(|&at| sums[at] > 0.0 && unseen(at)).collect();
        for &at in &best {
            sums[at] *= facts.scales[newcomers.items[at] as usize] * count(newcomers.traits.row(at), None, 0.25);
        }
        if best.len() > NEW_CANDIDATES {
            best.select_nth_unstable_by(NEW_CANDIDATES, |&a, &b| sums[b].total_cmp(&sums[a]).then(a.cmp(&b)));
            best.truncate(NEW_CANDIDATES);
        }
        best
    }

    fn through_users(&self, terms: &[Term], sources: &[(usize, f32)], candidates: &[Candidate]) -> Vec<Vec<f32>> {
        // The first row takes the items that are no candidates.
        let mut sums = vec![[0.0; LAYERS]; 1 + candidates.len()];
        let rows = &self.terms.neighbours(terms[0].group).rows;
        for &(item, weight) in sources {
            let layers = &rows.values.values.as_chunks::<LAYERS>().0[rows.span(item)];
            for (&other, layers) in rows.columns[rows.span(item)].iter().zip(layers) {
                add_scaled(&mut sums[self.places[other as usize] as usize], weight, layers);
            }
        }
        let column = |term: &Term| match term.path {
            Path::Layer(layer) => sums[1..].iter().map(|sums| sums[layer]).collect(),
            _ => unreachable!("a group has one kind of path"),
        };
        terms.iter().map(column).collect()
    }

    fn repeated(&self, sources: &[(usize, f32)], candidates: &[Candidate]) -> Vec<f32> {
        let mut column = vec![0.0; 1 + candidates.len()];
        sources.iter().for_each(|&(item, weight)| column[self.places[item] as usize] = weight);
        column.split_off(1)
    }

    fn through_facts(&mut self, terms: &[Term], sources: &[(usize, f32)], candidates: &[Candidate]) -> Vec<Vec<f32>> {
        let facts = &self.terms.facts;
        let facts_of = |item: usize| facts.of_item.of(item as u32).iter().map(|&fact| fact as usize);
        for &(item, weight) in sources {
            facts_of(item).for_each(|fact| self.by_fact[fact] += weight * facts.scales[item]);
        }
        // These are either one term for each class, in order, or a single one for all.
        let Path::Facts { class, rarity } = terms[0].path else { unreachable!("a group has one kind of path") };
        let mut columns = vec![vec![0.0; candidates.len()]; terms.len()];
        for (at, item) in candidates.iter().map(|candidate| candidate.item as usize).enumerate() {
            for fact in facts_of(item).filter(|&fact| self.by_fact[fact] != 0.0) {
                let column = class.map_or(0, |_| usize::from(facts.class_of[fact]));
                columns[column][at] += self.by_fact[fact] * facts.rarities[fact][rarity] * facts.scales[item];
            }
        }
        sources.iter().flat_map(|&(item, _)| facts_of(item)).for_each(|fact| self.by_fact[fact] = 0.0);
        columns
    }

    fn through_spectrum(&self, terms: &[Term], sources: &[(usize, f32)], candidates: &[Candidate]) -> Vec<Vec<f32>> {
        let table = &self.terms.spectrum;
        let mut sum = vec![0.0; table.width];
        add_rows(&mut sum, table, sources.iter().copied());
        let column = |term: &Term| {
            let Path::Band(band) = term.path else { unreachable!("a group has one kind of path") };
            // A dot product takes whole eights of columns, so the band is padded with zeros.
            let band = self.terms.band(band);
            let padded = band.start / 8 * 8..band.end.next_multiple_of(8);
            let vector: Vec<_> = padded.clone().map(|at| if band.contains(&at) { sum[at] } else { 0.0 }).collect();
            candidates.iter().map(|candidate| dot(&vector, &candidate.row[padded.clone()])).collect()
        };
        terms.iter().map(column).collect()
    }

    fn counts(&self, terms: &[Term], reading: &Reading, scale: f32, candidates: &[Candidate]) -> Vec<Vec<f32>> {
        let powers = self.terms.powers(Group::Popular);
        let mass: f32 = reading.items.iter().map(|&item| powers[item as usize][MASS_SOURCE]).sum();
        let column = |term: &Term| {
            let Path::Count { lift, power, constant } = term.path else { unreachable!("a group has one kind of path") };
            let amount = if constant { scale } else { scale * mass };
            candidates.iter().map(|candidate| amount * count(candidate.traits, lift, power)).collect()
        };
        terms.iter().map(column).collect()
    }
}
