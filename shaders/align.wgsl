// InfoNCE's positive term: loss = −mean over pairs of Σ_side weight[side] · cos(anchor, table[the pair's row]) / τ.
// The anchor is on the table's side, or (CROSSED) it is the pair's other end. With DISTINCT, the mean is over the
// distinct anchors instead.

#kernel forward
// Runs under dots.wgsl, over 2 · pair + side. Adds to the loss.
#arg user_weight: f32  // over τ
#arg item_weight: f32

var<storage, read> anchors: array<Oct>;         // [N, OCTS]
var<storage, read> table: array<Oct>;           // [N, OCTS]
var<storage, read> samples: array<vec4u>;       // [B] rows u, i, j
var<storage, read_write> slopes: array<vec4f>;  // [2B] the gradient's multiples: of the other end, anchor, table row
var<storage, read_write> loss: array<f32>;      // [2B]

fn wanted(index: u32) -> bool {
    return index < 2u * step.pairs;
}

fn products(index: u32, oct: u32) -> vec4f {
    let at = samples[index / 2u] * OCTS + oct;
    let items = index % 2u == 1u;
    let a = anchors[select(at.x, at.y, items != CROSSED)];
    let t = table[select(at.x, at.y, items)];
    return vec4f(inner(a, t), inner(a, a), inner(t, t), 0.0);
}

// The pair's share of a mean over the distinct rows on this side, which `selected` lists in order.
fn distinct_share(index: u32) -> f32 {
    let side = index % 2u;
    let row = samples[index / 2u][side];
    var low = side * step.selected.x;
    for (var span = step.anchors[side]; span > 1u; span -= span / 2u) {
        low += select(0u, span / 2u, selected[low + span / 2u].x <= row);
    }
    return 1.0 / (f32(selected[low].y) * f32(step.anchors[side]));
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
        slopes[index] = weight * vec4f(-a * t, cosine * a * a, cosine * t * t, 0.0);
        loss[index] -= weight * cosine;
    }
}

#kernel backward
// Runs under segments.wgsl, over each selected row's samples (u, i, j, index). Adds to the gradient of `own`, which is
// the ANCHORS or the table.
var<storage, read> own: array<Oct>;
var<storage, read> other: array<Oct>;
var<storage, read> slopes: array<vec4f>;
var<storage, read_write> gradient: array<Oct>;

fn wanted(row: u32) -> bool {
    return true;
}

fn term(sample: vec4u, row: u32, oct: u32) -> Oct {
    let is_item = row == sample.y;
    if !is_item && row != sample.x {
        return Oct();
    }
    let slope = slopes[2u * sample.w + u32(is_item != (CROSSED && ANCHORS))];
    let partner = select(sample.x, sample.y, is_item != CROSSED);
    return slope.x * other[partner * OCTS + oct] + select(slope.z, slope.y, ANCHORS) * own[row * OCTS + oct];
}

fn finish(task: vec4u, oct: u32, sum: Oct) {
    gradient[task.x * OCTS + oct] += sum;
}
