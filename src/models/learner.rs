//! A model with all that decides what it learns from some data.

use super::{Model, Network, Settings};
use crate::data::{Dataset, Fact, Pairs};
use crate::gpu::{Gpu, Profile, footprint};
use crate::{Result, Tensor, Tensors};

/// A model, its settings and a seed.
#[derive(Clone)]
pub struct Learner {
    /// The model.
    pub model: &'static Model,
    /// Its settings, from [`Model::paper`] or [`Model::defaults`].
    pub settings: Settings,
    /// Seeds the start and every draw.
    pub seed: u64,
}

/// What training costs, by the operations' own counts. Validation is not included.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Work {
    /// Main steps in an epoch.
    pub steps: usize,
    /// Bytes read and written in an epoch.
    pub bytes: f64,
    /// Floating-point operations in an epoch.
    pub flops: f64,
    /// Dispatches in an epoch.
    pub dispatches: usize,
    /// Bytes of device memory.
    pub memory: usize,
}

impl Learner {
    /// Refuses settings with which the model cannot train. It needs neither data nor a device.
    pub fn check(&self) -> Result<()> {
        (self.model.check)(&self.settings)
    }

    /// Whether training on `data` would use a knowledge graph.
    pub fn uses_graph(&self, data: &Dataset) -> bool {
        (self.model.needs)(&self.settings).knowledge && !data.knowledge.triples.is_empty()
    }

    /// InfoNCE's temperature, if the model has such a loss.
    pub fn temperature(&self) -> Option<f32> {
        (self.model.needs)(&self.settings).temperature
    }

    /// Counts the cost of training on `pairs` on an adapter with this profile. It needs no device.
    pub fn work(&self, profile: Profile, data: &Dataset, pairs: &Pairs) -> Result<Work> {
        let network = Network::new(profile, self.model, &self.settings, data, pairs, self.seed)?;
        let steps = pairs.len().div_ceil(network.context.shape.pairs);
        let mut work = Work { steps, memory: footprint(network.dispatches()), ..Work::default() };
        let auxiliary = network.auxiliary.as_ref().map(|auxiliary| (&auxiliary.tape, auxiliary.sampler.steps()));
        for (tape, runs) in [(&network.epoch, 1), (&network.step, steps)].into_iter().chain(auxiliary) {
            for dispatch in tape.dispatches() {
                work.bytes += runs as f64 * dispatch.bytes;
                work.flops += runs as f64 * dispatch.flops;
                work.dispatches += runs;
            }
        }
        Ok(work)
    }

    /// Vectors for items that training never saw, from the trained `weights` and each new item's facts. It fails for a
    /// model that learns nothing from facts, and for weights that do not fit each other or the facts.
    pub fn place_new_items(&self, gpu: &Gpu, weights: &Tensors, facts: Vec<Vec<Fact>>) -> Result<Tensor> {
        (self.model.place_new_items)(self, gpu, weights, facts)
    }
}
