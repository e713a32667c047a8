//! Lists of entries by row, laid out for `segments.wgsl`.

use std::cmp::Reverse;

use super::Tape;
use super::frames::{lanes, threads};
use super::table::{OCT_BYTES, Slab};
use crate::gpu::{Buffer, Dispatch, Profile};

/// Four words: a header, task or entry.
pub type Quad = [u32; 4];

/// A task with more entries than this gets a whole workgroup.
const LIGHT: u32 = 16;
/// A row with more entries than this is usually cut into chunks. Together with the data limits, this keeps every loop
/// far below the 65,535 iterations after which older lavapipe silently stops.
pub const CHUNK: u32 = 512;

/// A row, how many entries it has, and a word for its kernel.
#[derive(Clone, Copy)]
pub struct Segment {
    pub row: u32,
    pub entries: u32,
    pub payload: u32,
}

/// The most quads that a list takes.
pub fn list_size(rows: usize, entries: usize) -> usize {
    1 + rows + entries + 2 * (entries / CHUNK as usize)
}

/// Lays a list out, in chunks of at least [`CHUNK`]. `entries` holds each segment's entries in turn.
pub fn lay_out(profile: &Profile, chunk: u32, segments: &[Segment], entries: impl Iterator<Item = Quad>) -> Vec<Quad> {
    let (mut chunks, mut tasks, mut merges) = (Vec::new(), Vec::with_capacity(segments.len()), Vec::new());
    let mut first = 0;
    for &Segment { row, entries, payload } in segments {
        let end = first + entries;
        if entries > chunk {
            merges.push([row, chunks.len() as u32, chunks.len() as u32 + entries.div_ceil(chunk), payload]);
            chunks.extend((first..end).step_by(chunk as usize).map(|at| [row, at, end.min(at + chunk), payload]));
        } else {
            tasks.push([row, first, end, payload]);
        }
        first = end;
    }
    let mut heavy = 0;
    if !profile.software {
        // Teams that run in lockstep then have equal work, and the longest tasks start first.
        tasks.sort_by_key(|task| Reverse(task[2] - task[1]));
        heavy = chunks.len() + tasks.partition_point(|task| task[2] - task[1] > LIGHT);
    }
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
pub fn group(profile: &Profile, keyed: &[(u32, Quad)]) -> Vec<Quad> {
    let runs = keyed.chunk_by(|a, b| a.0 == b.0);
    let segments: Vec<_> = runs.map(|run| Segment { row: run[0].0, entries: run.len() as u32, payload: 0 }).collect();
    lay_out(profile, CHUNK, &segments, keyed.iter().map(|&(_, entry)| entry))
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
    /// The most entries in a task, and the most chunks in a merge.
    longest: [usize; 2],
}

impl Segments {
    /// A list that never changes.
    pub fn fixed(label: &str, list: &[Quad]) -> Segments {
        let [heavy, tasks, merges, chunks] = list[0].map(|count| count as usize);
        let entries = list.len() - 1 - tasks - merges;
        let longest = [&list[1..][..tasks], &list[1 + tasks..][..merges]];
        let longest = longest.map(|tasks| tasks.iter().map(|task| (task[2] - task[1]) as usize).max().unwrap_or(0));
        Segments { list: Buffer::holding(label, list), heavy, tasks, merges, chunks, entries, longest }
    }

    /// Room for any list of at most this many rows and entries.
    pub fn changing(label: &str, rows: usize, entries: usize) -> Segments {
        let merges = entries / (CHUNK as usize + 1);
        let (tasks, chunks) = (rows + merges, 2 * merges);
        let heavy = tasks.min(entries / LIGHT as usize + merges);
        Segments {
            list: Buffer::zeros(label, 16 * list_size(rows, entries)),
            heavy,
            tasks,
            merges,
            chunks,
            entries,
            longest: [entries.min(512), merges],
        }
    }
}

impl Tape {
    /// Frames a kernel with `segments.wgsl` and appends it, followed by its merge where hubs need one. The kernel
    /// moves `bytes` for each oct of the slab.
    pub(super) fn sum(&mut self, kernel: Dispatch, slab: &Slab, segments: &Segments, bytes: usize) {
        let profile = self.context.profile;
        let (threads, lanes) = (threads(&profile), lanes(slab.octs));
        let chunk_sums = self.context.scratch("hubs' partial sums", segments.chunks * slab.octs * OCT_BYTES);
        let kernel = kernel
            .on(slab)
            .constant("THREADS", threads)
            .constant("LANES", lanes)
            .constant("TEAMWORK", !profile.software)
            .bind("list", &segments.list)
            .bind("chunk_sums", &chunk_sums);
        let launch = |merge: bool, heavy: usize, tasks: usize, bytes: usize| {
            let heavy = if profile.software { 0 } else { heavy };
            let groups = heavy + (tasks - heavy).div_ceil(threads / lanes);
            let bytes = bytes * slab.octs;
            kernel
                .clone()
                .constant("MERGE", merge)
                .grid(groups, slab.octs.div_ceil(lanes))
                .cost(bytes, bytes / 2)
                .looping({
                    let l = segments.longest[merge as usize];
                    let t = threads / lanes;
                    if heavy > 0 { l.div_ceil(t) + t } else { l }
                })
        };
        self.push(launch(false, segments.heavy, segments.tasks, bytes));
        if segments.merges > 0 {
            self.push(launch(true, segments.merges, segments.merges, segments.chunks * OCT_BYTES));
        }
    }

    /// [`Tape::sum`] for a kernel that reads `touched` rows for each entry and updates one for each task.
    pub(super) fn sum_rows(&mut self, kernel: Dispatch, slab: &Slab, segments: &Segments, touched: usize) {
        self.sum(kernel, slab, segments, (touched * segments.entries + 2 * segments.tasks) * OCT_BYTES);
    }
}
