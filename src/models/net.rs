//! What a model declares itself on, and the finished lists of dispatches.

use std::rc::Rc;

use super::knowledge::{Knowledge, fact_rows, most_facts};
use super::{Model, Settings};
use crate::Result;
use crate::data::sample::neighbourhoods;
use crate::data::{Dataset, Fact, Pairs};
use crate::gpu::{Buffer, Dispatch, Profile};
use crate::ops::{
    BatchShape, Context, FactView, Facts, Graph, Layout, Parameter, Propagation, Rows, Start, Table, Tape,
    TripleBuffers, adam, aggregate, project, propagate, transe,
};

/// Triples in a TransE step.
pub(crate) const TRIPLES_PER_STEP: usize = 4096;

/// A model's inputs, and the tapes on which it records its forward passes.
pub struct Net<'a> {
    /// Its settings.
    pub settings: &'a Settings,
    /// The training pairs.
    pub graph: Graph,
    /// The learned vectors of users, then items, then any entities.
    pub nodes: Table,
    /// Runs before each epoch's steps, without gradients.
    pub epoch: Tape,
    /// Runs for each batch. Its backward pass and Adam's update are added afterwards.
    pub step: Tape,
    pub(super) knowledge: Option<Knowledge>,
    keys: Option<Table>,
}

/// How a trained model makes final vectors.
pub struct Readout {
    /// Each propagated layer's share, from layer 0.
    pub weights: Vec<f32>,
}

impl Net<'_> {
    /// LightGCN's propagation, with the `layers` setting.
    pub fn mean_of_layers(&self) -> Propagation {
        Propagation::mean(self.settings.whole("layers"))
    }

    /// Layer 0 in a step. If the model uses a knowledge graph, the items' rows aggregate the facts in `view`.
    pub fn start(&mut self, view: FactView) -> Start {
        let items = self.knowledge.as_ref().map(|knowledge| {
            let keys = self.keys.get_or_insert_with(|| project(&mut self.step, &knowledge.relations, &knowledge.w));
            aggregate(&mut self.step, &knowledge.facts, &self.nodes, keys, view, self.settings.real("kg_dropout")).items
        });
        Start { nodes: self.nodes.clone(), items }
    }
}

/// A parameter, and the named tables that are stacked in it.
pub struct Weight {
    /// The values and Adam's state.
    pub parameter: Parameter,
    /// Each table's name and height.
    pub parts: Vec<(&'static str, usize)>,
    /// The gradient that the last main step left.
    pub gradient: Table,
}

/// A model's whole training and inference as lists of dispatches. Making one needs no device.
pub struct Network {
    /// What the tapes share.
    pub context: Rc<Context>,
    /// The learned tables: `users`, `items` and, with a knowledge graph, `entities`, `relations` and `w`.
    pub weights: Vec<Weight>,
    /// The facts that feed each item's aggregation; empty without a knowledge graph.
    pub facts: Vec<Vec<Fact>>,
    /// One TransE step with its update, and where its batches go.
    pub transe: Option<(Tape, TripleBuffers)>,
    /// What runs before each epoch's steps.
    pub epoch: Tape,
    /// One step: forward, backward and update.
    pub step: Tape,
    /// Makes the final vectors, users over items.
    pub finals: (Tape, Table),
    /// Makes what each item passes to a user, before both ends' scales: the layers, weighted as the next one is.
    pub messages: (Tape, Table),
    /// Makes each fact's attention, and each item's consistency under views drawn from the epoch's seed.
    pub survey: Option<(Tape, Buffer, Buffer)>,
}

impl Network {
    /// Declares `model` over the training pairs `pairs` of `data`. `seed` draws the items' facts.
    pub fn new(
        profile: Profile,
        model: &Model,
        settings: &Settings,
        data: &Dataset,
        pairs: &Pairs,
        seed: u64,
    ) -> Result<Network> {
        let (users, items, dim) = (data.users.len(), data.items.len(), settings.whole("dim"));
        let negatives = settings.get("negatives").map(|count| count as usize).filter(|&count| count < users.max(items));
        let shape = BatchShape {
            users,
            items,
            pairs: settings.whole("batch").min(pairs.len()),
            negatives: negatives.unwrap_or(0),
        };
        let graph = Some(&data.knowledge).filter(|graph| settings.is_on("graph") && !graph.triples.is_empty());
        let entities = graph.map_or(0, |graph| graph.entities.len());
        let context = Context::new(profile, shape, entities, dim);

        let nodes = Parameter::new("nodes", shape.nodes() + entities, context.layout);
        let mut parameters = vec![(nodes.clone(), vec![("users", users), ("items", items)])];
        let mut facts = Vec::new();
        let knowledge = graph.map(|graph| {
            facts = neighbourhoods(graph, items, most_facts(settings.whole("neighbors")), seed);
            let (rows, relations) = (fact_rows(&facts, users, graph.relations.len()), 2 * graph.relations.len());
            parameters[0].1.push(("entities", entities));
            let facts = Facts::new(&context, users..shape.nodes(), nodes.values.rows, relations, &rows);
            let [relations, w] = [("relations", relations), ("w", 2 * dim)].map(|(name, rows)| {
                let parameter = Parameter::new(name, rows, Layout::whole(dim));
                parameters.push((parameter.clone(), vec![(name, rows)]));
                parameter.values
            });
            Knowledge { facts, nodes: nodes.values.clone(), relations, w }
        });

        let (graph, epoch, step) = (Graph::new(&context, pairs), Tape::new(&context), Tape::for_batches(&context));
        let mut net = Net { settings, graph, nodes: nodes.values.clone(), epoch, step, knowledge, keys: None };
        let readout = (model.declare)(&mut net)?;
        let Net { graph, epoch, mut step, knowledge, .. } = net;

        // TransE moves items, entities and relations, so those rows have a clock of their own.
        let second_clocks = [users, 0, 2 * dim];
        step.backward();
        let weights = parameters.into_iter().zip(second_clocks).map(|((parameter, parts), second_clock)| {
            let rows = 0..parameter.values.rows;
            adam(&mut step, &parameter, rows.clone(), second_clock);
            Weight { gradient: step.gradient(&parameter.values, rows), parameter, parts }
        });
        let weights: Vec<_> = weights.collect();
        let transe = knowledge.as_ref().filter(|_| settings.is_on("transe")).map(|knowledge| {
            let mut tape = Tape::new(&context);
            let buffers = transe(&mut tape, &knowledge.nodes, &knowledge.relations, TRIPLES_PER_STEP);
            tape.backward();
            for (Weight { parameter, .. }, first) in weights.iter().zip(second_clocks).take(2) {
                adam(&mut tape, parameter, first..parameter.values.rows, first);
            }
            (tape, buffers)
        });

        let infer = |weights: Vec<f32>| {
            let mut tape = Tape::new(&context);
            let items = knowledge
                .as_ref()
                .and_then(|k| k.aggregate(&mut tape, [FactView::ALL]).map(|out| out.items).into_iter().next());
            let how = Propagation { weights, rows: Rows::All, exact: true, ..Propagation::mean(0) };
            let total = propagate(&mut tape, &graph, Start { nodes: nodes.values.clone(), items }, how).total;
            (tape, total)
        };
        let shifted = if readout.weights.len() > 1 { readout.weights[1..].to_vec() } else { vec![0.0] };
        let (finals, messages) = (infer(readout.weights), infer(shifted));
        let survey = knowledge.as_ref().map(|knowledge| {
            let mut tape = Tape::new(&context);
            let [all] = knowledge.aggregate(&mut tape, [FactView::ALL]);
            let consistency = knowledge.consistency(&mut tape, [(); 2].map(|()| FactView::new(&context, 0.5)));
            (tape, all.attention, consistency)
        });
        Ok(Network { context, weights, facts, transe, epoch, step, finals, messages, survey })
    }

    /// Every dispatch of every tape.
    pub fn dispatches(&self) -> impl Iterator<Item = &Dispatch> {
        let optional = [self.transe.as_ref().map(|transe| &transe.0), self.survey.as_ref().map(|survey| &survey.0)];
        let tapes = [&self.epoch, &self.step, &self.finals.0, &self.messages.0]
            .into_iter()
            .chain(optional.into_iter().flatten());
        tapes.flat_map(Tape::dispatches)
    }
}
