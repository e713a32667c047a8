// A softmax pass that keeps its scores. Lavapipe is fast only while a loop's code fits the processor's cache of decoded
// instructions, and a whole pass over wide rows does not. So `score` and `mix` each take a part of the width, and the
// scores wait in memory between them. The table's pass then needs no scores of its own.
//
// A thread owns four rows. All threads read the same column, so each value that they load serves all their rows. The
// scores of four anchors against one of the table's rows make a quad.
//
// Switches:
//   HALF        Unit vectors and scores are 16-bit steps.
//   LONG_WORDS  A quad of those is one 64-bit word.
//   TRANSPOSED  The rows of `mix` are the table's, and its columns the anchors.

#import common
#import groups
#import passes
#import steps

#arg table_capacity: u32
#arg quads: u32  // WIDTH / 4

#if HALF
const ONE = STEPS_IN_ONE;
#if LONG_WORDS
alias Quad = u64;

fn widen(quad: Quad) -> vec4f {
    return steps_of(vec2u(u32(quad), u32(quad >> 32u)));
}

fn narrow(values: vec4f) -> Quad {
    let words = steps_as_words(values);
    return u64(words.x) | (u64(words.y) << 32u);
}
#else
alias Quad = vec2u;

fn widen(quad: Quad) -> vec4f {
    return steps_of(quad);
}

fn narrow(values: vec4f) -> Quad {
    return steps_as_words(values);
}
#end
#else
const ONE = 1.0;
alias Quad = vec4f;

fn widen(quad: Quad) -> vec4f {
    return quad;
}

fn narrow(values: vec4f) -> Quad {
    return values;
}
#end

var<storage, read> columns: array<Quad>;  // [columns, QUADS]

const THREADS = ROWS / 4u;

// The work on a PART of the width goes in RUNS of RUN quads, each under an `if` that also ends a short last part. That
// keeps the compiler from reordering all of it into long chains of additions, which each wait for the one before.

// Where the scores of the four anchors from `anchor` on, against a row of the table, are kept.
fn place(anchor: u32, table_row: u32) -> u32 {
    return (anchor / ROWS * args.table_capacity + table_row) * THREADS + anchor / 4u % THREADS;
}

// The first and the end of a split's columns, both multiples of 4.
fn split_columns(first_row: u32, split: u32) -> vec2u {
    let fours = (max(columns_end(first_row), args.first_column) - args.first_column + 3u) / 4u;
    return args.first_column + 4u * (vec2u(split, split + 1u) * fours / args.splits);
}

#kernel score
// Adds a part of the width to the anchors' scores. The first part overwrites.
#arg first_quad: u32

var<storage, read> rows: array<Quad>;          // [capacity, QUADS]
var<storage, read_write> scores: array<Quad>;  // [capacity / ROWS, table_capacity, THREADS]

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let first_row = group_index(group) * ROWS;
    let row = first_row + 4u * thread.x;
    let span = split_columns(first_row, group.y);
    if span.x == span.y {
        return;
    }
    let first_quad = args.first_quad;
    let quads = args.quads - first_quad;
    // Each holds four of the width's values, as columns with a component for each row.
    var mine: array<mat4x4f, PART>;
    #unroll q PART
        let at = row * QUADS + min(first_quad + q, QUADS - 1u);
        let by_row = mat4x4f(widen(rows[at]), widen(rows[at + QUADS]), widen(rows[at + 2u * QUADS]), widen(rows[at + 3u * QUADS]));
        mine[q] = 1.0 / ONE * transpose(by_row);
    #end

    for (var column = span.x; column < span.y; column += BLOCK) {
        var found = array<vec4f, BLOCK>();
        if first_quad > 0u {
            #unroll c BLOCK
                found[c] = widen(scores[place(row, column + c)]);
            #end
        }
        #unroll run RUNS
            if run * RUN < quads {
                var others: array<array<Quad, BLOCK>, RUN>;
                #unroll q RUN
                    #unroll c BLOCK
                        others[q][c] = columns[(column + c) * QUADS + first_quad + run * RUN + q];
                    #end
                #end
                #unroll q RUN
                    #unroll c BLOCK
                        found[c] += mine[run * RUN + q] * widen(others[q][c]);
                    #end
                #end
            }
        #end
        #unroll c BLOCK
            scores[place(row, column + c)] = narrow(found[c]);
        #end
    }
}

#kernel mix
// Sums a part of the width over the columns, four of them at a time. The grid has PARTS workgroups for each run of rows.
var<storage, read> scores: array<Quad>;
var<storage, read_write> sums: array<StoredOct>;  // [splits, capacity, QUADS / 2]

// The weights of four columns, each with a component for each of the four rows.
fn weights(row: u32, column: u32) -> mat4x4f {
    var found: mat4x4f;
    #unroll c BLOCK
        #if TRANSPOSED
            found[c] = widen(scores[place(column, row + c)]);
        #else
            found[c] = widen(scores[place(row, column + c)]);
        #end
    #end
    #if TRANSPOSED
        found = transpose(found);
    #end
    let bias = biases[column / 4u];
    #unroll c BLOCK
        found[c] = exp2(min(args.scale / ONE * found[c] + bias[c], vec4f(LARGEST_EXPONENT)));
    #end
    return found;
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_id) thread: vec3u) {
    let group = group_index(id);
    let first_row = group / PARTS * ROWS;
    let row = first_row + 4u * thread.x;
    let first_quad = group % PARTS * PART;
    let quads = args.quads - first_quad;
    let span = split_columns(first_row, id.y);
    if span.x == span.y && args.add != 0u {
        return;
    }

    // Each holds four of the width's values, as columns with a component for each row.
    var sum = array<mat4x4f, PART>();
    var total = vec4f();
    for (var column = span.x; column < span.y; column += BLOCK) {
        let weight = weights(row, column);
        total += weight * vec4f(1.0);
        #unroll run RUNS
            if run * RUN < quads {
                var others: array<array<Quad, BLOCK>, RUN>;
                #unroll q RUN
                    #unroll c BLOCK
                        others[q][c] = columns[(column + c) * QUADS + first_quad + run * RUN + q];
                    #end
                #end
                #unroll q RUN
                    let other = mat4x4f(widen(others[q][0]), widen(others[q][1]), widen(others[q][2]), widen(others[q][3]));
                    sum[run * RUN + q] += weight * transpose(other);
                #end
            }
        #end
    }

    let out = id.y * args.capacity + row;
    #unroll oct PART_OCTS
        if 2u * oct < quads {
            let low = 1.0 / ONE * transpose(sum[2u * oct]);
            let high = 1.0 / ONE * transpose(sum[2u * oct + 1u]);
            #unroll r BLOCK
                let at = ((out + r) * QUADS + first_quad) / 2u + oct;
                var value = Oct(low[r], high[r]);
                if args.add != 0u {
                    value += as_oct(sums[at]);
                }
                sums[at] = as_stored(value);
            #end
        }
    #end
    if first_quad == 0u {
        #unroll r BLOCK
            totals[out + r] = select(0.0, totals[out + r], args.add != 0u) + total[r];
        #end
    }
}
