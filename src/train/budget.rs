//! Which learned model an adapter can afford. It is decided from counted work and from what the adapter reports, never
//! from a stopwatch, so that a seed repeats.

use super::plan::PathSettings;
use super::{Config, Plan, Stages};
use crate::data::{Dataset, Split};
use crate::gpu::{AdapterKind, Gpu};
use crate::models::{Common, DataShape, Value, ViewContrast, Work};
use crate::{Message, Result, option_as};

/// Minutes that the default gives its learned model.
const USUAL_MINUTES: f64 = 2.0;
/// The share of a stated budget that is planned for learning. The rest is for paths, the test and saving.
const LEARNING_SHARE: f64 = 0.8;
/// A model that cannot have this many steps is not worth starting.
const FEWEST_STEPS: usize = 120;
/// A costlier model must have this many to replace a cheaper one, which gets more steps in the same time.
const FEWEST_STEPS_TO_REPLACE: usize = 300;
/// Seconds that the host takes to weigh the blend after an epoch.
pub(crate) const JUDGING_S: f64 = 0.3;
/// Beyond the narrowest width, each value in a vector needs this many pairs to be worth learning.
const PAIRS_FOR_EACH_VALUE: usize = 1000;
const NARROWEST: usize = 64;
const WIDE_SPECTRUM: usize = 512;

/// Every step propagates over the whole graph, so a thrifty model takes this few long steps in an epoch.
const THRIFTY_STEPS: usize = 12;
const THRIFTY_LR: f64 = 0.02;
const THRIFTY_NEGATIVES: f64 = 256.0;

/// The seconds that this work is expected to take on `gpu`.
pub(crate) fn seconds(gpu: &Gpu, work: &Work) -> f64 {
    // The software rates are those of lavapipe from Mesa 26 and 22, on two cores.
    // The others are cautious guesses for each class of hardware.
    let (bytes_per_s, flops_per_s, dispatch_s) = match gpu.info.kind {
        AdapterKind::Software if gpu.profile.gathers => (1.2e10, 1.2e11, 5e-5),
        AdapterKind::Software => (4e9, 4e10, 1e-4),
        AdapterKind::Discrete if gpu.profile.matrix.is_some() => (4e11, 1.5e13, 5e-6),
        AdapterKind::Discrete => (3e11, 3e12, 5e-6),
        AdapterKind::Integrated | AdapterKind::Other => (5e10, 6e11, 1e-5),
    };
    work.bytes / bytes_per_s + work.flops / flops_per_s + work.dispatches as f64 * dispatch_s
}

/// The open plan with a wider spectrum, if the data is large enough to gain by it. That costs seconds, which the default has.
pub(crate) fn widened(open: &Plan, data: &Dataset) -> Result<Plan> {
    let key = PathSettings::paths_dim.key;
    let has_time = open.asked.minutes.is_none_or(|minutes| minutes >= USUAL_MINUTES);
    let gains = DataShape::of(data).pairs >= WIDE_SPECTRUM * PAIRS_FOR_EACH_VALUE;
    if has_time && gains && !open.asked.settings.contains_key(key) {
        return open.varied(&open.config.clone().set(key, WIDE_SPECTRUM as f64), data);
    }
    Ok(open.clone())
}

/// A model that the default may blend with paths.
struct Rung {
    model: &'static str,
    dim: usize,
    /// Whether it takes long steps and samples few negatives, in place of its own defaults.
    is_thrifty: bool,
}

/// The models to blend, from the cheapest to the best.
fn ladder(shape: DataShape) -> impl Iterator<Item = Rung> {
    let contrastive = if shape.coverage >= 0.5 { "kgcl" } else { "cgcl" };
    let thrifty = [("lightgcn", NARROWEST), (contrastive, NARROWEST), (contrastive, 128), (contrastive, 256)];
    let thrifty = thrifty.map(|(model, dim)| Rung { model, dim, is_thrifty: true });
    let all = thrifty.into_iter().chain([Rung { model: contrastive, dim: 256, is_thrifty: false }]);
    all.filter(move |rung| rung.dim <= NARROWEST.max(shape.pairs / PAIRS_FOR_EACH_VALUE))
}

impl Rung {
    /// The open plan's config with this model, and then with the user's own settings.
    fn config(&self, open: &Plan, data: &Dataset, pairs: usize) -> Result<Config> {
        let mut config = Config { model: Some(self.model.into()), blend: true, ..open.config.clone() };
        let usual = config.plan(data)?.config.settings;
        config = config.set(Common::dim.key, self.dim as f64);
        if self.is_thrifty && config.preset.is_none() {
            let batch = pairs.div_ceil(THRIFTY_STEPS).min(1 << 21) as f64;
            if batch > usual[Common::batch.key].number() {
                config = config.set(Common::batch.key, batch).set(Common::lr.key, THRIFTY_LR);
            }
            let negatives = ViewContrast::negatives.key;
            config
                .settings
                .extend(usual.contains_key(negatives).then(|| (negatives.into(), Value::Real(THRIFTY_NEGATIVES))));
        }
        config.settings.extend(open.asked.settings.clone());
        Ok(config)
    }
}

/// Climbs the ladder as far as the budget reaches. Returns the plan, and a sentence on what stopped the climb.
pub(crate) fn afford(open: &Plan, data: &Dataset, split: &Split, gpu: &Gpu) -> Result<(Plan, Option<Message>)> {
    let budget = 60.0 * open.asked.minutes.map_or(USUAL_MINUTES, |minutes| minutes * LEARNING_SHARE);
    // A setting that the user gave may belong to some of the models only.
    let planned = |rung: Rung| open.varied(&rung.config(open, data, split.train.len())?, data);
    let (plans, refusals): (Vec<_>, Vec<_>) = ladder(DataShape::of(data)).map(planned).partition(Result::is_ok);
    let mut chosen = open.clone();
    for plan in if plans.is_empty() { refusals } else { plans } {
        let plan = plan?;
        let learner = plan.learner.as_ref().expect("the config names a learned model");
        let (work, common) = (learner.network(gpu.profile, data, &split.train)?.work(), learner.settings.common());
        let model = format!("{} at width {}, in batches of {}", learner.model.name, common.dim, common.batch);
        if gpu.memory().is_some_and(|memory| memory < work.memory) {
            return Ok((
                chosen,
                Some(format!("{model}, would need {} MiB on the adapter", work.memory.div_ceil(1 << 20)).into()),
            ));
        }
        let fits = Stages::of(&plan.config, split).learned(&plan.config).len();
        let epoch_s = seconds(gpu, &work) * fits as f64 + JUDGING_S;
        let has_own_epochs = open.asked.settings.contains_key(Common::epochs.key);
        let steps = if chosen.learner.is_some() { FEWEST_STEPS_TO_REPLACE } else { FEWEST_STEPS };
        let fewest = steps.div_ceil(work.steps).max(FEWEST_STEPS / THRIFTY_STEPS);
        let needed_s = epoch_s * if has_own_epochs { common.epochs.min(fewest) } else { fewest } as f64;
        if needed_s > budget {
            let minutes = option_as("minutes", (needed_s / LEARNING_SHARE / 60.0).ceil());
            return Ok((chosen, Some(format!("{minutes} would afford {model}").into())));
        }
        let epochs = if has_own_epochs { common.epochs } else { common.epochs.min((budget / epoch_s) as usize) };
        chosen = open.varied(&plan.config.clone().set(Common::epochs.key, epochs as f64), data)?;
    }
    Ok((chosen, None))
}
