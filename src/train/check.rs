//! Checks fast kernels against the portable ones on a tiny input, before they are trusted on unknown hardware.

use serde::Serialize;

use super::Tensor;
use crate::data::sample::triplets;
use crate::data::{Dataset, Pairs, generate};
use crate::gpu::{Gpu, Profile};
use crate::models::Learner;
use crate::ops::{
    Anchors, Batch, BatchShape, Context, Contrast, Graph, Layout, Negatives, Propagation, Step, Table, Tape, bpr,
    info_nce, propagate, runs_on_matrices,
};
use crate::rank::{Ranking, best_on_host, dot};
use crate::{Error, Message, Result};

/// The largest difference from f32, as a share of the largest value, that 16-bit rounding explains.
const TOLERANCE: f32 = 0.02;
/// The same for two f32 kernels, which add in different orders.
const F32_TOLERANCE: f32 = 1e-3;
/// Enough for a pass over them to be split.
const USERS: usize = 530;
const ITEMS: usize = 70;
const TAU: f32 = 0.5;

/// How one kernel compared with what it should give.
#[derive(Clone, Debug, Serialize)]
pub struct KernelCheck {
    /// The kernel, in words.
    pub kernel: String,
    /// The largest difference, as a share of the largest value; infinite if it gave NaN or could not run.
    pub error: f32,
    /// Whether that is small enough.
    pub passed: bool,
    /// Why it could not run, if it could not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
}

impl KernelCheck {
    /// Compares results.
    fn new(kernel: String, found: &[f32], expected: &[f32], tolerance: f32) -> KernelCheck {
        let largest = expected.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs()));
        let gaps = found.iter().zip(expected).map(|(a, b)| (a - b).abs() / largest);
        let start = if found.len() == expected.len() { 0.0 } else { f32::INFINITY };
        let error = gaps.fold(start, |worst, gap| if gap.is_nan() { f32::INFINITY } else { worst.max(gap) });
        KernelCheck { kernel, error, passed: error <= tolerance, cause: None }
    }

    /// A kernel that could not run.
    pub fn broken(kernel: String, cause: &Error) -> KernelCheck {
        KernelCheck { kernel, error: f32::INFINITY, passed: false, cause: Some(cause.to_string()) }
    }
}

/// Checks the fast kernels that `gpu` would use for vectors of width `dim`, and turns off those that fail. Matrix
/// shapes are tried until one passes, and only if the model has `contrast`. If a kernel takes the device down with it,
/// `gpu` is replaced by a new device on the same adapter.
pub fn check_kernels(gpu: &mut Gpu, dim: usize, contrast: bool) -> Result<Vec<KernelCheck>> {
    gpu.recover()?;
    let plain = gpu.profile.plain();
    let pairs = generate(USERS, ITEMS, 1200, 0, 1).train;
    let attempt = |gpu: &mut Gpu, kernel: String, fast: Profile, contrast: bool, expected: &[f32]| {
        let check = match trial(gpu, fast, &pairs, dim, contrast) {
            Ok(found) => KernelCheck::new(kernel, &found, expected, TOLERANCE),
            Err(error) => KernelCheck::broken(kernel, &error),
        };
        gpu.recover().map(|()| check)
    };
    let mut checks = Vec::new();
    let halves = Profile { matrix: None, ..gpu.profile };
    // Only a CPU has InfoNCE in 16 bits without matrices.
    let of_contrast = (contrast && halves.software).then_some(("16-bit InfoNCE", true));
    for (kernel, contrast) in [("bf16 propagation", false)].into_iter().chain(of_contrast) {
        if !gpu.profile.half {
            break;
        }
        let expected = trial(gpu, plain, &pairs, dim, contrast)?;
        let check = attempt(gpu, kernel.into(), halves, contrast, &expected)?;
        if !check.passed {
            gpu.profile = Profile { matrix: gpu.profile.matrix, ..plain };
        }
        checks.push(check);
    }
    if contrast && gpu.profile.matrix.is_some() {
        let expected = trial(gpu, plain, &pairs, dim, true)?;
        let mut last = None;
        gpu.profile.matrix = None;
        // A shape that cannot hold this width would run in f32, and so pass a check of nothing.
        let is_used = |&matrix: &_| runs_on_matrices(Profile { matrix: Some(matrix), ..plain }, dim, TAU);
        for matrix in gpu.matrices.clone().into_iter().filter(is_used) {
            let kernel = format!("f16 {0}x{0} matrix InfoNCE", matrix.tile);
            if last.insert(attempt(gpu, kernel, Profile { matrix: Some(matrix), ..plain }, true, &expected)?).passed {
                gpu.profile.matrix = Some(matrix);
                break;
            }
        }
        checks.extend(last);
    }
    Ok(checks)
}

/// Every check that can be made on an adapter, at a narrow and a wide `dim`: the fast kernels against the portable
/// ones, the portable ones' two workgroup shapes against each other, and top-k against the host.
pub fn check_adapter(gpu: &Gpu) -> Result<Vec<KernelCheck>> {
    let (mut all, pairs) = (Vec::new(), generate(USERS, ITEMS, 1200, 0, 1).train);
    for dim in [64, 256] {
        let gpu = &mut gpu.clone();
        let mut checks = check_kernels(gpu, dim, true)?;
        for (kernel, contrast) in [("f32 propagation", false), ("f32 InfoNCE", true)] {
            let shaped = |software| trial(gpu, Profile { software, ..gpu.profile.plain() }, &pairs, dim, contrast);
            checks.push(KernelCheck::new(kernel.into(), &shaped(false)?, &shaped(true)?, F32_TOLERANCE));
        }
        checks.push(check_top_k(gpu, &pairs, dim)?);
        all.extend(
            checks.into_iter().map(|check| KernelCheck { kernel: format!("{}, dim {dim}", check.kernel), ..check }),
        );
    }
    Ok(all)
}

fn check_top_k(gpu: &Gpu, hidden: &Pairs, dim: usize) -> Result<KernelCheck> {
    let (k, values) = (10, Tensor::random(USERS + ITEMS, dim, 0.1, 0, 0));
    let (vectors, mut stream) = (Table::zeros("test vectors", values.rows(), Layout::whole(dim)), gpu.stream()?);
    vectors.write(&mut stream, &values.values)?;
    let (mut found, mut expected) = (Vec::new(), Vec::new());
    Ranking { vectors: &vectors, hidden, allowed: None, k }.plan(&gpu.profile).compile(gpu)?.run(
        &mut stream,
        |lists| {
            for user in lists.users.clone() {
                let allowed: Vec<_> = (0..ITEMS as u32).map(|item| !hidden.contains(user as u32, item)).collect();
                let scores = (USERS..values.rows()).map(|item| dot(values.row(user), values.row(item)));
                found.extend(lists.of(user).iter().map(|entry| entry.score));
                expected.extend(best_on_host(scores, &allowed, k).iter().map(|entry| entry.score));
            }
            Ok(())
        },
    )?;
    Ok(KernelCheck::new("top-k".into(), &found, &expected, F32_TOLERANCE))
}

/// `gpu` with only the fast kernels that work at this width, and a note for each that does not. `tau` is the model's
/// temperature, if it has a contrastive loss. Train on the device that this returns: a check may have cost `gpu` its own.
pub fn trust_kernels(gpu: &Gpu, dim: usize, tau: Option<f32>) -> Result<(Gpu, Vec<Message>)> {
    let mut gpu = gpu.clone();
    let on_matrices = tau.is_some_and(|tau| runs_on_matrices(gpu.profile, dim, tau));
    gpu.profile.matrix = gpu.profile.matrix.filter(|_| on_matrices);
    let checks = check_kernels(&mut gpu, dim, tau.is_some())?;
    let name = &gpu.info.name;
    let note = |KernelCheck { kernel, .. }| {
        format!("{kernel} failed its check on {name}, so f32 is used; please report `recgraph devices --check`").into()
    };
    let notes = checks.into_iter().filter(|check| !check.passed).map(note).collect();
    Ok((gpu, notes))
}

/// [`trust_kernels`] for a model. Its own variants of the fast kernels are built too, since a driver may reject those.
pub(crate) fn trust_for(gpu: &Gpu, learner: &Learner, data: &Dataset, pairs: &Pairs) -> Result<(Gpu, Vec<Message>)> {
    let (mut gpu, mut notes) = trust_kernels(gpu, learner.settings.common().dim, learner.temperature())?;
    if gpu.profile.half || gpu.profile.matrix.is_some() {
        let network = learner.network(gpu.profile, data, pairs)?;
        if let Err(error) = gpu.prepare(network.step.dispatches()) {
            gpu.recover()?;
            gpu.profile = gpu.profile.plain();
            notes.push(format!("{error}; f32 kernels are used instead").into());
        }
    }
    Ok((gpu, notes))
}

/// The gradient of InfoNCE, or of BPR through a propagation.
fn trial(gpu: &Gpu, profile: Profile, pairs: &Pairs, dim: usize, contrast: bool) -> Result<Vec<f32>> {
    let shape = BatchShape { users: pairs.users(), items: ITEMS, pairs: 300, negatives: 0 };
    let context = Context::new(profile, shape, 0, dim);
    let (mut tape, x) = (Tape::for_batches(&context), Table::zeros("test vectors", shape.nodes(), context.layout));
    if contrast {
        // With two sets of anchors, passes add to earlier sums as well as overwrite.
        let anchors = [false, true]
            .map(|crossed| Anchors { name: "contrast", rows: x.clone(), crossed, weights: [1.0; 2] })
            .to_vec();
        info_nce(&mut tape, Contrast { anchors, table: x.clone(), tau: TAU, negatives: Negatives::Table });
    } else {
        // Two layers take in the kernels for a first, a middle and a last dispatch, both forward and backward. The
        // inputs have no share of the total, where they would hide the layers' errors.
        let how = Propagation { weights: vec![0.0, 0.5, 0.5], ..Propagation::mean(2) };
        let total = propagate(&mut tape, &Graph::new(&context, pairs), &x, how).total;
        bpr(&mut tape, &total);
    }
    tape.backward();
    let out = tape.gradient(&x, 0..x.rows);
    let (program, mut stream) = (gpu.compile(tape.dispatches())?, gpu.stream()?);
    let mut batch = Batch::new(&shape, &triplets(pairs, shape.items, 0, 1, 0..shape.pairs), [&[], &[]]);
    batch.step = Step { stamp: 1, ..batch.step };
    batch.write(&mut stream, &context)?;
    x.write(&mut stream, &Tensor::random(x.rows, dim, 0.1, 0, 0).values)?;
    stream.run(&program)?;
    out.read(&mut stream, 0..out.rows)
}
