//! A step's batch: its samples, the distinct rows that they select, and each row's samples.
//!
//! The host sorts a batch by row ahead of time, so that gradients are gathered in a fixed order and need no atomics.

use bytemuck::{Pod, Zeroable};

use super::segments::{CHUNK, Quad, Segment, Segments, lay_out};
use super::{Context, Tape};
use crate::Result;
use crate::gpu::{Buffer, Stream};

/// In a batch of up to this many pairs, one workgroup sums even a row that is in all of them. Cutting rows into chunks
/// would cost every sum a second dispatch, which nearly always has nothing to do.
const MOST_UNCUT: usize = 8192;

/// What changes from step to step: `Step` in `common.wgsl`, which says what each field is.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Step {
    /// Seeds this step's dropout and noise.
    pub seed: u32,
    /// Seeds this epoch's views.
    pub epoch_seed: u32,
    /// Distinct for every step, and never 0.
    pub stamp: u32,
    /// Samples in the batch.
    pub pairs: u32,
    /// Distinct users and items among the positive pairs.
    pub anchors: [u32; 2],
    /// Distinct users and items in the batch, with its negatives.
    pub selected: [u32; 2],
    /// The most pairs that share a user or an item.
    pub most: f32,
    /// One over `pairs`.
    pub share: f32,
    /// Adam's step size and correction, for rows that move only in the main steps.
    pub adam: [f32; 2],
    /// The same for rows that an auxiliary pass moves too.
    pub second_adam: [f32; 2],
    /// Rounds the size up to a multiple of 16 bytes.
    pub spare: [u32; 2],
}

impl Step {
    /// Queues this step's upload.
    ///
    /// # Panics
    /// If it counts more rows than the context's batches have: shaders do not check.
    pub fn write(&self, stream: &mut Stream, context: &Context) -> Result<()> {
        let selected = self.selected[0] as usize + self.selected[1] as usize;
        let fits = selected <= context.shape.selected() && (0..2).all(|side| self.anchors[side] <= self.selected[side]);
        assert!(fits, "the step counts more rows than a batch has");
        stream.write(&context.step, &[*self])
    }
}

/// The sizes that bound every batch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BatchShape {
    /// Users, who have the first rows of a table of nodes.
    pub users: usize,
    /// Items, which have the next.
    pub items: usize,
    /// The most pairs in a batch.
    pub pairs: usize,
    /// InfoNCE's negatives drawn from each side for each step; 0 where it uses the whole table.
    pub negatives: usize,
}

impl BatchShape {
    /// Users and items.
    pub fn nodes(&self) -> usize {
        self.users + self.items
    }

    /// The rows of the users, and of the items.
    pub fn sides(&self) -> [std::ops::Range<usize>; 2] {
        [0..self.users, self.users..self.nodes()]
    }

    /// How many negatives are drawn from the users, and from the items.
    pub fn drawn(&self) -> [usize; 2] {
        self.sides().map(|side| side.len().min(self.negatives))
    }

    /// The most samples that are summed for a row without cutting it.
    fn chunk(&self) -> usize {
        if self.pairs <= MOST_UNCUT { MOST_UNCUT } else { CHUNK }
    }

    /// The most rows that a batch selects.
    pub(super) fn selected(&self) -> usize {
        self.users.min(self.pairs + self.negatives) + self.items.min(2 * self.pairs + self.negatives)
    }
}

pub(super) struct BatchBuffers {
    pub samples: Buffer,
    pub selected: Buffer,
    pub drawn: Buffer,
    pub marks: Buffer,
    pub by_row: Segments,
}

impl BatchBuffers {
    pub fn new(shape: &BatchShape) -> BatchBuffers {
        BatchBuffers {
            samples: Buffer::zeros("batch's samples (lower `batch`)", 16 * shape.pairs),
            selected: Buffer::zeros("batch's rows (lower `batch`)", 16 * shape.selected()),
            drawn: Buffer::zeros("sampled negatives (lower `negatives`)", 4 * shape.drawn().iter().sum::<usize>()),
            marks: Buffer::zeros("marks of selected rows", 4 * (shape.nodes() + 1)),
            by_row: Segments::changing(
                "batch's samples by row (lower `batch`)",
                shape.selected(),
                3 * shape.pairs,
                shape.pairs,
                shape.chunk(),
            ),
        }
    }
}

/// One step's batch, ready to upload.
pub struct Batch {
    /// Its counts. The caller fills in the seeds, the stamp and Adam's clocks.
    pub step: Step,
    shape: BatchShape,
    samples: Vec<Quad>,
    selected: Vec<Quad>,
    drawn: Vec<u32>,
    by_row: Vec<Quad>,
}

impl Batch {
    /// Sorts `samples` (user, item, negative item) by row. `drawn` holds [`BatchShape::drawn`] distinct users and items.
    ///
    /// # Panics
    /// If anything lies outside `shape`: shaders do not check.
    pub fn new(shape: &BatchShape, samples: &[[u32; 3]], drawn: [&[u32]; 2]) -> Batch {
        const NO_SAMPLE: u32 = u32::MAX;
        let (users, items) = (shape.users as u32, shape.items as u32);
        assert!((1..=shape.pairs).contains(&samples.len()) && drawn.map(<[u32]>::len) == shape.drawn());
        assert!(samples.iter().all(|&[u, i, j]| u < users && i < items && j < items));
        assert!(drawn[0].iter().all(|&user| user < users) && drawn[1].iter().all(|&item| item < items));
        let samples: Vec<Quad> = (0..).zip(samples).map(|(at, &[u, i, j])| [u, users + i, users + j, at]).collect();
        let drawn: Vec<u32> = drawn[0].iter().copied().chain(drawn[1].iter().map(|item| users + item)).collect();

        let key = |row: u32, sample: u32| u64::from(row) << 32 | u64::from(sample);
        let mut keys = Vec::with_capacity(3 * samples.len() + drawn.len());
        for &[u, i, j, at] in &samples {
            keys.extend([key(u, at), key(i, at)].into_iter().chain((j != i).then(|| key(j, at))));
        }
        keys.extend(drawn.iter().map(|&row| key(row, NO_SAMPLE)));
        keys.sort_unstable();
        let sample = |&key: &u64| samples.get(key as u32 as usize).copied();

        // Anchoring users, other users, anchoring items, other items.
        let mut groups: [Vec<Quad>; 4] = Default::default();
        let mut segments = Vec::with_capacity(shape.selected());
        for run in keys.chunk_by(|a, b| a >> 32 == b >> 32) {
            let row = (run[0] >> 32) as u32;
            let (mut entries, mut anchored, mut negative) = (0, 0, 0);
            for [u, i, j, _] in run.iter().filter_map(sample) {
                entries += 1;
                anchored += u32::from(row == u || row == i);
                negative += u32::from(row == j);
            }
            groups[2 * usize::from(row >= users) + usize::from(anchored == 0)].push([
                row,
                anchored,
                anchored + negative,
                0,
            ]);
            segments.extend((entries > 0).then_some(Segment { row, entries, payload: 0 }));
        }
        let by_row = lay_out(shape.chunk(), &segments, keys.iter().filter_map(sample));
        let [anchor_users, other_users, anchor_items, other_items] = groups.each_ref().map(|group| group.len() as u32);
        let selected = groups.concat();
        let step = Step {
            pairs: samples.len() as u32,
            share: 1.0 / samples.len() as f32,
            anchors: [anchor_users, anchor_items],
            selected: [anchor_users + other_users, anchor_items + other_items],
            most: selected.iter().map(|row| row[1]).max().unwrap_or(1) as f32,
            ..Step::default()
        };
        Batch { step, shape: *shape, samples, selected, drawn, by_row }
    }

    /// Queues this batch's upload.
    pub fn write(&self, stream: &mut Stream, context: &Context) -> Result<()> {
        assert!(self.shape == context.shape, "the batch was made for another shape");
        self.step.write(stream, context)?;
        stream.write(&context.batch.samples, &self.samples)?;
        stream.write(&context.batch.selected, &self.selected)?;
        stream.write(&context.batch.drawn, &self.drawn)?;
        stream.write(&context.batch.by_row.list, &self.by_row)
    }
}

impl Tape {
    /// A tape for a training step, which begins by marking the rows that the uploaded [`Batch`] selects.
    pub fn for_batches(context: &std::rc::Rc<Context>) -> Tape {
        let (mut tape, rows) = (Tape::new(context), context.shape.selected());
        let mark = context.kernel(shader!("batch"), "mark").bind("stamps", &context.batch.marks);
        tape.push(mark.each(&context.profile, rows).cost(20 * rows, 0));
        tape
    }
}
