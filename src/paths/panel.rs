//! The held-out users that the weights are fitted on, and their candidates.

use rand::seq::SliceRandom;

use super::features::{Candidates, Newcomers, Sample, Sampler};
use super::progress::{Watch, in_waves};
use super::{Terms, Weights};
use crate::Result;
use crate::data::{History, Log, Pairs, rng};
use crate::score::{Ask, Subject};

/// Keeps this file's generator apart from others.
const STREAM: u64 = 302;
const MOST_USERS: usize = 4000;
/// The fewest and the most old candidates of a user. Between them it is twice the length of the lists.
const CANDIDATES: [usize; 2] = [100, 1000];
/// Users that a thread takes between two reports.
const WAVE: usize = 192;
/// With fewer held-out pairs than this on new items, some old items also pose as new: a fifth, up to `MOST_POSING`.
const NEW_PAIRS: usize = 300;
const MOST_POSING: usize = 2000;

pub(super) struct Panel<'a> {
    terms: &'a Terms,
    log: &'a Log,
    held_out: &'a Pairs,
    users: Vec<(u32, History)>,
    newcomers: Newcomers,
    candidates: usize,
}

impl<'a> Panel<'a> {
    /// Draws users who have both a history and held-out pairs, for lists of `k` items.
    pub fn draw(terms: &'a Terms, log: &'a Log, held_out: &'a Pairs, k: usize, seed: u64) -> Panel<'a> {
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
        Panel {
            terms,
            log,
            held_out,
            users: users.into_iter().map(|user| (user, log.history(user))).collect(),
            newcomers: Newcomers::new(terms, newcomers),
            candidates: k.saturating_mul(2).clamp(CANDIDATES[0], CANDIDATES[1]),
        }
    }

    pub fn len(&self) -> usize {
        self.users.len()
    }

    /// Each user's best old items under these weights.
    pub fn candidates(&self, weights: &Weights, watch: Watch) -> Result<Vec<Candidates>> {
        let scorer = self.terms.scorer(weights, None);
        let is_old: Vec<bool> = self.terms.new.iter().map(|new| !new).collect();
        let ask = |at: usize| {
            let (user, history) = &self.users[at];
            Ask { subject: Subject { user: None, history }, hidden: self.log.likes.pairs.of(*user) }
        };
        let asks: Vec<_> = (0..self.len()).map(ask).collect();
        let mut candidates = Vec::new();
        for asks in asks.chunks(WAVE * rayon::current_num_threads()) {
            watch(candidates.len() as f64 / self.len() as f64)?;
            let lists = scorer.top_many(asks, self.candidates, Some(&is_old));
            candidates.extend(lists.iter().map(|list| Candidates::new(list)));
        }
        Ok(candidates)
    }

    /// The samples of the first users, whose `candidates` these are.
    pub fn samples(&self, candidates: &[Candidates], watch: Watch) -> Result<Vec<Sample>> {
        let task = |(users, candidates): (&[(u32, History)], &[Candidates])| -> Vec<Sample> {
            let mut sampler = Sampler::new(self.terms, &self.newcomers);
            let each = users.iter().zip(candidates);
            each.filter_map(|((user, history), old)| sampler.sample(*user, history, old, self.held_out.of(*user)))
                .collect()
        };
        let tasks = self.users.chunks(WAVE / 4).zip(candidates.chunks(WAVE / 4)).collect();
        let mut samples = Vec::new();
        in_waves(tasks, 4, watch, task, |more| samples.extend(more))?;
        Ok(samples)
    }
}
