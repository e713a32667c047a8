//! What scores each epoch on the validation pairs.

use super::Judge;
use super::carry::split_vectors;
use super::count::Selection;
use super::exam::sample_users;
use crate::data::{History, Pairs, Split};
use crate::gpu::{Gpu, Profile};
use crate::rank::{Metrics, Tally, longest_cutoff};
use crate::score::{Ask, Scorer, Subject, Vectors};
use crate::{Result, Tensor};

/// Ranking every user after every epoch would be quadratic, so past this many users a fixed sample is ranked.
const MOST_USERS: usize = 10_000;

/// The validation pairs of the users who judge each epoch.
pub(crate) struct Panel<'a> {
    train: &'a Pairs,
    users: Vec<u32>,
    held_out: Pairs,
    cutoffs: &'a [usize],
}

impl<'a> Panel<'a> {
    pub fn new(split: &'a Split, cutoffs: &'a [usize]) -> Panel<'a> {
        // A user with no training pair has no trained vector, and says nothing about the epoch.
        let all = split.validation.users();
        let trained = Pairs::new(all, split.validation.iter().filter(|&(user, _)| !split.train.of(user).is_empty()));
        let users = sample_users(&trained, MOST_USERS);
        let held_out = Pairs::new(all, trained.iter().filter(|(user, _)| users.binary_search(user).is_ok()));
        Panel { train: &split.train, users, held_out, cutoffs }
    }

    /// Every user who has `held_out` pairs.
    pub fn of_everyone(train: &'a Pairs, held_out: &Pairs, cutoffs: &'a [usize]) -> Panel<'a> {
        Panel { train, users: sample_users(held_out, usize::MAX), held_out: held_out.clone(), cutoffs }
    }

    /// A software adapter runs on the same cores as the host, whose matrix products are much faster.
    pub fn ranks_on_host(profile: &Profile) -> bool {
        profile.software
    }

    /// The judge of a model that is blended with `paths`, or that stands alone.
    pub fn judge(&'a self, gpu: &Gpu, paths: Option<&'a Selection>) -> Judge<'a> {
        match paths {
            _ if self.users.is_empty() => Judge::Nobody,
            Some(paths) => Judge::Host(Box::new(|finals| Ok(paths.named(paths.recall(Some(&self.vectors(finals))))))),
            None if Panel::ranks_on_host(&gpu.profile) => Judge::Host(Box::new(|finals| self.rank(finals))),
            None => Judge::Ranking { held_out: &self.held_out, cutoffs: self.cutoffs },
        }
    }

    /// Known users' scores need no messages.
    fn vectors(&self, finals: &Tensor) -> Vectors {
        let users = self.train.users();
        let messages = Tensor { width: finals.width, values: vec![0.0; finals.values.len() - users * finals.width] };
        split_vectors(finals, messages, users)
    }

    /// The metrics of final vectors, users over items, ranked on the host.
    pub fn rank(&self, finals: &Tensor) -> Result<Metrics> {
        let history = History::default();
        let ask =
            |&user: &u32| Ask { subject: Subject { user: Some(user), history: &history }, hidden: self.train.of(user) };
        let asks: Vec<_> = self.users.iter().map(ask).collect();
        let lists = Scorer::of_vectors(self.vectors(finals)).top_many(&asks, longest_cutoff(self.cutoffs)?, None);
        let mut tally = Tally::new(&self.held_out, self.cutoffs);
        self.users.iter().zip(&lists).for_each(|(&user, list)| tally.add_user(user as usize, list));
        Ok(tally.metrics())
    }
}
