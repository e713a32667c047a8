//! What to train, as users say it and as it is stored.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::plan::{PATHS, all_settings};
use crate::data::{DataOptions, Dataset, SplitBy, SplitOptions};
use crate::rank::longest_cutoff;
use crate::settings::{Value, unknown};
use crate::{Error, Result, option};

/// The key of [`Config::is_format_1`].
const FORMAT_1: &str = "is_format_1";

/// A named set of settings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    /// The published settings, with exact objectives.
    Paper,
}

/// A description of a training run. As TOML, settings stand beside the other keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    /// A learned model's name, or `paths`. `None` is paths, blended with the best model that the adapter can afford.
    pub model: Option<String>,
    /// Blend the named model with paths.
    pub blend: bool,
    /// The longest that training may take in all.
    pub minutes: Option<f64>,
    /// Where settings start from; `None` is the defaults for the data.
    pub preset: Option<Preset>,
    /// Seeds the split, the start and every draw.
    pub seed: u64,
    /// The share of the pairs to validate on. `None` is a supplied split, or else a tenth.
    pub validation: Option<f64>,
    /// Pool a supplied split, and split it afresh.
    pub resplit: bool,
    /// How to split; `None` is at one moment where there are times.
    pub split_by: Option<SplitBy>,
    /// That moment, written as the data's times are.
    pub split_at: Option<String>,
    /// `Some(true)` trains afresh with the validation pairs before testing. `Some(false)` never trains again, not even
    /// the model that is served after a split of our own. With `None`, any later fit goes on from the one before.
    pub refit: Option<bool>,
    /// The list lengths at which metrics are taken. Stopping goes by recall at the first.
    pub cutoffs: Vec<usize>,
    /// Settings that differ from the preset or the defaults.
    #[serde(flatten)]
    pub settings: BTreeMap<String, Value>,
    /// How the data is read.
    pub data: DataOptions,
    /// The keys that a file or a caller spelt out, even if they gave the default value.
    #[doc(hidden)]
    #[serde(skip)]
    pub stated: BTreeSet<String>,
    /// Whether it comes from format 1, where an open `split_by` meant each user's latest pairs.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_format_1: bool,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            model: None,
            blend: false,
            minutes: None,
            preset: None,
            seed: 0,
            validation: None,
            resplit: false,
            split_by: None,
            split_at: None,
            refit: None,
            cutoffs: vec![20],
            settings: BTreeMap::new(),
            data: DataOptions::default(),
            stated: BTreeSet::new(),
            is_format_1: false,
        }
    }
}

impl Config {
    /// The default config for the model with this name.
    pub fn model(name: &str) -> Config {
        Config { model: Some(name.into()), ..Config::default() }
    }

    /// Changes a setting. It is checked when the config is planned.
    #[must_use]
    pub fn set(mut self, key: &str, value: impl Into<f64>) -> Config {
        self.settings.insert(key.into(), Value::Real(value.into()));
        self
    }

    /// Reads a TOML file's keys, which the caller may then add to before [`Config::from_table`].
    pub fn read_table(path: &Path) -> Result<toml::Table> {
        let text = std::fs::read_to_string(path).map_err(Error::io(path))?;
        let parsed = text.parse().map_err(|error| Error::setting(format!("{}: {error}", path.display()).trim()));
        let mut table: toml::Table = parsed?;
        // A stored config spells out every key, and from format 2 on that includes `blend`.
        let spells_out =
            ["model", "seed", "resplit", "cutoffs", "dim", "batch", "lr", "l2", "init_std", "epochs", "patience"];
        let has_data = table.get("data").is_some_and(|data| data.get("no_kg").is_some());
        if has_data && spells_out.iter().all(|key| table.contains_key(*key)) && !table.contains_key("blend") {
            table.insert(FORMAT_1.into(), true.into());
        }
        Ok(table)
    }

    /// Overrides keys of a config's table, and of its data options.
    pub fn overlay(table: &mut toml::Table, keys: toml::Table, data_keys: toml::Table) {
        table.extend(keys);
        if let Some(data) = table.entry("data").or_insert(toml::Table::new().into()).as_table_mut() {
            data.extend(data_keys);
        }
    }

    /// A config from keys and values. Whatever can be checked without the data is.
    pub fn from_table(mut table: toml::Table) -> Result<Config> {
        let own_keys = Config::default().as_json();
        let settings = all_settings();
        for (key, value) in table.iter().filter(|(key, _)| !own_keys.contains_key(*key) && *key != FORMAT_1) {
            let Some(setting) = settings.get(key.as_str()) else {
                let known: Vec<_> = settings.keys().copied().chain(own_keys.keys().map(String::as_str)).collect();
                return Err(unknown("setting", key, &known));
            };
            if Value::deserialize(value.clone()).is_err() {
                return Err(Error::setting(format!("{key} must be {}, not {value}", setting.accepts)));
            }
        }
        // TOML has dates and numbers of its own, and people write the moment as one.
        if let Some(moment) = table.get_mut("split_at").filter(|moment| !moment.is_str()) {
            *moment = moment.as_datetime().map_or(moment.to_string(), ToString::to_string).into();
        }
        let stated = table.keys().cloned().collect();
        let config: Config =
            table.try_into().map_err(|error| Error::setting(error.to_string().trim().replace('\n', " ")))?;
        config.check_model()?;
        Ok(Config { stated, ..if config.is_format_1 { config.migrated() } else { config } })
    }

    /// Reads a config from a stored record of any format.
    pub(crate) fn stored<'de, D: serde::Deserializer<'de>>(record: D) -> Result<Config, D::Error> {
        let keys = serde_json::Value::deserialize(record)?;
        let config = Config::deserialize(&keys).map_err(serde::de::Error::custom)?;
        Ok(if keys.get("blend").is_none() { config.migrated() } else { config })
    }

    /// A config from format 1, with the data read and split as it was then.
    fn migrated(self) -> Config {
        Config { data: self.data.plain(), is_format_1: true, ..self }
    }

    /// As TOML.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self).map_err(|error| Error::setting(format!("the settings cannot be stored: {error}")))
    }

    /// How to split the data.
    pub fn split_options(&self, data: &Dataset) -> SplitOptions {
        let per_user = if data.times.is_some() { SplitBy::Time } else { SplitBy::Random };
        SplitOptions {
            validation: self.validation,
            resplit: self.resplit,
            by: self.split_by.or(self.is_format_1.then_some(per_user)),
            at: self.split_at.clone(),
            seed: self.seed,
        }
    }

    /// What is trained, in a word or two: `kgcl`, `paths`, or `paths + kgcl`.
    pub fn name(&self) -> String {
        match &self.model {
            Some(model) if self.blend => format!("{PATHS} + {model}"),
            Some(model) => model.clone(),
            None => PATHS.into(),
        }
    }

    /// Whether training could use an adapter, and so whether one is worth opening.
    pub fn may_learn(&self) -> bool {
        !self.model.as_ref().is_some_and(|model| model.eq_ignore_ascii_case(PATHS))
    }

    /// Every key with its value, with `null` for those that are left open.
    pub(crate) fn as_json(&self) -> serde_json::Map<String, serde_json::Value> {
        serde_json::json!(self).as_object().cloned().unwrap_or_default()
    }

    /// Checks the keys that are not settings of a model.
    pub(super) fn check_keys(&self) -> Result<()> {
        longest_cutoff(&self.cutoffs)?;
        if i64::try_from(self.seed).is_err() {
            return Err(Error::setting(format!("{} must be at most {}", option("seed"), i64::MAX)));
        }
        if self.minutes.is_some_and(|minutes| !(minutes > 0.0 && minutes < 1e9)) {
            return Err(Error::setting(format!("{} must be a positive number", option("minutes"))));
        }
        Ok(())
    }
}
