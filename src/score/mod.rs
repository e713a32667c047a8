//! The one scorer that paths, learned vectors and their blend all become. Knows no model.
//!
//! A score has a sparse part and a dense part. The sparse part follows routes from the items of a history to other
//! items, and adds popularity. The dense part is a dot product, over the spectrum and over learned vectors.

mod arrays;
mod dense;
mod explain;
mod history;
mod kernels;
mod route;
mod sieve;
mod top;

use std::borrow::Cow;
use std::sync::OnceLock;

pub use arrays::{Array, NamedArray};
pub use dense::Vectors;
pub(crate) use dense::{Blend, Spectrum, add_rows, add_scaled, length, lengthened};
pub use explain::Parts;
pub(crate) use history::{Lens, Reading};
pub(crate) use kernels::vectorised;
pub(crate) use route::{Route, Rows, Way};
use sieve::Sieve;

use crate::Tensor;
use crate::data::{Fact, History};
pub use crate::rank::Scored;
use crate::rank::dot;

/// Whom to score items for.
#[derive(Clone, Copy, Debug)]
pub struct Subject<'a> {
    /// Their index, if they are a known user.
    pub user: Option<u32>,
    /// Their whole history. Likes whose time is +∞ are newer than any learned vector.
    pub history: &'a History,
}

/// A request for one list.
#[derive(Clone, Copy, Debug)]
pub struct Ask<'a> {
    /// Whose list it is.
    pub subject: Subject<'a>,
    /// Items to leave out, in any order.
    pub hidden: &'a [u32],
}

/// Scores every item for any user or history.
#[derive(Clone, Debug)]
pub struct Scorer {
    paths: Option<Paths>,
    learned: Option<Vectors>,
    /// Both sieves are built on first use. This one ranks by score.
    by_score: OnceLock<Sieve>,
    /// This one ranks learned vectors by cosine.
    by_cosine: OnceLock<Sieve>,
}

/// The weighted terms of paths, collapsed.
#[derive(Clone, Debug)]
pub(crate) struct Paths {
    /// The ways in which a history is weighted.
    pub lenses: Vec<Lens>,
    pub routes: Vec<Route>,
    /// What each column in the middle of a route through facts stands for.
    pub facts: Vec<Fact>,
    pub popular: Popular,
    pub spectrum: Spectrum,
    /// Present exactly when the scorer has learned vectors.
    pub blend: Option<Blend>,
}

/// The part of a score that ranks items alike for everyone.
#[derive(Clone, Debug)]
pub(crate) struct Popular {
    /// What each item of a history adds to the history's mass.
    pub masses: Vec<f32>,
    /// Each item's score for a unit of mass.
    pub by_mass: Vec<f32>,
    /// Each item's score for any history that is not empty.
    pub constant: Vec<f32>,
    /// Each item's score for an empty history.
    pub strangers: Vec<f32>,
}

impl Popular {
    fn columns(&self) -> [&[f32]; 3] {
        [&self.by_mass, &self.constant, &self.strangers]
    }

    /// How much of each of the columns a history gets.
    fn amounts(&self, reading: &Reading) -> [f32; 3] {
        let mass = reading.items.iter().map(|&item| self.masses[item as usize]).sum();
        if reading.items.is_empty() { [0.0, 0.0, 1.0] } else { [mass, 1.0, 0.0] }
    }
}

/// A subject, ready to be scored.
#[derive(Default)]
struct Probe {
    reading: Reading,
    /// [`Popular::amounts`].
    popular: [f32; 3],
    /// The vector over the spectrum, followed by the learned one.
    vector: Vec<f32>,
}

/// One of the tables of the dense part. An item's vector is its row times its gain.
#[derive(Clone, Copy)]
struct Table<'a> {
    kind: &'static str,
    rows: &'a Tensor,
    gains: Option<&'a [f32]>,
    /// Where its columns start in [`Probe::vector`].
    start: usize,
}

impl<'a> Table<'a> {
    /// The item's gain and row, unless the item came after the table.
    fn get(self, item: usize) -> Option<(f32, &'a [f32])> {
        let row = self.rows.values.get(item * self.rows.width..(item + 1) * self.rows.width)?;
        Some((self.gains.map_or(1.0, |gains| gains[item]), row))
    }

    fn score(self, vector: &[f32], item: usize) -> f32 {
        self.get(item).map_or(0.0, |(gain, row)| gain * dot(&vector[self.start..][..row.len()], row))
    }
}

impl Scorer {
    /// Scores by the dot product of a learned model's vectors.
    pub fn of_vectors(vectors: Vectors) -> Scorer {
        Scorer::new(None, Some(vectors))
    }

    pub(crate) fn new(paths: Option<Paths>, learned: Option<Vectors>) -> Scorer {
        Scorer { paths, learned, by_score: OnceLock::new(), by_cosine: OnceLock::new() }
    }

    /// How many items it scores.
    pub fn items(&self) -> usize {
        match &self.paths {
            Some(paths) => paths.popular.masses.len(),
            None => self.learned.as_ref().map_or(0, |vectors| vectors.items.rows()),
        }
    }

    /// The learned vectors, as they were given.
    pub fn learned(&self) -> Option<&Vectors> {
        self.learned.as_ref()
    }

    /// The facts that its paths go through.
    pub(crate) fn facts(&self) -> &[Fact] {
        self.paths.as_ref().map_or(&[], |paths| &paths.facts)
    }

    pub(crate) fn spectrum(&self) -> Option<&Tensor> {
        self.paths.as_ref().map(|paths| &*paths.spectrum.table)
    }

    /// Every item's score. Lists hold exactly these numbers.
    pub fn scores(&self, subject: &Subject) -> Vec<f32> {
        let probe = self.probe(subject);
        let mut scores = vec![0.0; self.items()];
        self.sparse_part(&probe, &mut scores);
        scores.iter_mut().enumerate().for_each(|(item, score)| *score += self.dense_part(&probe, item));
        scores
    }

    /// Every item's score from each kind of term alone.
    pub(crate) fn scores_by_kind(&self, subject: &Subject) -> Vec<(&'static str, Vec<f32>)> {
        let probe = self.probe(subject);
        let items = 0..self.items();
        let dense = |table: Table| (table.kind, items.clone().map(|item| table.score(&probe.vector, item)).collect());
        let mut kinds: Vec<_> = self.tables().map(dense).collect();
        for route in self.routes() {
            let mut scores = vec![0.0; self.items()];
            route.add_scores(&probe.reading, &mut scores);
            kinds.push((route.way.name(), scores));
        }
        let mut popular = vec![0.0; self.items()];
        self.sparse_part(&Probe { popular: probe.popular, ..Probe::default() }, &mut popular);
        kinds.push(("popular", popular));
        kinds
    }

    /// The subject's side of the dense part.
    pub fn user_vector(&self, subject: &Subject) -> Vec<f32> {
        self.probe(subject).vector
    }

    /// The items' side of the dense part: the spectrum's columns, and then the learned ones.
    pub fn item_vectors(&self) -> Cow<'_, Tensor> {
        if let (None, Some(vectors)) = (&self.paths, &self.learned) {
            return Cow::Borrowed(&vectors.items);
        }
        let width = self.width();
        let mut values = vec![0.0; self.items() * width];
        values.chunks_mut(width).enumerate().for_each(|(item, vector)| self.item_vector(item, vector));
        Cow::Owned(Tensor { width, values })
    }

    /// Adds the item's side of the dense part to `vector`.
    fn item_vector(&self, item: usize, vector: &mut [f32]) {
        for table in self.tables() {
            if let Some((gain, row)) = table.get(item) {
                add_scaled(&mut vector[table.start..], gain, row);
            }
        }
    }

    fn width(&self) -> usize {
        self.tables().map(|table| table.rows.width).sum()
    }

    fn routes(&self) -> &[Route] {
        self.paths.as_ref().map_or(&[], |paths| &paths.routes)
    }

    fn blend(&self) -> Option<&Blend> {
        self.paths.as_ref()?.blend.as_ref()
    }

    fn tables(&self) -> impl Iterator<Item = Table<'_>> {
        let spectrum = self.paths.as_ref().map(|Paths { spectrum, .. }| Table {
            kind: "spectrum",
            rows: &spectrum.table,
            gains: Some(&spectrum.gains),
            start: 0,
        });
        let learned = self.learned.as_ref().map(|vectors| Table {
            kind: "learned",
            rows: &vectors.items,
            gains: self.blend().map(|blend| &blend.gains[..]),
            start: spectrum.map_or(0, |table| table.rows.width),
        });
        spectrum.into_iter().chain(learned)
    }

    fn probe(&self, subject: &Subject) -> Probe {
        let mut probe = Probe::default();
        if let Some(paths) = &self.paths {
            probe.reading = Reading::new(subject.history, &paths.lenses, self.items());
            probe.popular = paths.popular.amounts(&probe.reading);
            probe.vector = paths.spectrum.vector(&probe.reading);
        }
        if let Some(vectors) = &self.learned {
            let vector = vectors.of(subject);
            let scale = self.blend().map_or(1.0, |blend| blend.scale(&probe.reading, &vector));
            probe.vector.extend(vector.iter().map(|value| scale * value));
        }
        probe
    }

    /// Writes every item's sparse part.
    fn sparse_part(&self, probe: &Probe, sums: &mut [f32]) {
        let Some(paths) = &self.paths else { return sums.fill(0.0) };
        let [by_mass, constant, strangers] = paths.popular.columns();
        vectorised(
            #[inline(always)]
            || match probe.popular {
                [_, _, 1.0] => sums.copy_from_slice(strangers),
                [mass, known, _] => {
                    for ((sum, by_mass), constant) in sums.iter_mut().zip(by_mass).zip(constant) {
                        *sum = mass * by_mass + known * constant;
                    }
                }
            },
        );
        paths.routes.iter().for_each(|route| route.add_scores(&probe.reading, sums));
    }

    fn dense_part(&self, probe: &Probe, item: usize) -> f32 {
        self.tables().map(|table| table.score(&probe.vector, item)).sum()
    }
}
