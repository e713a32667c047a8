// The layout of a list of entries by row, which ops/segments.rs builds. Everything in it is four words long: the
// Counts, then the tasks, with chunks first and other heavy ones next; then the merges; then the entries.

#import common

// A graph's list has a run of rows, and can find the task of each.
#arg list_first_row: u32
#arg list_end_row: u32

var<storage, read> list: array<vec4u>;
var<storage, read> slots: array<u32>;  // [its rows] the place of each one's task, or of its merge

const FIRST_TASK = 1u;
const NO_ROW = 0xffffffffu;

struct Counts {
    heavy: u32,   // tasks that are long enough for a whole workgroup
    tasks: u32,
    merges: u32,  // rows that are cut into chunks
    chunks: u32,
}

// Some entries of one row. For a merge, the range is of chunks.
struct Task {
    row: u32,
    first: u32,
    end: u32,
    payload: u32,  // a word for the kernel
}

fn list_counts() -> Counts {
    let words = list[0];
    return Counts(words.x, words.y, words.z, words.w);
}

fn slot_of(row: u32) -> u32 {
    return slots[row - args.list_first_row];
}

// The batch's selected row with this number, if there is one and this list has it.
fn selected_row(number: u32) -> u32 {
    if number >= selected_rows() {
        return NO_ROW;
    }
    let row = selection(number).row;
    return select(NO_ROW, row, args.list_first_row <= row && row < args.list_end_row);
}

fn as_task(words: vec4u) -> Task {
    return Task(words.x, words.y, words.z, words.w);
}
