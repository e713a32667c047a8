//! Counting everything that the terms need.

use std::sync::Arc;

use rayon::prelude::*;

use super::facts::Facts;
use super::items::{self, Powers, Trait, powers};
use super::neighbours::{LEADING, Neighbours};
use super::progress::{Watch, stage};
use super::spectrum;
use super::term::{Group, Term};
use crate::data::{History, Knowledge, Log};
use crate::score::{Lens, Scorer, add_scaled, lengthened};
use crate::{Result, Tensor};

/// The most values in the spectrum's table, and the most neighbours of all items together. They keep memory to a few
/// GiB on catalogues of millions, and with the default sizes do not bind below 100,000 items.
const MOST_VALUES: usize = 1 << 27;
const MOST_NEIGHBOURS: usize = 1 << 26;
/// How many users' histories are kept, to measure the scale of each kind of term.
const SAMPLE: usize = 24;

/// How much of the paths is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    /// Singular vectors of the pairs.
    pub spectrum: usize,
    /// Neighbours of each item.
    pub neighbours: usize,
}

impl Size {
    /// What paths keep unless told otherwise.
    pub const USUAL: Size = Size { spectrum: 256, neighbours: 300 };
}

impl Default for Size {
    fn default() -> Size {
        Size::USUAL
    }
}

/// The paths through one log, not yet weighted.
pub struct Terms {
    pub(super) list: Vec<Term>,
    pub(super) lenses: Vec<Lens>,
    pub(super) likes: Neighbours,
    /// Neighbours by events of every kind, if there is evidence.
    pub(super) events: Option<Neighbours>,
    pub(super) facts: Facts,
    /// A new item's row is borrowed through its facts.
    pub(super) spectrum: Arc<Tensor>,
    /// How many of the spectrum's columns are not padding.
    pub(super) rank: usize,
    /// Whether each item is without any event.
    pub(super) new: Vec<bool>,
    pub(super) trait_list: Vec<Trait>,
    /// A row for each item, and a column for each of `trait_list`.
    pub(super) traits: Tensor,
    /// Of each item's number of likes, which a new item borrows.
    powers: Vec<Powers>,
    /// The length of each item's row in a typical term of likes.
    pub(super) strengths: Vec<f32>,
    pub(super) sample: Vec<History>,
}

impl Terms {
    /// Counts the paths through `log` and `knowledge`. `earlier` is a scorer for most of the same pairs, whose items are
    /// the first of these: starting from its spectrum is faster, and changes lists less.
    pub fn count(
        log: &Log,
        knowledge: &Knowledge,
        size: Size,
        seed: u64,
        earlier: Option<&Scorer>,
        watch: Watch,
    ) -> Result<Terms> {
        watch(0.0)?;
        let (pairs, items) = (&log.likes.pairs, log.items);
        let degrees = pairs.item_degrees(items);
        let users = pairs.offsets().windows(2).filter(|ends| ends[0] < ends[1]).count();
        let liked = degrees.iter().filter(|&&degree| degree > 0).count();

        let rank = size.spectrum.min(users.min(liked) / 4).min(MOST_VALUES / items.max(1));
        let start = earlier.and_then(Scorer::spectrum);
        let mut spectrum = spectrum::leading(pairs, items, rank, seed, start, &mut stage(watch, 0.0..0.6))?;

        let has_evidence = !log.evidence.is_empty();
        let most = size.neighbours.min(MOST_NEIGHBOURS / if has_evidence { 2 * items.max(1) } else { liked.max(1) });
        let middle = if has_evidence { 0.7 } else { 0.95 };
        let likes = Neighbours::count(pairs, items, most, &mut stage(watch, 0.6..middle))?;
        let mut new: Vec<bool> = degrees.iter().map(|&degree| degree == 0).collect();
        let mut events = None;
        if has_evidence {
            let all = log.evidence.iter().fold(pairs.clone(), |all, events| all.union(&events.pairs));
            all.items().iter().for_each(|&item| new[item as usize] = false);
            events = Some(Neighbours::count(&all, items, most, &mut stage(watch, middle..0.95))?);
        }

        let facts = Facts::new(knowledge, &degrees, users);
        watch(0.97)?;
        let trait_list = Trait::all(log);
        let mut traits = items::table(log, &trait_list, &degrees, &new);
        let borrowers: Vec<u32> = (0..items as u32).filter(|&item| new[item as usize]).collect();
        for table in [&mut spectrum, &mut traits] {
            let borrowed = facts.borrowed(table, &new, &borrowers);
            for (&item, row) in borrowers.iter().zip(borrowed.values.chunks(table.width)) {
                add_scaled(&mut table.values[item as usize * table.width..], 1.0, row);
            }
        }

        let mut powers_of_likes = likes.powers.clone();
        borrowers.iter().for_each(|&i| powers_of_likes[i as usize] = powers(traits.row(i as usize)[0].exp_m1()));
        let strength = |item: usize| {
            let squares: f32 = likes.rows.row(item).map(|(_, layers)| layers[LEADING].powi(2)).sum();
            likes.powers[item][2] * squares.sqrt()
        };
        let mut terms = Terms {
            list: Vec::new(),
            lenses: lenses(log),
            strengths: (0..items).into_par_iter().map(strength).collect(),
            likes,
            events,
            facts,
            spectrum: Arc::new(spectrum),
            rank,
            new,
            trait_list,
            traits,
            powers: powers_of_likes,
            sample: sample(log),
        };
        terms.list = terms.listed();
        watch(1.0)?;
        Ok(terms)
    }

    pub(super) fn items(&self) -> usize {
        self.new.len()
    }

    /// The neighbours behind [`Group::Likes`] or [`Group::Events`].
    pub(super) fn neighbours(&self, group: Group) -> &Neighbours {
        self.events.as_ref().filter(|_| group == Group::Events).unwrap_or(&self.likes)
    }

    /// The powers of each item's degree, as a group counts degrees.
    pub(super) fn powers(&self, group: Group) -> &[Powers] {
        if group == Group::Events { &self.neighbours(group).powers } else { &self.powers }
    }

    /// A start for a learned model: vectors of `dim` values for the users of `log` and for the items, each of unit
    /// length. An item's points as its row of the spectrum does, and a user's as the sum of their items' rows.
    pub fn spectral_start(&self, log: &Log, dim: usize) -> (Tensor, Tensor) {
        // A little noise gives a direction to every row, and a value to every column past the spectrum's.
        let table = |rows: usize, which, add: &(dyn Fn(usize, &mut [f32]) + Sync)| {
            let mut table = Tensor::random(rows, dim, 0.05 / (dim as f32).sqrt(), 0, which);
            let unit = |vector: &[f32]| lengthened(1.0, vector.iter().map(|value| value * value).sum::<f32>().sqrt());
            table.values.par_chunks_mut(dim).enumerate().for_each(|(row, values)| {
                let mut sum = vec![0.0; dim];
                add(row, &mut sum);
                add_scaled(values, unit(&sum), &sum);
                let scale = unit(values);
                values.iter_mut().for_each(|value| *value *= scale);
            });
            table
        };
        let add_item = |item: usize, sum: &mut [f32]| add_scaled(sum, self.powers[item][4], self.spectrum.row(item));
        let pairs = &log.likes.pairs;
        let add_user = |user, sum: &mut [f32]| pairs.of(user as u32).iter().for_each(|&i| add_item(i as usize, sum));
        (table(pairs.users(), 0, &add_user), table(self.items(), 1, &add_item))
    }
}

/// The plain likes first, then the recent ones, then each kind of evidence, plain and recent.
fn lenses(log: &Log) -> Vec<Lens> {
    let kinds = (0..).zip([&log.likes].into_iter().chain(&log.evidence));
    let of_kind = |(events, kind): (u32, &crate::data::Events)| {
        let spans: &[u32] = match (kind.times.is_some(), events) {
            (false, _) => &[0],
            (true, 0) => &[0, 3, 20],
            (true, _) => &[0, 3],
        };
        spans.iter().map(move |&span| Lens { events, span })
    };
    kinds.flat_map(of_kind).collect()
}

/// The histories of some users who have likes, spread evenly.
fn sample(log: &Log) -> Vec<History> {
    let pairs = &log.likes.pairs;
    let users: Vec<u32> = (0..pairs.users() as u32).filter(|&user| !pairs.of(user).is_empty()).collect();
    users.iter().step_by(users.len().div_ceil(SAMPLE).max(1)).map(|&user| log.history(user)).collect()
}
