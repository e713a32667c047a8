//! Awkward batches.

use std::collections::BTreeSet;

use rand::RngExt;
use recgraph::data::rng;
use recgraph::data::sample::table_rows;
use recgraph::gpu::Stream;
use recgraph::ops::{Batch, BatchShape, Context, Step};

/// Odd sizes, with enough pairs for one item's samples to take a whole workgroup.
pub const SHAPE: BatchShape = BatchShape { users: 523, items: 141, pairs: 600, negatives: 0 };

/// Everything that changes from step to step.
pub struct Draw {
    /// The rows of each user, item and negative item.
    pub samples: Vec<[usize; 3]>,
    /// The rows drawn for InfoNCE, on each side.
    pub drawn: [Vec<usize>; 2],
    /// Its seeds, stamp and clocks.
    pub step: Step,
}

impl Draw {
    /// A full batch, crowded onto user 1 and item 0, and then a short one that finds the first one's leftovers. In
    /// both, some negatives are their own positives.
    pub fn full_then_short(shape: &BatchShape) -> [Draw; 2] {
        let mut rng = rng(7, &[]);
        [(1, shape.pairs), (2, shape.pairs / 5 + 1)].map(|(stamp, pairs)| {
            let sample = |at: usize| {
                let mut sample = [shape.users, shape.items, shape.items].map(|count| rng.random_range(0..count));
                if stamp == 1 {
                    sample[0] = if at.is_multiple_of(8) { 1 } else { 7 * at } % shape.users;
                    if !at.is_multiple_of(16) {
                        sample[1 + at % 2] = 0;
                    }
                }
                let [user, item, other] = sample;
                [user, shape.users + item, shape.users + if at % 23 == 5 { item } else { other }]
            };
            let drawn = table_rows([shape.users, shape.items], shape.drawn(), 0, 1, stamp as usize);
            Draw {
                samples: (0..pairs).map(sample).collect(),
                drawn: [0, 1].map(|side| drawn[side].iter().map(|&at| side * shape.users + at as usize).collect()),
                step: Step { seed: 1000 + stamp, epoch_seed: 2000 + stamp, stamp, ..Step::default() },
            }
        })
    }

    /// The distinct rows that it touches.
    pub fn selected(&self) -> BTreeSet<usize> {
        self.samples.iter().flatten().chain(self.drawn.iter().flatten()).copied().collect()
    }

    pub fn write(&self, stream: &mut Stream, context: &Context) {
        let index = |&row: &usize| row.checked_sub(context.shape.users).unwrap_or(row) as u32;
        let samples: Vec<_> = self.samples.iter().map(|sample| sample.each_ref().map(index)).collect();
        let [users, items] = self.drawn.each_ref().map(|rows| rows.iter().map(index).collect::<Vec<_>>());
        let mut batch = Batch::new(&context.shape, &samples, [&users, &items]);
        let Step { seed, epoch_seed, stamp, adam, second_adam, .. } = self.step;
        batch.step = Step { seed, epoch_seed, stamp, adam, second_adam, ..batch.step };
        batch.write(stream, context).unwrap();
    }
}
