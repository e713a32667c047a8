//! A model with all that decides what it learns from some data.

use super::{Model, Network, Settings};
use crate::data::{Dataset, Fact, Pairs};
use crate::gpu::{Gpu, Profile};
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

    /// Declares the model over the training pairs `pairs`, for an adapter with this profile. It needs no device.
    pub fn network(&self, profile: Profile, data: &Dataset, pairs: &Pairs) -> Result<Network> {
        Network::new(profile, self.model, &self.settings, data, pairs, self.seed)
    }

    /// Vectors for items that training never saw, from the trained `weights` and each new item's facts. It fails for a
    /// model that learns nothing from facts, and for weights that do not fit each other or the facts.
    pub fn place_new_items(&self, gpu: &Gpu, weights: &Tensors, facts: Vec<Vec<Fact>>) -> Result<Tensor> {
        (self.model.place_new_items)(self, gpu, weights, facts)
    }
}
