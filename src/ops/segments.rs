//! Lists of entries by row, laid out for `lists.wgsl`, and the frames that run over them.

use std::cmp::Reverse;
use std::ops::Range;

use super::Tape;
use super::frames::{lanes, threads};
use super::table::{OCT_BYTES, Slab};
use crate::gpu::{Buffer, Dispatch, Profile};

/// Four words: a header, task or entry.
pub type Quad = [u32; 4];

/// A task with more entries than this gets a whole workgroup.
const LIGHT: usize = 16;
/// A row with more entries than this is usually cut into chunks. Together with the data limits, this keeps every loop
/// far below the 65,535 iterations after which older lavapipe silently stops.
pub const CHUNK: usize = 512;
/// Threads in a workgroup on a CPU, where one heavy task's workgroup can be much of a dispatch.
const THREADS_ON_CPU: usize = 16;
/// The octs that a thread of a propagation sums on a CPU. More would not fit its registers.
const LONG_SPAN: usize = 8;
/// The same for other sums, which have less work to repay the time that each oct takes to compile.
const SHORT_SPAN: usize = 2;
/// Threads in a workgroup of `walks.wgsl`, each of which adds up all the others' shares.
const WALKERS: usize = 64;

/// A row, how many entries it has, and a word for its kernel.
#[derive(Clone, Copy)]
pub struct Segment {
    pub row: u32,
    pub entries: u32,
    pub payload: u32,
}

/// The most quads that a list takes.
pub fn list_size(rows: usize, entries: usize) -> usize {
    1 + rows + entries + 2 * (entries / CHUNK)
}

fn length(task: &Quad) -> usize {
    (task[2] - task[1]) as usize
}

/// Lays a list out, in chunks of at least [`CHUNK`]. `entries` holds each segment's entries in turn.
pub fn lay_out(chunk: usize, segments: &[Segment], entries: impl Iterator<Item = Quad>) -> Vec<Quad> {
    let (mut chunks, mut tasks, mut merges) = (Vec::new(), Vec::with_capacity(segments.len()), Vec::new());
    let (mut first, most) = (0, chunk as u32);
    for &Segment { row, entries, payload } in segments {
        let end = first + entries;
        if entries > most {
            merges.push([row, chunks.len() as u32, chunks.len() as u32 + entries.div_ceil(most), payload]);
            chunks.extend((first..end).step_by(chunk).map(|at| [row, at, end.min(at + most), payload]));
        } else {
            tasks.push([row, first, end, payload]);
        }
        first = end;
    }
    // Teams that run in lockstep then have equal work, and the longest tasks start first.
    tasks.sort_by_key(|task| Reverse(length(task)));
    let heavy = chunks.len() + tasks.partition_point(|task| length(task) > LIGHT);
    let header = [heavy, chunks.len() + tasks.len(), merges.len(), chunks.len()].map(|count| count as u32);
    let base = 1 + header[1] + header[2];
    let mut list = Vec::with_capacity((base + first) as usize);
    list.push(header);
    list.extend(
        chunks.iter().chain(&tasks).map(|&[row, first, end, payload]| [row, base + first, base + end, payload]),
    );
    list.extend(merges);
    list.extend(entries);
    list
}

/// Lays out one segment for each distinct row among `keyed`, which pairs rows with entries and is sorted by row.
pub fn group(keyed: &[(u32, Quad)]) -> Vec<Quad> {
    let runs = keyed.chunk_by(|a, b| a.0 == b.0);
    let segments: Vec<_> = runs.map(|run| Segment { row: run[0].0, entries: run.len() as u32, payload: 0 }).collect();
    lay_out(CHUNK, &segments, keyed.iter().map(|&(_, entry)| entry))
}

/// A list on the device, with bounds on its header's counts.
#[derive(Clone)]
pub struct Segments {
    pub list: Buffer,
    heavy: usize,
    pub tasks: usize,
    pub merges: usize,
    chunks: usize,
    pub entries: usize,
    /// The most entries in a task.
    pub longest: usize,
    /// The most chunks in a merge.
    longest_merge: usize,
    /// A run of rows, with the slot of each one's task or merge. Only a list that can be looked up by row has them.
    pub rows: Range<usize>,
    slots: Option<Buffer>,
}

impl Segments {
    /// A list that never changes.
    pub fn fixed(label: &str, list: &[Quad]) -> Segments {
        let [heavy, tasks, merges, chunks] = list[0].map(|count| count as usize);
        let longest = |tasks: &[Quad]| tasks.iter().map(length).max().unwrap_or(0);
        Segments {
            list: Buffer::holding(label, list),
            heavy,
            tasks,
            merges,
            chunks,
            entries: list.len() - 1 - tasks - merges,
            longest: longest(&list[1..][..tasks]),
            longest_merge: longest(&list[1 + tasks..][..merges]),
            rows: 0..0,
            slots: None,
        }
    }

    /// [`Segments::fixed`] for a list with a segment for each of `rows`, by which it can be looked up.
    pub fn of_rows(label: &str, list: &[Quad], rows: Range<usize>) -> Segments {
        let (fixed, mut slots) = (Segments::fixed(label, list), vec![0u32; rows.len()]);
        for slot in fixed.chunks..fixed.tasks + fixed.merges {
            slots[list[1 + slot][0] as usize - rows.start] = slot as u32;
        }
        Segments { rows, slots: Some(Buffer::holding(label, &slots)), ..fixed }
    }

    /// Room for any list of at most this many rows and entries, in which no row has more than `longest`, and those with
    /// more than `chunk` are cut.
    pub fn changing(label: &str, rows: usize, entries: usize, longest: usize, chunk: usize) -> Segments {
        let merges = if longest > chunk { entries / (chunk + 1) } else { 0 };
        let tasks = rows + merges;
        Segments {
            list: Buffer::zeros(label, 16 * list_size(rows, entries)),
            heavy: tasks.min(entries / LIGHT + merges),
            tasks,
            merges,
            chunks: 2 * merges,
            entries,
            longest: longest.min(chunk),
            longest_merge: longest.div_ceil(chunk),
            rows: 0..0,
            slots: None,
        }
    }
}

impl Dispatch {
    /// Gives a kernel what `lists.wgsl` declares.
    pub(super) fn over(self, segments: &Segments) -> Dispatch {
        let kernel = segments.slots.iter().fold(self, |kernel, slots| kernel.bind("slots", slots));
        kernel
            .bind("list", &segments.list)
            .arg("list_first_row", segments.rows.start)
            .arg("list_end_row", segments.rows.end)
    }

    /// Frames a kernel with `walks.wgsl`. It makes `walks` walks over each task, with a pooling between each two.
    pub(super) fn walking(self, profile: &Profile, segments: &Segments, walks: usize) -> Dispatch {
        assert_eq!(segments.merges, 0, "a walk takes whole rows");
        let heavy = if profile.software { 0 } else { segments.heavy };
        let together = walks * segments.longest.div_ceil(WALKERS) + (walks - 1) * WALKERS;
        self.over(segments)
            .constant("THREADS", WALKERS)
            .constant("TEAMWORK", !profile.software)
            .groups(profile, heavy + (segments.tasks - heavy).div_ceil(WALKERS), 1)
            .looping(if heavy > 0 { together } else { walks * segments.longest })
    }
}

/// How `segments.wgsl` shares out a slab's work.
struct Teams {
    threads: usize,
    lanes: usize,
    span: usize,
}

impl Teams {
    /// On a CPU, every thread pays for its own start and for its own copy of each entry, so it takes up to `most_span` octs.
    fn new(profile: &Profile, octs: usize, most_span: usize) -> Teams {
        let threads = if profile.software { THREADS_ON_CPU } else { threads(profile) };
        if !(profile.software && profile.gathers) {
            return Teams { threads, lanes: lanes(octs), span: 1 };
        }
        let span = (1..=most_span).rev().find(|&span| octs.is_multiple_of(span)).unwrap_or(1);
        Teams { threads, lanes: lanes(octs.min(LONG_SPAN) / span), span }
    }
}

/// What a sum over a list is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Summed {
    /// Every row of a propagation's layer.
    Layer,
    /// Its selected rows.
    Selected,
    /// Anything else.
    Rows,
}

impl Tape {
    /// Frames a kernel with `segments.wgsl` and appends it, followed by its merge where hubs need one. The kernel
    /// moves `bytes` for each oct of the slab.
    pub(super) fn sum(&mut self, kernel: Dispatch, slab: &Slab, segments: &Segments, bytes: usize, summed: Summed) {
        let (profile, to_selected) = (self.context.profile, summed == Summed::Selected);
        let most_span = if summed == Summed::Rows { SHORT_SPAN } else { LONG_SPAN };
        let Teams { threads, lanes, span } = Teams::new(&profile, slab.octs, most_span);
        let teams = threads / lanes;
        let chunk_sums = self.context.scratch("hubs' partial sums", segments.chunks * slab.octs * OCT_BYTES);
        let kernel = kernel
            .on(slab)
            .over(segments)
            .constant("THREADS", threads)
            .constant("LANES", lanes)
            .constant("SPAN", span)
            .constant("TEAMWORK", !profile.software)
            .constant("TO_SELECTED", to_selected)
            .bind("chunk_sums", &chunk_sums);
        let launch = |merge: bool, [heavy, light]: [usize; 2], longest: usize, bytes: usize| {
            // A list that changes may have fewer heavy tasks than its bound, so on a CPU their last workgroup is spare.
            let groups =
                if profile.software { (heavy + light).div_ceil(teams) + 1 } else { heavy + light.div_ceil(teams) };
            let longest = if profile.software || heavy == 0 { longest } else { longest.div_ceil(teams) + teams };
            let (kernel, bytes) = (kernel.clone().constant("MERGE", merge), bytes * slab.octs);
            kernel.groups(&profile, groups, slab.octs.div_ceil(lanes * span)).cost(bytes, bytes / 2).looping(longest)
        };
        let light = if to_selected { self.context.shape.selected() } else { segments.tasks - segments.heavy };
        self.push(launch(false, [segments.heavy, light], segments.longest, bytes));
        if segments.merges > 0 {
            self.push(launch(true, [segments.merges, 0], segments.longest_merge, segments.chunks * OCT_BYTES));
        }
    }

    /// [`Tape::sum`] over all rows, for a kernel that reads `touched` rows for each entry and updates one for each task.
    pub(super) fn sum_rows(&mut self, kernel: Dispatch, slab: &Slab, segments: &Segments, touched: usize) {
        self.sum(kernel, slab, segments, (touched * segments.entries + 2 * segments.tasks) * OCT_BYTES, Summed::Rows);
    }
}
