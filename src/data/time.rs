//! What the numbers that stand for times mean.

use chrono::{DateTime, NaiveTime};
use serde::{Deserialize, Serialize};

use super::Dataset;

/// What a data set's times count.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimeUnit {
    /// Nothing is known but their order.
    #[default]
    Numbers,
    /// The file has dates, which are held as seconds since 1970.
    Dates,
    /// The file has numbers of the size of Unix times, with this many to the second. They are held as they are.
    Unix(u32),
}

impl TimeUnit {
    /// The unit in which `number` is a Unix time between 1973 and 2096, if there is one.
    pub(super) fn of_number(number: f64) -> TimeUnit {
        let fits = |&per_second: &u32| (1e8..4e9).contains(&(number / f64::from(per_second)));
        [1, 1_000, 1_000_000, 1_000_000_000].into_iter().find(fits).map_or(TimeUnit::Numbers, TimeUnit::Unix)
    }

    /// The unit in which `number` is a Unix time between 1998 and 2033, which few ids and counts are by chance.
    pub(super) fn of_recent(number: f64) -> Option<TimeUnit> {
        let unit = TimeUnit::of_number(number);
        (9e8..2e9).contains(&(number / unit.per_second()?)).then_some(unit)
    }

    /// How many units make a second, if that is known.
    pub fn per_second(self) -> Option<f64> {
        match self {
            TimeUnit::Numbers => None,
            TimeUnit::Dates => Some(1.0),
            TimeUnit::Unix(per_second) => Some(per_second.into()),
        }
    }
}

impl Dataset {
    /// `time` for a person to read: a date in UTC where times are dates, and otherwise the number.
    pub fn describe_time(&self, time: f64) -> String {
        let seconds = self.recipe.time_unit.per_second().map(|per_second| (time / per_second).floor() as i64);
        match seconds.and_then(|seconds| DateTime::from_timestamp(seconds, 0)).map(|date| date.naive_utc()) {
            Some(date) if date.time() == NaiveTime::MIN => date.date().to_string(),
            Some(date) => date.to_string(),
            None => time.to_string(),
        }
    }
}
