//! What to train, as users say it and as it is stored.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::data::{DataOptions, Dataset, SplitBy, SplitOptions};
use crate::models::{DataShape, Learner, MODELS, Model, Settings, Value, unknown};
use crate::rank::longest_cutoff;
use crate::{Error, Result};

/// A named set of settings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Preset {
    /// The published settings, with exact objectives.
    Paper,
}

/// A description of a training run. As TOML, settings stand beside the other keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Config {
    /// The model's name; `None` picks the one that measured best on such data.
    pub model: Option<String>,
    /// Where settings start from; `None` is the defaults for the data.
    pub preset: Option<Preset>,
    /// Seeds the split, the start and every draw.
    pub seed: u64,
    /// The share of each user's training pairs to validate on. `None` is a supplied split, or else a tenth.
    pub validation: Option<f64>,
    /// Pool a supplied split, and split it afresh.
    pub resplit: bool,
    /// How to split; `None` is by time where there are timestamps.
    pub split_by: Option<SplitBy>,
    /// `Some(true)` retrains on training and validation pairs before testing. `Some(false)` never retrains, not even
    /// the model that is served after a split of our own.
    pub refit: Option<bool>,
    /// The list lengths at which metrics are taken. Stopping goes by recall at the first.
    pub cutoffs: Vec<usize>,
    /// Settings that differ from the preset or the defaults.
    #[serde(flatten)]
    pub settings: BTreeMap<String, Value>,
    /// How the data is read.
    pub data: DataOptions,
}

impl Default for Config {
    fn default() -> Config {
        let (settings, data, cutoffs) = (BTreeMap::new(), DataOptions::default(), vec![20]);
        Config {
            model: None,
            preset: None,
            seed: 0,
            validation: None,
            resplit: false,
            split_by: None,
            refit: None,
            cutoffs,
            settings,
            data,
        }
    }
}

/// A [`Config`] with everything decided.
#[derive(Clone)]
pub struct Plan {
    /// The model.
    pub model: &'static Model,
    /// All of its settings.
    pub settings: Settings,
    /// A config that names the model and every setting, and so repeats this plan whatever later defaults are.
    pub config: Config,
    /// The config that it was planned from, which tells choices from defaults.
    asked: Config,
}

impl Config {
    /// The keys that are not settings of a model.
    const KEYS: [&str; 9] =
        ["model", "preset", "seed", "validation", "resplit", "split_by", "refit", "cutoffs", "data"];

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
        text.parse().map_err(|error| Error::setting(format!("{}: {error}", path.display()).trim()))
    }

    /// Overrides keys of a config's table, and of its data options.
    pub fn overlay(table: &mut toml::Table, keys: toml::Table, data_keys: toml::Table) {
        table.extend(keys);
        if let Some(data) = table.entry("data").or_insert(toml::Table::new().into()).as_table_mut() {
            data.extend(data_keys);
        }
    }

    /// A config from keys and values. Whatever can be checked without the data is.
    pub fn from_table(table: toml::Table) -> Result<Config> {
        for (key, value) in table.iter().filter(|(key, _)| !Config::KEYS.contains(&key.as_str())) {
            let all =
                MODELS.iter().flat_map(|model| model.paper().iter().map(|(setting, _)| *setting).collect::<Vec<_>>());
            let all: BTreeMap<_, _> = all.map(|setting| (setting.key, setting.accepts)).collect();
            let Some(accepts) = all.get(key.as_str()) else {
                return Err(unknown("setting", key, &all.into_keys().chain(Config::KEYS).collect::<Vec<_>>()));
            };
            if Value::deserialize(value.clone()).is_err() {
                return Err(Error::setting(format!("{key} must be {accepts}, not {value}")));
            }
        }
        let config: Config =
            table.try_into().map_err(|error| Error::setting(error.to_string().trim().replace('\n', " ")))?;
        if let Some(name) = &config.model {
            let model = Model::named(name)?;
            config.apply(model, model.paper())?;
        }
        Ok(config)
    }

    /// As TOML.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self).map_err(|error| Error::setting(format!("the settings cannot be stored: {error}")))
    }

    /// How to split the data.
    pub fn split_options(&self) -> SplitOptions {
        SplitOptions {
            validation: self.validation,
            resplit: self.resplit,
            by: self.split_by,
            at: None,
            seed: self.seed,
        }
    }

    /// Decides the model and its settings for this data.
    pub fn plan(&self, data: &Dataset) -> Result<Plan> {
        let named = self.model.as_deref().map(Model::named).transpose()?;
        let plan = self.plan_for(named.unwrap_or_else(|| DataShape::of(data).best_model()), data)?;
        Ok(Plan { asked: self.clone(), ..plan })
    }

    /// [`Config::plan`] for a model that need not be built in.
    pub fn plan_for(&self, model: &'static Model, data: &Dataset) -> Result<Plan> {
        let start = match self.preset {
            Some(Preset::Paper) => model.paper(),
            None => model.defaults(&DataShape::of(data))?,
        };
        let settings = self.apply(model, start)?;
        let all = settings.iter().map(|(setting, value)| (setting.key.into(), value)).collect();
        let asked = Config { model: Some(model.name.into()), ..self.clone() };
        let mut config = Config { settings: all, ..asked.clone() };
        for path in [&mut config.data.kg, &mut config.data.items, &mut config.data.link].into_iter().flatten() {
            *path = std::path::absolute(&path).map_err(Error::io(path))?;
        }
        Ok(Plan { model, settings, config, asked })
    }

    fn apply(&self, model: &Model, mut settings: Settings) -> Result<Settings> {
        longest_cutoff(&self.cutoffs)?;
        if i64::try_from(self.seed).is_err() {
            return Err(Error::setting(format!("seed must be at most {}", i64::MAX)));
        }
        for (key, &value) in &self.settings {
            let owners: Vec<_> =
                MODELS.iter().filter(|other| other.paper().get(key).is_some()).map(|other| other.name).collect();
            if settings.get(key).is_none() && !owners.is_empty() {
                let (name, owners) = (model.name, owners.join(", "));
                return Err(Error::setting(format!("{name} has no setting `{key}`; it belongs to --model {owners}")));
            }
            settings.set(key, value)?;
        }
        Ok(settings)
    }
}

impl Plan {
    /// Whether training on `data` would use a knowledge graph.
    pub fn uses_graph(&self, data: &Dataset) -> bool {
        self.learner().uses_graph(data)
    }

    /// What it trains.
    pub fn learner(&self) -> Learner {
        Learner { model: self.model, settings: self.settings.clone(), seed: self.config.seed }
    }

    /// This plan, with `earlier`'s model and settings wherever it took a default.
    pub(crate) fn with_defaults_from(&self, earlier: &Config, data: &Dataset) -> Result<Plan> {
        let model = match (&self.asked.model, &earlier.model) {
            (None, Some(name)) => Model::named(name)?,
            _ => self.model,
        };
        let mut config = self.asked.clone();
        if config.preset.is_none() && earlier.model.as_deref() == Some(model.name) {
            config.settings = earlier.settings.clone().into_iter().chain(config.settings).collect();
        }
        config.plan_for(model, data)
    }
}
