// Each user's k best items by dot product, with no score matrix. Equal scores go to the lower item index.
// C users in a piece; rows are QUADS wide. So that few users still fill the device, the items are cut into splits, each
// with heaps of its own, which `merge` pours into the first.
//
// Switches:
//   TRANSPOSED  `pack` lays rows side by side, as `select` reads its users.
//   STAGED      `select` copies items to workgroup memory, SPAN quads of each at a time.

#import common

#arg users: u32  // C
#arg k: u32
#arg splits: u32

// The root of a heap is its worst entry. An entry is (score bits, item) XOR BLANK, so that zeros are an empty heap.
var<storage, read_write> heaps: array<vec2u>;  // [splits, k, C]

const NO_ITEM = 0xffffffffu;
const BLANK = vec2u(0xff7fffffu, NO_ITEM);  // the lowest finite score

struct Entry {
    score: f32,
    item: u32,
}

fn as_entry(stored: vec2u) -> Entry {
    let words = stored ^ BLANK;
    return Entry(bitcast<f32>(words.x), words.y);
}

fn as_heaped(entry: Entry) -> vec2u {
    return vec2u(bitcast<u32>(entry.score), entry.item) ^ BLANK;
}

fn is_worse(a: Entry, b: Entry) -> bool {
    return a.score < b.score || (a.score == b.score && a.item > b.item);
}

// Where the root of a user's heap is. Its other entries follow, C apart.
fn heap_of(split: u32, user: u32) -> u32 {
    return split * args.k * args.users + user;
}

// Replaces the root, and returns the new one.
fn replace_worst(heap: u32, entry: Entry) -> Entry {
    var at = 0u;
    for (var child = 1u; child < args.k; child = 2u * at + 1u) {
        let left = heaps[child * args.users + heap];
        let right = heaps[min(child + 1u, args.k - 1u) * args.users + heap];
        let goes_right = is_worse(as_entry(right), as_entry(left));
        let worse = select(left, right, goes_right);
        if !is_worse(as_entry(worse), entry) {
            break;
        }
        heaps[at * args.users + heap] = worse;
        at = child + u32(goes_right);
    }
    heaps[at * args.users + heap] = as_heaped(entry);
    return as_entry(heaps[heap]);
}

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
#import groups
// A thread owns a user, and scores its split of a window of items 32 at a time.
#arg piece_item: u32  // the first item in `items`
#arg first_item: u32  // the window; it starts at a multiple of 32
#arg end_item: u32

var<storage, read> users: array<vec4f>;        // [QUADS, C]
var<storage, read> items: array<vec4f>;        // [a multiple of 32, QUADS]
var<storage, read> hidden: array<u32>;         // C + 1 offsets into itself, then each user's sorted hidden items
var<storage, read> allowed: array<u32>;        // [I / 32] a bit for each item that may be listed

#if STAGED
var<workgroup> staged: array<vec4f, RUN * SPAN>;
#end

// The place of the user's first hidden item from `first_item` on.
fn first_hidden(user: u32, first_item: u32) -> u32 {
    var low = hidden[user];
    var high = hidden[user + 1u];
    while low < high {
        let middle = (low + high) / 2u;
        let before = hidden[middle] < first_item;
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
    let share = ((args.end_item - args.first_item - 1u) / (args.splits * RUN) + 1u) * RUN;
    let first_item = args.first_item + group.y * share;
    let end_item = min(first_item + share, args.end_item);
    let heap = heap_of(group.y, user);
    var threshold = as_entry(heaps[heap]).score;
    let hidden_end = hidden[user + 1u];
    var cursor = first_hidden(user, first_item);
    var next_hidden = hidden_at(cursor, hidden_end);

    for (var base = first_item; base < end_item; base += RUN) {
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
                threshold = replace_worst(heap, Entry(score, base + bit)).score;
            }
        }
    }
}

#kernel merge
#import each
// An index is a user.
fn visit(user: u32) {
    var worst = as_entry(heaps[user]);
    for (var at = args.k; at < args.splits * args.k; at++) {
        let entry = as_entry(heaps[at * args.users + user]);
        if is_worse(worst, entry) {
            worst = replace_worst(user, entry);
        }
    }
}
