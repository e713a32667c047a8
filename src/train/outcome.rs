//! The result of a test.

use serde::{Deserialize, Serialize};

use crate::data::{Split, SplitBy};
use crate::rank::Metrics;

/// How the test pairs were chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SplitKind {
    /// They came with the data.
    Supplied,
    /// They are all the pairs after one moment.
    Moment,
    /// They are each user's latest.
    Time,
    /// They are a random share of each user's.
    Random,
}

impl SplitKind {
    pub(crate) fn of(split: &Split) -> SplitKind {
        match split.by {
            _ if split.supplied_test => SplitKind::Supplied,
            SplitBy::Moment => SplitKind::Moment,
            SplitBy::Time => SplitKind::Time,
            SplitBy::Random => SplitKind::Random,
        }
    }
}

/// How many users were tested.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TestedUsers {
    /// Those behind [`Outcome::test`].
    pub test: usize,
    /// Those who had no like before the test. With a split by moment they are behind [`Outcome::test_new_users`], and
    /// otherwise among `test`.
    pub new: usize,
    /// How many users have test pairs, if only a sample of them was tested.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sampled_from: Option<usize>,
}

/// How well a scorer did, beside what no model at all would give.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    /// The epoch with the best validation recall; without validation, the last; without a learned model, 0.
    pub best_epoch: usize,
    /// How the test pairs were chosen. A run in format 1 may not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub split: Option<SplitKind>,
    /// With a split by moment, when the test begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moment: Option<String>,
    /// How many users were tested.
    pub users: TestedUsers,
    /// The evaluated model's metrics on the test pairs. With a split by moment, only for users who have a history.
    pub test: Metrics,
    /// For each metric that is a mean over users, the half-width of its 95% confidence interval.
    pub interval: Metrics,
    /// The metrics on the validation pairs, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub validation: Option<Metrics>,
    /// The test metrics of recommending the most liked items.
    pub popularity: Metrics,
    /// Where there are times, the test metrics of recommending the items that were liked most of late.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trending: Option<Metrics>,
    /// With a split by moment, the metrics for users who have no history.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub test_new_users: Option<Metrics>,
    /// The half-widths of their 95% confidence intervals.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval_new_users: Option<Metrics>,
    /// What the most liked items give those users.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub popularity_new_users: Option<Metrics>,
    /// What the items liked most of late give them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trending_new_users: Option<Metrics>,
}

impl Outcome {
    /// A warning if the test was on a sample of the users.
    pub(crate) fn caveat(&self) -> Option<String> {
        let TestedUsers { test, sampled_from, .. } = self.users;
        sampled_from.map(|all| format!("ranking for all {all} users would be slow, so the test is on a fixed sample, of whom {test} are behind its figures"))
    }

    /// What was held out, in words.
    pub fn describe_split(&self) -> Option<String> {
        Some(match self.split? {
            SplitKind::Supplied => "the supplied test split".into(),
            SplitKind::Moment => format!("every pair from one moment on ({})", self.moment.as_deref()?),
            SplitKind::Time => "each user's latest pairs, while other users' later pairs are trained on".into(),
            SplitKind::Random => "a random tenth of each user's pairs".into(),
        })
    }

    /// The metrics beside the baselines, as text: for the tested users, and for any new users who were tested apart.
    pub fn tables(&self) -> Vec<MetricsTable> {
        let TestedUsers { test, new, .. } = self.users;
        let users = match (&self.test_new_users, test, new) {
            (Some(_), ..) => format!("{test} users with a history"),
            // A run in format 1 did not count them.
            (None, 0, _) => "all users".into(),
            (None, _, 0) => format!("{test} users"),
            (None, ..) => format!("{test} users, {new} of them with no history"),
        };
        let known = MetricsTable::new(
            users,
            &self.test,
            Some(&self.interval),
            [Some(&self.popularity), self.trending.as_ref()],
        );
        let baselines = [self.popularity_new_users.as_ref(), self.trending_new_users.as_ref()];
        let new = self.test_new_users.as_ref().map(|metrics| {
            MetricsTable::new(
                format!("{new} users with no history"),
                metrics,
                self.interval_new_users.as_ref(),
                baselines,
            )
        });
        [known].into_iter().chain(new).filter(|table| !table.rows.is_empty()).collect()
    }
}

/// Some users' test metrics beside the baselines, ready to show.
#[derive(Clone, Debug, PartialEq)]
pub struct MetricsTable {
    /// Who was tested, in words.
    pub users: String,
    /// The headings of the columns after the metric's name.
    pub columns: Vec<&'static str>,
    /// Each metric's name, and then its figures.
    pub rows: Vec<Vec<String>>,
}

impl MetricsTable {
    fn new(
        users: String,
        ours: &Metrics,
        interval: Option<&Metrics>,
        baselines: [Option<&Metrics>; 2],
    ) -> MetricsTable {
        let baselines: Vec<_> =
            ["popularity", "trending"].into_iter().zip(baselines).filter_map(|(name, it)| Some((name, it?))).collect();
        let row = |(name, value): &(String, f64)| {
            let half = interval.and_then(|all| all.get(name)).map_or_default(|half| format!(" ± {half:.4}"));
            let others = baselines.iter().map(|(_, all)| format!("{:.4}", all.get(name).unwrap_or(0.0)));
            [name.clone(), format!("{value:.4}{half}")].into_iter().chain(others).collect()
        };
        let columns = ["test"].into_iter().chain(baselines.iter().map(|(name, _)| *name)).collect();
        MetricsTable { users, columns, rows: ours.0.iter().map(row).collect() }
    }
}
