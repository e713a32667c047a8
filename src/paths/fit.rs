//! Fitting the weights on held-out pairs.

use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::collapse::unit_of;
use super::features::{Candidates, Newcomers, Sample, Sampler};
use super::items::Trait;
use super::progress::{Watch, in_waves, stage};
use super::regression::Regression;
use super::term::{Group, Term};
use super::{Terms, Weights};
use crate::Result;
use crate::data::{History, Knowledge, Log, Pairs, rng};
use crate::rank::dot;
use crate::score::{Ask, Lens, Scored, Subject, Vectors, length, lengthened};

/// Keeps this file's generator apart from others.
const STREAM: u64 = 302;
/// The most users in the first fit, and in the second.
const FIRST_USERS: usize = 800;
const MOST_USERS: usize = 4000;
/// The fewest old candidates of a user.
const CANDIDATES: usize = 100;
/// Users in one task.

const TASK: usize = 24;
/// With fewer held-out pairs than this on new items, some old items also pose as new: a fifth, up to `MOST_POSING`.
const NEW_PAIRS: usize = 300;
const MOST_POSING: usize = 2000;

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
    pub fn new(
        terms: &Terms,
        log: &Log,
        _knowledge: &Knowledge,
        held_out: &Pairs,
        k: usize,
        seed: u64,
        watch: Watch,
    ) -> Result<Fitter> {
        watch(0.0)?;
        let mut rng = rng(seed, &[STREAM]);
        let has_history =
            |user| [&log.likes].into_iter().chain(&log.evidence).any(|all| !all.pairs.of(user).is_empty());
        let mut users: Vec<u32> =
            (0..held_out.users() as u32).filter(|&user| !held_out.of(user).is_empty() && has_history(user)).collect();
        users.shuffle(&mut rng);
        users.truncate(MOST_USERS);

        let has_facts = |item: &u32| !terms.facts.of_item.of(*item).is_empty();
        let is_new = |item: &u32| terms.new[*item as usize];
        let (mut newcomers, mut old): (Vec<u32>, Vec<u32>) = (0..log.items as u32).filter(has_facts).partition(is_new);
        let held_items = users.iter().flat_map(|&user| held_out.of(user));
        if held_items.filter(|item| is_new(item) && has_facts(item)).count() < NEW_PAIRS {
            old.shuffle(&mut rng);
            newcomers.extend(&old[..(old.len() / 5).min(MOST_POSING)]);
        }
        let newcomers = Newcomers::new(terms, newcomers);

        let users: Vec<_> = users.into_iter().map(|user| (user, log.history(user))).collect();
        let fixed = Weights::fixed(terms);
        let mut fitter = Fitter {
            samples: Vec::new(),
            users: users.len().max(1),
            k,
            terms: terms.list.clone(),
            traits: terms.trait_list.clone(),
            lenses: terms.lenses.clone(),
            relations: terms.facts.classes.iter().map(|class| Some(class.as_ref()?.0)).collect(),
            alone: Fitted { weights: fixed.clone(), recall: 0.0, loss: 0.0 },
            sharpness: None,
            fixed,
        };
        let is_old: Vec<bool> = terms.new.iter().map(|new| !new).collect();
        let best = |weights: &Weights, watch: Watch| -> Result<Vec<Vec<Scored>>> {
            let scorer = terms.scorer(weights, None);
            let mut lists = Vec::new();
            let list = |users: &[(u32, History)]| {
                let asks: Vec<_> = users
                    .iter()
                    .map(|(user, history)| Ask {
                        subject: Subject { user: None, history },
                        hidden: log.likes.pairs.of(*user),
                    })
                    .collect();
                scorer.top_many(&asks, CANDIDATES.max(2 * k.min(500)), Some(&is_old))
            };
            in_waves(users.chunks(TASK).collect(), 8, watch, list, |more| lists.extend(more))?;
            Ok(lists)
        };
        let sample = |users: &[(u32, History)], candidates: &[Candidates], watch: Watch| -> Result<Vec<Sample>> {
            let task = |(users, candidates): (&[(u32, History)], &[Candidates])| -> Vec<Sample> {
                let mut sampler = Sampler::new(terms, &newcomers);
                let each = users.iter().zip(candidates);
                each.filter_map(|((user, history), old)| sampler.sample(*user, history, old, held_out.of(*user)))
                    .collect()
            };
            let mut samples = Vec::new();
            in_waves(users.chunks(TASK).zip(candidates.chunks(TASK)).collect(), 8, watch, task, |more| {
                samples.extend(more)
            })?;
            Ok(samples)
        };

        // The fixed weights can miss much of what should be listed, so a first fit chooses the candidates anew.
        let rough = best(&fitter.fixed, &mut stage(watch, 0.05..0.2))?;
        let mut candidates: Vec<_> = rough.iter().map(|list| Candidates::new(list)).collect();
        fitter.samples = sample(&users[..users.len().min(FIRST_USERS)], &candidates, &mut stage(watch, 0.2..0.25))?;
        fitter.solve_alone(&mut stage(watch, 0.25..0.3))?;
        for (candidates, list) in candidates.iter_mut().zip(best(&fitter.alone.weights, &mut stage(watch, 0.3..0.45))?)
        {
            candidates.items = list.iter().map(|entry| entry.item).collect();
        }
        fitter.samples = sample(&users, &candidates, &mut stage(watch, 0.45..0.7))?;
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
