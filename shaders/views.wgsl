// KGCL's consistency and interaction views, drawn once an epoch. Nothing here has a gradient.

#import common

#kernel consistency
#import dots
// c[i] = cos(first[i], second[i]). An index is an item.
var<storage, read> first: array<StoredOct>;              // [I, OCTS]
var<storage, read> second: array<StoredOct>;             // [I, OCTS]
var<storage, read_write> consistency: array<f32>;  // [I]

fn wanted(item: u32) -> bool {
    return true;
}

fn products(item: u32, oct: u32) -> vec4f {
    let a = as_oct(first[item * OCTS + oct]);
    let b = as_oct(second[item * OCTS + oct]);
    return vec4f(inner(a, b), inner(a, a), inner(b, b), 0.0);
}

fn conclude(item: u32, sums: vec4f) {
    consistency[item] = sums.x * inverse_length(sums.y) * inverse_length(sums.z);
}

#kernel chances
// w = exp(c);  p′ = max((w − min w) / (max w − min w), p_τ);  keep = min(p_a · p′ / mean p′, 0.95)
// One workgroup does it all: three walks over at most 4M items stay below 65,535 iterations a thread.
#arg items: u32
#arg p_a: f32
#arg p_tau: f32
#arg cap: f32

var<storage, read> consistency: array<f32>;    // [I]
var<storage, read_write> chances: array<f32>;  // [I]

const THREADS = 256u;
const ROUNDING = 1e-5;
const BELOW_ANY_BOUND = -10.0;  // w lies between 1/e and e
var<workgroup> shares: array<vec2f, THREADS>;

fn relative(item: u32, least: f32, most: f32) -> f32 {
    // Consistencies that differ only by rounding are equal.
    let spread = most - least;
    return select(max((exp(consistency[item]) - least) / max(spread, ROUNDING), args.p_tau), 1.0, spread < ROUNDING);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    var bounds = vec2f(BELOW_ANY_BOUND);  // −min w, max w
    for (var item = thread; item < args.items; item += THREADS) {
        bounds = max(bounds, vec2f(-1.0, 1.0) * exp(consistency[item]));
    }
    shares[thread] = bounds;
    workgroupBarrier();
    for (var other = 0u; other < THREADS; other++) {
        bounds = max(bounds, shares[other]);
    }
    workgroupBarrier();
    let least = -bounds.x;
    let most = bounds.y;

    var sum = 0.0;
    for (var item = thread; item < args.items; item += THREADS) {
        sum += relative(item, least, most);
    }
    shares[thread] = vec2f(sum);
    workgroupBarrier();
    sum = 0.0;
    for (var other = 0u; other < THREADS; other++) {
        sum += shares[other].x;
    }

    for (var item = thread; item < args.items; item += THREADS) {
        chances[item] = min(args.p_a * relative(item, least, most) * f32(args.items) / sum, args.cap);
    }
}

#kernel reset
#import each
// A thread owns a node.
var<storage, read_write> degrees: array<u32>;  // [N]

fn visit(row: u32) {
    degrees[row] = 0u;
}

#kernel thin
#import each
#import lists
// Copies each task's surviving neighbours to the front of its range in the view.
// A thread owns a task. Degrees are integers, so the atomics' order does not matter.
#arg users: u32
#arg nodes: u32
#arg salt: u32

var<storage, read> chances: array<f32>;                // [I]
var<storage, read_write> view: array<u32>;             // the shape of `list`, in words
var<storage, read_write> degrees: array<atomic<u32>>;  // [N]

const END_WORD = 2u;  // the place of `end` in a Task

fn visit(index: u32) {
    let task = as_task(list[FIRST_TASK + index]);
    let seed = salted(step.epoch_seed, args.salt);
    var end = 4u * task.first;
    for (var at = 4u * task.first; at < 4u * task.end; at++) {
        let other = list[at / 4u][at % 4u];
        let item = max(task.row, other);
        if other != args.nodes && chance(seed, min(task.row, other), item) < chances[item - args.users] {
            view[end] = other;
            end++;
        }
    }
    atomicAdd(&degrees[task.row], end - 4u * task.first);
    for (; end % 4u != 0u; end++) {
        view[end] = args.nodes;
    }
    view[4u * (FIRST_TASK + index) + END_WORD] = end / 4u;
}

#kernel rescale
#import each
#import lists
// Completes the view's counts, tasks and merges, with scales from its own degrees. A thread owns one of them.
var<storage, read> degrees: array<u32>;
var<storage, read_write> view: array<vec4u>;

fn visit(index: u32) {
    if index < FIRST_TASK {
        view[index] = list[index];
        return;
    }
    let task = as_task(list[index]);
    let is_merge = index >= FIRST_TASK + list_counts().tasks;
    let end = select(as_task(view[index]).end, task.end, is_merge);
    let scale = inverse_length(f32(degrees[task.row]));
    view[index] = vec4u(task.row, task.first, end, bitcast<u32>(scale));
}
