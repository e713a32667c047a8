//! Testing a saved run afresh, or another system's lists on the same test pairs.

use std::collections::HashSet;
use std::path::Path;

use rayon::prelude::*;

use super::Query;
use super::listing::Listing;
use crate::data::{Ids, Stage, read_ranked_lists};
use crate::rank::{Metrics, Scored, longest_cutoff};
use crate::run::Run;
use crate::train::{Analysis, Exam, Outcome};
use crate::{Error, Message, Result};

/// Stands in a list for an item that the run does not know.
const UNKNOWN_ITEM: u32 = u32::MAX;

/// Another system's lists, in a run's indices. [`Run::read_lists`] reads them.
pub struct OutsideLists {
    by_user: Vec<Vec<u32>>,
    /// What a reader of their metrics should be warned of.
    pub notes: Vec<Message>,
}

/// Each tested user's metrics.
#[derive(Clone, Debug, PartialEq)]
pub struct PerUser {
    /// The ids of the users behind [`Outcome::test`].
    pub users: Vec<String>,
    /// Each metric that is a mean over users: its name, and its value for each of them.
    pub values: Vec<(String, Vec<f64>)>,
    /// Every metric, over all of them.
    pub metrics: Metrics,
}

/// The index of an id, which may have an apostrophe before it for spreadsheets, or have passed through a float.
fn index_of(ids: &Ids, id: &str) -> Option<u32> {
    ids.index(id).or_else(|| ids.index(id.strip_prefix('\'').or(id.strip_suffix(".0"))?))
}

impl Run {
    /// Tests the evaluated model afresh, at these cut-offs. The run's summary holds the result from training.
    pub fn evaluate(&self, cutoffs: &[usize]) -> Result<Outcome> {
        self.evaluate_with(cutoffs, 0.0, None)
    }

    /// [`Run::evaluate`] for lists with this [`Query::diversity`], or for `outside` lists in place of the run's own.
    pub fn evaluate_with(&self, cutoffs: &[usize], diversity: f32, outside: Option<&OutsideLists>) -> Result<Outcome> {
        let outcome = self.analyse(cutoffs, diversity, outside, &mut |_| Ok(()))?.0;
        Ok(if outside.is_some() { Outcome { best_epoch: 0, validation: None, ..outcome } } else { outcome })
    }

    /// The metrics of each user behind [`Outcome::test`], for the same lists as [`Run::evaluate_with`].
    pub fn per_user(&self, cutoffs: &[usize], diversity: f32, outside: Option<&OutsideLists>) -> Result<PerUser> {
        let exam = Exam::new(&self.split, self.summary.counts.items, cutoffs)?;
        let lister = self.lister(&exam, diversity, outside)?;
        let grades = exam.grade(&exam.users, &mut |users| Ok(lister(users)))?;
        let users = exam.users.iter().map(|&user| self.users().name(user).into()).collect();
        Ok(PerUser { users, metrics: exam.metrics(&grades), values: grades.by_user })
    }

    /// Tests, telling `watch` what share of the users is done.
    pub(crate) fn analyse(
        &self,
        cutoffs: &[usize],
        diversity: f32,
        outside: Option<&OutsideLists>,
        watch: &mut dyn FnMut(f64) -> Result<()>,
    ) -> Result<(Outcome, Analysis)> {
        let exam = Exam::new(&self.split, self.summary.counts.items, cutoffs)?;
        let lister = self.lister(&exam, diversity, outside)?;
        let mut done = 0;
        let (outcome, analysis) = exam.sit(self.evaluated()?, &mut |users| {
            watch((done as f64 / exam.users.len().max(1) as f64).min(1.0))?;
            done += users.len();
            Ok(lister(users))
        })?;
        let Outcome { best_epoch, split, moment, validation, .. } = self.summary.outcome.clone();
        Ok((Outcome { best_epoch, split, moment, validation, ..outcome }, analysis))
    }

    fn lister<'a>(
        &'a self,
        exam: &'a Exam,
        diversity: f32,
        outside: Option<&'a OutsideLists>,
    ) -> Result<impl Fn(&[u32]) -> Vec<Vec<Scored>> + 'a> {
        let listing = Listing::new(self, &Query { test_split: true, diversity, ..Query::top(exam.k) })?;
        Ok(move |users: &[u32]| match outside {
            Some(outside) => users.iter().map(|&user| outside.of(user, exam)).collect(),
            None => {
                let request = |&user: &u32| listing.request(Some(user), &[]);
                let requests: Vec<_> = users.par_iter().map(request).collect();
                listing.lists(&requests).into_iter().map(|(_, list)| list).collect()
            }
        })
    }

    /// Reads another system's lists, to be scored at `cutoffs`: a table with the columns `user`, `rank` and `item`.
    ///
    /// Items that the user already has are passed over, as they are in the run's own lists. An item that the run does
    /// not know keeps its place and counts as a miss, and so does every place of a user who has no list.
    pub fn read_lists(&self, path: impl AsRef<Path>, cutoffs: &[usize]) -> Result<OutsideLists> {
        let path = path.as_ref();
        let mut ranked = vec![Vec::new(); self.users().len()];
        let (mut unknown_users, mut unknown_items) = (HashSet::new(), 0);
        read_ranked_lists(path, |user, rank, item| {
            let Some(user) = index_of(self.users(), user) else {
                unknown_users.insert(user.to_owned());
                return;
            };
            let item = index_of(self.items(), item).filter(|&item| (item as usize) < self.summary.counts.items);
            unknown_items += usize::from(item.is_none());
            ranked[user as usize].push((rank, item.unwrap_or(UNKNOWN_ITEM)));
        })?;
        let by_user: Vec<Vec<u32>> = ranked.into_iter().map(in_order).collect();

        let tested = (0..self.users().len()).filter(|&user| !self.split.test.of(user as u32).is_empty());
        let (listed, unlisted): (Vec<_>, Vec<_>) = tested.partition(|&user| !by_user[user].is_empty());
        let name = path.display();
        if listed.is_empty() {
            let example = self.users().name(unlisted.first().map_or(0, |&user| user as u32));
            return Err(Error::data(format!(
                "{name} has no list for any tested user; their ids look like `{example}`"
            )));
        }
        let (k, known) = (longest_cutoff(cutoffs)?, Stage::TrainAndValidation.pairs(&self.split));
        let is_short = |&&user: &&usize| {
            let unseen = by_user[user].iter().filter(|&&item| !known.contains(user as u32, item)).count();
            unseen < k.min(self.summary.counts.items.saturating_sub(known.of(user as u32).len()))
        };
        let short = format!("tested users whose list has fewer than {k} new items, which lowers their metrics");
        let notes = [
            (listed.iter().filter(is_short).count(), short.as_str()),
            (unlisted.len(), "tested users who have no list, and score 0"),
            (unknown_users.len(), "users whom the run does not know"),
            (unknown_items, "rows whose item the run does not know"),
        ];
        let notes =
            notes.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{name}: {what}: {count}"));
        Ok(OutsideLists { by_user, notes: notes.map(Message::from).collect() })
    }
}

/// The items by rank, each at its first place only.
fn in_order(mut ranked: Vec<(f64, u32)>) -> Vec<u32> {
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut seen = HashSet::new();
    ranked.into_iter().map(|(_, item)| item).filter(|&item| item == UNKNOWN_ITEM || seen.insert(item)).collect()
}

impl OutsideLists {
    fn of(&self, user: u32, exam: &Exam) -> Vec<Scored> {
        let unseen = self.by_user[user as usize].iter().filter(|&&item| !exam.known.contains(user, item));
        unseen.take(exam.k).map(|&item| Scored { item, score: 0.0 }).collect()
    }
}
