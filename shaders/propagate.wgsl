// One layer of Xˡ⁺¹ = Â Xˡ, where Â[a, b] = scale[a] · scale[b] on the graph's edges.
//
// Between layers a row is carried already multiplied by its scale, so edges need no weights. Sums are f32. Â is
// symmetric, so the backward pass is the same sum with another ending.
//
// An entry is four neighbours, padded with N, whose carried row is always zero. A task's payload is its row's scale.
//
// Switches:
//   HALF            Rows are carried as bfloat16, whose range spares gradients any loss scaling.
//   START           This dispatch opens a chain of layers. It sums nothing, so an index is an oct of a row.
//   NEXT            Another dispatch follows, so the row is carried.
//   DROPOUT         Edges are dropped, by a draw from the step's seed.
//   NOISE           Rows get XSimGCL's noise.
//   TO_SELECTED     Only the batch's selected rows are computed.
//   FROM_SELECTED   The previous dispatch computed only those, and the others count as zero.
//   OWN_ITEMS       Layer 0 takes its items from a table of their own.
//   LAYER           This layer is stored; backward, it has a gradient of its own.
//   LAYER_SELECTED  That gradient exists only at the selected rows.
//   TOTAL           The total has a gradient.
//   TOTAL_SELECTED  The total, or its gradient, exists only at the selected rows.

#import common
#import lists

#arg users: u32
#arg nodes: u32
#arg weight: f32  // this layer's share of the total
#arg keep: f32    // the chance that an edge survives DROPOUT
#arg salt: u32

#if HALF
alias Carried = StoredWords;

const SIGN = vec4u(0x80000000u);
const QUIET_NAN = vec4u(0x7fc00000u);
const UPPER_HALF = vec4u(0xffff0000u);
const ROUNDING = 0x8000u;

fn widen(carried: Carried) -> Oct {
    let v = as_words(carried);
    return Oct(bitcast<vec4f>(v << vec4u(16u)), bitcast<vec4f>(v & UPPER_HALF));
}

fn narrow(v: Oct) -> Carried {
    // A NaN with every bit set would round up into zero, and hide a divergence.
    let low = min(bitcast<vec4u>(v[0]), (bitcast<vec4u>(v[0]) & SIGN) | QUIET_NAN);
    let high = min(bitcast<vec4u>(v[1]), (bitcast<vec4u>(v[1]) & SIGN) | QUIET_NAN);
    return as_stored_words(((low + ROUNDING) >> vec4u(16u)) | ((high + ROUNDING) & UPPER_HALF));
}
#else
alias Carried = StoredOct;

fn widen(carried: Carried) -> Oct {
    return as_oct(carried);
}

fn narrow(v: Oct) -> Carried {
    return as_stored(v);
}
#end

var<storage, read> previous: array<Carried>;    // [N + 1, OCTS]
var<storage, read_write> next: array<Carried>;  // [N + 1, OCTS]

#if START
#import each

fn visit(index: u32) {
    #if TO_SELECTED
        let row = selected_row(index / OCTS);
    #else
        let row = args.list_first_row + index / OCTS;
    #end
    if row != NO_ROW {
        finish(as_task(list[FIRST_TASK + slot_of(row)]), index % OCTS, Oct());
    }
}
#else
#import segments

fn neighbour(row: u32, oct: u32) -> Oct {
    return widen(previous[row * OCTS + oct]);
}

// In rising order, so that every N comes last.
fn sorted(v: vec4u) -> vec4u {
    let low = min(v.xz, v.yw);
    let high = max(v.xz, v.yw);
    let middle = vec2u(max(low.x, low.y), min(high.x, high.y));
    return vec4u(min(low.x, low.y), min(middle.x, middle.y), max(middle.x, middle.y), max(high.x, high.y));
}

fn term(entry: vec4u, row: u32, oct: u32) -> Oct {
    var others = entry;
    #if DROPOUT
        // Keyed on (user, item) whichever end is summing, which keeps Â symmetric.
        let bits = draw4(salted(step.seed, args.salt), min(entry, vec4u(row)), max(entry, vec4u(row)));
        others = select(vec4u(args.nodes), others, uniform4(bits) < vec4f(args.keep));
    #end
    #if FROM_SELECTED
        let live = vec4(is_selected(entry.x), is_selected(entry.y), is_selected(entry.z), is_selected(entry.w));
        others = sorted(select(vec4u(args.nodes), others, live));
        var sum = Oct();
        #unroll k ENTRY
            if others[k] != args.nodes {
                sum += neighbour(others[k], oct);
            }
        #end
        return sum;
    #else
        // Without a branch, an entry's four loads are in flight together.
        let first_two = neighbour(others.x, oct) + neighbour(others.y, oct);
        return first_two + neighbour(others.z, oct) + neighbour(others.w, oct);
    #end
}
#end

#kernel forward
#if NOISE
#import perturb
#end
// Overwrites this LAYER and the carry for the NEXT, where asked. The total is overwritten at the START, then added to.
var<storage, read> nodes: array<StoredOct>;        // [≥ N, OCTS]
var<storage, read> items: array<StoredOct>;        // [I, OCTS] if there are OWN_ITEMS, these stand in for the item rows
var<storage, read_write> layer: array<StoredOct>;  // [N, OCTS]
var<storage, read_write> total: array<StoredOct>;  // [N, OCTS]

fn start(row: u32, oct: u32) -> Oct {
    #if OWN_ITEMS
        if row >= args.users {
            return as_oct(items[(row - args.users) * OCTS + oct]);
        }
    #end
    return as_oct(nodes[row * OCTS + oct]);
}

#if START
fn touch(index: u32) -> u32 {
    let row = args.list_first_row + index / OCTS;
    let values = start(row, index % OCTS) + widen(next[row * OCTS + index % OCTS]);
    return list[FIRST_TASK + slot_of(row)].x ^ bitcast<u32>(values[0].x);
}
#end

fn finish(task: Task, oct: u32, sum: Oct) {
    let at = task.row * OCTS + oct;
    let scale = bitcast<f32>(task.payload);
    #if START
        var value = start(task.row, oct);
    #else
        var value = scale / args.keep * sum;
    #end
    #if NOISE
        value = perturb(value, task.row, oct);
    #end
    #if NEXT
        next[at] = narrow(scale * value);
    #end
    #if LAYER
        layer[at] = as_stored(value);
    #end
    #if TOTAL_SELECTED
        if !is_selected(task.row) {
            return;
        }
    #end
    #if START
        total[at] = as_stored(args.weight * value);
    #else
        total[at] = plus(total[at], args.weight * value);
    #end
}

#kernel backward
// Horner's rule: ∂Xˡ = Â ∂Xˡ⁺¹ + weight · ∂total + the layer's own gradient. Either may exist only at the selected
// rows. Overwrites the carry for the NEXT layer down; at layer 0, writes the input's gradient.
#arg add_nodes: u32  // whether to add to the input's gradient rather than overwrite it
#arg add_items: u32

var<storage, read> d_total: array<StoredOct>;        // [N, OCTS]
var<storage, read> d_layer: array<StoredOct>;        // [N, OCTS]
var<storage, read_write> d_nodes: array<StoredOct>;  // [≥ N, OCTS]
var<storage, read_write> d_items: array<StoredOct>;  // [I, OCTS]

fn finish(task: Task, oct: u32, sum: Oct) {
    let at = task.row * OCTS + oct;
    let scale = bitcast<f32>(task.payload);
    var value = scale / args.keep * sum;
    #if TOTAL
        if !TOTAL_SELECTED || is_selected(task.row) {
            value += args.weight * as_oct(d_total[at]);
        }
    #end
    #if LAYER
        if !LAYER_SELECTED || is_selected(task.row) {
            value += as_oct(d_layer[at]);
        }
    #end
    #if NEXT
        next[at] = narrow(scale * value);
    #else
        #if OWN_ITEMS
            if task.row >= args.users {
                if args.add_items != 0u {
                    value += as_oct(d_items[at - args.users * OCTS]);
                }
                d_items[at - args.users * OCTS] = as_stored(value);
                return;
            }
        #end
        if args.add_nodes != 0u {
            value += as_oct(d_nodes[at]);
        }
        d_nodes[at] = as_stored(value);
    #end
}
