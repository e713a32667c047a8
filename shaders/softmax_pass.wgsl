// For unit vectors of WIDTH values, with w = 2^(scale · rows[r] · columns[c] + biases[c]):
//
//   sums[split][r] = Σ_c w · columns[c];   totals[split][r] = Σ_c w
//
// A workgroup owns ROWS rows. It takes every `splits`-th run of STAGE columns from a window, so that few rows still fill
// the device. The first window overwrites and later ones add. Both operands are padded to whole tiles.

#arg scale: f32
#arg add: u32
#arg splits: u32
#arg capacity: u32       // rows, with padding
#arg first_column: u32   // the window
#arg end_column: u32
#arg row_count: u32      // which of the step's counts limits the rows and the columns; see `live`
#arg column_count: u32
#arg row_offset: u32
#arg column_offset: u32

var<storage, read> biases: array<vec4f>;      // [columns / 4]
var<storage, read_write> totals: array<f32>;  // [splits, capacity]

const QUADS = WIDTH / 4u;

// How many rows of a piece are in use in this step. Count 0 is the step's user anchors, 1 its items, 2 no limit.
fn live(count: u32, offset: u32) -> u32 {
    return max(vec3u(step.anchors, 0x7fffffffu)[count], offset) - offset;
}

// The end of the columns that the workgroup with this first row must visit.
fn columns_end(first_row: u32) -> u32 {
    let end = min(args.end_column, live(args.column_count, args.column_offset));
    return select(0u, end, first_row < live(args.row_count, args.row_offset));
}

#kernel registers
// In f32. A thread keeps MY_QUADS of MY_ROWS rows, and of their sums, in registers, and takes BLOCK columns at a time.
// A wide row is SPREAD over PARTS threads, which exchange their shares of each score; they then have one row each.
// Columns are STAGED in workgroup memory.
var<storage, read> rows: array<vec4f>;        // [capacity, QUADS]
var<storage, read> columns: array<vec4f>;     // [columns, QUADS]
var<storage, read_write> sums: array<vec4f>;  // [splits, capacity, QUADS]

const TEAMS = ROWS / MY_ROWS;
const THREADS = TEAMS * PARTS;

#if STAGED
var<workgroup> staged: array<vec4f, STAGE * QUADS>;
#end
#if SPREAD
var<workgroup> shares: array<vec4f, 2u * THREADS>;  // two copies in turn, so that one barrier is enough
#end

fn column_quad(base: u32, at: u32) -> vec4f {
    #if STAGED
    return staged[at];
    #else
    return columns[base * QUADS + at];
    #end
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let row = group.x * ROWS + thread % TEAMS * MY_ROWS;
    let first_quad = select(0u, thread / TEAMS * MY_QUADS, SPREAD);
    var mine: array<array<vec4f, MY_QUADS>, MY_ROWS>;
    var sum: array<array<vec4f, MY_QUADS>, MY_ROWS>;
    var total: array<f32, MY_ROWS>;
    #unroll r MY_ROWS
    #unroll q MY_QUADS
    mine[r][q] = args.scale * rows[(row + r) * QUADS + first_quad + q];
    #end
    #end

    let end = columns_end(group.x * ROWS);
    for (var base = args.first_column + group.y * STAGE; base < end; base += args.splits * STAGE) {
        #if STAGED
        workgroupBarrier();
        for (var at = thread; at < STAGE * QUADS; at += THREADS) {
            staged[at] = columns[base * QUADS + at];
        }
        workgroupBarrier();
        #end
        for (var column = 0u; column < STAGE; column += BLOCK) {
            let at = column * QUADS + first_quad;
            var products = array<array<vec4f, BLOCK>, MY_ROWS>();
            #unroll q MY_QUADS
            #unroll c BLOCK
            let other = column_quad(base, at + c * QUADS + q);
            #unroll r MY_ROWS
            products[r][c] = fma(mine[r][q], other, products[r][c]);
            #end
            #end
            #end

            let bias = biases[(base + column) / 4u];
            var weights = array<vec4f, MY_ROWS>();
            #unroll r MY_ROWS
            var scores = vec4f();
            #unroll c BLOCK
            scores[c] = (products[r][c].x + products[r][c].y) + (products[r][c].z + products[r][c].w);
            #end
            #if SPREAD
            let turn = column / BLOCK % 2u * THREADS;
            shares[turn + thread] = scores;
            workgroupBarrier();
            scores = vec4f();
            #unroll part PARTS
            scores += shares[turn + part * TEAMS + thread % TEAMS];
            #end
            #end
            #unroll c BLOCK
            weights[r][c] = exp2(min(scores[c] + bias[column % 4u + c], HEADROOM + 1.0));
            total[r] += weights[r][c];
            #end
            #end

            #unroll q MY_QUADS
            #unroll c BLOCK
            let other = column_quad(base, at + c * QUADS + q);
            #unroll r MY_ROWS
            sum[r][q] = fma(vec4f(weights[r][c]), other, sum[r][q]);
            #end
            #end
            #end
        }
    }

    #unroll r MY_ROWS
    let out = group.y * args.capacity + row + r;
    if args.add != 0u {
        total[r] += totals[out];
        #unroll q MY_QUADS
        sum[r][q] += sums[out * QUADS + first_quad + q];
        #end
    }
    #unroll q MY_QUADS
    sums[out * QUADS + first_quad + q] = sum[r][q];
    #end
    if first_quad == 0u {
        totals[out] = total[r];
    }
    #end
}

#kernel matrices
// On cooperative matrices: f16 operands and scores, f32 exponents and sums. A subgroup owns ROW_TILES tiles of rows, and
// OUT_TILES of their sums' DIM_TILES; where that is not all, several workgroups share the rows, and each redoes the
// scores. WGSL cannot reach a matrix's elements, so scores visit workgroup memory for the exponential.
// `coopLoadT` and `coopStoreT` are row-major, and a stride counts elements of the array pointed into.
enable f16, wgpu_cooperative_matrix;

#if TILE_16
alias Left = coop_mat16x16<f16, A>;
alias Right = coop_mat16x16<f16, B>;
alias Scores = coop_mat16x16<f16, C>;
alias Sums = coop_mat16x16<f32, C>;
#else
alias Left = coop_mat8x8<f16, A>;
alias Right = coop_mat8x8<f16, B>;
alias Scores = coop_mat8x8<f16, C>;
alias Sums = coop_mat8x8<f32, C>;
#end

var<storage, read> rows: array<vec4h>;      // [capacity, QUADS]
var<storage, read> columns: array<vec4h>;   // [columns, QUADS]
var<storage, read_write> sums: array<f32>;  // [splits, capacity, WIDTH]

const MY_ROWS = ROW_TILES * TILE;
const THREADS = ROWS / MY_ROWS * SUBGROUP;
const TILE_QUADS = TILE / 4u;
const BLOCKS = DIM_TILES / OUT_TILES;
const STAGE_STRIDE = QUADS + 2u;  // both strides are padded against bank conflicts
const SCORE_STRIDE = TILE_QUADS + 2u;

var<workgroup> staged: array<vec4h, STAGE * STAGE_STRIDE>;
var<workgroup> staged_biases: array<vec4f, STAGE / 4u>;
var<workgroup> scores: array<vec4h, ROWS * SCORE_STRIDE>;
var<workgroup> quad_totals: array<f32, ROWS * TILE_QUADS>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup_id: u32, @builtin(subgroup_invocation_id) lane_id: u32,
) {
    // Should the driver choose another subgroup size, indices stay in bounds, and the start-up check rejects the result.
    let subgroup = subgroup_id % (THREADS / SUBGROUP);
    let lane = lane_id % SUBGROUP;
    let first_row = group.x / BLOCKS * ROWS;
    let first_tile = group.x % BLOCKS * OUT_TILES;
    let row = first_row + subgroup * MY_ROWS;
    let out = (group.y * args.capacity + row) * WIDTH + first_tile * TILE;
    let my_scores = subgroup * MY_ROWS * SCORE_STRIDE;

    var mine: array<array<Left, DIM_TILES>, ROW_TILES>;
    var sum: array<array<Sums, OUT_TILES>, ROW_TILES>;
    var total: array<f32, LANE_QUADS>;
    #unroll r ROW_TILES
    #unroll d DIM_TILES
    mine[r][d] = coopLoadT<Left>(&rows[(row + r * TILE) * QUADS + d * TILE_QUADS], QUADS);
    #end
    if args.add != 0u {
        #unroll d OUT_TILES
        sum[r][d] = coopLoadT<Sums>(&sums[out + r * TILE * WIDTH + d * TILE], WIDTH);
        #end
    }
    #end

    let end = columns_end(first_row);
    for (var base = args.first_column + group.y * STAGE; base < end; base += args.splits * STAGE) {
        workgroupBarrier();
        for (var at = thread; at < STAGE * QUADS; at += THREADS) {
            staged[at / QUADS * STAGE_STRIDE + at % QUADS] = columns[base * QUADS + at];
        }
        if thread < STAGE / 4u {
            staged_biases[thread] = biases[base / 4u + thread];
        }
        workgroupBarrier();

        for (var column = 0u; column < STAGE; column += TILE) {
            var score = array<Scores, ROW_TILES>();
            #unroll d DIM_TILES
            let transposed = coopLoad<Right>(&staged[column * STAGE_STRIDE + d * TILE_QUADS], STAGE_STRIDE);
            #unroll r ROW_TILES
            score[r] = coopMultiplyAdd(mine[r][d], transposed, score[r]);
            #end
            #end
            #unroll r ROW_TILES
            coopStoreT(score[r], &scores[my_scores + r * TILE * SCORE_STRIDE], SCORE_STRIDE);
            #end
            subgroupBarrier();

            let bias = staged_biases[column / 4u + lane % TILE_QUADS];
            #unroll k LANE_QUADS
            let at = my_scores + (lane + k * SUBGROUP) / TILE_QUADS * SCORE_STRIDE + lane % TILE_QUADS;
            let weights = exp2(min(fma(vec4f(scores[at]), vec4f(args.scale), bias), vec4f(HEADROOM + 1.0)));
            total[k] += (weights.x + weights.y) + (weights.z + weights.w);
            scores[at] = vec4h(weights);
            #end
            subgroupBarrier();

            var weight: array<Left, ROW_TILES>;
            #unroll r ROW_TILES
            weight[r] = coopLoadT<Left>(&scores[my_scores + r * TILE * SCORE_STRIDE], SCORE_STRIDE);
            #end
            #unroll d OUT_TILES
            let values = coopLoadT<Right>(&staged[column * STAGE_STRIDE + (first_tile + d) * TILE_QUADS], STAGE_STRIDE);
            #unroll r ROW_TILES
            sum[r][d] = coopMultiplyAdd(weight[r], values, sum[r][d]);
            #end
            #end
            subgroupBarrier();
        }
    }

    #unroll r ROW_TILES
    #unroll d OUT_TILES
    coopStoreT(sum[r][d], &sums[out + r * TILE * WIDTH + d * TILE], WIDTH);
    #end
    #end
    #unroll k LANE_QUADS
    quad_totals[subgroup * MY_ROWS * TILE_QUADS + lane + k * SUBGROUP] = total[k];
    #end
    workgroupBarrier();
    if first_tile == 0u {
        for (var r = thread; r < ROWS; r += THREADS) {
            let at = group.y * args.capacity + first_row + r;
            var whole = select(0.0, totals[at], args.add != 0u);
            for (var quad = 0u; quad < TILE_QUADS; quad++) {
                whole += quad_totals[r * TILE_QUADS + quad];
            }
            totals[at] = whole;
        }
    }
}
