// What every kernel imports: octs, the step, the rows that its batch selects, and random draws.
//
// Shapes: U users, I items, N = U + I nodes, B pairs in a batch, d values in a row. A table's rows are users, then
// items, then entities. Rows are handled in octs of 8 values, and a kernel sees one slab of a table: OCTS of each
// row's octs, starting at `args.first_oct`.
//
// Switches:
//   LONG_WORDS  Tables are moved in 64-bit words. Lavapipe takes as long over a short word as over a long one.

alias Oct = mat2x4f;

// A table may be declared as an array of either Oct or StoredOct. They are the same bytes, but the second is faster.
#if LONG_WORDS
alias StoredOct = vec4<u64>;
alias StoredWords = vec2<u64>;

fn as_words(stored: StoredWords) -> vec4u {
    return vec4u(vec2u(stored), vec2u(stored >> vec2u(32u))).xzyw;
}

fn as_stored_words(words: vec4u) -> StoredWords {
    return StoredWords(words.xz) | (StoredWords(words.yw) << vec2u(32u));
}

fn first_word(stored: StoredOct) -> u32 {
    return u32(stored.x);
}

fn as_oct(stored: StoredOct) -> Oct {
    return Oct(bitcast<vec4f>(as_words(stored.xy)), bitcast<vec4f>(as_words(stored.zw)));
}

fn as_stored(v: Oct) -> StoredOct {
    return StoredOct(as_stored_words(bitcast<vec4u>(v[0])), as_stored_words(bitcast<vec4u>(v[1])));
}
#else
alias StoredOct = Oct;
alias StoredWords = vec4u;

fn as_words(stored: StoredWords) -> vec4u {
    return stored;
}

fn as_stored_words(words: vec4u) -> StoredWords {
    return words;
}

fn first_word(stored: StoredOct) -> u32 {
    return bitcast<u32>(stored[0].x);
}

fn as_oct(stored: StoredOct) -> Oct {
    return stored;
}

fn as_stored(v: Oct) -> StoredOct {
    return v;
}
#end

fn plus(stored: StoredOct, v: Oct) -> StoredOct {
    return as_stored(as_oct(stored) + v);
}

#arg first_oct: u32
#arg row_octs: u32

// What changes from step to step. Pairs of values are (users, items). Mirrored by `Step` in ops/batch.rs.
struct Step {
    seed: u32,
    epoch_seed: u32,
    stamp: u32,             // distinct for every step, and never 0
    pairs: u32,             // B
    anchors: vec2u,         // distinct rows among the batch's positive pairs
    selected: vec2u,        // the anchors, then the negatives drawn for BPR and InfoNCE
    most: f32,              // the most pairs that share an anchor
    share: f32,             // 1 / B
    adam: vec2f,            // step size, and 1/√(bias correction)
    second_adam: vec2f,     // the same for the rows that an auxiliary pass moves too
    spare: vec2u,
}
var<uniform> step: Step;

var<storage, read> marks: array<u32>;       // [N + 1] the stamp of the last step that selected each row
var<storage, read> selected: array<vec4u>;  // [≤ N] a Selection for each selected row, users first

struct Selection {
    row: u32,
    anchored: u32,  // the pairs of which it is the user or the positive item
    uses: u32,      // the times that it is in the batch, as a negative item too
}

fn selection(place: u32) -> Selection {
    let words = selected[place];
    return Selection(words.x, words.y, words.z);
}

fn selected_rows() -> u32 {
    return step.selected.x + step.selected.y;
}

fn is_selected(row: u32) -> bool {
    return marks[row] == step.stamp;
}

fn times(a: Oct, b: Oct) -> Oct {
    return Oct(a[0] * b[0], a[1] * b[1]);
}

fn inner(a: Oct, b: Oct) -> f32 {
    return dot(a[0], b[0]) + dot(a[1], b[1]);
}

// The squared length below which a vector has no direction.
const TOO_SHORT = 1e-16;

// A vector too short to have a direction gets 0: its cosines are 0, and so are their gradients.
fn inverse_length(squared: f32) -> f32 {
    return select(inverseSqrt(max(squared, TOO_SHORT)), 0.0, squared < TOO_SHORT);
}

// Random bits for four keys. Every draw is a function of its key and a seed, so a backward pass recomputes its masks.
fn draw4(seed: u32, a: vec4u, b: vec4u) -> vec4u {
    var x = (a * 0x9e3779b1u + b * 0x85ebca77u) ^ vec4u(seed);
    x = (x ^ (x >> vec4u(16u))) * 0x7feb352du;
    x = (x ^ (x >> vec4u(15u))) * 0x846ca68bu;
    return x ^ (x >> vec4u(16u));
}

fn draw(seed: u32, a: u32, b: u32) -> u32 {
    return draw4(seed, vec4u(a), vec4u(b)).x;
}

// An independent seed for each use of randomness.
fn salted(seed: u32, salt: u32) -> u32 {
    return draw(seed, salt, 1u);
}

// Uniform in [0, 1).
fn uniform4(bits: vec4u) -> vec4f {
    return vec4f(bits >> vec4u(8u)) / 16777216.0;
}

fn chance(seed: u32, a: u32, b: u32) -> f32 {
    return uniform4(vec4u(draw(seed, a, b))).x;
}

// Eight whole numbers from 0 to 255, for the oct numbered `oct` in a whole row.
fn draw_oct(seed: u32, key: u32, oct: u32) -> Oct {
    let bits = draw4(seed, vec4u(key), 2u * oct + vec4u(0u, 1u, 0u, 0u));
    let shifts = vec4u(0u, 8u, 16u, 24u);
    return Oct(vec4f((bits.xxxx >> shifts) & vec4u(255u)), vec4f((bits.yyyy >> shifts) & vec4u(255u)));
}
