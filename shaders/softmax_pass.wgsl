// A softmax pass, as passes.wgsl defines it, with no score matrix. A workgroup owns ROWS rows, and takes every
// `splits`-th run of STAGE columns from the window.
//
// Switches of `registers`:
//   SPREAD    A row is too wide for one thread's registers, so PARTS threads share it.
// Switches of `matrices`:
//   TILE_16   Tiles are 16 × 16, and not 8 × 8.
//   RESIDENT  The rows' tiles stay in registers. Where they do not fit, they are loaded for each tile of columns.
//   BY_QUADS  Tiles are loaded from arrays of quads. Metal loads them only from arrays of scalars.

#import common
#import passes

#kernel registers
// In f32. A thread keeps MY_QUADS of a row, and of its sum, in registers, and takes BLOCK columns at a time from a run
// that is staged in workgroup memory. The threads that share a row exchange their shares of each score.
var<storage, read> rows: array<vec4f>;        // [capacity, QUADS]
var<storage, read> columns: array<vec4f>;     // [columns, QUADS]
var<storage, read_write> sums: array<vec4f>;  // [splits, capacity, QUADS]

const THREADS = ROWS * PARTS;

var<workgroup> staged: array<vec4f, STAGE * QUADS>;
#if SPREAD
var<workgroup> shares: array<vec4f, 2u * THREADS>;  // two copies in turn, so that one barrier is enough
#end

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let row = group.x * ROWS + thread % ROWS;
    let first_quad = select(0u, thread / ROWS * MY_QUADS, SPREAD);
    var mine: array<vec4f, MY_QUADS>;
    var sum: array<vec4f, MY_QUADS>;
    var total = 0.0;
    #unroll q MY_QUADS
        mine[q] = args.scale * rows[row * QUADS + first_quad + q];
    #end

    let end = columns_end(group.x * ROWS);
    for (var base = args.first_column + group.y * STAGE; base < end; base += args.splits * STAGE) {
        workgroupBarrier();
        for (var at = thread; at < STAGE * QUADS; at += THREADS) {
            staged[at] = columns[base * QUADS + at];
        }
        workgroupBarrier();
        for (var column = 0u; column < STAGE; column += BLOCK) {
            let at = column * QUADS + first_quad;
            var products = array<vec4f, BLOCK>();
            #unroll q MY_QUADS
                #unroll c BLOCK
                    products[c] = fma(mine[q], staged[at + c * QUADS + q], products[c]);
                #end
            #end

            var scores = vec4f();
            #unroll c BLOCK
                scores[c] = (products[c].x + products[c].y) + (products[c].z + products[c].w);
            #end
            #if SPREAD
                let turn = column / BLOCK % 2u * THREADS;
                shares[turn + thread] = scores;
                workgroupBarrier();
                scores = vec4f();
                #unroll part PARTS
                    scores += shares[turn + part * ROWS + thread % ROWS];
                #end
            #end
            let bias = biases[(base + column) / 4u];
            var weights = vec4f();
            #unroll c BLOCK
                weights[c] = exp2(min(scores[c] + bias[column % 4u + c], LARGEST_EXPONENT));
                total += weights[c];
            #end

            #unroll q MY_QUADS
                #unroll c BLOCK
                    sum[q] = fma(vec4f(weights[c]), staged[at + c * QUADS + q], sum[q]);
                #end
            #end
        }
    }

    let out = group.y * args.capacity + row;
    let at = out * QUADS + first_quad;
    if args.add != 0u {
        #unroll q MY_QUADS
            sum[q] += sums[at + q];
        #end
    }
    #unroll q MY_QUADS
        sums[at + q] = sum[q];
    #end
    if first_quad == 0u {
        if args.add != 0u {
            total += totals[out];
        }
        totals[out] = total;
    }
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

// What the arrays that tiles are loaded from are made of. CELLS of them make a quad.
#if BY_QUADS
alias Cell = vec4h;
#else
alias Cell = f16;
#end

var<storage, read> rows: array<Cell>;       // [capacity, QUADS, CELLS]
var<storage, read> columns: array<vec4h>;   // [columns, QUADS]
var<storage, read_write> sums: array<f32>;  // [splits, capacity, WIDTH]

const MY_ROWS = ROW_TILES * TILE;
const THREADS = ROWS / MY_ROWS * SUBGROUP;
const TILE_QUADS = TILE / 4u;
const BLOCKS = DIM_TILES / OUT_TILES;
// These count cells. Two quads of padding in each row of workgroup memory keep its banks from conflicting.
const TILE_CELLS = TILE_QUADS * CELLS;
const ROW_STRIDE = QUADS * CELLS;
const STAGE_STRIDE = (QUADS + 2u) * CELLS;
const SCORE_STRIDE = (TILE_QUADS + 2u) * CELLS;

var<workgroup> staged: array<Cell, STAGE * STAGE_STRIDE>;
var<workgroup> staged_biases: array<vec4f, STAGE / 4u>;
var<workgroup> scores: array<Cell, ROWS * SCORE_STRIDE>;
var<workgroup> quad_totals: array<f32, ROWS * TILE_QUADS>;

// Where, in `rows`, the tile starts that is `across` tiles into this row.
fn row_tile(row: u32, across: u32) -> u32 {
    return row * ROW_STRIDE + across * TILE_CELLS;
}

#if BY_QUADS
fn stage_quad(at: u32, quad: vec4h) {
    staged[at] = quad;
}

fn load_scores(at: u32) -> vec4h {
    return scores[at];
}

fn store_weights(at: u32, quad: vec4h) {
    scores[at] = quad;
}
#else
fn stage_quad(at: u32, quad: vec4h) {
    #unroll k CELLS
        staged[at + k] = quad[k];
    #end
}

fn load_scores(at: u32) -> vec4h {
    return vec4h(scores[at], scores[at + 1u], scores[at + 2u], scores[at + 3u]);
}

fn store_weights(at: u32, quad: vec4h) {
    #unroll k CELLS
        scores[at + k] = quad[k];
    #end
}
#end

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

    #if RESIDENT
        var mine: array<array<Left, DIM_TILES>, ROW_TILES>;
    #end
    var sum: array<array<Sums, OUT_TILES>, ROW_TILES>;
    var total: array<f32, LANE_QUADS>;
    #unroll r ROW_TILES
        #if RESIDENT
            #unroll d DIM_TILES
                mine[r][d] = coopLoadT<Left>(&rows[row_tile(row + r * TILE, d)], ROW_STRIDE);
            #end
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
            stage_quad(at / QUADS * STAGE_STRIDE + at % QUADS * CELLS, columns[base * QUADS + at]);
        }
        if thread < STAGE / 4u {
            staged_biases[thread] = biases[base / 4u + thread];
        }
        workgroupBarrier();

        for (var column = 0u; column < STAGE; column += TILE) {
            var score = array<Scores, ROW_TILES>();
            #unroll d DIM_TILES
                let transposed = coopLoad<Right>(&staged[column * STAGE_STRIDE + d * TILE_CELLS], STAGE_STRIDE);
                #unroll r ROW_TILES
                    #if RESIDENT
                        let left = mine[r][d];
                    #else
                        let left = coopLoadT<Left>(&rows[row_tile(row + r * TILE, d)], ROW_STRIDE);
                    #end
                    score[r] = coopMultiplyAdd(left, transposed, score[r]);
                #end
            #end
            #unroll r ROW_TILES
                coopStoreT(score[r], &scores[my_scores + r * TILE * SCORE_STRIDE], SCORE_STRIDE);
            #end
            subgroupBarrier();

            let bias = staged_biases[column / 4u + lane % TILE_QUADS];
            #unroll k LANE_QUADS
                let at = my_scores + (lane + k * SUBGROUP) / TILE_QUADS * SCORE_STRIDE + lane % TILE_QUADS * CELLS;
                let exponents = fma(vec4f(load_scores(at)), vec4f(args.scale), bias);
                let weights = exp2(min(exponents, vec4f(LARGEST_EXPONENT)));
                total[k] += (weights.x + weights.y) + (weights.z + weights.w);
                store_weights(at, vec4h(weights));
            #end
            subgroupBarrier();

            var weight: array<Left, ROW_TILES>;
            #unroll r ROW_TILES
                weight[r] = coopLoadT<Left>(&scores[my_scores + r * TILE * SCORE_STRIDE], SCORE_STRIDE);
            #end
            #unroll d OUT_TILES
                let at = column * STAGE_STRIDE + (first_tile + d) * TILE_CELLS;
                let values = coopLoadT<Right>(&staged[at], STAGE_STRIDE);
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
