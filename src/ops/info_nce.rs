//! InfoNCE against all users and all items, without a whole matrix of scores.

use std::f32::consts::LOG2_E;
use std::ops::Range;

use super::align::align;
use super::softmax_pass::{HEADROOM, Operand, PADDING, Pass, Sums, Units};
use super::table::{OCT, Slab};
use super::{Rows, Table, Tape};
use crate::gpu::Dispatch;

/// More splits than this are added in two rounds, so that no thread waits for a long chain of loads.
const MOST_SPLITS_IN_TURN: usize = 8;

/// One set of anchors, which gives a loss against the table's users and one against its items.
#[derive(Clone)]
pub struct Anchors {
    /// The name under which the loss is reported.
    pub name: &'static str,
    /// A table of nodes, valid at least at the selected rows.
    pub rows: Table,
    /// Against the users the anchor is the pair's item, and against the items its user.
    pub crossed: bool,
    /// The weights of the loss against the users and against the items.
    pub weights: [f32; 2],
}

/// Which of the table's rows the denominator sums over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Negatives {
    /// The whole side. Where batches draw negatives, their sum scaled up to the side, which estimates it without bias.
    Table,
    /// The batch's distinct users or items; the loss is then a mean over those. Anchors cannot be crossed.
    Batch,
}

/// Contrastive losses that share a table.
#[derive(Clone)]
pub struct Contrast {
    /// The anchors. A set whose weights are 0 costs nothing.
    pub anchors: Vec<Anchors>,
    /// A table of nodes, valid at [`Contrast::rows_needed`].
    pub table: Table,
    /// The temperature.
    pub tau: f32,
    /// What the denominator sums over.
    pub negatives: Negatives,
}

impl Contrast {
    /// The rows of the table that [`Negatives::Table`] reads.
    pub fn rows_needed(tape: &Tape) -> Rows {
        if tape.context.shape.negatives == 0 { Rows::All } else { Rows::Selected }
    }
}

/// Adds `−cos(a, T[p])/τ + log Σₙ exp(cos(a, T[n])/τ)`, weighted and averaged over the batch, to the loss.
pub fn info_nce(tape: &mut Tape, mut contrast: Contrast) {
    contrast.anchors.retain(|anchors| anchors.weights != [0.0; 2]);
    for anchors in &contrast.anchors {
        assert!(!anchors.crossed || contrast.negatives == Negatives::Table);
        align(tape, anchors, &contrast.table, contrast.tau, contrast.negatives == Negatives::Batch);
    }
    // The passes give the denominator and its gradient together, so all of it waits for the backward pass.
    tape.later(move |tape| {
        let denominator = Denominator { pass: Pass::new(&tape.context, contrast.tau), contrast };
        (0..2).for_each(|side| denominator.on_side(tape, side));
    });
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Whole,
    Drawn,
    Anchors,
}

/// As many of one side's rows as fit a binding, packed as unit vectors.
struct Piece {
    /// The kernels of `info_nce.wgsl` that finish a piece, with its arguments and buffers.
    fold: Dispatch,
    settle: Dispatch,
    backward: Dispatch,
    operand: Operand,
    sums: Sums,
}

/// How a side's rows are cut into pieces.
#[derive(Clone, Copy)]
struct Cut {
    /// The most rows in a piece.
    most: usize,
    /// About how many columns its passes have.
    columns: usize,
}

struct Denominator {
    contrast: Contrast,
    pass: Pass,
}

impl Denominator {
    fn on_side(&self, tape: &mut Tape, side: usize) {
        let (shape, contrast) = (tape.context.shape, &self.contrast);
        let top_weight = contrast.anchors.iter().map(|anchors| anchors.weights[side]).fold(0.0, f32::max);
        if top_weight == 0.0 {
            return;
        }
        let (rows, drawn) = (shape.sides()[side].clone(), shape.drawn());
        let anchor_places = |side: usize| 0..shape.pairs.min(shape.sides()[side].len());
        let (source, places) = match contrast.negatives {
            Negatives::Batch => (Source::Anchors, anchor_places(side)),
            Negatives::Table if shape.negatives > 0 => (Source::Drawn, side * drawn[0]..drawn[0] + side * drawn[1]),
            Negatives::Table => (Source::Whole, rows.clone()),
        };
        let stands_for = if source == Source::Drawn { rows.len() as f32 / places.len() as f32 } else { 1.0 };
        let weighted = |settle: &Dispatch, weight: f32| {
            settle.clone().arg("weight", weight).arg("top_weight", top_weight).arg("stands_for", stands_for)
        };

        let (pass, profile) = (&self.pass, tape.context.profile);
        let cut = Cut { most: pass.most_rows(&profile), columns: shape.pairs };
        let mut table = self.pack(tape, "negatives", &contrast.table, (source, side, places.clone()), cut);
        let capacity = table.iter().map(|piece| piece.operand.capacity).sum();
        let cut = Cut { most: pass.most_anchors(&profile, capacity), columns: places.len() };
        for anchors in contrast.anchors.iter().filter(|anchors| anchors.weights[side] > 0.0) {
            let own_side = side ^ usize::from(anchors.crossed);
            let own = (Source::Anchors, own_side, anchor_places(own_side));
            for mut piece in self.pack(tape, "anchors", &anchors.rows, own, cut) {
                table.iter().for_each(|rows| pass.for_anchors(tape, &piece.operand, &rows.operand, &mut piece.sums));
                let loss = tape.loss(anchors.name, piece.operand.capacity);
                let settle = weighted(&piece.settle, anchors.weights[side]).bind("loss", &loss);
                let gradient = (tape.add_to_selected(&anchors.rows), true);
                self.finish(tape, &piece, settle.constant("IS_TABLE", false), &gradient);
                table.iter_mut().for_each(|rows| pass.for_table(tape, &piece.operand, &rows.operand, &mut rows.sums));
            }
        }
        let gradient = match source {
            Source::Whole => tape.write_rows(&contrast.table, rows),
            _ => (tape.add_to_selected(&contrast.table), true),
        };
        for piece in &table {
            self.finish(tape, piece, weighted(&piece.settle, top_weight).constant("IS_TABLE", true), &gradient);
        }
    }

    /// Packs these places of a source on one side.
    fn pack(
        &self,
        tape: &mut Tape,
        role: &str,
        x: &Table,
        from: (Source, usize, Range<usize>),
        Cut { most, columns }: Cut,
    ) -> Vec<Piece> {
        let (context, pass, (source, side, places)) = (tape.context.clone(), &self.pass, from);
        let pieces = places.clone().step_by(most).map(|first| {
            let (label, capacity) =
                (format!("{role} from {first}"), most.min(places.end - first).next_multiple_of(PADDING));
            let scratch = |what: &str, bytes: usize| context.scratch(&format!("{what} of {label}"), bytes * capacity);
            // Padding is never written, so units of different forms cannot share their memory.
            let units = scratch(&format!("{:?} units", pass.units), pass.units.bytes() * pass.width);
            let (biases, sums) = (scratch("biases", 4), pass.sums(&context, &label, capacity, columns));
            let [lengths, pack, fold, settle, backward] =
                ["lengths", "pack", "fold", "settle", "backward"].map(|name| {
                    let kernel = context.kernel(shader!("info_nce"), name);
                    kernel
                        .constant("ANCHORS", source == Source::Anchors)
                        .constant("DRAWN", source == Source::Drawn)
                        .constant("DISTINCT", self.contrast.negatives == Negatives::Batch)
                        .constant("F16", pass.units == Units::F16)
                        .constant("STEPS", pass.units == Units::Steps)
                        .constant("PACKED_OCTS", pass.width / OCT)
                        .constant("HEADROOM", HEADROOM)
                        .arg("items", side)
                        .arg("first", first)
                        .arg("end", places.end)
                        .arg("capacity", capacity)
                        .arg("scale", LOG2_E / self.contrast.tau)
                        .arg("splits", sums.splits)
                        .bind("drawn", &context.batch.drawn)
                        .bind("units", &units)
                        .bind("biases", &biases)
                        .bind("inverses", &scratch("lengths", 4))
                        .bind("factors", &scratch("factors", 8))
                        .bind("sums", &sums.sums)
                        .bind("totals", &sums.totals)
                });
            for slab in &x.slabs {
                tape.push(context.dots(lengths.clone().bind("x", &slab.buffer), slab, capacity, 1));
            }
            for slab in &x.slabs {
                tape.push(context.each_oct(pack.clone().bind("x", &slab.buffer), slab, capacity, 2));
            }
            let anchors = (source == Source::Anchors).then_some((side, first));
            Piece { fold, settle, backward, operand: Operand { units, biases, capacity, anchors, label }, sums }
        });
        pieces.collect()
    }

    /// Turns a piece's sums into its rows' gradient.
    fn finish(&self, tape: &mut Tape, piece: &Piece, settle: Dispatch, (gradient, add): &(Table, bool)) {
        let (context, octs) = (tape.context.clone(), gradient.layout.dim / OCT);
        let whole_rows = Slab { buffer: piece.sums.sums.clone(), first_oct: 0, octs, row_octs: octs };
        let mut splits = piece.sums.splits;
        if splits > MOST_SPLITS_IN_TURN {
            let (kept, split_octs) = (splits.isqrt(), piece.operand.capacity * self.pass.width / OCT);
            let fold = piece
                .fold
                .clone()
                .arg("kept", kept)
                .each(&context.profile, kept * split_octs)
                .looping(splits.div_ceil(kept));
            tape.push(fold.moving((splits + kept) * split_octs));
            splits = kept;
        }
        tape.push(context.dots(settle.arg("splits", splits), &whole_rows, piece.operand.capacity, splits + 1));
        for slab in &gradient.slabs {
            let backward = piece.backward.clone().arg("add", *add).bind("gradient", &slab.buffer);
            tape.push(context.each_oct(backward, slab, piece.operand.capacity, 3));
        }
    }
}
