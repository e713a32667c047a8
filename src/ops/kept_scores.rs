//! Shapes the softmax pass that keeps its scores, which is the fast one on a CPU.

use super::Context;
use crate::gpu::Dispatch;

/// Rows that a workgroup owns: four for each thread of the widest vector that a CPU has.
pub const ROWS: usize = 64;
/// Quads in a run. Operands are padded to whole runs.
pub const RUN: usize = 4;
/// The most runs in a part of the width. With more, the loop of `score` or of `mix` outgrows the 6,000 decoded
/// instructions that a processor keeps, or its rows outgrow the first cache. A driver without gathers gets a
/// quarter as many, so that it compiles them in good time.
const SCORE_RUNS: usize = 8;
const MIX_RUNS: usize = 4;

/// The kernels for operands of one width.
pub struct Kept {
    /// One for each part of the width, in turn.
    pub score: Vec<Dispatch>,
    pub mix: Dispatch,
    /// The parts into which `mix` cuts the width.
    pub parts: usize,
}

impl Kept {
    pub fn new(context: &Context, width: usize, half: bool) -> Kept {
        let runs = width / (4 * RUN);
        let kernel = |name, most_runs: usize, block: usize| {
            let parts = runs.div_ceil(if context.profile.gathers { most_runs } else { most_runs / 4 });
            let kernel = context.kernel(shader!("kept_scores"), name).constant("HALF", half).arg("quads", width / 4);
            let part_runs = runs.div_ceil(parts);
            (kernel.constant("RUN", RUN).constant("RUNS", part_runs).constant("BLOCK", block), parts, part_runs * RUN)
        };
        let (score, parts, quads) =
            kernel("score", SCORE_RUNS, if context.profile.gathers && runs <= SCORE_RUNS / 2 { 4 } else { 2 });
        let score =
            (0..parts).map(|part| score.clone().constant("PART", quads).arg("first_quad", part * quads)).collect();
        let (mix, parts, quads) = kernel("mix", MIX_RUNS, 4);
        let mix = mix.constant("PART", quads).constant("PART_OCTS", quads / 2).constant("PARTS", parts);
        Kept { score, mix, parts }
    }
}
