// What the kernels of a softmax pass share. For unit vectors of WIDTH values, with
// w = 2^(scale · rows[r] · columns[c] + biases[c]):
//
//   sums[split][r] = Σ_c w · columns[c];   totals[split][r] = Σ_c w
//
// A dispatch takes a window of the columns, and cuts it into splits so that few rows still fill the device. The first
// window overwrites and later ones add. Both operands are padded to whole tiles, and are read in quads of four values.
// info_nce.wgsl derives what the sums are for.

#import common

#arg scale: f32
#arg add: u32
#arg splits: u32
#arg capacity: u32       // rows, with padding
#arg first_column: u32   // the window
#arg end_column: u32
#arg row_side: u32       // for a piece of the step's anchors, their side; otherwise NOT_ANCHORS
#arg row_offset: u32     // the piece's place among those anchors
#arg column_side: u32
#arg column_offset: u32

var<storage, read> biases: array<vec4f>;      // [columns / 4]
var<storage, read_write> totals: array<f32>;  // [splits, capacity]

const QUADS = WIDTH / 4u;
const UNLIMITED = 0x7fffffffu;
// No true weight exceeds 2^HEADROOM, but one in a row of padding could, and must stay finite.
const LARGEST_EXPONENT = HEADROOM + 1.0;

// How many of a piece's rows are in use in this step. The number of distinct anchors changes from batch to batch.
fn live(side: u32, offset: u32) -> u32 {
    let anchors = select(step.anchors.x, step.anchors.y, side != 0u);
    return select(max(anchors, offset) - offset, UNLIMITED, side == NOT_ANCHORS);
}

// The end of the columns that the workgroup with this first row must visit.
fn columns_end(first_row: u32) -> u32 {
    let end = min(args.end_column, live(args.column_side, args.column_offset));
    return select(0u, end, first_row < live(args.row_side, args.row_offset));
}
