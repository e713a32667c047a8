//! A model on a device: runs epochs, and moves its weights in and out.

use std::sync::Arc;
use std::sync::mpsc::Receiver;

use super::feed::{Schedule, Work};
use crate::data::{Fact, Pairs};
use crate::gpu::{Dispatch, Gpu, Program, Stream, footprint};
use crate::models::{Learner, Network, Part, Weight};
use crate::ops::{Graph, Losses, Table, Tape};
use crate::{Error, Result, Tensor, Tensors};

/// Losses start near 1 to 10, so one above this has diverged although it is still finite.
const HOPELESS_LOSS: f64 = 1e4;

/// One of a weight's tables, with the prefix of its name in a checkpoint.
#[derive(Clone, Copy)]
pub struct Kind(&'static str, fn(&Weight) -> &Table);

impl Kind {
    pub const VALUES: Kind = Kind("", |weight| &weight.parameter.values);
    /// The values and Adam's state.
    pub const TRAINED: [Kind; 3] = [
        Kind::VALUES,
        Kind("adam.mean.", |weight| &weight.parameter.means),
        Kind("adam.square.", |weight| &weight.parameter.squares),
    ];
    /// What [`Engine::keep`] copied.
    pub const BEST: Kind = Kind("best.", |weight| &weight.kept);
}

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
    auxiliary: Program,
    views: Program,
    step: Program,
    keep: Program,
    finals: Program,
}

impl Engine {
    /// Puts `network`, which `learner` declared over the training pairs `pairs`, on the device with fresh weights.
    /// `also` is whatever else must fit beside it; if all that cannot, the error says what it needs.
    pub fn new(gpu: &Gpu, learner: &Learner, network: Network, pairs: Arc<Pairs>, also: &[Dispatch]) -> Result<Engine> {
        let (common, seed) = (learner.settings.common(), learner.seed);
        let needed = footprint(network.dispatches().chain(also));
        let too_large = |cause: String| {
            let needed = needed.div_ceil(1 << 20);
            Error::device(format!(
                "{cause}, and training needs {needed} MiB; lower `dim` (now {}) or `batch`",
                common.dim
            ))
        };
        if let Some(memory) = gpu.memory().filter(|&memory| memory < needed) {
            return Err(too_large(format!("{} MiB are available on {}", memory >> 20, gpu.info.name)));
        }

        let schedule = Arc::new(Schedule {
            shape: network.context.shape,
            steps: network.work().steps,
            pairs,
            auxiliary: network.auxiliary.as_ref().map(|auxiliary| auxiliary.sampler.clone()),
            lr: common.lr,
            seed,
        });
        let auxiliary = network.auxiliary.as_ref().map_or(&[][..], |auxiliary| auxiliary.tape.dispatches());
        let [views, step, keep, finals] =
            [&network.epoch, &network.step, &network.keep, &network.finals.0].map(Tape::dispatches);
        let programs = [auxiliary, views, step, keep, finals];
        gpu.prepare(programs.into_iter().flatten().chain(also))?;
        gpu.reserve(network.dispatches())
            .map_err(|error| if gpu.ran_out() { too_large(error.to_string()) } else { error })?;
        let [auxiliary, views, step, keep, finals] = programs.map(|dispatches| gpu.compile(dispatches));
        let (auxiliary, views, step, keep, finals) = (auxiliary?, views?, step?, keep?, finals?);

        let mut stream = gpu.stream()?;
        let mut which = 0..;
        for Weight { parameter, parts, .. } in &network.weights {
            let random = |(part, which): (&Part, usize)| {
                Tensor::random(part.rows, parameter.values.layout.dim, part.spread, seed, which).values
            };
            let start = parts.iter().zip(&mut which).map(random);
            parameter.values.write(&mut stream, &start.collect::<Vec<_>>().concat())?;
        }
        stream.finish()?;
        Ok(Engine { network, stream, schedule, feed: None, auxiliary, views, step, keep, finals })
    }

    /// Main steps in an epoch.
    pub fn steps(&self) -> usize {
        self.schedule.steps
    }

    /// Ends each epoch after this many main steps, or at least one. Call it before the first epoch.
    pub fn shorten_epochs(&mut self, most_steps: usize) {
        Arc::make_mut(&mut self.schedule).steps = most_steps.clamp(1, self.steps());
    }

    /// Trains the epoch with this number, counting from 1, and returns its mean losses once the device has finished.
    /// `watch` hears what share of the main steps has been queued, after every step and within a long one. It may end
    /// the epoch with an error.
    pub fn epoch(&mut self, epoch: usize, mut watch: impl FnMut(f64) -> Result<()>) -> Result<Losses> {
        let ready = self.feed.take().filter(|(next, _)| *next == epoch);
        let feed = ready.map_or_else(|| self.schedule.feed(epoch), |(_, feed)| feed);
        let (stream, network) = (&mut self.stream, &self.network);
        let steps = self.schedule.steps as f64;
        let mut queued = 0.0;
        loop {
            match feed.recv().expect("the feed outlives its receiver") {
                Work::Auxiliary(upload) => {
                    upload(stream, &network.context)?;
                    stream.run_watched(&self.auxiliary, |_| watch(0.0))?;
                    watch(0.0)?;
                }
                Work::Views(step) => {
                    step.write(stream, &network.context)?;
                    stream.run_watched(&self.views, |_| watch(0.0))?;
                }
                Work::Pairs(batch) => {
                    batch.write(stream, &network.context)?;
                    stream.run_watched(&self.step, |share| watch((queued + share) / steps))?;
                    queued += 1.0;
                    watch(queued / steps)?;
                }
                Work::End => break,
            }
        }
        self.feed = Some((epoch + 1, feed));

        let mut losses = network.step.take_losses(stream)?.per_step(self.schedule.steps);
        if let Some(auxiliary) = &network.auxiliary {
            losses.terms.extend(auxiliary.tape.take_losses(stream)?.per_step(auxiliary.sampler.steps()).terms);
        }
        let is_finite = losses.terms.iter().all(|(_, term)| term.is_finite());
        if !is_finite || losses.total.abs() > HOPELESS_LOSS {
            return Err(self.diverged(format!("the loss diverged in epoch {epoch} (to {:.3e})", losses.total)));
        }
        Ok(losses)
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
    pub fn encode(&mut self, mut watch: impl FnMut() -> Result<()>) -> Result<()> {
        self.stream.run_watched(&self.finals, |_| watch())
    }

    /// Makes the final vectors and downloads them, users over items.
    pub fn vectors(&mut self, watch: impl FnMut() -> Result<()>) -> Result<Tensor> {
        self.encode(watch)?;
        let table = &self.network.finals.1;
        let vectors = Tensor { width: table.layout.dim, values: table.read(&mut self.stream, 0..table.rows)? };
        if vectors.is_finite() { Ok(vectors) } else { Err(self.diverged("the final vectors diverged".into())) }
    }

    /// Queues copying the weights aside, on the device.
    pub fn keep(&mut self) -> Result<()> {
        self.stream.run(&self.keep)
    }

    /// Queues going back to the weights that were last kept.
    pub fn recall(&mut self) -> Result<()> {
        self.stream.run(&self.stream.gpu().compile(self.network.recall.dispatches())?)
    }

    /// Downloads these tables of every weight.
    pub fn download(&mut self, kinds: &[Kind]) -> Result<Tensors> {
        let mut tensors = Tensors::new();
        for Kind(prefix, table) in kinds {
            for weight in &self.network.weights {
                let (table, mut first) = (table(weight), 0);
                for &Part { name, rows, .. } in &weight.parts {
                    let values = table.read(&mut self.stream, first..first + rows)?;
                    tensors.insert(format!("{prefix}{name}"), Tensor { width: table.layout.dim, values });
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
    pub fn upload(&mut self, tensors: &Tensors, kinds: &[Kind]) -> Result<()> {
        for Kind(prefix, table) in kinds {
            for weight in &self.network.weights {
                let table = table(weight);
                let part = |&Part { name, rows, .. }: &Part| {
                    let tensor = tensors.get(&format!("{prefix}{name}")).map(|tensor| &tensor.values[..]);
                    let fitting = tensor.filter(|values| values.len() == rows * table.layout.dim);
                    fitting
                        .ok_or_else(|| Error::run(format!("the stored table {prefix}{name} does not fit this model")))
                };
                table.write(&mut self.stream, &weight.parts.iter().map(part).collect::<Result<Vec<_>>>()?.concat())?;
            }
        }
        Ok(())
    }

    /// Downloads the model as it stands, with everything that queries need.
    pub fn fitted(&mut self) -> Result<Fitted> {
        let weights = self.download(&[Kind::VALUES])?;
        let vectors = self.vectors(|| Ok(()))?;
        let (stream, network) = (&mut self.stream, &self.network);
        let shape = network.context.shape;

        let (tape, table) = &network.messages;
        stream.run(&stream.gpu().compile(tape.dispatches())?)?;
        let mut messages = Tensor { width: vectors.width, values: table.read(stream, shape.users..shape.nodes())? };
        let degrees = self.schedule.pairs.item_degrees(shape.items);
        for (message, degree) in messages.values.chunks_exact_mut(vectors.width).zip(degrees) {
            let scale = Graph::scale(degree as usize);
            message.iter_mut().for_each(|value| *value *= scale);
        }

        let (facts, consistency) = match &network.survey {
            Some(survey) => survey.take(stream, |draw| self.schedule.views(draw))?,
            None => Default::default(),
        };
        Ok(Fitted { weights, vectors, messages, facts, consistency })
    }

    fn diverged(&self, what: String) -> Error {
        Error::diverged(format!("{what}; lower the learning rate `lr` (now {:e})", self.schedule.lr))
    }
}
