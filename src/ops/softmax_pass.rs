//! Shapes and launches the kernel at InfoNCE's heart: in f32 registers, on cooperative matrices, or with kept scores.

use super::frames::splits_to_fill;
use super::kept_scores::{self, Kept};
use super::table::OCT;
use super::{BatchShape, Context, Tape};
use crate::gpu::{Buffer, Dispatch, Matrix, Profile};

/// A pass's weights stay below 2 to this power, which leaves f16 the most room underneath.
pub const HEADROOM: f32 = 14.0;
/// Every operand is padded to a multiple of this many rows, which every variant's tiles divide.
pub const PADDING: usize = 128;
/// Below this temperature the weights span more than f16 holds, and the pass runs in f32.
const COLDEST_IN_F16: f32 = 0.08;
/// The bytes of kept scores that a piece of anchors may have, unless the fewest anchors need more.
const MOST_KEPT: usize = 32 << 20;
/// Columns that a workgroup walks in one dispatch, at up to five loop iterations each; older lavapipe stops at 65,535.
const MOST_COLUMNS: usize = 8192;
/// The registers that a thread needs for indices, scores and values on their way, beside its rows and their sums.
const WORKING_REGISTERS: usize = 55;
/// In place of a side, for an operand whose rows are all in use in every step.
const NOT_ANCHORS: usize = 2;

/// How the values of unit vectors are packed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Units {
    F32,
    F16,
    /// As in `steps.wgsl`.
    Steps,
}

impl Units {
    /// The bytes of one value.
    pub fn bytes(self) -> usize {
        if self == Units::F32 { 4 } else { 2 }
    }
}

enum Kernels {
    /// One kernel does a whole pass.
    Whole(Dispatch),
    Kept(Kept),
}

/// One variant of the pass.
pub struct Pass {
    kernels: Kernels,
    scale: f32,
    pub units: Units,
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
    /// Tells it from the other pieces.
    pub label: String,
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
    Pass::new(&Context::new(profile, BatchShape { users: 1, items: 1, pairs: 1, negatives: 0 }, 0, dim), tau).units
        == Units::F16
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
        let matrix = profile.matrix.filter(|_| tau >= COLDEST_IN_F16);
        let scale = std::f32::consts::LOG2_E / tau;
        let plain = if profile.software { Pass::with_kept_scores } else { Pass::in_registers };
        matrix
            .and_then(|matrix| Pass::on_matrices(context, matrix, dim, scale))
            .unwrap_or_else(|| plain(context, dim, scale))
    }

    fn with_kept_scores(context: &Context, dim: usize, scale: f32) -> Pass {
        let (width, half) = (dim.next_multiple_of(4 * kept_scores::RUN), context.profile.half);
        let (kept, units) = (Kept::new(context, width, half), if half { Units::Steps } else { Units::F32 });
        let (rows, blocks) = (kept_scores::ROWS, kept.parts);
        Pass { kernels: Kernels::Kept(kept), scale, units, width, rows, stage: rows, blocks }
    }

    fn in_registers(context: &Context, dim: usize, scale: f32) -> Pass {
        let profile = &context.profile;
        // A thread holds its part of a row and as much of the row's sum.
        let most_values = 1 << ((profile.registers - WORKING_REGISTERS) / 2).ilog2();
        let parts = dim.div_ceil(most_values).next_power_of_two();
        let width = dim.next_multiple_of(OCT.max(4 * parts));
        // Larger blocks would save barriers, but FXC's time to compile grows faster than their size.
        let (rows, block) = if parts == 1 { (128, 1) } else { (256 / parts, 2) };
        let exchanged = if parts > 1 { 2 * 256 * 16 } else { 0 };
        let stage = 1 << ((profile.workgroup_memory - exchanged) / (4 * width)).min(64).ilog2();
        let kernel = context
            .kernel(shader!("softmax_pass"), "registers")
            .constant("PARTS", parts)
            .constant("SPREAD", parts > 1)
            .constant("MY_QUADS", width / 4 / parts)
            .constant("BLOCK", block);
        Pass { kernels: Kernels::Whole(kernel), scale, units: Units::F32, width, rows, stage, blocks: 1 }
    }

    /// `None` if even one tile of columns does not fit workgroup memory, or a subgroup has more lanes than scores to
    /// share among them four at a time.
    fn on_matrices(
        context: &Context,
        Matrix { tile, subgroup, quads }: Matrix,
        dim: usize,
        scale: f32,
    ) -> Option<Pass> {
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
        Some(Pass { kernels: Kernels::Whole(kernel), scale, units: Units::F16, width, rows, stage, blocks })
    }

    /// The most rows in an operand, so that their sums fit one binding and their workgroups one axis of the grid.
    pub fn most_rows(&self, profile: &Profile) -> usize {
        let rows = (profile.binding / (4 * self.width)).min(Dispatch::GROUPS_PER_ROW / self.blocks * self.rows);
        let kept = self.kept_bytes().map_or(rows, |bytes| profile.binding / (PADDING * bytes));
        whole_tiles(rows.min(kept))
    }

    /// The most anchors in an operand, against a table with a capacity of `table` rows in all.
    pub fn most_anchors(&self, profile: &Profile, table: usize) -> usize {
        let kept = self.kept_bytes().map(|bytes| MOST_KEPT.min(profile.binding) / (bytes * table));
        self.most_rows(profile).min(kept.map_or(usize::MAX, whole_tiles))
    }

    /// The bytes of one score, if scores are kept.
    fn kept_bytes(&self) -> Option<usize> {
        matches!(self.kernels, Kernels::Kept(_)).then(|| self.units.bytes())
    }

    /// Memory for the results of `capacity` rows against about `columns` columns.
    pub fn sums(&self, context: &Context, label: &str, capacity: usize, columns: usize) -> Sums {
        let wanted = splits_to_fill(&context.profile, capacity / self.rows * self.blocks);
        let splits = wanted.min(columns / (4 * self.stage)).min(self.most_rows(&context.profile) / capacity).max(1);
        let sums = context.scratch(&format!("sums of {label}"), 4 * splits * capacity * self.width);
        Sums {
            sums,
            totals: context.scratch(&format!("totals of {label}"), 4 * splits * capacity),
            splits,
            written: false,
        }
    }

    /// Adds every row of the table to each anchor's sums.
    pub fn for_anchors(&self, tape: &mut Tape, anchors: &Operand, table: &Operand, out: &mut Sums) {
        if let Kernels::Kept(kept) = &self.kernels {
            for score in &kept.score {
                let score = self.with_scores(&tape.context, score, anchors, table);
                self.launch(
                    tape,
                    &score,
                    [anchors, table],
                    out,
                    Launch { blocks: 1, width: self.width / kept.score.len() },
                );
            }
        }
        self.sum(tape, [anchors, table], out, false);
    }

    /// Adds every anchor to the sums of each row of the table. It must follow [`Pass::for_anchors`] on the same two.
    pub fn for_table(&self, tape: &mut Tape, anchors: &Operand, table: &Operand, out: &mut Sums) {
        self.sum(tape, [anchors, table], out, true);
    }

    fn sum(&self, tape: &mut Tape, [anchors, table]: [&Operand; 2], out: &mut Sums, is_for_table: bool) {
        let (kernel, width) = match &self.kernels {
            // Each block finds the scores again.
            Kernels::Whole(kernel) => (kernel.clone(), self.width * (self.blocks + 1)),
            Kernels::Kept(kept) => (
                self.with_scores(&tape.context, &kept.mix, anchors, table).constant("TRANSPOSED", is_for_table),
                self.width,
            ),
        };
        let operands = if is_for_table { [table, anchors] } else { [anchors, table] };
        self.launch(tape, &kernel, operands, out, Launch { blocks: self.blocks, width });
        out.written = true;
    }

    fn with_scores(&self, context: &Context, kernel: &Dispatch, anchors: &Operand, table: &Operand) -> Dispatch {
        let bytes = self.units.bytes() * anchors.capacity * table.capacity;
        let scores = context.scratch(&format!("scores against {}", table.label), bytes);
        kernel.clone().bind("scores", &scores).arg("table_capacity", table.capacity)
    }

    /// Appends a kernel that imports `passes.wgsl`, once for each window of the columns.
    fn launch(&self, tape: &mut Tape, kernel: &Dispatch, [rows, columns]: [&Operand; 2], out: &Sums, launch: Launch) {
        let profile = tape.context.profile;
        let flops_per_column = 2 * rows.capacity * launch.width;
        let affordable = profile.load(0.0, flops_per_column as f64).recip() as usize;
        let window = affordable.min(out.splits * MOST_COLUMNS).max(1).next_multiple_of(out.splits * self.stage);
        let [(row_side, row_offset), (column_side, column_offset)] =
            [rows, columns].map(|o| o.anchors.unwrap_or((NOT_ANCHORS, 0)));
        let kernel = (kernel.clone())
            .constant("WIDTH", self.width)
            .constant("ROWS", self.rows)
            .constant("STAGE", self.stage)
            .constant("HEADROOM", HEADROOM)
            .constant("NOT_ANCHORS", NOT_ANCHORS)
            .arg("scale", self.scale)
            .arg("splits", out.splits)
            .arg("capacity", rows.capacity)
            .arg("row_side", row_side)
            .arg("row_offset", row_offset)
            .arg("column_side", column_side)
            .arg("column_offset", column_offset)
            .bind("rows", &rows.units)
            .bind("columns", &columns.units)
            .bind("biases", &columns.biases)
            .bind("sums", &out.sums)
            .bind("totals", &out.totals)
            .groups(&profile, rows.capacity / self.rows * launch.blocks, out.splits);
        for first in (0..columns.capacity).step_by(window) {
            let count = window.min(columns.capacity - first);
            let kernel = kernel.clone().arg("add", out.written || first > 0);
            let kernel = kernel.arg("first_column", first).arg("end_column", first + count);
            let bytes = 4 * self.width * (out.splits * rows.capacity + count);
            tape.push(kernel.cost(bytes, flops_per_column * count).looping(count.div_ceil(out.splits)));
        }
    }
}

/// How much one of a pass's kernels does.
struct Launch {
    /// Workgroups that share each run of rows.
    blocks: usize,
    /// Multiply-adds for each row and column.
    width: usize,
}

/// The most rows that make whole tiles and are no more than `rows`, or else one tile.
fn whole_tiles(rows: usize) -> usize {
    (rows / PADDING).max(1) * PADDING
}
