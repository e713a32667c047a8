//! Holding pairs out for validation and test.

use rand::RngExt;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::dataset::Part;
use super::random::purpose;
use super::{Dataset, Pairs, Timed, rng};
use crate::{Error, Message, Result, option, option_as};

/// The share of the pairs in a test split, and by default in a validation split.
pub(super) const TEST_SHARE: f64 = 0.1;

/// Which pairs are held out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum SplitBy {
    /// Any of each user's
    Random,
    /// Each user's latest
    Time,
    /// Those after one moment, the same for everyone
    Moment,
}

/// How to split a data set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SplitOptions {
    /// The share of the pairs to validate on. `None` is the supplied split, or else 0.1. With a share, a
    /// supplied validation split first joins the training pairs.
    pub validation: Option<f64>,
    /// Pool a supplied split, and split it as a single file is.
    pub resplit: bool,
    /// `None` is by moment if there are times, and otherwise at random.
    pub by: Option<SplitBy>,
    /// The moment at which the test begins: a date, or a number where times are numbers.
    pub at: Option<String>,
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
    /// How the splits that were not supplied were made.
    pub by: SplitBy,
    /// Where validation and test begin, in a split by moment. Both are finite.
    pub moments: Option<[f64; 2]>,
    /// What a user must be told about it.
    pub notes: Vec<Message>,
}

impl Dataset {
    /// [`Dataset::counts`], with the pairs counted as `split` has them.
    pub fn counts_after(&self, split: &Split) -> super::Counts {
        let Split { train, validation, test, .. } = split;
        super::Counts { train: train.len(), validation: validation.len(), test: test.len(), ..self.counts() }
    }

    /// Makes the splits that were not supplied. The test pairs do not depend on the validation share.
    pub fn split(&self, options: &SplitOptions) -> Result<Split> {
        let share = options.validation.unwrap_or(TEST_SHARE);
        if !(0.0..1.0).contains(&share) {
            let name = option("validation");
            return Err(Error::setting(format!("{name} is {share}, but must be at least 0 and below 1")));
        }
        let follows_time = self.times.is_some() || options.at.is_some();
        let by = options.by.unwrap_or(if follows_time { SplitBy::Moment } else { SplitBy::Random });
        if by != SplitBy::Random && self.times.is_none() {
            let column = option("time_column");
            return Err(Error::setting(format!("a split by time needs times; name their column with {column}")));
        } else if by != SplitBy::Moment && options.at.is_some() {
            let (at, by) = (option("split_at"), option_as("split_by", "moment"));
            return Err(Error::setting(format!("{at} goes only with {by}")));
        }
        let pool = Pool {
            parts: self.parts(),
            validation: self.validation.as_ref().filter(|_| !options.resplit && options.validation.is_none()),
            test: self.test.as_ref().filter(|_| !options.resplit),
        };
        let split = match by {
            SplitBy::Moment => match self.split_at_moments(&pool, share, options)? {
                Some(split) => split,
                None if options.by.is_some() => {
                    let at_random = option_as("split_by", "random");
                    return Err(Error::data(format!("every pair has the same time, so pass {at_random}")));
                }
                None => {
                    let note = "too few times differ to cut at one moment, so each user's latest pairs are held out";
                    Split {
                        notes: vec![note.into()],
                        ..self.split_each_user(&pool, share, SplitBy::Time, options.seed)
                    }
                }
            },
            _ => self.split_each_user(&pool, share, by, options.seed),
        };
        match (split.test.is_empty(), split.supplied_test) {
            (false, _) => Ok(split),
            (true, true) => {
                let resplit = option_as("resplit", true);
                Err(Error::data(format!("the test file has no pairs of its own; {resplit} draws some")))
            }
            (true, false) => Err(Error::data("no user has two items, so there is nothing to learn or to test")),
        }
    }

    /// Holds out a share of each user's pairs. Everyone who has a pair keeps one to train on.
    fn split_each_user(&self, pool: &Pool, share: f64, by: SplitBy, seed: u64) -> Split {
        let users = self.users.len();
        let sizes: Vec<usize> = (0..users as u32).map(|user| pool.of(user).count()).collect();
        let mut kept = sizes.clone();
        let mut hold = |supplied: Option<&Pairs>, share, name| match supplied {
            Some(_) => vec![0; users],
            None => hold_out(&sizes, &mut kept, share, rng(seed, &[purpose(name)])),
        };
        hold(pool.test, TEST_SHARE, "test share");
        let validating = hold(pool.validation, share, "validation share");

        let mut drawn: [Vec<(u32, u32)>; 3] = Default::default();
        let order = purpose("split order");
        for user in 0..users as u32 {
            let mut history = pool.sorted(user);
            history.shuffle(&mut rng(seed, &[order, user.into()]));
            if by == SplitBy::Time {
                history.sort_by(|a, b| a.time.total_cmp(&b.time));
            }
            let (train, held) = history.split_at_mut(kept[user as usize]);
            let (validation, test) = held.split_at_mut(validating[user as usize]);
            for (pairs, part) in drawn.iter_mut().zip([train, validation, test]) {
                part.sort_unstable_by_key(|pair| pair.item);
                pairs.extend(part.iter().map(|pair| (user, pair.item)));
            }
        }
        let [train, validation, test] = drawn.map(|pairs| Pairs::from_sorted(users, pairs.into_iter()));
        Split {
            train,
            validation: pool.validation.cloned().unwrap_or(validation),
            test: pool.test.cloned().unwrap_or(test),
            supplied_test: pool.test.is_some(),
            by,
            moments: None,
            notes: Vec::new(),
        }
    }
}

/// The supplied splits that stay as they are, and the other pairs, which are to be split.
pub(super) struct Pool<'a> {
    parts: [Part<'a>; 3],
    pub validation: Option<&'a Pairs>,
    pub test: Option<&'a Pairs>,
}

impl Pool<'_> {
    fn of(&self, user: u32) -> impl Iterator<Item = Timed> {
        let pooled = self.parts.into_iter().zip([true, self.validation.is_none(), self.test.is_none()]);
        pooled.filter(|&(_, is_pooled)| is_pooled).flat_map(move |(part, _)| part.history(user))
    }

    /// The pairs of `user` that are to be split, ascending by item.
    pub fn sorted(&self, user: u32) -> Vec<Timed> {
        let mut history: Vec<Timed> = self.of(user).collect();
        history.sort_by_key(|pair| pair.item);
        history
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
