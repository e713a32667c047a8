//! Checks fast kernels against the portable ones on a tiny input, before they are trusted on unknown hardware.

use serde::Serialize;

use super::Tensor;
use crate::Result;
use crate::data::sample::triplets;
use crate::data::{Pairs, generate};
use crate::gpu::{Gpu, Profile};
use crate::ops::{
    Anchors, Batch, BatchShape, Context, Contrast, Graph, Negatives, Propagation, Rows, Step, Table, Tape, info_nce,
    propagate,
};

/// The largest difference from f32, as a share of the largest value, that 16-bit rounding explains.
const TOLERANCE: f32 = 0.02;

/// How one kernel compared with what it should give.
#[derive(Clone, Debug, Serialize)]
pub struct KernelCheck {
    /// The kernel, in words.
    pub kernel: String,
    /// The largest difference, as a share of the largest value; infinite if it gave NaN or could not run.
    pub error: f32,
    /// Whether that is small enough.
    pub passed: bool,
}

impl KernelCheck {
    /// Compares results.
    pub(crate) fn new(kernel: String, found: &[f32], expected: &[f32], tolerance: f32) -> KernelCheck {
        let largest = expected.iter().fold(f32::MIN_POSITIVE, |most, value| most.max(value.abs()));
        let gaps = found.iter().zip(expected).map(|(a, b)| (a - b).abs() / largest);
        let start = if found.len() == expected.len() { 0.0 } else { f32::INFINITY };
        let error = gaps.fold(start, |worst, gap| if gap.is_nan() { f32::INFINITY } else { worst.max(gap) });
        KernelCheck { kernel, error, passed: error <= tolerance }
    }
}

/// Checks the fast kernels that `gpu` would use for vectors of width `dim`, and turns off those that fail. Matrix
/// shapes are tried until one passes, and only if the model has `contrast`.
pub fn check_kernels(gpu: &mut Gpu, dim: usize, contrast: bool) -> Result<Vec<KernelCheck>> {
    let (mut checks, plain) = (Vec::new(), Profile { half: false, matrix: None, ..gpu.profile });
    let pairs = generate(150, 70, 1200, 0, 1).train;
    if gpu.profile.half {
        let [found, expected] = [true, false].map(|half| trial(gpu, Profile { half, ..plain }, &pairs, dim, false));
        let check = KernelCheck::new("bf16 propagation".into(), &found.unwrap_or_default(), &expected?, TOLERANCE);
        gpu.profile.half = check.passed;
        checks.push(check);
    }
    if contrast && gpu.profile.matrix.is_some() {
        let expected = trial(gpu, plain, &pairs, dim, true)?;
        let mut attempts = Vec::new();
        gpu.profile.matrix = gpu.matrices.iter().copied().find(|&matrix| {
            let found = trial(gpu, Profile { matrix: Some(matrix), ..plain }, &pairs, dim, true).unwrap_or_default();
            attempts.push(KernelCheck::new(
                format!("f16 {0}x{0} matrix InfoNCE", matrix.tile),
                &found,
                &expected,
                TOLERANCE,
            ));
            attempts[attempts.len() - 1].passed
        });
        checks.extend(attempts.pop());
    }
    Ok(checks)
}

/// `gpu` with only the kernels that pass [`check_kernels`], and a note for each that does not.
pub fn trust(gpu: &Gpu, plan: &super::Plan) -> Result<(Gpu, Vec<String>)> {
    let mut gpu = gpu.clone();
    let checks = check_kernels(&mut gpu, plan.settings.whole("dim"), plan.settings.get("tau").is_some())?;
    let note = |KernelCheck { kernel, .. }| {
        format!(
            "{kernel} failed its check on {}, so f32 is used; please report `recgraph devices --check`",
            gpu.info.name
        )
    };
    let notes = checks.into_iter().filter(|check| !check.passed).map(note).collect();
    Ok((gpu, notes))
}

/// A propagation's result, or InfoNCE's gradient.
fn trial(gpu: &Gpu, profile: Profile, pairs: &Pairs, dim: usize, contrast: bool) -> Result<Vec<f32>> {
    let shape = BatchShape { users: pairs.users(), items: 70, pairs: 300, negatives: 0 };
    let context = Context::new(profile, shape, 0, dim);
    let (mut tape, x) = (Tape::for_batches(&context), Table::zeros("test vectors", shape.nodes(), context.layout));
    let out = if contrast {
        let anchors = vec![Anchors { rows: x.clone(), crossed: false, weights: [1.0; 2] }];
        info_nce(&mut tape, Contrast { anchors, table: x.clone(), tau: 0.5, negatives: Negatives::Table });
        tape.backward();
        tape.gradient(&x, 0..x.rows)
    } else {
        let how = Propagation { weights: vec![0.0, 1.0], rows: Rows::All, ..Propagation::mean(1) };
        propagate(&mut tape, &Graph::new(&context, pairs), &x, how).total
    };
    let (program, mut stream) = (gpu.compile(tape.dispatches())?, gpu.stream()?);
    let mut batch = Batch::new(&profile, &shape, &triplets(pairs, shape.items, 0, 1, 0..shape.pairs), [&[], &[]]);
    batch.step = Step { stamp: 1, ..batch.step };
    batch.write(&mut stream, &context)?;
    x.write(&mut stream, &Tensor::random(x.rows, dim, 0.1, 0, 0).values)?;
    stream.run(&program)?;
    out.read(&mut stream, 0..out.rows)
}
