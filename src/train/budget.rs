//! Which learned model an adapter can afford. It is decided from counted work and from what the adapter reports, never
//! from a stopwatch, so that a seed repeats.

use super::events::duration;
use super::{Config, Plan, Stages};
use crate::data::{Dataset, Split};
use crate::gpu::{AdapterKind, Gpu};
use crate::models::{DataShape, Work};
use crate::{Message, Result, option_as};

/// Minutes that the default gives its learned model.
const USUAL_MINUTES: f64 = 2.0;
/// The share of a stated budget that is planned for learning. The rest is for paths, the test and saving.
const LEARNING_SHARE: f64 = 0.8;
/// A model that cannot have this many epochs is not worth starting.
const FEWEST_EPOCHS: usize = 20;

/// The seconds that this work is expected to take on `gpu`.
pub(crate) fn seconds(gpu: &Gpu, work: &Work) -> f64 {
    let cores = std::thread::available_parallelism().map_or(1, usize::from) as f64;
    // The software rates were measured on lavapipe. The others are cautious guesses for each class of hardware.
    let (bytes_per_s, flops_per_s, dispatch_s) = match gpu.info.kind {
        AdapterKind::Software => (2.5e9 * cores.min(8.0), 1e10 * cores.min(16.0), 1e-4),
        AdapterKind::Discrete if gpu.profile.matrix.is_some() => (4e11, 1.5e13, 5e-6),
        AdapterKind::Discrete => (3e11, 3e12, 5e-6),
        AdapterKind::Integrated | AdapterKind::Other => (5e10, 6e11, 1e-5),
    };
    work.bytes / bytes_per_s + work.flops / flops_per_s + work.dispatches as f64 * dispatch_s
}

/// The models to blend, from the cheapest to the best, each with its width.
fn ladder(data: &Dataset) -> [(&'static str, u32); 4] {
    let contrastive = if DataShape::of(data).coverage >= 0.5 { "kgcl" } else { "cgcl" };
    [("lightgcn", 64), (contrastive, 64), (contrastive, 128), (contrastive, 256)]
}

/// Climbs the ladder as far as the budget reaches. Returns the plan, and a sentence on what more time would buy.
pub(crate) fn afford(open: &Plan, data: &Dataset, split: &Split, gpu: &Gpu) -> Result<(Plan, Option<Message>)> {
    let asked = &open.asked;
    let budget = 60.0 * asked.minutes.map_or(USUAL_MINUTES, |minutes| minutes * LEARNING_SHARE);
    let mut chosen = open.clone();
    let mut refusal = None;
    let mut has_fitting_model = false;
    for (name, dim) in ladder(data) {
        let mut config = Config { model: Some(name.into()), blend: true, ..open.config.clone() }.set("dim", dim);
        config.settings.extend(asked.settings.clone());
        // A setting that the user gave may belong to some of the models only.
        let plan = match open.varied(&config, data) {
            Ok(plan) => plan,
            Err(error) => {
                refusal = Some(error);
                continue;
            }
        };
        has_fitting_model = true;
        let learner = plan.learner.as_ref().expect("the config names a learned model");
        let work = learner.work(gpu.profile, data, &split.train)?;
        if gpu.memory().is_some_and(|memory| memory < work.memory) {
            break;
        }
        let fits = Stages::of(&plan.config, split).learned(&plan.config).len();
        let epoch_s = seconds(gpu, &work) * fits as f64;
        let common = learner.settings.common();
        let needed_s = epoch_s * FEWEST_EPOCHS.min(common.epochs) as f64;
        if needed_s > budget {
            let minutes = option_as("minutes", (needed_s / LEARNING_SHARE / 60.0).ceil());
            let cost = duration(epoch_s / fits as f64);
            let offer = format!("{minutes} would afford {name} at width {}, at about {cost} an epoch", common.dim);
            return Ok((chosen, Some(offer.into())));
        }
        if !asked.settings.contains_key("epochs") {
            config = config.set("epochs", (budget / epoch_s).floor().min(common.epochs as f64));
        }
        chosen = open.varied(&config, data)?;
    }
    refusal.filter(|_| !has_fitting_model).map_or(Ok((chosen, None)), Err)
}
