//! What stored work was begun with, and so what may continue it.

use std::path::Path;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use super::Run;
use super::sealed::{self, hex};
use crate::data::Dataset;
use crate::models::{Common, Value};
use crate::train::{Config, Plan};
use crate::{Error, Result, option_as};

/// The settings and the data that a training or a search began with.
#[derive(Clone, Serialize, Deserialize)]
pub struct Origin {
    #[serde(deserialize_with = "Config::stored")]
    pub config: Config,
    pub fingerprint: String,
    /// A hash of the pairs' times. The fingerprint covers only their order for each user, and a moment cuts across users.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub times: Option<String>,
}

fn hash_times(data: &Dataset) -> Option<String> {
    let times = data.times.as_ref()?;
    let mut hash = Xxh3::new();
    [&times.train, &times.validation, &times.test].iter().for_each(|part| hash.update(bytemuck::cast_slice(part)));
    Some(hex(hash.digest()))
}

impl Origin {
    /// Of work that begins now.
    pub fn new(plan: &Plan, data: &Dataset) -> Origin {
        Origin { config: plan.config.clone(), fingerprint: data.fingerprint(), times: hash_times(data) }
    }

    /// Of a finished run.
    pub fn of_run(Run { summary, .. }: &Run) -> Origin {
        let mut config = summary.config.clone();
        config.settings.extend(summary.planned_epochs.map(|it| (Common::epochs.key.into(), Value::Whole(it as i64))));
        Origin { config, fingerprint: summary.fingerprint.clone(), times: summary.times.clone() }
    }

    /// Of the work whose record is the first of these sealed files that `folder` has.
    pub fn find(folder: &Path, records: &[&str]) -> Result<Option<Origin>> {
        let record = records.iter().find(|name| sealed::is_sealed(&folder.join(name)));
        record.map(|name| sealed::read(folder, name)).transpose()
    }

    /// The stored plan, unless the data has changed or `asked` spells out something else.
    pub fn continued(&self, folder: &Path, asked: &Plan, data: &Dataset) -> Result<Plan> {
        let refuse = |what: String| {
            let (path, overwrite) = (folder.display(), option_as("overwrite", true));
            Err(Error::run(format!(
                "cannot resume {path}: {what}. Repeat the original command, or start again with {overwrite}"
            )))
        };
        if self.fingerprint != data.fingerprint() || (self.times.is_some() && self.times != hash_times(data)) {
            return refuse("the data has changed".into());
        }
        let was = self.config.as_json();
        let changed = explicit(asked).find(|(key, value)| was.get(key).is_some_and(|stored| differ(stored, value)));
        match changed {
            Some((key, value)) => refuse(format!("the setting `{key}` has changed from {} to {value}", was[&key])),
            None => asked.varied(&self.config, data),
        }
    }
}

fn differ(a: &serde_json::Value, b: &serde_json::Value) -> bool {
    let number = |value: &serde_json::Value| value.as_f64().or(value.as_bool().map(f64::from));
    number(a).zip(number(b)).map_or(a != b, |(a, b)| a != b)
}

/// The keys that the user chose, with their values. How the data was read does not matter if it is the same data, and a
/// budget of time belongs to one command.
fn explicit(plan: &Plan) -> impl Iterator<Item = (String, serde_json::Value)> {
    let (defaults, planned) = (Config::default().as_json(), plan.config.as_json());
    plan.asked.as_json().into_iter().filter_map(move |(key, value)| {
        let is_chosen = match key.as_str() {
            "data" | "minutes" | "is_format_1" => false,
            "model" | "blend" => !plan.is_open(),
            _ => plan.asked.stated.contains(&key) || defaults.get(&key) != Some(&value),
        };
        let value = planned.get(&key).cloned().unwrap_or(value);
        is_chosen.then_some((key, value))
    })
}
