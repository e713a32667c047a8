//! A config with its scorer and every setting decided.

use std::collections::BTreeMap;

use super::{Config, Preset};
use crate::data::Dataset;
use crate::models::{DataShape, Learner, MODELS, Model};
use crate::paths::Size;
use crate::settings::{Setting, Settings, unknown};
use crate::{Error, Result, option_as};

/// The name of the closed-form scorer, where a model's name can stand.
pub const PATHS: &str = "paths";

crate::settings! {
    /// The settings of paths.
    pub(super) struct PathSettings {
        /// Singular vectors in the spectrum
        paths_dim: usize = Size::USUAL.spectrum, Multiples(16, 1024), Times(&[0.5, 1.0, 2.0]);
        /// Neighbours kept for each item
        paths_neighbors: usize = Size::USUAL.neighbours, Whole(1, 4096), Times(&[0.5, 1.0, 2.0]);
    }
}

/// A [`Config`] with everything decided, except that a learned model for the default blend awaits an adapter.
#[derive(Clone)]
pub struct Plan {
    /// A config that names the model and every setting, and so repeats this plan whatever later defaults are.
    pub config: Config,
    /// The learned model, if there is one.
    pub(crate) learner: Option<Learner>,
    /// The settings of paths, if they are counted.
    pub(crate) paths: Option<Settings>,
    /// The config that it was planned from, which tells choices from defaults.
    pub(crate) asked: Config,
}

/// The name and the default settings of every built-in scorer.
pub fn scorers() -> impl Iterator<Item = (&'static str, Settings)> {
    [(PATHS, Settings::of::<PathSettings>())].into_iter().chain(MODELS.iter().map(|model| (model.name, model.paper())))
}

/// Every built-in scorer's settings, by key.
pub(super) fn all_settings() -> BTreeMap<&'static str, Setting> {
    let each = |settings: Settings| settings.iter().map(|(setting, _)| (setting.key, *setting)).collect::<Vec<_>>();
    scorers().flat_map(|(_, settings)| each(settings)).collect()
}

impl Config {
    /// Decides the scorer and its settings for this data.
    pub fn plan(&self, data: &Dataset) -> Result<Plan> {
        match self.learned_model()? {
            Some(model) => self.plan_for(model, data),
            None => self.decide(None),
        }
    }

    /// [`Config::plan`] for a model that need not be built in.
    pub fn plan_for(&self, model: &'static Model, data: &Dataset) -> Result<Plan> {
        let settings = match self.preset {
            Some(Preset::Paper) => model.paper(),
            None => model.defaults(&DataShape::of(data))?,
        };
        self.decide(Some(Learner { model, settings, seed: self.seed }))
    }

    /// Checks the model's name and the settings, as far as that needs no data.
    pub(super) fn check_model(&self) -> Result<()> {
        let learner = self.learned_model()?.map(|model| Learner { model, settings: model.paper(), seed: self.seed });
        self.apply(learner).map(drop)
    }

    /// How much of paths is kept, by a config that has been planned.
    pub(crate) fn paths_size(&self) -> Size {
        let value = |setting: Setting| self.settings.get(setting.key).map_or(setting.paper, |it| it.number()) as usize;
        Size { spectrum: value(PathSettings::paths_dim), neighbours: value(PathSettings::paths_neighbors) }
    }

    fn learned_model(&self) -> Result<Option<&'static Model>> {
        let Some(name) = self.model.as_deref().filter(|_| self.may_learn()) else { return Ok(None) };
        let names: Vec<_> = scorers().map(|(name, _)| name).collect();
        Model::named(name).map(Some).map_err(|_| unknown("model", name, &names))
    }

    /// Applies this config's settings to `learner`, and to paths if they are counted.
    fn apply(&self, mut learner: Option<Learner>) -> Result<(Option<Learner>, Option<Settings>)> {
        self.check_keys()?;
        let mut paths = (learner.is_none() || self.blend).then(Settings::of::<PathSettings>);
        let is_open = learner.is_none() && self.model.is_none();
        let name = learner.as_ref().map_or(PATHS, |learner| learner.model.name);
        let built_in = all_settings();
        for (key, &value) in &self.settings {
            let mut own = learner.iter_mut().map(|learner| &mut learner.settings).chain(&mut paths);
            match (own.find(|settings| settings.get(key).is_some()), built_in.get(key.as_str())) {
                (Some(settings), _) => settings.set(key, value)?,
                (None, Some(setting)) if is_open => setting.check(value).map(drop)?,
                (None, Some(_)) => {
                    let owners = scorers().filter(|(_, settings)| settings.get(key).is_some());
                    let owners = owners.map(|(owner, _)| owner).collect::<Vec<_>>().join(", ");
                    return Err(Error::setting(format!("{name} has no setting `{key}`; it belongs to {owners}")));
                }
                (None, None) => return Err(unknown("setting", key, &built_in.into_keys().collect::<Vec<_>>())),
            }
        }
        if self.blend && !self.may_learn() {
            return Err(Error::setting(format!(
                "a blend needs a learned model, such as {}",
                option_as("model", "kgcl")
            )));
        }
        learner.as_ref().map(Learner::check).transpose()?;
        Ok((learner, paths))
    }

    fn decide(&self, learner: Option<Learner>) -> Result<Plan> {
        let (learner, paths) = self.apply(learner)?;
        let all = learner.iter().map(|learner| &learner.settings).chain(&paths).flat_map(Settings::iter);
        let mut config = Config {
            model: Some(learner.as_ref().map_or(PATHS, |learner| learner.model.name).into()),
            blend: learner.is_some() && paths.is_some(),
            // The settings that a budget bought repeat its result; the budget itself would not.
            minutes: None,
            settings: all.map(|(setting, value)| (setting.key.into(), value)).collect(),
            stated: Default::default(),
            ..self.clone()
        };
        // The weights of paths can only be fitted on held-out pairs, so to use every pair they are counted twice.
        if paths.is_some() && config.validation == Some(0.0) && config.refit != Some(false) {
            (config.validation, config.refit) = (None, Some(true));
        }
        for path in [&mut config.data.kg, &mut config.data.items, &mut config.data.link].into_iter().flatten() {
            *path = std::path::absolute(&path).map_err(Error::io(path))?;
        }
        let model = if learner.is_some() { config.model.clone() } else { self.model.clone() };
        Ok(Plan { config, learner, paths, asked: Config { model, ..self.clone() } })
    }
}

impl Plan {
    /// Whether the learned model is recgraph's own choice, which it may also drop.
    pub(crate) fn is_open(&self) -> bool {
        self.asked.model.is_none()
    }

    /// Whether the scorer would use a knowledge graph.
    pub(crate) fn uses_graph(&self, data: &Dataset) -> bool {
        let counted = self.paths.is_some() && !data.knowledge.triples.is_empty();
        counted || self.learner.as_ref().is_some_and(|learner| learner.uses_graph(data))
    }

    /// The same plan without its learned model.
    pub(crate) fn paths_alone(&self) -> Plan {
        let mut config = Config { model: Some(PATHS.into()), blend: false, ..self.config.clone() };
        config.settings.retain(|key, _| self.paths.as_ref().is_some_and(|paths| paths.get(key).is_some()));
        Plan { config, learner: None, ..self.clone() }
    }

    /// The plan for `config`, which is a changed copy of this one's. It keeps a model that is not built in.
    pub(crate) fn varied(&self, config: &Config, data: &Dataset) -> Result<Plan> {
        let same = self.learner.as_ref().map(|learner| learner.model);
        let plan = match same.filter(|model| config.model.as_deref() == Some(model.name)) {
            Some(model) => config.plan_for(model, data)?,
            None => config.plan(data)?,
        };
        Ok(Plan { asked: self.asked.clone(), ..plan })
    }

    /// Each setting with its value.
    pub(crate) fn settings(&self) -> impl Iterator<Item = (&Setting, crate::settings::Value)> {
        self.learner.iter().map(|learner| &learner.settings).chain(&self.paths).flat_map(Settings::iter)
    }

    /// The learned model and its settings, unless the plan is for paths alone.
    pub fn learner(&self) -> Option<&Learner> {
        self.learner.as_ref()
    }
}
