// InfoNCE's denominator, log Σₙ exp(cos(a, T[n]) / τ): everything around the softmax passes of passes.wgsl.
//
// Write û for an anchor's unit vector, t̂ for a table row's, and m for the anchor's weight in the loss:
//
//   L = Σₐ mₐ log Zₐ,    Zₐ = Σₙ eₐₙ,    eₐₙ = exp(ûₐ · t̂ₙ / τ)
//
//   ∂L/∂ûₐ = mₐ / (τ Zₐ) · Σₙ eₐₙ t̂ₙ          ∂L/∂t̂ₙ = 1/τ · Σₐ (mₐ / Zₐ) eₐₙ ûₐ
//
// Both are sums of one operand's vectors, weighted by exponentials of their scores against a row of the other, which
// is what a softmax pass computes. The first pass has the anchors as its rows: its totals are the denominators Z, and
// its sums the anchors' gradient. The second has the table as its rows, and takes the factor mₐ / Zₐ into the exponent,
// as the bias of column a. So the loss and both gradients cost two passes.
//
// A softmax usually subtracts a running maximum. Cosines are at most 1, so a fixed shift does as well. With
// scale = log₂(e) / τ, the first pass's bias is HEADROOM − scale. The second's is HEADROOM + log₂(mₐ / (m_max Zₐ)), and
// eₐₙ ≤ Zₐ. Either way no weight exceeds 2^HEADROOM, which f16 holds. `settle` divides the shifts out again.
//
// Last, û = x / |x| gives ∂L/∂x = (g − (g · û) û) / |x| for g = ∂L/∂û: `settle` finds g · û, and `backward` the rest.
//
// A kernel sees one piece of one side's rows, C of them with padding.
//
// Switches:
//   ANCHORS   The piece's rows are the batch's anchors.
//   DRAWN     They are the step's sampled negatives. With neither switch, they are a run of the whole table.
//   DISTINCT  The loss is a mean over the distinct anchors, and not over the batch's pairs.
//   F16       Unit vectors are packed in f16, for the matrix kernel.
//   STEPS     They are packed as 16-bit steps, for the kernels that keep their scores.
//   IS_TABLE  `settle` is finishing the second pass.

#import common

#arg items: u32     // the side: 0 for users
#arg first: u32     // the piece's first place in its source
#arg end: u32       // where the source ends, unless it is the ANCHORS
#arg capacity: u32  // C

var<storage, read> drawn: array<u32>;  // this step's sampled negatives: users, then items

const NEVER = -1e4;  // the bias that keeps padding out of a sum; finite, for Metal's fast math

fn anchor_count() -> u32 {
    return select(step.anchors.x, step.anchors.y, args.items != 0u);
}

fn is_real(index: u32) -> bool {
    return args.first + index < select(args.end, anchor_count(), ANCHORS);
}

fn anchor(index: u32) -> Selection {
    return selection(args.items * step.selected.x + args.first + index);
}

fn table_row(index: u32) -> u32 {
    #if ANCHORS
        return anchor(index).row;
    #else
        #if DRAWN
            return drawn[args.first + index];
        #else
            return args.first + index;
        #end
    #end
}

// What `settle` leaves for `backward`, for one row.
struct Factors {
    slope: f32,  // ∂loss/∂unit, as a multiple of the row's sum
    along: f32,  // sum · unit
}

#if F16
alias Unit = vec4u;

fn widen(v: Unit) -> Oct {
    return Oct(vec4f(unpack2x16float(v.x), unpack2x16float(v.y)), vec4f(unpack2x16float(v.z), unpack2x16float(v.w)));
}

fn narrow(v: Oct) -> Unit {
    return vec4u(pack2x16float(v[0].xy), pack2x16float(v[0].zw), pack2x16float(v[1].xy), pack2x16float(v[1].zw));
}
#else
#if STEPS
#import steps
alias Unit = StoredWords;

fn widen(v: Unit) -> Oct {
    return 1.0 / STEPS_IN_ONE * Oct(steps_of(as_words(v).xy), steps_of(as_words(v).zw));
}

fn narrow(v: Oct) -> Unit {
    return as_stored_words(vec4u(steps_as_words(STEPS_IN_ONE * v[0]), steps_as_words(STEPS_IN_ONE * v[1])));
}
#else
alias Unit = StoredOct;

fn widen(v: Unit) -> Oct {
    return as_oct(v);
}

fn narrow(v: Oct) -> Unit {
    return as_stored(v);
}
#end
#end

#kernel lengths
#import dots
// An index is a row of the piece. The biases are those of a table; `settle` replaces an anchor's.
#arg scale: f32  // log₂(e) / τ

var<storage, read> x: array<StoredOct>;               // [N, OCTS]
var<storage, read_write> inverses: array<f32>;  // [C] 1 / length
var<storage, read_write> biases: array<f32>;    // [C] added to the exponent when the row is a pass's column

fn wanted(index: u32) -> bool {
    return is_real(index);
}

fn products(index: u32, oct: u32) -> vec4f {
    let v = as_oct(x[table_row(index) * OCTS + oct]);
    return vec4f(inner(v, v), 0.0, 0.0, 0.0);
}

fn conclude(index: u32, sums: vec4f) {
    inverses[index] = inverse_length(sums.x);
    biases[index] = select(NEVER, HEADROOM - args.scale, is_real(index));
}

#kernel pack
#import each
// An index is an oct of the piece. Rows are PACKED_OCTS wide; octs past d are never written, and stay 0.
var<storage, read> x: array<StoredOct>;
var<storage, read> inverses: array<f32>;
var<storage, read_write> units: array<Unit>;  // [C, PACKED_OCTS]

fn visit(at: u32) {
    let index = at / OCTS;
    var unit = Oct();
    if is_real(index) {
        unit = inverses[index] * as_oct(x[table_row(index) * OCTS + at % OCTS]);
    }
    units[index * PACKED_OCTS + args.first_oct + at % OCTS] = narrow(unit);
}

#kernel fold
#import each
// Leaves `settle` only `kept` of a pass's many splits to add: split s takes in s + kept, s + 2 kept and so on. An
// index is an oct of the kept splits.
#arg splits: u32
#arg kept: u32

var<storage, read_write> totals: array<f32>;  // [splits, C]
var<storage, read_write> sums: array<StoredOct>;    // [splits, C, PACKED_OCTS]

fn visit(at: u32) {
    let row = at / PACKED_OCTS;
    let oct = at % PACKED_OCTS;
    if !is_real(row % args.capacity) {
        return;
    }
    var sum = Oct();
    var total = 0.0;
    for (var other = row; other < args.splits * args.capacity; other += args.kept * args.capacity) {
        sum += as_oct(sums[other * PACKED_OCTS + oct]);
        if oct == 0u {
            total += totals[other];
        }
    }
    sums[at] = as_stored(sum);
    if oct == 0u {
        totals[row] = total;
    }
}

#kernel settle
#import dots
// Adds a pass's splits into the first, and finds what `backward` needs. For anchors, also adds to the loss and sets the
// biases for the table's pass. An index is a whole row of the piece, whatever the slabs.
#arg splits: u32
#arg scale: f32
#arg weight: f32      // of these anchors' loss
#arg top_weight: f32  // the largest among all the anchors that share the table
#arg stands_for: f32  // rows of the whole table for each one summed

var<storage, read> units: array<Unit>;
var<storage, read> totals: array<f32>;             // [splits, C] Σ weight
var<storage, read_write> sums: array<StoredOct>;         // [splits, C, PACKED_OCTS] Σ weight · column
var<storage, read_write> factors: array<Factors>;  // [C]
var<storage, read_write> biases: array<f32>;
var<storage, read_write> loss: array<f32>;         // [C]

const LN_2 = 0.6931471805599453;
const LEAST_TOTAL = 1e-37;  // keeps the logarithm finite should every weight vanish

fn wanted(index: u32) -> bool {
    return is_real(index);
}

fn products(index: u32, oct: u32) -> vec4f {
    let at = index * PACKED_OCTS + oct;
    var sum = as_oct(sums[at]);
    if args.splits > 1u {
        for (var split = 1u; split < args.splits; split++) {
            sum += as_oct(sums[split * args.capacity * PACKED_OCTS + at]);
        }
        sums[at] = as_stored(sum);
    }
    return vec4f(inner(sum, widen(units[at])), 0.0, 0.0, 0.0);
}

fn conclude(index: u32, along: vec4f) {
    if !is_real(index) {
        return;
    }
    let slope = step.share * args.scale * LN_2;
    #if IS_TABLE
        factors[index] = Factors(slope * args.top_weight * step.most * exp2(-HEADROOM), along.x);
    #else
        var total = LEAST_TOTAL;
        for (var split = 0u; split < args.splits; split++) {
            total += totals[split * args.capacity + index];
        }
        let log2_z = log2(total) + args.scale - HEADROOM;
        let pairs = select(f32(anchor(index).anchored), f32(step.pairs) / f32(anchor_count()), DISTINCT);
        let weight = args.weight * pairs;
        factors[index] = Factors(slope * weight / total, along.x);
        biases[index] = log2(weight / (args.top_weight * step.most)) - log2_z + HEADROOM;
        loss[index] += step.share * weight * (log2_z * LN_2 + log(args.stands_for));
    #end
}

#kernel backward
#import each
// Takes the gradient back through the normalisation. An index is an oct of the piece. Overwrites, or adds.
#arg add: u32

var<storage, read> units: array<Unit>;
var<storage, read> inverses: array<f32>;
var<storage, read> sums: array<StoredOct>;
var<storage, read> factors: array<Factors>;
var<storage, read_write> gradient: array<StoredOct>;  // [N, OCTS]

fn visit(at: u32) {
    let index = at / OCTS;
    if is_real(index) {
        let packed = index * PACKED_OCTS + args.first_oct + at % OCTS;
        let factor = factors[index];
        var value = inverses[index] * factor.slope * (as_oct(sums[packed]) - factor.along * widen(units[packed]));
        let place = table_row(index) * OCTS + at % OCTS;
        if args.add != 0u {
            value += as_oct(gradient[place]);
        }
        gradient[place] = as_stored(value);
    }
}
