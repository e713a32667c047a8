// KGCL's relation-aware aggregation, over each item's facts (r, e):
//
//   α = softmax LeakyReLU(keys[2r] · x_e + keys[2r + 1] · x_i);   x̃_i = x_i + Σ α x_e
//
// There are F facts, sorted by item.
//
// Switches:
//   DROPOUT  Dropout applies to x_i, to x_e (afresh for each fact), to α and to x̃.
//   VIEW     Only some of the facts are kept, by a draw from the epoch's seed.

#import common

#arg first_item: u32  // the row of item 0 in `x`
#arg view_keep: f32
#arg view_salt: u32
#arg keep: f32        // in 256ths
#arg salt: u32
#arg add: u32

struct Fact {
    item: u32,
    tail: u32,      // the row of e in `x`
    relation: u32,
    index: u32,     // the fact's own place
}

// How strongly a fact draws on its tail, and how much the loss wants that changed.
struct Pull {
    alpha: f32,  // after dropout
    slope: f32,  // ∂loss / ∂logit
}

var<storage, read> x: array<StoredOct>;        // [nodes, OCTS]
var<storage, read> keys: array<StoredOct>;     // [2R, whole rows]
var<storage, read> facts: array<vec4u>;  // [F] a Fact each
var<storage, read> d_out: array<StoredOct>;    // [I, OCTS]
var<storage, read> pulls: array<Pull>;   // [F]

const LEAKY_SLOPE = 0.2;

// Each use of dropout has its own salt.
const ON_ITEM = 0u;
const ON_TAIL = 1u;
const ON_ALPHA = 2u;
const ON_OUT = 3u;

fn as_fact(words: vec4u) -> Fact {
    return Fact(words.x, words.y, words.z, words.w);
}

fn in_view(fact: u32) -> bool {
    return !VIEW || chance(salted(step.epoch_seed, args.view_salt), fact, 0u) < args.view_keep;
}

fn dropped(v: Oct, purpose: u32, key: u32, oct: u32) -> Oct {
    #if DROPOUT
        let bytes = draw_oct(salted(step.seed, args.salt + purpose), key, args.first_oct + oct);
        let keep = vec4f(args.keep);
        let kept = Oct(select(vec4f(), v[0], bytes[0] < keep), select(vec4f(), v[1], bytes[1] < keep));
        return 256.0 / args.keep * kept;
    #else
        return v;
    #end
}

fn item_vector(item: u32, oct: u32) -> Oct {
    return dropped(as_oct(x[(args.first_item + item) * OCTS + oct]), ON_ITEM, item, oct);
}

fn tail_vector(fact: Fact, oct: u32) -> Oct {
    return dropped(as_oct(x[fact.tail * OCTS + oct]), ON_TAIL, fact.index, oct);
}

fn out_gradient(item: u32, oct: u32) -> Oct {
    return dropped(as_oct(d_out[item * OCTS + oct]), ON_OUT, item, oct);
}

fn key(row: u32, oct: u32) -> Oct {
    return as_oct(keys[row * args.row_octs + args.first_oct + oct]);
}

fn leaky_slope(logit: f32) -> f32 {
    return select(LEAKY_SLOPE, 1.0, logit > 0.0);
}

#kernel logits
#import dots
// An index is a fact.
var<storage, read_write> logits: array<f32>;  // [F] before LeakyReLU

fn wanted(index: u32) -> bool {
    return in_view(index);
}

fn products(index: u32, oct: u32) -> vec4f {
    let fact = as_fact(facts[index]);
    let of_tail = inner(key(2u * fact.relation, oct), tail_vector(fact, oct));
    return vec4f(of_tail + inner(key(2u * fact.relation + 1u, oct), item_vector(fact.item, oct)), 0.0, 0.0, 0.0);
}

fn conclude(index: u32, sums: vec4f) {
    logits[index] = sums.x;
}

#kernel softmax
#import walks
// A task is an item. Facts outside the view get α = 0.
var<storage, read> logits: array<f32>;
var<storage, read_write> alphas: array<f32>;       // [F]
var<storage, read_write> new_pulls: array<Pull>;   // `pulls`, writable

// Metal's fast math has no infinities, so these stand in for them. The largest logit starts above LEFT_OUT, so that an
// item with no fact in the view gives every fact a weight of 0.
const LEFT_OUT = -1e30;
const BELOW_ANY_LOGIT = -1e29;
const UNDERFLOWS = -200.0;  // exp of this is 0

fn activated(fact: u32) -> f32 {
    return select(LEFT_OUT, logits[fact] * leaky_slope(logits[fact]), in_view(fact));
}

fn visit(walk: Walk) {
    var top = BELOW_ANY_LOGIT;
    for (var fact = walk.first; fact < walk.end; fact += walk.stride) {
        top = max(top, activated(fact));
    }
    top = largest_over(walk, top);
    var sum = 0.0;
    for (var fact = walk.first; fact < walk.end; fact += walk.stride) {
        sum += exp(max(activated(fact) - top, UNDERFLOWS));
    }
    sum = sum_over(walk, sum);
    for (var fact = walk.first; fact < walk.end; fact += walk.stride) {
        var alpha = exp(max(activated(fact) - top, UNDERFLOWS)) / max(sum, 1.0);
        alphas[fact] = alpha;
        #if DROPOUT
            let byte = f32(draw(salted(step.seed, args.salt + ON_ALPHA), fact, 0u) & 255u);
            alpha *= select(0.0, 256.0 / args.keep, byte < args.keep);
        #end
        new_pulls[fact] = Pull(alpha, 0.0);
    }
}

#kernel forward
#import segments
// Sums over each item's facts. Overwrites.
var<storage, read_write> out: array<StoredOct>;  // [I, OCTS]

fn term(entry: vec4u, item: u32, oct: u32) -> Oct {
    let fact = as_fact(entry);
    let alpha = pulls[fact.index].alpha;
    if alpha == 0.0 {
        return Oct();
    }
    return alpha * tail_vector(fact, oct);
}

fn finish(task: Task, oct: u32, sum: Oct) {
    out[task.row * OCTS + oct] = as_stored(dropped(item_vector(task.row, oct) + sum, ON_OUT, task.row, oct));
}

#kernel backward_alpha
#import dots
// An index is a fact. Leaves α · ∂loss/∂α in each pull's slope.
var<storage, read_write> new_pulls: array<Pull>;

fn wanted(index: u32) -> bool {
    return new_pulls[index].alpha != 0.0;
}

fn products(index: u32, oct: u32) -> vec4f {
    let fact = as_fact(facts[index]);
    return vec4f(inner(out_gradient(fact.item, oct), tail_vector(fact, oct)), 0.0, 0.0, 0.0);
}

fn conclude(index: u32, sums: vec4f) {
    new_pulls[index].slope = new_pulls[index].alpha * sums.x;
}

#kernel backward_softmax
#import walks
// A task is an item. Turns each pull's slope into ∂loss / ∂logit.
var<storage, read> logits: array<f32>;
var<storage, read> alphas: array<f32>;
var<storage, read_write> new_pulls: array<Pull>;

fn visit(walk: Walk) {
    var sum = 0.0;
    for (var fact = walk.first; fact < walk.end; fact += walk.stride) {
        sum += new_pulls[fact].slope;
    }
    sum = sum_over(walk, sum);
    for (var fact = walk.first; fact < walk.end; fact += walk.stride) {
        new_pulls[fact].slope = (new_pulls[fact].slope - alphas[fact] * sum) * leaky_slope(logits[fact]);
    }
}

#kernel backward_tails
#import segments
// Sums over the facts that end at each item or entity. Overwrites, or adds.
var<storage, read_write> gradient: array<StoredOct>;  // [nodes, OCTS]

fn term(entry: vec4u, row: u32, oct: u32) -> Oct {
    let fact = as_fact(entry);
    if !in_view(fact.index) {
        return Oct();
    }
    let pull = pulls[fact.index];
    var sum = pull.slope * key(2u * fact.relation, oct);
    if pull.alpha != 0.0 {
        sum += pull.alpha * out_gradient(fact.item, oct);
    }
    return dropped(sum, ON_TAIL, fact.index, oct);
}

fn finish(task: Task, oct: u32, sum: Oct) {
    if args.add == 0u {
        gradient[task.row * OCTS + oct] = as_stored(sum);
    } else if task.first < task.end {
        gradient[task.row * OCTS + oct] = plus(gradient[task.row * OCTS + oct], sum);
    }
}

#kernel backward_items
#import segments
// Sums over each item's facts. Adds.
var<storage, read_write> gradient: array<StoredOct>;

fn term(entry: vec4u, item: u32, oct: u32) -> Oct {
    let fact = as_fact(entry);
    let slope = pulls[fact.index].slope;
    if slope == 0.0 {
        return Oct();
    }
    return slope * key(2u * fact.relation + 1u, oct);
}

fn finish(task: Task, oct: u32, sum: Oct) {
    let at = (args.first_item + task.row) * OCTS + oct;
    gradient[at] = plus(gradient[at], dropped(out_gradient(task.row, oct) + sum, ON_ITEM, task.row, oct));
}

#kernel backward_keys
#import segments
// Sums over the facts that use each key. Overwrites, or adds.
var<storage, read_write> gradient: array<StoredOct>;  // [2R, whole rows]

fn term(entry: vec4u, row: u32, oct: u32) -> Oct {
    let fact = as_fact(entry);
    if !in_view(fact.index) {
        return Oct();
    }
    if row % 2u == 0u {
        return pulls[fact.index].slope * tail_vector(fact, oct);
    }
    return pulls[fact.index].slope * item_vector(fact.item, oct);
}

fn finish(task: Task, oct: u32, sum: Oct) {
    let at = task.row * args.row_octs + args.first_oct + oct;
    if args.add == 0u {
        gradient[at] = as_stored(sum);
    } else {
        gradient[at] = plus(gradient[at], sum);
    }
}
