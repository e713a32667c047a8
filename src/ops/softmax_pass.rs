//! Shapes and launches the kernel at InfoNCE's heart, in f32 registers or on cooperative matrices.

use super::table::OCT;
use super::{BatchShape, Context, Tape};
use crate::gpu::{Buffer, Dispatch, Matrix, Profile};

/// A pass's weights stay below 2 to this power, which leaves f16 the most room underneath.
pub const HEADROOM: f32 = 14.0;
/// Every operand is padded to a multiple of this many rows, which every variant's tiles divide.
pub const PADDING: usize = 128;
/// Below this temperature the weights span more than f16 holds, and the pass runs in f32.
const COLDEST_IN_F16: f32 = 0.08;
/// Workgroups that keep a large GPU busy.
const ENOUGH_GROUPS: usize = 768;
/// Columns that a workgroup walks in one dispatch, at up to five loop iterations each; older lavapipe stops at 65,535.
const MOST_COLUMNS: usize = 8192;
/// The registers that a thread needs for indices, scores and values on their way, beside its rows and their sums.
const WORKING_REGISTERS: usize = 55;
/// In place of a side, for an operand whose rows are all in use in every step.
const NOT_ANCHORS: usize = 2;

/// One variant of the pass.
pub struct Pass {
    kernel: Dispatch,
    /// Whether operands are f16.
    pub half: bool,
    /// Values in an operand's row, with padding.
    pub width: usize,
    rows: usize,
    stage: usize,
    /// Workgroups that share each run of rows.
    blocks: usize,
}

/// Packed unit vectors.
pub struct Operand {
    pub units: Buffer,
    pub biases: Buffer,
    pub capacity: usize,
    /// For a piece of the step's anchors: their side, and the piece's place among them.
    pub anchors: Option<(usize, usize)>,
}

/// Where passes leave their results for one operand's rows.
pub struct Sums {
    pub sums: Buffer,
    pub totals: Buffer,
    pub splits: usize,
    written: bool,
}

/// Whether InfoNCE at this width and temperature runs on the profile's matrices.
pub fn runs_on_matrices(profile: Profile, dim: usize, tau: f32) -> bool {
    Pass::new(&Context::new(profile, BatchShape { users: 1, items: 1, pairs: 1, negatives: 0 }, 0, dim), tau).half
}

/// How the matrix kernel spends a subgroup's registers.
struct Tiling {
    /// Workgroups that share each run of rows. Each keeps a part of their sums, and redoes their scores.
    blocks: usize,
    /// Tiles of rows that a subgroup owns.
    row_tiles: usize,
    /// Whether the rows stay in registers, beside their sums.
    resident: bool,
}

impl Tiling {
    /// The tiling with the fewest loads that fits the profile's registers, for rows that are `tiles` tiles wide.
    fn fitting(profile: &Profile, tile: usize, subgroup: usize, tiles: usize) -> Tiling {
        let budget = profile.registers - WORKING_REGISTERS;
        let per_sum = tile * tile / subgroup;
        // An f16 tile takes half of that, except that RDNA3 gives every lane a whole row of a 16 × 16 one.
        let spreads_operands = tile < 16 || profile.registers >= Profile::MANY_REGISTERS;
        let per_operand = if spreads_operands { per_sum / 2 } else { tile / 2 };
        let sums = |blocks: usize| per_sum * tiles.div_ceil(blocks);
        let with_rows = |blocks: usize| per_operand * tiles + sums(blocks);
        // Below 128 values to a block, redoing the scores costs more than loading the rows again.
        match (1..=(tiles * tile).div_ceil(128)).find(|&blocks| with_rows(blocks) <= budget) {
            Some(blocks) => {
                Tiling { blocks, row_tiles: if 2 * with_rows(blocks) <= budget { 2 } else { 1 }, resident: true }
            }
            None => Tiling { blocks: tiles.div_ceil(budget / per_sum), row_tiles: 1, resident: false },
        }
    }
}

impl Pass {
    pub fn new(context: &Context, tau: f32) -> Pass {
        let (profile, dim) = (&context.profile, context.layout.dim);
        let on_matrices =
            profile.matrix.filter(|_| tau >= COLDEST_IN_F16).and_then(|m| Pass::on_matrices(context, m, dim));
        let mut pass = on_matrices.unwrap_or_else(|| Pass::in_registers(context, profile, dim));
        pass.kernel = (pass.kernel)
            .constant("WIDTH", pass.width)
            .constant("ROWS", pass.rows)
            .constant("STAGE", pass.stage)
            .constant("HEADROOM", HEADROOM)
            .constant("NOT_ANCHORS", NOT_ANCHORS)
            .arg("scale", std::f32::consts::LOG2_E / tau);
        pass
    }

    fn in_registers(context: &Context, profile: &Profile, dim: usize) -> Pass {
        // A thread holds its part of a row and as much of the row's sum.
        let most_values = 1 << ((profile.registers - WORKING_REGISTERS) / 2).ilog2();
        let parts = if profile.software { 1 } else { dim.div_ceil(most_values).next_power_of_two() };
        let width = dim.next_multiple_of(OCT.max(4 * parts));
        // On a CPU, loads cost far more than arithmetic, so a thread takes several rows; the limit is compile time.
        let (rows, my_rows, block) = match (profile.software, dim) {
            (true, ..=128) => (64, 4, 2),
            (true, ..=256) => (64, 2, 2),
            (true, _) => (64, 2, 1),
            (false, _) if parts == 1 => (128, 1, 1),
            (false, _) => (256 / parts, 1, most_values / 16),
        };
        let exchanged = if parts > 1 { 2 * 256 * 16 } else { 0 };
        let stage = 1 << ((profile.workgroup_memory - exchanged) / (4 * width)).min(64).ilog2();
        let held = my_rows * width / 4 / parts;
        let run = if profile.software { 1 << held.trailing_zeros().min(4) } else { held };
        let kernel = context
            .kernel(shader!("softmax_pass"), "registers")
            .constant("RUN", run)
            .constant("REST", held - run)
            .constant("PARTS", parts)
            .constant("SPREAD", parts > 1)
            .constant("MY_QUADS", width / 4 / parts)
            .constant("MY_ROWS", my_rows)
            .constant("BLOCK", block)
            .constant("STAGED", !profile.software);
        Pass { kernel, half: false, width, rows, stage, blocks: 1 }
    }

    /// `None` if even one tile of columns does not fit workgroup memory, or a subgroup has more lanes than scores to
    /// share among them four at a time.
    fn on_matrices(context: &Context, Matrix { tile, subgroup, quads }: Matrix, dim: usize) -> Option<Pass> {
        assert!(matches!(tile, 8 | 16), "cooperative matrices are 8 or 16 wide, not {tile}");
        let tiles = dim.div_ceil(tile);
        let Tiling { blocks, row_tiles, resident } = Tiling::fitting(&context.profile, tile, subgroup, tiles);
        let out_tiles = tiles.div_ceil(blocks);
        let lane_quads = Some(row_tiles * tile * tile / 4 / subgroup).filter(|&quads| quads > 0)?;
        let (width, rows) = (blocks * out_tiles * tile, 4 * row_tiles * tile);
        let memory = |stage: usize| stage * (2 * width + 16 + 4) + rows * (2 * tile + 16 + tile);
        let stage =
            [64, 32, 16, 8].into_iter().find(|&s| s >= tile && memory(s) <= context.profile.workgroup_memory)?;
        let kernel = context
            .kernel(shader!("softmax_pass"), "matrices")
            .constant("TILE", tile)
            .constant("TILE_16", tile == 16)
            .constant("RESIDENT", resident)
            .constant("BY_QUADS", quads)
            .constant("CELLS", if quads { 1 } else { 4 })
            .constant("SUBGROUP", subgroup)
            .constant("ROW_TILES", row_tiles)
            .constant("DIM_TILES", blocks * out_tiles)
            .constant("OUT_TILES", out_tiles)
            .constant("LANE_QUADS", lane_quads);
        Some(Pass { kernel, half: true, width, rows, stage, blocks })
    }

    /// The most rows in an operand, so that their sums fit one binding and their workgroups one axis of the grid.
    pub fn most_rows(&self, profile: &Profile) -> usize {
        let rows = (profile.binding / (4 * self.width)).min(Dispatch::GROUPS_PER_ROW / self.blocks * self.rows);
        (rows / PADDING).max(1) * PADDING
    }

    /// Memory for the results of `capacity` rows against about `columns` columns.
    pub fn sums(&self, context: &Context, label: &str, capacity: usize, columns: usize) -> Sums {
        let wanted = if context.profile.software { 1 } else { ENOUGH_GROUPS / (capacity / self.rows * self.blocks) };
        let splits = wanted.min(columns / (4 * self.stage)).min(self.most_rows(&context.profile) / capacity).max(1);
        let sums = context.scratch(&format!("sums of {label}"), 4 * splits * capacity * self.width);
        Sums {
            sums,
            totals: context.scratch(&format!("totals of {label}"), 4 * splits * capacity),
            splits,
            written: false,
        }
    }

    /// Adds every column's term to each row's sums.
    pub fn run(&self, tape: &mut Tape, rows: &Operand, columns: &Operand, out: &mut Sums) {
        let groups = rows.capacity / self.rows * self.blocks;
        let flops_per_column = 2 * rows.capacity * self.width * (self.blocks + 1);
        let affordable = tape.context.profile.load(0.0, flops_per_column as f64).recip() as usize;
        let window = affordable.min(out.splits * MOST_COLUMNS).max(1).next_multiple_of(out.splits * self.stage);
        let [(row_side, row_offset), (column_side, column_offset)] =
            [rows, columns].map(|o| o.anchors.unwrap_or((NOT_ANCHORS, 0)));
        for first in (0..columns.capacity).step_by(window) {
            let end = columns.capacity.min(first + window);
            let bytes = 4 * self.width * (out.splits * rows.capacity + end - first);
            let kernel = (self.kernel.clone())
                .arg("add", std::mem::replace(&mut out.written, true))
                .arg("splits", out.splits)
                .arg("capacity", rows.capacity)
                .arg("first_column", first)
                .arg("end_column", end)
                .arg("row_side", row_side)
                .arg("row_offset", row_offset)
                .arg("column_side", column_side)
                .arg("column_offset", column_offset)
                .bind("rows", &rows.units)
                .bind("columns", &columns.units)
                .bind("biases", &columns.biases)
                .bind("sums", &out.sums)
                .bind("totals", &out.totals);
            tape.push(kernel.grid(groups, out.splits).cost(bytes, flops_per_column * (end - first)));
        }
    }
}
