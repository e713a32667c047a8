//! Counting and timing the work of the learned models.

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use crate::Result;
use crate::data::{Dataset, Split};
use crate::gpu::{Dispatch, Gpu, Profile, Stream, footprint};
use crate::models::{Learner, Network};
use crate::rank::{Metrics, RankPlan, Ranking};
use crate::train::{Engine, Panel, trust_kernels};

/// Runs of a step, of which each dispatch's fastest counts.
const REPEATS: usize = 3;
/// The length of the lists.
const K: usize = 20;

/// All the dispatches of one kernel in a step, or in a ranking. Counts are for a full batch with no row skipped.
#[derive(Clone, Debug, Default, Serialize)]
pub struct KernelWork {
    /// `file.kernel`.
    pub kernel: String,
    /// How many.
    pub dispatches: usize,
    /// The workgroups that they launch.
    pub workgroups: usize,
    /// The bytes that they read and write.
    pub bytes: f64,
    /// Their floating-point operations.
    pub flops: f64,
    /// See [`Dispatch::longest_loop`].
    pub longest_loop: usize,
    /// Their time, if they were run.
    #[serde(flatten)]
    pub time: Option<KernelTime>,
}

/// How long a [`KernelWork`] took.
#[derive(Clone, Debug, Default, Serialize)]
pub struct KernelTime {
    /// Its seconds.
    pub seconds: f64,
    /// Its bytes over those seconds.
    pub bytes_per_s: f64,
    /// Its floating-point operations over those seconds.
    pub flops_per_s: f64,
}

/// One model's work.
#[derive(Clone, Debug, Serialize)]
pub struct ModelWork {
    /// The model's name.
    pub model: &'static str,
    /// Its kernels, in words.
    pub kernels: String,
    /// Steps in an epoch.
    pub steps: usize,
    /// MiB in all the buffers of training and ranking.
    pub device_mib: usize,
    /// A step's kernels and then ranking's: within each the slowest first, or else by their bytes.
    pub by_kernel: Vec<KernelWork>,
    /// Its times, if it was run.
    #[serde(flatten)]
    pub timing: Option<Timing>,
}

/// One model's times.
#[derive(Clone, Debug, Serialize)]
pub struct Timing {
    /// Seconds from an open device and loaded data to the first step.
    pub setup_s: f64,
    /// The median seconds of the epochs after the first.
    pub epoch_s: f64,
    /// The seconds of that epoch in which the device had nothing queued, if it has timestamp queries.
    pub idle_s: Option<f64>,
    /// Seconds for the final vectors, every user's top 20 and the metrics, ranked where validation would rank them.
    pub rank_s: f64,
    /// The last epoch's loss.
    pub loss: f64,
    /// Test metrics after the last epoch, to show what work was done.
    pub test: Metrics,
}

/// How long to train.
#[derive(Clone, Copy, Debug)]
pub struct Length {
    /// Epochs, of which at least one is trained.
    pub epochs: usize,
    /// The main steps after which an epoch ends early.
    pub most_steps: usize,
}

/// Counts the work that an adapter with this profile would get. It needs no device.
pub fn count_model(profile: Profile, learner: &Learner, data: &Dataset, split: &Split) -> Result<ModelWork> {
    let network = learner.network(profile, data, &split.train)?;
    let selecting: Vec<_> = ranking(&network, split).iter().flat_map(RankPlan::dispatches).cloned().collect();
    let by_kernel = [network.step.dispatches(), &selecting].map(|dispatches| by_kernel(dispatches, None)).concat();
    Ok(untimed(learner, &network, &selecting, network.work().steps, by_kernel))
}

/// Trains on the training pairs, and times that.
pub fn time_model(gpu: &Gpu, learner: &Learner, data: &Dataset, split: &Split, length: Length) -> Result<ModelWork> {
    let start = Instant::now();
    let gpu = &trust_kernels(gpu, learner.settings.common().dim, learner.temperature())?.0;
    let network = learner.network(gpu.profile, data, &split.train)?;
    let plan = ranking(&network, split);
    let selecting: Vec<_> = plan.iter().flat_map(RankPlan::dispatches).cloned().collect();
    let mut engine = Engine::new(gpu, learner, network, Arc::new(split.train.clone()), &selecting)?;
    engine.shorten_epochs(length.most_steps);
    let ranker = plan.map(|plan| plan.compile(gpu)).transpose()?;
    let setup_s = start.elapsed().as_secs_f64();

    let (mut times, mut loss) = (Vec::new(), 0.0);
    for epoch in 1..=length.epochs.max(1) {
        engine.stream.start_clock()?;
        let start = Instant::now();
        loss = engine.epoch(epoch, |_| Ok(()))?.total;
        let seconds = start.elapsed().as_secs_f64();
        times.push((seconds, engine.stream.busy_seconds()?.map(|busy| (seconds - busy).max(0.0))));
    }
    let first = usize::from(times.len() > 1);
    let later = &mut times[first..];
    later.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (epoch_s, idle_s) = later[later.len() / 2];

    let (mut rank_s, mut test) = (f64::MAX, Metrics::default());
    let everyone = Panel::of_everyone(&split.train, &split.test, &[K]);
    // The first run also pays for whatever a driver leaves until a pipeline's first use.
    for _ in 0..2 {
        let start = Instant::now();
        test = match &ranker {
            Some(ranker) => {
                engine.encode(|| Ok(()))?;
                ranker.measure(&mut engine.stream, &split.test, &[K])?
            }
            None => everyone.rank(&engine.vectors(|| Ok(()))?)?,
        };
        rank_s = start.elapsed().as_secs_f64();
    }

    engine.load_first_batch()?;
    let mut by_kernel = time_kernels(&mut engine.stream, engine.network.step.dispatches(), REPEATS)?;
    if let Some(ranker) = ranker {
        ranker.clear(&mut engine.stream)?;
        by_kernel.extend(time_kernels(&mut engine.stream, &selecting, 1)?);
    }
    let timing = Some(Timing { setup_s, epoch_s, idle_s, rank_s, loss, test });
    Ok(ModelWork { timing, ..untimed(learner, &engine.network, &selecting, engine.steps(), by_kernel) })
}

/// Every user's ranking, unless the host would do that.
fn ranking(network: &Network, split: &Split) -> Option<RankPlan> {
    let ranking = Ranking { vectors: &network.finals.1, hidden: &split.train, allowed: None, k: K };
    let profile = &network.context.profile;
    (!Panel::ranks_on_host(profile)).then(|| ranking.plan(profile))
}

fn untimed(
    learner: &Learner,
    network: &Network,
    selecting: &[Dispatch],
    steps: usize,
    by_kernel: Vec<KernelWork>,
) -> ModelWork {
    let device_mib = footprint(network.dispatches().chain(selecting)) >> 20;
    let kernels = network.context.profile.kernels();
    ModelWork { model: learner.model.name, kernels, steps, device_mib, by_kernel, timing: None }
}

fn time_kernels(stream: &mut Stream, dispatches: &[Dispatch], repeats: usize) -> Result<Vec<KernelWork>> {
    let (program, mut fastest) = (stream.gpu().compile(dispatches)?, vec![f64::MAX; dispatches.len()]);
    for _ in 0..repeats {
        fastest.iter_mut().zip(stream.time(&program)?).for_each(|(least, seconds)| *least = least.min(seconds));
    }
    Ok(by_kernel(dispatches, Some(&fastest)))
}

/// Adds up each kernel's dispatches, with their `seconds` if they have been timed.
fn by_kernel(dispatches: &[Dispatch], seconds: Option<&[f64]>) -> Vec<KernelWork> {
    let mut places = Vec::from_iter(0..dispatches.len());
    places.sort_by_cached_key(|&at| dispatches[at].label());
    let kernels = places.chunk_by(|&a, &b| dispatches[a].label() == dispatches[b].label()).map(|places| {
        let same = || places.iter().map(|&at| &dispatches[at]);
        let bytes = same().map(|dispatch| dispatch.bytes).sum();
        let flops = same().map(|dispatch| dispatch.flops).sum();
        let time = seconds.map(|seconds| {
            let seconds = places.iter().map(|&at| seconds[at]).sum::<f64>().max(1e-9);
            KernelTime { seconds, bytes_per_s: bytes / seconds, flops_per_s: flops / seconds }
        });
        KernelWork {
            kernel: dispatches[places[0]].label(),
            dispatches: places.len(),
            workgroups: same().map(Dispatch::workgroups).sum(),
            bytes,
            flops,
            longest_loop: same().map(|dispatch| dispatch.longest_loop).max().unwrap_or(0),
            time,
        }
    });
    let weight = |work: &KernelWork| work.time.as_ref().map_or(work.bytes, |time| time.seconds);
    let mut kernels: Vec<_> = kernels.collect();
    kernels.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    kernels
}
