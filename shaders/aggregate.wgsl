// KGCL's relation-aware aggregation, over each item's facts (r, e):
//
//   α = softmax LeakyReLU(keys[2r] · x_e + keys[2r + 1] · x_i);   x̃_i = x_i + Σ α x_e
//
// DROPOUT applies to x_i, to x_e (afresh for each fact), to α and to x̃. A VIEW keeps only some of the facts.
// F facts, sorted by item. A fact is (item, row of e, r, its own index).

#arg first_item: u32  // the row of item 0 in `x`
#arg view_keep: f32
#arg view_salt: u32
#arg keep: f32        // in 256ths
#arg salt: u32
#arg add: u32

var<storage, read> x: array<Oct>;        // [nodes, OCTS]
var<storage, read> keys: array<Oct>;     // [2R, whole rows]
var<storage, read> facts: array<vec4u>;  // [F]
var<storage, read> starts: array<u32>;   // [I + 1] each item's first fact
var<storage, read> d_out: array<Oct>;    // [I, OCTS]
var<storage, read> pulls: array<vec2f>;  // [F] α after dropout, and ∂loss / ∂logit

const ON_ITEM = 0u;
const ON_TAIL = 1u;
const ON_ALPHA = 2u;
const ON_OUT = 3u;

fn in_view(fact: u32) -> bool {
    return !VIEW || chance(salted(step.epoch_seed, args.view_salt), fact, 0u) < args.view_keep;
}

fn dropped(v: Oct, purpose: u32, key: u32, oct: u32) -> Oct {
    #if DROPOUT
    let bytes = draw_oct(salted(step.seed, args.salt + purpose), key, args.first_oct + oct);
    let kept = Oct(select(vec4f(), v[0], bytes[0] < vec4f(args.keep)), select(vec4f(), v[1], bytes[1] < vec4f(args.keep)));
    return 256.0 / args.keep * kept;
    #else
    return v;
    #end
}

fn item_vector(item: u32, oct: u32) -> Oct {
    return dropped(x[(args.first_item + item) * OCTS + oct], ON_ITEM, item, oct);
}

fn tail_vector(fact: vec4u, oct: u32) -> Oct {
    return dropped(x[fact.y * OCTS + oct], ON_TAIL, fact.w, oct);
}

fn out_gradient(item: u32, oct: u32) -> Oct {
    return dropped(d_out[item * OCTS + oct], ON_OUT, item, oct);
}

fn key(row: u32, oct: u32) -> Oct {
    return keys[row * args.row_octs + args.first_oct + oct];
}

fn leaky_slope(logit: f32) -> f32 {
    return select(0.2, 1.0, logit > 0.0);
}

#kernel logits
// Runs under dots.wgsl, over the facts.
var<storage, read_write> logits: array<f32>;  // [F] before LeakyReLU

fn wanted(index: u32) -> bool {
    return in_view(index);
}

fn products(index: u32, oct: u32) -> vec4f {
    let fact = facts[index];
    let of_tail = inner(key(2u * fact.z, oct), tail_vector(fact, oct));
    return vec4f(of_tail + inner(key(2u * fact.z + 1u, oct), item_vector(fact.x, oct)), 0.0, 0.0, 0.0);
}

fn conclude(index: u32, sums: vec4f) {
    logits[index] = sums.x;
}

#kernel softmax
// Runs under each.wgsl, over the items. Facts outside the view get α = 0.
var<storage, read> logits: array<f32>;
var<storage, read_write> alphas: array<f32>;       // [F]
var<storage, read_write> new_pulls: array<vec2f>;  // `pulls`, writable

fn activated(fact: u32) -> f32 {
    return select(-1e30, logits[fact] * leaky_slope(logits[fact]), in_view(fact));
}

fn visit(item: u32) {
    let end = starts[item + 1u];
    var top = -1e29;
    for (var fact = starts[item]; fact < end; fact++) {
        top = max(top, activated(fact));
    }
    var sum = 0.0;
    for (var fact = starts[item]; fact < end; fact++) {
        sum += exp(max(activated(fact) - top, -200.0));
    }
    for (var fact = starts[item]; fact < end; fact++) {
        var alpha = exp(max(activated(fact) - top, -200.0)) / max(sum, 1.0);
        alphas[fact] = alpha;
        #if DROPOUT
        let byte = f32(draw(salted(step.seed, args.salt + ON_ALPHA), fact, 0u) & 255u);
        alpha *= select(0.0, 256.0 / args.keep, byte < args.keep);
        #end
        new_pulls[fact] = vec2f(alpha, 0.0);
    }
}

#kernel forward
// Runs under each.wgsl, over the items' octs. Overwrites.
var<storage, read_write> out: array<Oct>;  // [I, OCTS]

fn visit(index: u32) {
    let item = index / OCTS;
    let oct = index % OCTS;
    var sum = item_vector(item, oct);
    let end = starts[item + 1u];
    for (var fact = starts[item]; fact < end; fact++) {
        let alpha = pulls[fact].x;
        if alpha != 0.0 {
            sum += alpha * tail_vector(facts[fact], oct);
        }
    }
    out[index] = dropped(sum, ON_OUT, item, oct);
}

#kernel backward_alpha
// Runs under dots.wgsl, over the facts. Leaves α · ∂loss/∂α in the second half of each pull.
var<storage, read_write> new_pulls: array<vec2f>;

fn wanted(index: u32) -> bool {
    return new_pulls[index].x != 0.0;
}

fn products(index: u32, oct: u32) -> vec4f {
    let fact = facts[index];
    return vec4f(inner(out_gradient(fact.x, oct), tail_vector(fact, oct)), 0.0, 0.0, 0.0);
}

fn conclude(index: u32, sums: vec4f) {
    new_pulls[index].y = new_pulls[index].x * sums.x;
}

#kernel backward_softmax
// Runs under each.wgsl, over the items. Turns the second half of each pull into ∂loss / ∂logit.
var<storage, read> logits: array<f32>;
var<storage, read> alphas: array<f32>;
var<storage, read_write> new_pulls: array<vec2f>;

fn visit(item: u32) {
    let end = starts[item + 1u];
    var sum = 0.0;
    for (var fact = starts[item]; fact < end; fact++) {
        sum += new_pulls[fact].y;
    }
    for (var fact = starts[item]; fact < end; fact++) {
        new_pulls[fact].y = (new_pulls[fact].y - alphas[fact] * sum) * leaky_slope(logits[fact]);
    }
}

#kernel backward_tails
// Runs under segments.wgsl, over the facts that end at each item or entity. Overwrites, or adds.
var<storage, read_write> gradient: array<Oct>;  // [nodes, OCTS]

fn wanted(row: u32) -> bool {
    return true;
}

fn term(fact: vec4u, row: u32, oct: u32) -> Oct {
    if !in_view(fact.w) {
        return Oct();
    }
    let pull = pulls[fact.w];
    var sum = pull.y * key(2u * fact.z, oct);
    if pull.x != 0.0 {
        sum += pull.x * out_gradient(fact.x, oct);
    }
    return dropped(sum, ON_TAIL, fact.w, oct);
}

fn finish(task: vec4u, oct: u32, sum: Oct) {
    if args.add == 0u {
        gradient[task.x * OCTS + oct] = sum;
    } else if task.y < task.z {
        gradient[task.x * OCTS + oct] += sum;
    }
}

#kernel backward_items
// Runs under each.wgsl, over the items' octs. Adds.
var<storage, read_write> gradient: array<Oct>;

fn visit(index: u32) {
    let item = index / OCTS;
    let oct = index % OCTS;
    var sum = out_gradient(item, oct);
    let end = starts[item + 1u];
    for (var fact = starts[item]; fact < end; fact++) {
        let pull = pulls[fact].y;
        if pull != 0.0 {
            sum += pull * key(2u * facts[fact].z + 1u, oct);
        }
    }
    gradient[args.first_item * OCTS + index] += dropped(sum, ON_ITEM, item, oct);
}

#kernel backward_keys
// Runs under segments.wgsl, over the facts that use each key. Overwrites, or adds.
var<storage, read_write> gradient: array<Oct>;  // [2R, whole rows]

fn wanted(row: u32) -> bool {
    return true;
}

fn term(fact: vec4u, row: u32, oct: u32) -> Oct {
    if !in_view(fact.w) {
        return Oct();
    }
    if row % 2u == 0u {
        return pulls[fact.w].y * tail_vector(fact, oct);
    }
    return pulls[fact.w].y * item_vector(fact.x, oct);
}

fn finish(task: vec4u, oct: u32, sum: Oct) {
    let at = task.x * args.row_octs + args.first_oct + oct;
    if args.add == 0u {
        gradient[at] = sum;
    } else {
        gradient[at] += sum;
    }
}
