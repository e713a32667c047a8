// Each user's k best items by dot product, with no score matrix. Equal scores go to the lower item index.
// C users in a piece; rows are QUADS wide.
//
// Switches:
//   TRANSPOSED  `pack` lays rows side by side, as `select` reads its users.
//   STAGED      `select` copies items to workgroup memory, SPAN quads of each at a time.

#import common

#kernel pack
#import each
// Copies rows of a slab into a piece with whole rows. A thread owns a quad.
#arg rows: u32

var<storage, read> x: array<vec4f>;             // [N, 2 · OCTS]
var<storage, read> sources: array<u32>;         // [rows] the row of x that each row of the piece copies
var<storage, read_write> packed: array<vec4f>;  // [rows, QUADS] or [QUADS, rows]

fn visit(index: u32) {
    let row = index / (2u * OCTS);
    let column = index % (2u * OCTS);
    let quad = 2u * args.first_oct + column;
    packed[select(row * QUADS + quad, quad * args.rows + row, TRANSPOSED)] = x[sources[row] * 2u * OCTS + column];
}

#kernel select
// A thread owns a user, scores a window of items 32 at a time, and keeps the best in a heap whose root is the worst.
#arg users: u32       // C
#arg k: u32
#arg piece_item: u32  // the first item in `items`
#arg first_item: u32  // the window; it starts at a multiple of 32
#arg end_item: u32

var<storage, read> users: array<vec4f>;        // [QUADS, C]
var<storage, read> items: array<vec4f>;        // [a multiple of 32, QUADS]
var<storage, read> hidden: array<u32>;         // C + 1 offsets into itself, then each user's sorted hidden items
var<storage, read> allowed: array<u32>;        // [I / 32] a bit for each item that may be listed
var<storage, read_write> heaps: array<vec2u>;  // [k, C] (score bits, item) XOR BLANK, so that zeros are an empty heap

const NO_ITEM = 0xffffffffu;
const BLANK = vec2u(0xff7fffffu, NO_ITEM);  // the lowest finite score

#if STAGED
var<workgroup> staged: array<vec4f, RUN * SPAN>;
#end

struct Entry {
    score: f32,
    item: u32,
}

fn as_entry(stored: vec2u) -> Entry {
    let words = stored ^ BLANK;
    return Entry(bitcast<f32>(words.x), words.y);
}

fn as_stored(entry: Entry) -> vec2u {
    return vec2u(bitcast<u32>(entry.score), entry.item) ^ BLANK;
}

fn is_worse(a: Entry, b: Entry) -> bool {
    return a.score < b.score || (a.score == b.score && a.item > b.item);
}

// Replaces the root, and returns the new root's score.
fn replace_worst(user: u32, entry: Entry) -> f32 {
    var at = 0u;
    for (var child = 1u; child < args.k; child = 2u * at + 1u) {
        let left = heaps[child * args.users + user];
        let right = heaps[min(child + 1u, args.k - 1u) * args.users + user];
        let goes_right = is_worse(as_entry(right), as_entry(left));
        let worse = select(left, right, goes_right);
        if !is_worse(as_entry(worse), entry) {
            break;
        }
        heaps[at * args.users + user] = worse;
        at = child + u32(goes_right);
    }
    heaps[at * args.users + user] = as_stored(entry);
    return as_entry(heaps[user]).score;
}

// The place of the user's first hidden item in or after the window.
fn first_hidden(user: u32) -> u32 {
    var low = hidden[user];
    var high = hidden[user + 1u];
    while low < high {
        let middle = (low + high) / 2u;
        let before = hidden[middle] < args.first_item;
        low = select(low, middle + 1u, before);
        high = select(middle, high, before);
    }
    return low;
}

fn hidden_at(at: u32, end: u32) -> u32 {
    return select(NO_ITEM, hidden[min(at, end - 1u)], at < end);
}

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let inside = group_index(group) * THREADS + thread < args.users;
    let user = min(group_index(group) * THREADS + thread, args.users - 1u);
    var threshold = as_entry(heaps[user]).score;
    let hidden_end = hidden[user + 1u];
    var cursor = first_hidden(user);
    var next_hidden = hidden_at(cursor, hidden_end);

    for (var base = args.first_item; base < args.end_item; base += RUN) {
        let first = (base - args.piece_item) * QUADS;
        var scores: array<f32, RUN>;
        #unroll c RUN
            scores[c] = 0.0;
        #end
        for (var span = 0u; span < QUADS; span += SPAN) {
            #if STAGED
                workgroupBarrier();
                for (var at = thread; at < RUN * SPAN; at += THREADS) {
                    staged[at] = items[first + at / SPAN * QUADS + min(span + at % SPAN, QUADS - 1u)];
                }
                workgroupBarrier();
            #end
            for (var quad = span; quad < min(span + SPAN, QUADS); quad++) {
                let mine = users[quad * args.users + user];
                #unroll c RUN
                    #if STAGED
                        let other = staged[c * SPAN + quad - span];
                    #else
                        let other = items[first + c * QUADS + quad];
                    #end
                    let halfway = fma(mine.y, other.y, fma(mine.x, other.x, scores[c]));
                    scores[c] = fma(mine.w, other.w, fma(mine.z, other.z, halfway));
                #end
            }
        }

        var candidates = 0u;
        #unroll c RUN
            candidates |= u32(scores[c] > threshold) << c;
        #end
        candidates &= select(0u, allowed[base / RUN], inside);
        while next_hidden < base + RUN {
            candidates &= ~(1u << (next_hidden - base));
            cursor++;
            next_hidden = hidden_at(cursor, hidden_end);
        }
        for (; candidates != 0u; candidates &= candidates - 1u) {
            // Indexing by a variable would push the scores out of registers.
            let bit = firstTrailingBit(candidates);
            var score = 0.0;
            #unroll c RUN
                score = select(score, scores[c], bit == c);
            #end
            if score > threshold {
                threshold = replace_worst(user, Entry(score, base + bit));
            }
        }
    }
}
