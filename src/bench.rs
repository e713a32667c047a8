//! Timing kernels, epochs and ranking on one adapter.

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;

use crate::Result;
use crate::data::{Dataset, Split};
use crate::gpu::{Dispatch, Gpu, Stream, footprint};
use crate::models::Learner;
use crate::rank::{Metrics, Ranking};
use crate::train::{Engine, trust_kernels};

/// Runs of a step, of which each dispatch's fastest counts.
const REPEATS: usize = 3;

/// All the dispatches of one kernel in a step, or in a ranking.
#[derive(Clone, Debug, Default, Serialize)]
pub struct KernelTime {
    /// `file.kernel`.
    pub kernel: String,
    /// How many.
    pub dispatches: usize,
    /// Their seconds.
    pub seconds: f64,
    /// Their bytes over those seconds. Both counts are for a full batch with no row skipped.
    pub bytes_per_s: f64,
    /// Their floating-point operations over those seconds.
    pub flops_per_s: f64,
}

/// One model's times.
#[derive(Clone, Debug, Serialize)]
pub struct Timing {
    /// The model's name.
    pub model: &'static str,
    /// Its kernels, in words.
    pub kernels: String,
    /// Seconds from an open device and loaded data to the first step.
    pub setup_s: f64,
    /// Steps in an epoch.
    pub steps: usize,
    /// The median seconds of the epochs after the first.
    pub epoch_s: f64,
    /// Seconds for the final vectors, every user's top 20 and the metrics.
    pub rank_s: f64,
    /// MiB in all the buffers of training and ranking.
    pub device_mib: usize,
    /// The last epoch's loss.
    pub loss: f64,
    /// Test metrics after the last epoch, to show what work was done.
    pub test: Metrics,
    /// A step's kernels and then ranking's, slowest first within each.
    pub by_kernel: Vec<KernelTime>,
}

/// Trains `epochs` epochs, at least one, on the training pairs, and times them.
pub fn time_model(gpu: &Gpu, learner: &Learner, data: &Dataset, split: &Split, epochs: usize) -> Result<Timing> {
    let start = Instant::now();
    let gpu = &trust_kernels(gpu, learner.settings.common().dim, learner.temperature())?.0;
    let mut engine = Engine::new(gpu, learner, data, Arc::new(split.train.clone()), |_| Vec::new())?;
    let ranking =
        Ranking { vectors: &engine.network.finals.1, hidden: &split.train, allowed: None, k: 20 }.plan(&gpu.profile);
    let selecting: Vec<_> = ranking.dispatches().cloned().collect();
    let (ranker, setup_s) = (ranking.compile(gpu)?, start.elapsed().as_secs_f64());

    let (mut seconds, mut loss) = (Vec::new(), 0.0);
    for epoch in 1..=epochs.max(1) {
        let start = Instant::now();
        loss = engine.epoch(epoch, |_| Ok(()))?.total;
        seconds.push(start.elapsed().as_secs_f64());
    }
    let first = usize::from(seconds.len() > 1);
    let later = &mut seconds[first..];
    later.sort_by(f64::total_cmp);

    let (mut rank_s, mut test) = (f64::MAX, Metrics::default());
    // The first run also pays for whatever a driver leaves until a pipeline's first use.
    for _ in 0..2 {
        let start = Instant::now();
        engine.encode(|| Ok(()))?;
        test = ranker.measure(&mut engine.stream, &split.test, &[20])?;
        rank_s = start.elapsed().as_secs_f64();
    }

    let device_mib = footprint(engine.network.dispatches().chain(&selecting)) >> 20;
    engine.load_first_batch()?;
    let mut by_kernel = time_kernels(&mut engine.stream, engine.network.step.dispatches(), REPEATS)?;
    ranker.clear(&mut engine.stream)?;
    by_kernel.extend(time_kernels(&mut engine.stream, &selecting, 1)?);
    let (model, kernels, steps, epoch_s) =
        (learner.model.name, gpu.profile.kernels(), engine.steps(), later[later.len() / 2]);
    Ok(Timing { model, kernels, setup_s, steps, epoch_s, rank_s, device_mib, loss, test, by_kernel })
}

fn time_kernels(stream: &mut Stream, dispatches: &[Dispatch], repeats: usize) -> Result<Vec<KernelTime>> {
    let (program, mut fastest) = (stream.gpu().compile(dispatches)?, vec![f64::MAX; dispatches.len()]);
    for _ in 0..repeats {
        fastest.iter_mut().zip(stream.time(&program)?).for_each(|(least, seconds)| *least = least.min(seconds));
    }
    let mut timed: Vec<_> =
        dispatches.iter().zip(fastest).map(|(dispatch, seconds)| (dispatch.label(), dispatch, seconds)).collect();
    timed.sort_by(|a, b| a.0.cmp(&b.0));
    let kernels = timed.chunk_by(|a, b| a.0 == b.0).map(|same| {
        let seconds = same.iter().map(|(_, _, seconds)| seconds).sum::<f64>();
        let rate = |work: fn(&Dispatch) -> f64| {
            same.iter().map(|(_, dispatch, _)| work(dispatch)).sum::<f64>() / seconds.max(1e-9)
        };
        let (bytes_per_s, flops_per_s) = (rate(|dispatch| dispatch.bytes), rate(|dispatch| dispatch.flops));
        KernelTime { kernel: same[0].0.clone(), dispatches: same.len(), seconds, bytes_per_s, flops_per_s }
    });
    let mut kernels: Vec<_> = kernels.collect();
    kernels.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    Ok(kernels)
}
