//! The settings that a search may try.

use std::collections::BTreeMap;
use std::path::Path;

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use crate::data::Rng;
use crate::settings::{Settings, Value, unknown};
use crate::train::{Config, Plan};
use crate::{Error, Result};

/// The values that one setting may take.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a list of values, or { min = …, max = …, log = true }")]
pub enum Choice {
    /// One of these.
    List(Vec<Value>),
    /// Anything between two bounds, rounded to three digits, or to a whole number if both bounds are whole.
    Range {
        /// The lower bound.
        min: Value,
        /// The upper bound.
        max: Value,
        /// Draw evenly on a logarithmic scale.
        #[serde(default)]
        log: bool,
    },
}

impl Choice {
    pub(super) fn draw(&self, rng: &mut Rng) -> Option<Value> {
        let &Choice::Range { min, max, log } = self else { return self.ends().choose(rng).copied() };
        let (low, high, share) = (min.number(), max.number(), rng.random::<f64>());
        let number = if log { low * (high / low).powf(share) } else { low + (high - low) * share };
        Some(match (min, max) {
            (Value::Whole(_), Value::Whole(_)) if high > 1.0 => Value::Whole(number.round() as i64),
            _ => Value::Real(format!("{number:.2e}").parse::<f64>().ok()?.clamp(low, high)),
        })
    }

    fn ends(&self) -> Vec<Value> {
        match self {
            Choice::List(values) => values.clone(),
            &Choice::Range { min, max, .. } => vec![min, max],
        }
    }
}

/// The settings to search, by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Space(pub BTreeMap<String, Choice>);

impl Space {
    /// Reads a TOML file such as `dim = [64, 128]` and `lr = { min = 0.001, max = 0.03, log = true }`.
    pub fn read(path: &Path) -> Result<Space> {
        Config::read_table(path)?
            .try_into()
            .map_err(|error| Error::setting(format!("{}: {}", path.display(), error.to_string().trim())))
    }

    /// A space around a plan's settings, leaving alone those in `fixed`.
    pub(super) fn around(plan: &Plan, fixed: &Config) -> Space {
        // In a blend, paths are counted once and the learned model is what varies.
        let settings = plan.learner.as_ref().map(|learner| &learner.settings).or(plan.paths.as_ref());
        let searched =
            settings.into_iter().flat_map(Settings::iter).filter(|(it, _)| !fixed.settings.contains_key(it.key));
        let choices =
            searched.filter_map(|(setting, value)| Some((setting.key.into(), Choice::List(setting.choices(value)?))));
        Space(choices.collect())
    }

    pub(super) fn check(&self, plan: &Plan) -> Result<()> {
        for (key, choice) in &self.0 {
            let problem = match *choice {
                Choice::List(ref values) => values.is_empty().then_some("its list is empty"),
                Choice::Range { min, max, .. } if min.number() > max.number() => Some("min is above max"),
                Choice::Range { min, log, .. } => {
                    (log && min.number() <= 0.0).then_some("a log range must start above 0")
                }
            };
            if let Some(problem) = problem {
                return Err(Error::setting(format!("cannot search `{key}`: {problem}")));
            }
            let known: Vec<_> = plan.settings().map(|(setting, _)| setting.key).collect();
            let setting = plan.settings().find(|(setting, _)| setting.key == key);
            let (setting, _) = setting.ok_or_else(|| unknown("setting", key, &known))?;
            choice.ends().into_iter().try_for_each(|value| setting.check(value).map(drop))?;
        }
        if self.0.is_empty() { Err(Error::setting("there is no setting left to search")) } else { Ok(()) }
    }
}
