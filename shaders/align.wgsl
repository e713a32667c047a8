// InfoNCE's positive term: loss = −mean over pairs of Σ_side weight[side] · cos(anchor, table[the pair's row]) / τ.
//
// Switches:
//   CROSSED   The anchor is the pair's other end, and not the one on the table's side.
//   DISTINCT  The mean is over the distinct anchors, and not over the pairs.
//   ANCHORS   `backward` finds the anchors' gradient, and not the table's.

#import common
#import samples

// With c = cos(a, t), ∂c/∂a = t / (|a| |t|) − c a / |a|², and the same with a and t exchanged. So either end's gradient
// is a multiple of the other end plus a multiple of itself.
struct Slopes {
    of_other: f32,
    of_anchor: f32,
    of_table_row: f32,
    padding: f32,
}

// The sample's item if `is_item`, or else its user.
fn end_of(sample: Sample, is_item: bool) -> u32 {
    return select(sample.user, sample.item, is_item);
}

#kernel forward
#import dots
// An index is 2 · pair + side. Adds to the loss.
#arg user_weight: f32  // over τ
#arg item_weight: f32

var<storage, read> anchors: array<StoredOct>;          // [N, OCTS]
var<storage, read> table: array<StoredOct>;            // [N, OCTS]
var<storage, read_write> slopes: array<Slopes>;  // [2B]
var<storage, read_write> loss: array<f32>;       // [2B]

fn wanted(index: u32) -> bool {
    return index < 2u * step.pairs;
}

fn products(index: u32, oct: u32) -> vec4f {
    let sample = sample_at(index / 2u);
    let items = index % 2u == 1u;
    let a = as_oct(anchors[end_of(sample, items != CROSSED) * OCTS + oct]);
    let t = as_oct(table[end_of(sample, items) * OCTS + oct]);
    return vec4f(inner(a, t), inner(a, a), inner(t, t), 0.0);
}

// The pair's share of a mean over the distinct rows on this side, which `selected` lists in order.
fn distinct_share(index: u32) -> f32 {
    let side = index % 2u;
    let row = end_of(sample_at(index / 2u), side == 1u);
    var low = side * step.selected.x;
    for (var span = step.anchors[side]; span > 1u; span -= span / 2u) {
        low += select(0u, span / 2u, selection(low + span / 2u).row <= row);
    }
    return 1.0 / (f32(selection(low).anchored) * f32(step.anchors[side]));
}

fn conclude(index: u32, sums: vec4f) {
    if wanted(index) {
        #if DISTINCT
            let share = distinct_share(index);
        #else
            let share = step.share;
        #end
        let weight = share * select(args.user_weight, args.item_weight, index % 2u == 1u);
        let a = inverse_length(sums.y);
        let t = inverse_length(sums.z);
        let cosine = sums.x * a * t;
        slopes[index] = Slopes(weight * (-a * t), weight * (cosine * a * a), weight * (cosine * t * t), 0.0);
        loss[index] -= weight * cosine;
    }
}

#kernel backward
#import segments
// Sums over each selected row's samples. Adds to the gradient of `own`, which is the anchors or the table.
var<storage, read> own: array<StoredOct>;
var<storage, read> other: array<StoredOct>;
var<storage, read> slopes: array<Slopes>;
var<storage, read_write> gradient: array<StoredOct>;

fn term(entry: vec4u, row: u32, oct: u32) -> Oct {
    let sample = as_sample(entry);
    let is_item = row == sample.item;
    if !is_item && row != sample.user {
        return Oct();
    }
    let slope = slopes[2u * sample.index + u32(is_item != (CROSSED && ANCHORS))];
    let partner = end_of(sample, is_item != CROSSED);
    let of_own = select(slope.of_table_row, slope.of_anchor, ANCHORS);
    return slope.of_other * as_oct(other[partner * OCTS + oct]) + of_own * as_oct(own[row * OCTS + oct]);
}

fn finish(task: Task, oct: u32, sum: Oct) {
    gradient[task.row * OCTS + oct] = plus(gradient[task.row * OCTS + oct], sum);
}
