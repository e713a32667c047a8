// The layout of a list of entries by row, which ops/segments.rs builds. Everything in it is four words long: the
// Counts, then the tasks, with chunks first and other heavy ones next; then the merges; then the entries.

var<storage, read> list: array<vec4u>;

const FIRST_TASK = 1u;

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

fn as_task(words: vec4u) -> Task {
    return Task(words.x, words.y, words.z, words.w);
}
