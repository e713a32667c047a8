//! Cutting every user's pairs at the same moments.

use rayon::prelude::*;

use super::read::parse_moment;
use super::split::{Pool, TEST_SHARE};
use super::{Dataset, Pairs, Split, SplitBy, SplitOptions, Stage};
use crate::{Error, Message, Result, option, option_as};

/// With fewer test users who have a history, the 95% interval of a recall is wider than about ±0.1.
const ENOUGH_USERS: usize = 30;

impl Dataset {
    /// The split of `pool` at the moments that leave about `share` of it to validation and a tenth to the test.
    /// `None` if its times are too much alike to be cut.
    pub(super) fn split_at_moments(&self, pool: &Pool, share: f64, options: &SplitOptions) -> Result<Option<Split>> {
        let users = self.users.len();
        let pairs = || (0..users as u32).flat_map(|user| pool.sorted(user).into_iter().map(move |pair| (user, pair)));
        let mut times: Vec<f64> = pairs().map(|(_, pair)| pair.time).collect();
        times.par_sort_unstable_by(f64::total_cmp);
        let count = |share: f64| share * times.len() as f64;

        let supplied_test = pool.test.is_some();
        let test_moment = match (&options.at, pool.test) {
            (Some(at), None) => self.given_moment(at, &times)?,
            (Some(_), Some(_)) => {
                let (at, resplit) = (option("split_at"), option_as("resplit", true));
                return Err(Error::setting(format!("the data has a test split, so {at} needs {resplit}")));
            }
            (None, Some(_)) => f64::INFINITY,
            (None, None) => match cut(&times, count(TEST_SHARE)) {
                Some(moment) => moment,
                None => return Ok(None),
            },
        };
        let earlier = &times[..times.partition_point(|&time| time < test_moment)];
        let validates = pool.validation.is_none() && share > 0.0;
        let validation_moment = cut(earlier, count(share)).filter(|_| validates);
        if validates && validation_moment.is_none() && supplied_test {
            return Ok(None);
        }

        let train_end = validation_moment.unwrap_or(test_moment);
        let between = |from: f64, to: f64| {
            let inside = pairs().filter(|(_, pair)| (from..to).contains(&pair.time));
            Pairs::from_sorted(users, inside.map(|(user, pair)| (user, pair.item)))
        };
        let train = between(f64::NEG_INFINITY, train_end);
        let validation = pool.validation.cloned().unwrap_or_else(|| between(train_end, test_moment));
        let test = pool.test.cloned().unwrap_or_else(|| between(test_moment, f64::INFINITY));
        let start_of = |pairs: &Pairs| {
            pairs.iter().map(|(user, item)| self.time_of(user, item)).filter(|time| time.is_finite()).reduce(f64::min)
        };
        let test_start = if supplied_test { start_of(&test) } else { Some(test_moment) };
        let validation_start = validation_moment.or_else(|| start_of(&validation)).or(test_start);
        let moments = validation_start.map(|start| [start, test_start.unwrap_or(start)]);
        let mut split = Split { train, validation, test, supplied_test, by: SplitBy::Moment, moments, notes: vec![] };
        if validates && validation_moment.is_none() {
            split.notes.push("the pairs before the test all have one time, so none is held out for validation".into());
        }
        split.notes.extend(Self::few_users(&split));
        Ok(Some(split))
    }

    /// The moment that the user gave, if `times` has some before it and some after.
    fn given_moment(&self, text: &str, times: &[f64]) -> Result<f64> {
        let moment = parse_moment(text, self.recipe.time_unit)?;
        let first = times.iter().copied().find(|time| time.is_finite()).unwrap_or(moment);
        let last = times.last().copied().unwrap_or(moment);
        if times.first().is_none_or(|&oldest| moment <= oldest) || moment > last {
            let [first, last] = [first, last].map(|time| self.describe_time(time));
            let at = option_as("split_at", text);
            return Err(Error::setting(format!("{at} leaves no pair on one side: they run from {first} to {last}")));
        }
        Ok(moment)
    }

    /// A note, if the held-out pairs belong to too few users with a history to judge a model by.
    fn few_users(split: &Split) -> Option<Message> {
        let stages =
            [("test", &split.test, Stage::TrainAndValidation), ("validation", &split.validation, Stage::Train)];
        for (name, held, stage) in stages.into_iter().skip(split.supplied_test.into()) {
            let has_history = |&user: &u32| stage.parts(split).any(|part| !part.of(user).is_empty());
            let users = (0..held.users() as u32).filter(|&user| !held.of(user).is_empty());
            let spanning = users.clone().filter(has_history).count();
            let all = users.count();
            if all == 0 || spanning >= ENOUGH_USERS {
                continue;
            }
            let by_time = option_as("split_by", "time");
            let note = format!(
                "only {spanning} of the {all} {name} users have a pair before the {name} moment, which is too few to \
                 judge a model by; {by_time} holds out each user's latest pairs instead, but trains on other users' \
                 later ones, which flatters the figures"
            );
            return Some(note.into());
        }
        None
    }
}

/// The time among the ascending `times` that has nearest to `count` of them at or after it, and some before it.
fn cut(times: &[f64], count: f64) -> Option<f64> {
    let ideal = times.len() as f64 - count;
    let around = *times.get((ideal.max(0.0) as usize).min(times.len().checked_sub(1)?))?;
    let edges = [times.partition_point(|&time| time < around), times.partition_point(|&time| time <= around)];
    let distance = |at: &usize| (*at as f64 - ideal).abs();
    let inner = edges.into_iter().filter(|at| (1..times.len()).contains(at));
    inner.min_by(|a, b| distance(a).total_cmp(&distance(b))).map(|at| times[at])
}
