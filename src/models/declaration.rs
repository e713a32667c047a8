//! What a model says about itself.

use super::network::{Inputs, Network};
use super::{Common, DataShape, Learner, Net, Pass, Setting, Settings, Survey};
use crate::data::Fact;
use crate::gpu::Gpu;
use crate::ops::Propagated;
use crate::settings::Group;
use crate::{Error, Result, Tensor, Tensors};

/// A learned model. It is implemented for the struct of the model's own [`settings!`](crate::settings!), so `self`
/// holds their values.
///
/// Every model has the [`Common`] settings, a learned vector for each user and item, and the L2 penalty on those. The
/// methods run once, at set-up, and only record operations. The backward pass and Adam's update are added afterwards.
pub trait Declaration: Group {
    /// Its name, in lower case.
    const NAME: &'static str;

    /// The [`Common`] settings that it defines differently, such as `Common::l2.paper(0.0)`.
    const COMMON: &'static [Setting] = &[];

    /// Whether [`Declaration::encode`] returns the result of a [`Pass::propagate`]. A user's final vector is then exactly
    /// their own vector's share plus one message from each of their items. Otherwise an item's final vector stands in
    /// for its message, which gives a list for a history, but does not explain a score.
    const SUMS_MESSAGES: bool = false;

    /// What [`Declaration::parts`] makes for the other methods.
    type Parts;

    /// Where its defaults for some data differ from the `paper` preset and the rules that all models share.
    fn defaults(_data: &DataShape) -> Vec<(Setting, f64)> {
        Vec::new()
    }

    /// Refuses settings that are each within their range, but with which the model cannot train.
    fn check(&self, _common: &Common) -> Result<()> {
        Ok(())
    }

    /// What must be known before its tables are sized and its kernels are chosen.
    fn needs(&self) -> Needs {
        Needs::default()
    }

    /// Declares any further parameters with [`Net::parameter`], and any auxiliary pass with [`Net::alternate`].
    fn parts(&self, net: &mut Net) -> Self::Parts;

    /// Makes the final vectors, users over items. Training, validation and the served model all use this one encoder.
    fn encode(&self, parts: &Self::Parts, pass: &mut Pass) -> Propagated;

    /// Adds a step's losses, given what the encoder made for that step.
    fn losses(&self, parts: &Self::Parts, net: &mut Net, encoded: Propagated);

    /// Declares what the trained model can show about the items' facts.
    fn survey(&self, _parts: Self::Parts, _net: &Net) -> Option<Survey> {
        None
    }

    /// Vectors for items that training never saw, from the trained `weights` and each new item's facts.
    fn place_new_items(&self, _gpu: &Gpu, _weights: &Tensors, _facts: Vec<Vec<Fact>>, _seed: u64) -> Result<Tensor> {
        Err(Error::setting(format!("{} cannot place new items, because it learns nothing from facts", Self::NAME)))
    }
}

/// What a model needs of the framework under some settings.
#[derive(Clone, Copy, Debug, Default)]
pub struct Needs {
    /// The knowledge graph, if there is one, and a learned vector for each of its entities.
    pub knowledge: bool,
    /// Users and items to draw for InfoNCE in each step; 0 for none, so that it uses them all.
    pub negatives: usize,
    /// InfoNCE's temperature, which decides whether it may run in 16 bits.
    pub temperature: Option<f32>,
}

type PlaceNewItems = fn(&Learner, &Gpu, &Tensors, Vec<Vec<Fact>>) -> Result<Tensor>;

/// A [`Declaration`] as a value, so that models can be listed and chosen by name.
pub struct Model {
    /// Its name, in lower case.
    pub name: &'static str,
    /// See [`Declaration::SUMS_MESSAGES`].
    pub sums_messages: bool,
    definitions: fn() -> Vec<Setting>,
    pub(super) defaults: fn(&DataShape) -> Vec<(Setting, f64)>,
    pub(super) check: fn(&Settings) -> Result<()>,
    pub(super) needs: fn(&Settings) -> Needs,
    pub(super) declare: fn(&Inputs) -> Result<Network>,
    pub(super) place_new_items: PlaceNewItems,
}

impl Model {
    /// The model that `D` declares.
    pub const fn of<D: Declaration>() -> Model {
        Model {
            name: D::NAME,
            sums_messages: D::SUMS_MESSAGES,
            definitions: || [Common::definitions(), D::COMMON.to_vec(), D::definitions()].concat(),
            defaults: D::defaults,
            check: |settings| D::read(settings).check(&settings.common()),
            needs: |settings| D::read(settings).needs(),
            declare: Network::declare::<D>,
            place_new_items: |learner, gpu, weights, facts| {
                D::read(&learner.settings).place_new_items(gpu, weights, facts, learner.seed)
            },
        }
    }

    /// The settings of the `paper` preset.
    pub fn paper(&self) -> Settings {
        Settings::new((self.definitions)())
    }
}
