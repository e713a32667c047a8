//! Holding pairs out for validation and test.

use clap::ValueEnum;
use rand::RngExt;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::random::purpose;
use super::{Dataset, Pairs, rng};
use crate::{Error, Result};

/// The share of each user's pairs in a test split, and by default in a validation split.
const SHARE: f64 = 0.1;

/// Which of a user's pairs are held out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SplitBy {
    /// Any of them
    Random,
    /// The latest
    Time,
}

/// How to split a data set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SplitOptions {
    /// The share of each user's pairs to validate on. `None` is the supplied split, or else 0.1. With a share, a
    /// supplied validation split first joins the training pairs.
    pub validation: Option<f64>,
    /// Pool a supplied split, and split it as a single file is.
    pub resplit: bool,
    /// `None` is by time if there are times, and otherwise at random.
    pub by: Option<SplitBy>,
    /// Seeds the rounding of shares, the random order, and ties in time.
    pub seed: u64,
}

/// Three disjoint sets of pairs over the same users.
#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    /// The pairs to learn from.
    pub train: Pairs,
    /// The pairs that choose the epoch and the settings; may be empty.
    pub validation: Pairs,
    /// The pairs to report on; never empty.
    pub test: Pairs,
    /// Whether `test` came with the data.
    pub supplied_test: bool,
}

impl Dataset {
    /// [`Dataset::counts`], with the pairs counted as `split` has them.
    pub fn counts_after(&self, split: &Split) -> super::Counts {
        let Split { train, validation, test, .. } = split;
        super::Counts { train: train.len(), validation: validation.len(), test: test.len(), ..self.counts() }
    }

    /// Whether [`split`](Self::split) holds out each user's latest pairs or random ones.
    pub fn split_by(&self, options: &SplitOptions) -> SplitBy {
        options.by.unwrap_or(if self.times.is_some() { SplitBy::Time } else { SplitBy::Random })
    }

    /// Makes the splits that were not supplied. Every user keeps a training pair, and the test pairs do not depend
    /// on the validation share.
    pub fn split(&self, options: &SplitOptions) -> Result<Split> {
        let share = options.validation.unwrap_or(SHARE);
        if !(0.0..1.0).contains(&share) {
            return Err(Error::setting(format!("--validation is {share}, but must be at least 0 and below 1")));
        }
        let by = self.split_by(options);
        if by == SplitBy::Time && self.times.is_none() {
            return Err(Error::setting("a split by time needs times; name their column with --time-column"));
        }
        let test = self.test.as_ref().filter(|_| !options.resplit);
        let validation = self.validation.as_ref().filter(|_| !options.resplit && options.validation.is_none());
        let pooled = [true, validation.is_none(), test.is_none()];
        let parts = self.parts();
        let pool = |user| (0..3).filter(move |&part| pooled[part]).flat_map(move |part| parts[part].history(user));

        let users = self.users.len();
        let sizes: Vec<usize> = (0..users as u32).map(|user| pool(user).count()).collect();
        let mut kept = sizes.clone();
        let mut hold = |supplied: Option<&Pairs>, share, name| match supplied {
            Some(_) => vec![0; users],
            None => hold_out(&sizes, &mut kept, share, rng(options.seed, &[purpose(name)])),
        };
        hold(test, SHARE, "test share");
        let validating = hold(validation, share, "validation share");

        let mut drawn: [Vec<(u32, u32)>; 3] = Default::default();
        let (order, mut history) = (purpose("split order"), Vec::new());
        for user in 0..users as u32 {
            history.clear();
            history.extend(pool(user));
            history.sort_by_key(|&(item, _)| item);
            history.shuffle(&mut rng(options.seed, &[order, user.into()]));
            if by == SplitBy::Time {
                history.sort_by(|a, b| a.1.total_cmp(&b.1));
            }
            let (train, held) = history.split_at_mut(kept[user as usize]);
            let (validation, test) = held.split_at_mut(validating[user as usize]);
            for (pairs, part) in drawn.iter_mut().zip([train, validation, test]) {
                part.sort_unstable_by_key(|&(item, _)| item);
                pairs.extend(part.iter().map(|&(item, _)| (user, item)));
            }
        }
        let [train, drawn_validation, drawn_test] = drawn.map(|pairs| Pairs::from_sorted(users, pairs.into_iter()));
        let split = Split {
            train,
            validation: validation.cloned().unwrap_or(drawn_validation),
            test: test.cloned().unwrap_or(drawn_test),
            supplied_test: test.is_some(),
        };
        match (split.test.is_empty(), split.supplied_test) {
            (false, _) => Ok(split),
            (true, true) => Err(Error::data("the test file has no pairs of its own; --resplit draws some")),
            (true, false) => Err(Error::data("no user has two items, so there is nothing to learn or to test")),
        }
    }
}

/// How many pairs each user gives to one split, taken from `kept`: `share` of their `sizes`, rounded by a draw so that
/// light users are represented. If every draw comes out as 0, the user with the most pairs gives one.
fn hold_out(sizes: &[usize], kept: &mut [usize], share: f64, mut rng: super::Rng) -> Vec<usize> {
    let mut held: Vec<usize> = (sizes.iter().zip(&*kept))
        .map(|(&size, kept)| ((size as f64 * share + rng.random::<f64>()) as usize).min(kept.saturating_sub(1)))
        .collect();
    if share > 0.0
        && held.iter().all(|&count| count == 0)
        && let Some(user) = (0..kept.len()).filter(|&user| kept[user] > 1).max_by_key(|&user| kept[user])
    {
        held[user] = 1;
    }
    kept.iter_mut().zip(&held).for_each(|(kept, held)| *kept -= held);
    held
}
