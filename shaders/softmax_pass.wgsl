// For unit vectors of WIDTH values, with w = 2^(scale · rows[r] · columns[c] + biases[c]):
//
//   sums[split][r] = Σ_c w · columns[c];   totals[split][r] = Σ_c w
//
// A workgroup owns ROWS rows. It takes every `splits`-th run of STAGE columns from a window, so that few rows still fill
// the device. The first window overwrites and later ones add. Both operands are padded to whole tiles, and are read in
// quads of four values. info_nce.wgsl derives what the sums are for.
//
// Switches of `registers`:
//   STAGED    Columns are copied to workgroup memory, a run at a time. A CPU reads them where they are.
//   SPREAD    A row is too wide for one thread's registers, so PARTS threads share it.
// Switches of `matrices`:
//   TILE_16   Tiles are 16 × 16, and not 8 × 8.
//   RESIDENT  The rows' tiles stay in registers. Where they do not fit, they are loaded for each tile of columns.
//   BY_QUADS  Tiles are loaded from arrays of quads. Metal loads them only from arrays of scalars.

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

#kernel registers
// In f32. A thread keeps MY_QUADS of MY_ROWS rows, and of their sums, in registers, and takes BLOCK columns at a time.
// The threads of a team, which share a row, have only that row, and exchange their shares of each score.
//
// A thread loads and stores a RUN of its quads at a time. Registers cannot be indexed by a variable, so it shifts the
// REST along. On a GPU one run is all of them, but lavapipe makes a loop of each load, and compiles hundreds slowly.
var<storage, read> rows: array<vec4f>;        // [capacity, QUADS]
var<storage, read> columns: array<vec4f>;     // [columns, QUADS]
var<storage, read_write> sums: array<vec4f>;  // [splits, capacity, QUADS]

const TEAMS = ROWS / MY_ROWS;
const THREADS = TEAMS * PARTS;
const HELD = MY_ROWS * MY_QUADS;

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
    var mine: array<vec4f, HELD>;
    var sum: array<vec4f, HELD>;
    var total: array<f32, MY_ROWS>;
    for (var done = 0u; done < HELD; done += RUN) {
        #unroll q REST
            mine[q] = mine[q + RUN];
        #end
        #unroll q RUN
            mine[REST + q] = args.scale * rows[row * QUADS + first_quad + done + q];
        #end
    }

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
                        products[r][c] = fma(mine[r * MY_QUADS + q], other, products[r][c]);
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
                    weights[r][c] = exp2(min(scores[c] + bias[column % 4u + c], LARGEST_EXPONENT));
                    total[r] += weights[r][c];
                #end
            #end

            #unroll q MY_QUADS
                #unroll c BLOCK
                    let other = column_quad(base, at + c * QUADS + q);
                    #unroll r MY_ROWS
                        sum[r * MY_QUADS + q] = fma(vec4f(weights[r][c]), other, sum[r * MY_QUADS + q]);
                    #end
                #end
            #end
        }
    }

    let out = group.y * args.capacity + row;
    for (var done = 0u; done < HELD; done += RUN) {
        let at = out * QUADS + first_quad + done;
        if args.add != 0u {
            #unroll q RUN
                sum[q] += sums[at + q];
            #end
        }
        #unroll q RUN
            sums[at + q] = sum[q];
        #end
        #unroll q REST
            sum[q] = sum[q + RUN];
        #end
    }
    if first_quad == 0u {
        #unroll r MY_ROWS
            if args.add != 0u {
                total[r] += totals[out + r];
            }
            totals[out + r] = total[r];
        #end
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
