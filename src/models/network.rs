//! From a model's declaration to its finished lists of dispatches.

use std::collections::HashSet;
use std::rc::Rc;

use super::net::Purpose;
use super::{Auxiliary, Declaration, Model, Net, Pass, Settings, Survey};
use crate::data::{Dataset, Pairs};
use crate::gpu::{Dispatch, Profile, footprint};
use crate::ops::{BatchShape, Context, Graph, Parameter, Table, Tape, adam, l2};
use crate::{Error, Result};

/// One of the named tables that are stacked in a parameter.
#[derive(Clone, Copy)]
pub struct Part {
    /// Its name in a run and in a checkpoint.
    pub name: &'static str,
    /// Its height.
    pub rows: usize,
    /// See [`Net::parameter`].
    pub spread: f32,
}

/// A parameter, and the tables that are stacked in it.
pub struct Weight {
    /// The values and Adam's state.
    pub parameter: Parameter,
    /// The tables, from the top.
    pub parts: Vec<Part>,
    /// The gradient that the last main step left.
    pub gradient: Table,
    /// The values that [`Network::keep`] last copied.
    pub kept: Table,
}

/// A model's whole training and inference as lists of dispatches. Making one needs no device.
pub struct Network {
    /// What the tapes share.
    pub context: Rc<Context>,
    /// The learned tables: the nodes, then the model's own.
    pub weights: Vec<Weight>,
    /// The auxiliary pass, whose tape is one whole step: forward, backward and update.
    pub auxiliary: Option<Auxiliary>,
    /// What runs before each epoch's steps.
    pub epoch: Tape,
    /// One step: forward, backward and update.
    pub step: Tape,
    /// Copies the weights aside, so that the best epoch's need not be downloaded.
    pub keep: Tape,
    /// Copies them back.
    pub recall: Tape,
    /// Makes the final vectors, users over items.
    pub finals: (Tape, Table),
    /// Makes what each item passes to a user, before both ends' scales.
    pub messages: (Tape, Table),
    /// Makes what the model can show about the items' facts.
    pub survey: Option<Survey>,
    /// Main steps in an epoch.
    steps: usize,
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

/// What a model is declared over.
pub(super) struct Inputs<'a> {
    profile: Profile,
    settings: &'a Settings,
    data: &'a Dataset,
    pairs: &'a Pairs,
    seed: u64,
}

impl Network {
    /// Declares `model` over the training pairs `pairs` of `data`.
    pub fn new(
        profile: Profile,
        model: &Model,
        settings: &Settings,
        data: &Dataset,
        pairs: &Pairs,
        seed: u64,
    ) -> Result<Network> {
        (model.check)(settings)?;
        if pairs.is_empty() {
            return Err(Error::data("there are no pairs to train on"));
        }
        if pairs.users() != data.users.len() || pairs.items().iter().any(|&item| item as usize >= data.items.len()) {
            return Err(Error::data("the training pairs do not match the data's users and items"));
        }
        (model.declare)(&Inputs { profile, settings, data, pairs, seed })
    }

    pub(super) fn declare<D: Declaration>(inputs: &Inputs) -> Result<Network> {
        let model = D::read(inputs.settings);
        let mut net = inputs.net(&model);
        let context = net.step.context.clone();
        let parts = model.parts(&mut net);
        let mut names = HashSet::new();
        if let Some(part) = net.parameters.iter().flat_map(|(_, parts)| parts).find(|part| !names.insert(part.name)) {
            return Err(Error::setting(format!("{} declares two parameters named `{}`", D::NAME, part.name)));
        }

        let (common, graph, nodes) = (net.common, net.graph.clone(), net.nodes.clone());
        let encode = |tape: &mut Tape, purpose| {
            let mut pass = Pass { common, tape, nodes: &nodes, graph: &graph, purpose, propagated: None };
            let encoded = model.encode(&parts, &mut pass);
            let refuse = |rule: &str| Err(Error::setting(format!("the encoder of {} must {rule}", D::NAME)));
            if encoded.total.rows != context.shape.nodes() || encoded.total.layout != context.layout {
                return refuse("return one row for each user and item, laid out as the nodes are");
            }
            if D::SUMS_MESSAGES && pass.propagated.is_none_or(|total| total.id() != encoded.total.id()) {
                return refuse("end with a propagation, because the model says that it sums messages");
            }
            Ok(encoded)
        };
        l2(&mut net.step, &nodes, common.l2);
        let encoded = encode(&mut net.step, Purpose::Training)?;
        model.losses(&parts, &mut net, encoded);

        let infer = |purpose| {
            let mut tape = Tape::new(&context);
            encode(&mut tape, purpose).map(|encoded| (tape, encoded.total))
        };
        let finals = infer(Purpose::Vectors)?;
        let messages = infer(if D::SUMS_MESSAGES { Purpose::Messages } else { Purpose::Vectors })?;
        let survey = model.survey(parts, &net);

        let weights = net.add_updates();
        let [mut keep, mut recall] = [(); 2].map(|()| Tape::new(&context));
        for Weight { parameter, kept, .. } in &weights {
            keep.copy(&parameter.values, kept);
            recall.copy(kept, &parameter.values);
        }
        let Net { auxiliary, epoch, step, .. } = net;
        let steps = inputs.pairs.len().div_ceil(context.shape.pairs);
        Ok(Network { context, weights, auxiliary, epoch, step, keep, recall, finals, messages, survey, steps })
    }

    /// Counts the cost of training it.
    pub fn work(&self) -> Work {
        let mut work = Work { steps: self.steps, memory: footprint(self.dispatches()), ..Work::default() };
        let auxiliary = self.auxiliary.as_ref().map(|auxiliary| (&auxiliary.tape, auxiliary.sampler.steps()));
        for (tape, runs) in [(&self.epoch, 1), (&self.step, self.steps)].into_iter().chain(auxiliary) {
            for dispatch in tape.dispatches() {
                work.bytes += runs as f64 * dispatch.bytes;
                work.flops += runs as f64 * dispatch.flops;
                work.dispatches += runs;
            }
        }
        work
    }

    /// Every dispatch of every tape.
    pub fn dispatches(&self) -> impl Iterator<Item = &Dispatch> {
        let auxiliary = self.auxiliary.as_ref().map(|auxiliary| &auxiliary.tape);
        let survey = self.survey.as_ref().map(|survey| &survey.tape);
        let tapes = [&self.epoch, &self.step, &self.keep, &self.recall, &self.finals.0, &self.messages.0];
        tapes.into_iter().chain(auxiliary).chain(survey).flat_map(Tape::dispatches)
    }
}

impl<'a> Inputs<'a> {
    /// Empty tapes, and the table of nodes, sized for what `model` needs.
    fn net(&self, model: &impl Declaration) -> Net<'a> {
        let (common, needs) = (self.settings.common(), model.needs());
        let (users, items) = (self.data.users.len(), self.data.items.len());
        let negatives = if needs.negatives < users.max(items) { needs.negatives } else { 0 };
        let shape = BatchShape { users, items, pairs: common.batch.min(self.pairs.len()), negatives };
        let knowledge = Some(&self.data.knowledge).filter(|graph| needs.knowledge && !graph.triples.is_empty());
        let entities = knowledge.map(|graph| graph.entities.len());
        let context = Context::new(self.profile, shape, entities.unwrap_or(0), common.dim);

        let nodes = Parameter::new("nodes", shape.nodes() + entities.unwrap_or(0), context.layout);
        let parts = [("users", users), ("items", items)].into_iter().chain(entities.map(|rows| ("entities", rows)));
        let parts = parts.map(|(name, rows)| Part { name, rows, spread: common.init_std }).collect();
        Net {
            common,
            seed: self.seed,
            graph: Graph::new(&context, self.pairs),
            knowledge,
            nodes: nodes.values.clone(),
            epoch: Tape::new(&context),
            step: Tape::for_batches(&context),
            parameters: vec![(nodes, parts)],
            auxiliary: None,
        }
    }
}

impl Net<'_> {
    /// Ends the main step and the auxiliary one with their backward passes and Adam's updates.
    fn add_updates(&mut self) -> Vec<Weight> {
        self.step.backward();
        self.auxiliary.iter_mut().for_each(|auxiliary| auxiliary.tape.backward());
        let weights = self.parameters.drain(..).map(|(parameter, parts)| {
            let values = &parameter.values;
            // Rows that the auxiliary pass moves are updated more often than the others, so they have their own clock.
            let mut second_clock = values.rows;
            if let Some(Auxiliary { tape, moves, .. }) = &mut self.auxiliary
                && let Some(&(_, first)) = moves.iter().find(|(moved, _)| moved.id() == values.id())
            {
                second_clock = first;
                adam(tape, &parameter, first..values.rows, first);
            }
            adam(&mut self.step, &parameter, 0..values.rows, second_clock);
            let kept = Table::zeros("best weights", values.rows, values.layout);
            Weight { gradient: self.step.gradient(values, 0..values.rows), kept, parameter, parts }
        });
        weights.collect()
    }
}
