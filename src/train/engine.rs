//! A model on a device: runs epochs, and moves its weights in and out.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use super::feed::{Schedule, Work};
use super::{Plan, Tensor, Tensors};
use crate::data::{Dataset, Fact, Pairs};
use crate::gpu::{Dispatch, Gpu, Program, Stream, footprint};
use crate::models::{Network, Weight};
use crate::ops::{Graph, Parameter, Table, Tape};
use crate::{Error, Result};

/// Losses start near 1 to 10, so one above this has diverged although it is still finite.
const HOPELESS_LOSS: f64 = 1e4;
/// Pairs of views over which an item's consistency is averaged for display.
const CONSISTENCY_DRAWS: usize = 8;

/// A parameter's tables, with the prefixes of their names in a checkpoint.
type Kind = (&'static str, fn(&Parameter) -> &Table);
const KINDS: [Kind; 3] = [("", |p| &p.values), ("adam.mean.", |p| &p.means), ("adam.square.", |p| &p.squares)];

/// A trained model on the host.
#[derive(Clone, Debug, PartialEq)]
pub struct Fitted {
    /// The learned tables.
    pub weights: Tensors,
    /// Final vectors, users over items.
    pub vectors: Tensor,
    /// For each item, what it adds to the final vector of a user who has only it. With `n` items, each adds `1/√n` of it.
    pub messages: Tensor,
    /// Each item's facts, with the attention that each gets. Empty without a knowledge graph.
    pub facts: Vec<Vec<(Fact, f32)>>,
    /// Each item's mean consistency under random halves of its facts. Empty without a knowledge graph.
    pub consistency: Vec<f32>,
}

/// A model on a device.
pub struct Engine {
    /// The dispatches.
    pub network: Network,
    /// The queue on which they run.
    pub stream: Stream,
    schedule: Arc<Schedule>,
    /// The feed, and the epoch that it will deliver next.
    feed: Option<(usize, Receiver<Work>)>,
    transe: Program,
    views: Program,
    step: Program,
    finals: Program,
}

impl Engine {
    /// Puts a freshly initialised model for the training pairs `pairs` on the device. `also` gives whatever else must
    /// fit beside it; if all that cannot, the error says what it needs.
    pub fn new(
        gpu: &Gpu,
        plan: &Plan,
        data: &Dataset,
        pairs: Arc<Pairs>,
        also: impl FnOnce(&Network) -> Vec<Dispatch>,
    ) -> Result<Engine> {
        let (settings, seed) = (&plan.settings, plan.config.seed);
        let network = Network::new(gpu.profile, plan.model, settings, data, &pairs, seed)?;
        let also = also(&network);
        let needed = footprint(network.dispatches().chain(&also));
        let too_large = |cause: String| {
            let needed = needed.div_ceil(1 << 20);
            Error::device(format!(
                "{cause}, and training needs {needed} MiB; lower `dim` (now {}) or `batch`",
                settings.whole("dim")
            ))
        };
        if let Some(memory) = gpu.memory().filter(|&memory| memory < needed) {
            return Err(too_large(format!("{} MiB are available on {}", memory >> 20, gpu.info.name)));
        }

        let triples = if network.transe.is_some() { data.knowledge.triples.clone() } else { Vec::new() };
        let (profile, shape, lr) = (gpu.profile, network.context.shape, settings.number("lr"));
        let schedule = Arc::new(Schedule { profile, shape, pairs, triples, lr, seed });
        let transe = network.transe.as_ref().map_or(&[][..], |(tape, _)| tape.dispatches());
        let programs = [transe, network.epoch.dispatches(), network.step.dispatches(), network.finals.0.dispatches()];
        gpu.prepare(programs.into_iter().flatten().chain(&also))?;
        gpu.reserve(network.dispatches())
            .map_err(|error| if gpu.ran_out() { too_large(error.to_string()) } else { error })?;
        let [transe, views, step, finals] = programs.map(|dispatches| gpu.compile(dispatches));
        let (transe, views, step, finals) = (transe?, views?, step?, finals?);

        let mut stream = gpu.stream()?;
        let mut which = 0..;
        for Weight { parameter, parts, .. } in &network.weights {
            let dim = parameter.values.layout.dim;
            let start = parts.iter().zip(&mut which).map(|(&(name, rows), which)| {
                let spread = if name == "w" { (6.0 * dim as f32).sqrt().recip() } else { settings.real("init_std") };
                Tensor::random(rows, dim, spread, seed, which).values
            });
            parameter.values.write(&mut stream, &start.collect::<Vec<_>>().concat())?;
        }
        stream.finish()?;
        Ok(Engine { network, stream, schedule, feed: None, transe, views, step, finals })
    }

    /// Main steps in an epoch.
    pub fn steps(&self) -> usize {
        self.schedule.steps()
    }

    /// Trains the epoch with this number, counting from 1, and returns its mean loss once the device has finished.
    /// `on_step` hears how many steps have been queued, and may end the epoch with an error.
    pub fn epoch(&mut self, epoch: usize, mut on_step: impl FnMut(usize) -> Result<()>) -> Result<f64> {
        let ready = self.feed.take().filter(|(next, _)| *next == epoch);
        let feed = ready.map_or_else(|| self.schedule.feed(epoch), |(_, feed)| feed);
        let (stream, network, mut steps) = (&mut self.stream, &self.network, 0);
        loop {
            match (feed.recv().expect("the feed outlives its receiver"), &network.transe) {
                (Work::TransE(batch), Some((_, buffers))) => {
                    batch.write(stream, &network.context, buffers)?;
                    stream.run(&self.transe)?;
                }
                (Work::Views(step), _) => {
                    step.write(stream, &network.context)?;
                    stream.run(&self.views)?;
                }
                (Work::Pairs(batch), _) => {
                    batch.write(stream, &network.context)?;
                    stream.run(&self.step)?;
                    steps += 1;
                    on_step(steps)?;
                }
                _ => break,
            }
        }
        self.feed = Some((epoch + 1, feed));
        let loss = network.step.take_loss(stream)? / steps as f64;
        if loss.is_nan() || loss.abs() > HOPELESS_LOSS {
            return Err(self.diverged(format!("the loss diverged in epoch {epoch} (to {loss:.3e})")));
        }
        Ok(loss)
    }

    /// Uploads a full batch, so that a step's dispatches can be timed on their own.
    pub fn load_first_batch(&mut self) -> Result<()> {
        let batch = self
            .schedule
            .feed(1)
            .into_iter()
            .find_map(|work| if let Work::Pairs(batch) = work { Some(batch) } else { None });
        batch.map_or(Ok(()), |batch| batch.write(&mut self.stream, &self.network.context))
    }

    /// Queues making the final vectors in `network.finals`.
    pub fn encode(&mut self) -> Result<()> {
        self.stream.run(&self.finals)
    }

    /// Downloads the learned tables, with or without Adam's state.
    pub fn download(&mut self, with_adam: bool) -> Result<Tensors> {
        let mut tensors = Tensors::new();
        for (prefix, table) in &KINDS[..if with_adam { 3 } else { 1 }] {
            for Weight { parameter, parts, .. } in &self.network.weights {
                let mut first = 0;
                for &(name, rows) in parts {
                    let values = table(parameter).read(&mut self.stream, first..first + rows)?;
                    tensors.insert(format!("{prefix}{name}"), Tensor { width: parameter.values.layout.dim, values });
                    first += rows;
                }
            }
        }
        if !tensors.values().all(Tensor::is_finite) {
            return Err(self.diverged("the weights diverged".into()));
        }
        Ok(tensors)
    }

    /// Uploads what [`Engine::download`] returned.
    pub fn upload(&mut self, tensors: &Tensors, with_adam: bool) -> Result<()> {
        for (prefix, table) in &KINDS[..if with_adam { 3 } else { 1 }] {
            for Weight { parameter, parts, .. } in &self.network.weights {
                let part = |&(name, rows): &(&str, usize)| {
                    let tensor = tensors.get(&format!("{prefix}{name}")).map(|tensor| &tensor.values[..]);
                    let fitting = tensor.filter(|values| values.len() == rows * parameter.values.layout.dim);
                    fitting
                        .ok_or_else(|| Error::run(format!("the stored table {prefix}{name} does not fit this model")))
                };
                table(parameter)
                    .write(&mut self.stream, &parts.iter().map(part).collect::<Result<Vec<_>>>()?.concat())?;
            }
        }
        Ok(())
    }

    /// Downloads the model as it stands, with everything that queries need.
    pub fn fitted(&mut self) -> Result<Fitted> {
        let weights = self.download(false)?;
        let (stream, network) = (&mut self.stream, &self.network);
        let (shape, width) = (network.context.shape, network.context.layout.dim);
        let mut compute = |(tape, table): &(Tape, Table), rows| {
            stream.run(&stream.gpu().compile(tape.dispatches())?)?;
            table.read(stream, rows).map(|values| Tensor { width, values })
        };
        let vectors = compute(&network.finals, 0..shape.nodes())?;
        let mut messages = compute(&network.messages, shape.users..shape.nodes())?;
        for (message, degree) in
            messages.values.chunks_exact_mut(width).zip(self.schedule.pairs.item_degrees(shape.items))
        {
            let scale = Graph::scale(degree as usize);
            message.iter_mut().for_each(|value| *value *= scale);
        }

        let (mut facts, mut consistency) = (Vec::new(), Vec::new());
        if let Some((tape, attention, cosines)) = &network.survey {
            let survey = stream.gpu().compile(tape.dispatches())?;
            consistency = vec![0.0; shape.items];
            for draw in 0..CONSISTENCY_DRAWS {
                self.schedule.views(draw).write(stream, &network.context)?;
                stream.run(&survey)?;
                for (mean, cosine) in consistency.iter_mut().zip(stream.read::<f32>(cosines, 0..shape.items)?) {
                    *mean += cosine / CONSISTENCY_DRAWS as f32;
                }
            }
            let mut attention = stream.read::<f32>(attention, 0..network.facts.iter().map(Vec::len).sum())?.into_iter();
            facts = network.facts.iter().map(|own| own.iter().copied().zip(&mut attention).collect()).collect();
        }
        if !vectors.is_finite() {
            return Err(self.diverged("the final vectors diverged".into()));
        }
        Ok(Fitted { weights, vectors, messages, facts, consistency })
    }

    fn diverged(&self, what: String) -> Error {
        Error::diverged(format!("{what}; lower the learning rate `lr` (now {:e})", self.schedule.lr))
    }
}
