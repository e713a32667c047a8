//! Fitting the weights on held-out pairs.

use rayon::prelude::*;

use super::collapse::unit_of;
use super::features::Sample;
use super::items::Trait;
use super::panel::Panel;
use super::progress::{Watch, stage};
use super::regression::Regression;
use super::term::{Group, Term};
use super::{Terms, Weights};
use crate::Result;
use crate::data::{Log, Pairs};
use crate::rank::dot;
use crate::score::{Lens, Subject, Vectors, length, lengthened};

/// The most users in the first of the two fits.
const FIRST_USERS: usize = 800;

/// Weights, and how well they do on the pairs that they were fitted to.
#[derive(Clone, Debug, PartialEq)]
pub struct Fitted {
    /// The weights.
    pub weights: Weights,
    /// Recall of the best `k` of each user's candidates, as a share of all their held-out items.
    pub recall: f64,
    /// The mean loss of the regression.
    pub loss: f64,
}

/// The candidates and terms of some held-out users, from which a blend is cheap to fit and to judge.
pub struct Fitter {
    /// The users who have a held-out item among their candidates.
    pub(super) samples: Vec<Sample>,
    /// How many users were drawn, with or without one; at least 1.
    pub(super) users: usize,
    pub(super) k: usize,
    terms: Vec<Term>,
    traits: Vec<Trait>,
    pub(super) lenses: Vec<Lens>,
    /// The relation of each class of facts that has only one.
    pub(super) relations: Vec<Option<u32>>,
    fixed: Weights,
    /// The fit without learned vectors, and its sharpness. Blends start from it.
    alone: Fitted,
    sharpness: Option<f64>,
}

impl Fitter {
    /// Draws users who have both a history in `log`, from which `terms` were counted, and `held_out` pairs.
    pub fn new(terms: &Terms, log: &Log, held_out: &Pairs, k: usize, seed: u64, watch: Watch) -> Result<Fitter> {
        watch(0.0)?;
        let panel = Panel::draw(terms, log, held_out, k, seed);
        let fixed = Weights::fixed(terms);
        let mut fitter = Fitter {
            samples: Vec::new(),
            users: panel.len().max(1),
            k,
            terms: terms.list.clone(),
            traits: terms.trait_list.clone(),
            lenses: terms.lenses.clone(),
            relations: terms.facts.classes.iter().map(|class| Some(class.as_ref()?.0)).collect(),
            alone: Fitted { weights: fixed.clone(), recall: 0.0, loss: 0.0 },
            sharpness: None,
            fixed,
        };
        watch(0.05)?;

        // The fixed weights can miss much of what should be listed, so a first fit chooses the candidates anew.
        let mut candidates = panel.candidates(&fitter.fixed, &mut stage(watch, 0.05..0.2))?;
        fitter.samples = panel.samples(&candidates[..panel.len().min(FIRST_USERS)], &mut stage(watch, 0.2..0.25))?;
        fitter.solve_alone(&mut stage(watch, 0.25..0.3))?;
        let better = panel.candidates(&fitter.alone.weights, &mut stage(watch, 0.3..0.45))?;
        // The scales stay: fitted scores can be near 0 on average.
        candidates.iter_mut().zip(better).for_each(|(candidates, better)| candidates.items = better.items);
        fitter.samples = panel.samples(&candidates, &mut stage(watch, 0.45..0.7))?;
        fitter.solve_alone(&mut stage(watch, 0.7..1.0))?;
        watch(1.0)?;
        Ok(fitter)
    }

    fn solve_alone(&mut self, watch: Watch) -> Result<()> {
        let (alone, sharpness) = self.solve(None, watch)?;
        (self.alone, self.sharpness) = (alone, Some(sharpness));
        Ok(())
    }

    /// The best weights for the terms, alone or blended with `learned`.
    pub fn fit(&self, learned: Option<&Vectors>) -> Fitted {
        match learned {
            None => self.alone.clone(),
            Some(_) => self.solve(learned, &mut |_| Ok(())).expect("only a watcher can stop a fit").0,
        }
    }

    fn solve(&self, learned: Option<&Vectors>, watch: Watch) -> Result<(Fitted, f64)> {
        let regression = self.regression(learned);
        let prior = regression.point(&self.fixed, None);
        let (point, loss) = regression.solve(regression.point(&self.alone.weights, self.sharpness), &prior, watch)?;
        let hits = |(at, sample): (usize, &Sample)| sample.recall(&regression.scores(at, &point, &[])[0], self.k);
        let hits: Vec<f64> = self.samples.par_iter().enumerate().map(hits).collect();
        let recall = hits.iter().fold(0.0, |sum, hits| sum + hits) / self.users as f64;
        let (weights, sharpness) = regression.weights(&point);
        Ok((Fitted { weights, recall, loss }, sharpness))
    }

    pub(super) fn regression(&self, learned: Option<&Vectors>) -> Regression<'_> {
        let Some(vectors) = learned else {
            let terms = &self.terms[..self.terms.partition_point(|term| term.group != Group::Learned)];
            return Regression::new(&self.samples, Vec::new(), terms, &self.traits);
        };
        let unit = unit_of(vectors);
        let columns = |sample: &Sample| {
            let vector = vectors.of(&Subject { user: Some(sample.user), history: &sample.history });
            let scale = lengthened(unit * sample.scale, length(&vector));
            let score = |&item: &u32| match (item as usize) < vectors.items.rows() {
                true => scale * dot(&vector, vectors.items.row(item as usize)),
                false => 0.0,
            };
            let scores: Vec<f32> = sample.items[..sample.old].iter().map(score).collect();
            sample.sizes.iter().map(|size| scores.iter().map(|score| size * score).collect()).collect()
        };
        Regression::new(&self.samples, self.samples.par_iter().map(columns).collect(), &self.terms, &self.traits)
    }
}
