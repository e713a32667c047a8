//! The test: whose lists are graded, and how.

use rand::seq::SliceRandom;

use super::analysis::Analysis;
use super::outcome::{Outcome, SplitKind, TestedUsers};
use super::recommender::{Recommender, by_count, first_unhidden};
use crate::Result;
use crate::data::{Pairs, Split, Stage, rng};
use crate::rank::{Metrics, Scored, UserScore, longest_cutoff};

/// Ranking every item for every user is quadratic, so past this many scores a sample of users is tested.
const MOST_SCORES: usize = 4_000_000_000;
/// The smallest such sample.
const FEWEST_SAMPLED: usize = 10_000;
/// Keeps the sample's generator apart from the others.
const SAMPLE: u64 = 401;
/// Users whose lists are held at a time.
pub(crate) const USERS_AT_A_TIME: usize = 4096;
/// Standard errors on each side of a mean that hold the truth 95% of the time.
const Z_95: f64 = 1.96;

/// At most `most` of the users who have pairs, ascending. The same pairs always give the same sample.
pub(super) fn sample_users(pairs: &Pairs, most: usize) -> Vec<u32> {
    let mut users: Vec<_> = (0..pairs.users() as u32).filter(|&user| !pairs.of(user).is_empty()).collect();
    if users.len() > most {
        users.shuffle(&mut rng(0, &[SAMPLE]));
        users.truncate(most);
        users.sort_unstable();
    }
    users
}

/// Makes these users' lists.
pub(crate) type Lister<'a> = &'a mut dyn FnMut(&[u32]) -> Result<Vec<Vec<Scored>>>;

/// One split's test, for any source of lists.
pub(crate) struct Exam<'a> {
    pub split: &'a Split,
    /// The pairs outside the test, which lists hide.
    pub known: Pairs,
    /// How many of those each item has.
    pub degrees: Vec<u32>,
    pub cutoffs: &'a [usize],
    /// The longest cut-off.
    pub k: usize,
    /// The users behind [`Outcome::test`].
    pub users: Vec<u32>,
    new_users: Vec<u32>,
    counts: TestedUsers,
}

/// Some users' lists, graded.
pub(crate) struct Grades {
    /// Each metric that is a mean over users: its name, and its value for each user.
    pub by_user: Vec<(String, Vec<f64>)>,
    /// Whether each test pair of these users is in their list, at the first cut-off.
    pub found: Vec<bool>,
    /// For each cut-off, how many lists hold each item.
    listed: Vec<Vec<u32>>,
}

impl<'a> Exam<'a> {
    pub fn new(split: &'a Split, items: usize, cutoffs: &'a [usize]) -> Result<Exam<'a>> {
        Exam::of_at_most((MOST_SCORES / items).max(FEWEST_SAMPLED), split, items, cutoffs)
    }

    pub fn of_at_most(most: usize, split: &'a Split, items: usize, cutoffs: &'a [usize]) -> Result<Exam<'a>> {
        let known = Stage::TrainAndValidation.pairs(split);
        let everyone = sample_users(&split.test, usize::MAX).len();
        let sample = sample_users(&split.test, most);
        let is_new = |user: &u32| known.of(*user).is_empty();
        let new = sample.iter().copied().filter(is_new).count();
        let apart = SplitKind::of(split) == SplitKind::Moment;
        let (new_users, users): (Vec<_>, Vec<_>) = sample.into_iter().partition(|user| apart && is_new(user));
        let counts = TestedUsers { test: users.len(), new, sampled_from: (everyone > most).then_some(everyone) };
        let degrees = known.item_degrees(items);
        Ok(Exam { split, known, degrees, cutoffs, k: longest_cutoff(cutoffs)?, users, new_users, counts })
    }

    /// Grades these users' lists, which it asks for a few thousand at a time.
    pub fn grade(&self, users: &[u32], lister: Lister) -> Result<Grades> {
        let names = self.cutoffs.iter().flat_map(|k| UserScore::NAMES.map(|name| format!("{name}@{k}")));
        let mut grades = Grades {
            by_user: names.map(|name| (name, Vec::with_capacity(users.len()))).collect(),
            found: Vec::new(),
            listed: vec![vec![0; self.degrees.len()]; self.cutoffs.len()],
        };
        for users in users.chunks(USERS_AT_A_TIME) {
            for (&user, list) in users.iter().zip(lister(users)?) {
                let held_out = self.split.test.of(user);
                let scores = self.cutoffs.iter().flat_map(|&k| UserScore::new(&list, held_out, k).0);
                grades.by_user.iter_mut().zip(scores).for_each(|((_, values), score)| values.push(score));
                for (listed, &k) in grades.listed.iter_mut().zip(self.cutoffs) {
                    // Another system's list may hold an item that is not ours.
                    for entry in list.iter().take(k) {
                        listed.get_mut(entry.item as usize).into_iter().for_each(|count| *count += 1);
                    }
                }
                let first = &list[..list.len().min(self.cutoffs[0])];
                grades.found.extend(held_out.iter().map(|&item| first.iter().any(|entry| entry.item == item)));
            }
        }
        Ok(grades)
    }

    /// Every metric of these grades, or none if there are no users.
    pub fn metrics(&self, grades: &Grades) -> Metrics {
        if grades.found.is_empty() {
            return Metrics::default();
        }
        // An item's novelty is the surprise, in bits, of learning that a given user likes it.
        let surprise = |degree: u32| ((self.known.users() as f64 + 1.0) / (f64::from(degree) + 1.0)).log2();
        let mut all = Vec::new();
        let by_cutoff = grades.by_user.chunks(UserScore::NAMES.len());
        for ((k, listed), means) in self.cutoffs.iter().zip(&grades.listed).zip(by_cutoff) {
            all.extend(means.iter().map(|(name, values)| (name.clone(), mean(values))));
            let covered = listed.iter().filter(|&&count| count > 0).count();
            let entries: f64 = listed.iter().map(|&count| f64::from(count)).sum();
            let bits = listed.iter().zip(&self.degrees).map(|(&count, &degree)| f64::from(count) * surprise(degree));
            all.push((format!("coverage@{k}"), covered as f64 / listed.len() as f64));
            all.push((format!("novelty@{k}"), bits.sum::<f64>() / entries.max(1.0)));
        }
        Metrics(all)
    }

    /// Tests `lister` beside the baselines. `tested` is the evaluated model, whose log says what was popular of late.
    pub fn sit(&self, tested: &Recommender, lister: Lister) -> Result<(Outcome, Analysis)> {
        let baseline = |users: &[u32], order: &[Scored]| {
            let list = |&user: &u32| first_unhidden(order, self.known.of(user), self.k, None);
            self.grade(users, &mut |users| Ok(users.iter().map(list).collect()))
        };
        let ever = by_count(&self.degrees, &self.degrees);
        let lately = tested.log.likes.times.is_some().then(|| tested.popular());
        let trending = |users| lately.map(|order| baseline(users, order).map(|it| self.metrics(&it))).transpose();

        let ours = self.grade(&self.users, lister)?;
        let popular = baseline(&self.users, &ever)?;
        let mut outcome = Outcome {
            users: self.counts,
            test: self.metrics(&ours),
            interval: ours.intervals(),
            popularity: self.metrics(&popular),
            trending: trending(&self.users)?,
            ..Outcome::default()
        };
        if SplitKind::of(self.split) == SplitKind::Moment {
            let new = self.grade(&self.new_users, lister)?;
            outcome.test_new_users = Some(self.metrics(&new));
            outcome.interval_new_users = Some(new.intervals());
            outcome.popularity_new_users = Some(self.metrics(&baseline(&self.new_users, &ever)?));
            outcome.trending_new_users = trending(&self.new_users)?;
        }
        Ok((outcome, Analysis::of(self, [&ours, &popular])))
    }
}

impl Grades {
    fn intervals(&self) -> Metrics {
        let half_width = |values: &[f64]| Z_95 * deviation(values) / (values.len() as f64).sqrt();
        let several = self.by_user.iter().filter(|(_, values)| values.len() > 1);
        Metrics(several.map(|(name, values)| (name.clone(), half_width(values))).collect())
    }
}

pub(crate) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The sample standard deviation, or 0 for one value.
pub(crate) fn deviation(values: &[f64]) -> f64 {
    let mean = mean(values);
    (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len().max(2) - 1) as f64).sqrt()
}
