//! InfoNCE, with each kind of anchors and of negatives.

use std::collections::{BTreeMap, BTreeSet};

use recgraph::gpu::Matrix;
use recgraph::ops::{Anchors, BatchShape, Contrast, Negatives, info_nce};

use crate::support::batches::{Draw, SHAPE};
use crate::support::dense::{Dense, add, dot, mean};
use crate::support::device::{F32_ERROR, Variant};
use crate::support::rig::Rig;

/// The largest relative error that operands and scores in 16-bit steps explain, at the coldest temperature.
const STEPS_ERROR: f64 = 2e-3;

/// Anchors: which input they are (the table is input 0), whether they are crossed, and their weights.
type Set = (usize, bool, [f32; 2]);

#[derive(Clone, Copy)]
struct Case {
    shape: BatchShape,
    sets: &'static [Set],
    tau: f32,
    negatives: Negatives,
}

const PLAIN: Case = Case {
    shape: BatchShape { pairs: 70, ..SHAPE },
    sets: &[(1, false, [0.5, 0.25])],
    tau: 0.2,
    negatives: Negatives::Table,
};
/// Small enough for the reference to afford wide rows.
const SMALL: Case = Case { shape: BatchShape { users: 133, items: 37, pairs: 21, negatives: 0 }, ..PLAIN };

fn with_matrices(variants: &[Variant]) -> Vec<Variant> {
    variants.iter().copied().chain(variants.iter().filter_map(|variant| variant.on_matrices())).collect()
}

impl Case {
    fn loss(&self, inputs: &[Dense], draw: &Draw) -> f64 {
        let units: Vec<_> = inputs.iter().map(Dense::units).collect();
        let mut loss = 0.0;
        for (&(input, crossed, weights), side) in self.sets.iter().flat_map(|set| [(set, 0), (set, 1)]) {
            let ends = |sample: &[usize; 3]| (sample[side ^ usize::from(crossed)], sample[side]);
            let (mut pairs, whole): (Vec<_>, _) =
                (draw.samples.iter().map(ends).collect(), self.shape.sides()[side].clone());
            let (others, stands_for): (Vec<_>, _) = match self.negatives {
                Negatives::Batch => {
                    pairs = BTreeSet::from_iter(pairs).into_iter().collect();
                    (pairs.iter().map(|pair| pair.1).collect(), 1.0)
                }
                Negatives::Table if self.shape.negatives == 0 => (whole.collect(), 1.0),
                Negatives::Table => (draw.drawn[side].clone(), whole.len() as f64 / draw.drawn[side].len() as f64),
            };
            let logit = |anchor: usize, row: usize| dot(&units[input][anchor], &units[0][row]) / f64::from(self.tau);
            let mut denominators = BTreeMap::new();
            let terms = pairs.iter().map(|&(anchor, positive)| {
                let sum = || stands_for * others.iter().map(|&row| logit(anchor, row).exp()).sum::<f64>();
                denominators.entry(anchor).or_insert_with(sum).ln() - logit(anchor, positive)
            });
            loss += f64::from(weights[side]) * mean(terms);
        }
        loss
    }

    /// Anchors resemble the table, as they do in training, and each input has zero vectors that the batch uses.
    fn check(&self, variant: Variant) -> Rig {
        self.check_up_to(self.shape.pairs, variant)
    }

    fn check_up_to(&self, pairs: usize, variant: Variant) -> Rig {
        let (mut rig, nodes) = (Rig::new(variant, self.shape, 0), self.shape.nodes());
        let base = rig.random(nodes);
        let input = |at: usize| {
            let mut values = rig.random(nodes);
            add(&mut values.values, 1.0, &base.values);
            [7 * (at + 1), nodes - 1 - at].into_iter().for_each(|row| values[row].fill(0.0));
            rig.input(values, rig.context.layout)
        };
        let tables: Vec<_> = (0..=self.sets.iter().map(|set| set.0).max().unwrap()).map(input).collect();
        let anchors = |&(input, crossed, weights): &Set| Anchors {
            name: "contrast",
            rows: tables[input].clone(),
            crossed,
            weights,
        };
        let (anchors, table) = (self.sets.iter().map(anchors).collect(), tables[0].clone());
        info_nce(&mut rig.tape, Contrast { anchors, table, tau: self.tau, negatives: self.negatives });
        rig.tape.backward();
        if rig.count("softmax_pass.matrices") == 0 {
            rig.tolerance = if variant.profile.half { STEPS_ERROR } else { F32_ERROR };
        }
        rig.check_up_to(pairs, |inputs, draw| (self.loss(inputs, draw), vec![]));
        rig
    }

    fn check_everywhere(&self) {
        with_matrices(&Variant::F32)
            .into_iter()
            .chain([Variant::SOFTWARE.half()])
            .for_each(|variant| drop(self.check(variant)));
    }
}

#[test]
fn against_the_whole_table() {
    for variant in with_matrices(&Variant::F32) {
        let on_matrices = PLAIN.check(variant).count("softmax_pass.matrices") > 0;
        assert_eq!(on_matrices, variant.profile.matrix.is_some());
    }
}

#[test]
fn straight_and_crossed_anchors_share_a_table() {
    Case { sets: &[(1, false, [0.5, 0.01]), (2, true, [0.125, 1.0])], tau: 0.1, ..PLAIN }.check_everywhere();
}

#[test]
fn the_table_may_be_its_own_anchors() {
    Case { sets: &[(0, false, [1.0, 1.0])], tau: 0.5, ..SMALL }.check(Variant::HARDWARE);
}

#[test]
fn a_weight_of_zero_costs_nothing() {
    let passes = |sets| Case { sets, ..SMALL }.check(Variant::HARDWARE).count("softmax_pass");
    assert_eq!(passes(&[(1, false, [0.0, 0.5]), (2, true, [0.0, 0.0])]), 2);
    assert_eq!(passes(&[(1, true, [0.5, 0.0])]), 2);
    assert_eq!(passes(&[(1, false, [0.0, 0.0])]), 0);
}

#[test]
fn sampled_negatives() {
    // The second count exceeds the items, which are then all drawn.
    Case { shape: BatchShape { negatives: 33, ..PLAIN.shape }, ..PLAIN }.check_everywhere();
    Case { shape: BatchShape { negatives: 150, ..PLAIN.shape }, ..PLAIN }.check(Variant::HARDWARE);
}

#[test]
fn in_batch_negatives() {
    Case { negatives: Negatives::Batch, tau: 0.15, ..PLAIN }.check_everywhere();
}

/// 0.08 is the coldest that runs in f16, and 0.025 the coldest that settings accept.
#[test]
fn cold_temperatures() {
    for variant in with_matrices(&[Variant::SOFTWARE, Variant::HARDWARE]).into_iter().chain([Variant::SOFTWARE.half()])
    {
        for tau in [0.08, 0.05, 0.025] {
            Case { sets: &[(1, false, [1.0, 0.5]), (1, true, [0.5, 1.0])], tau, ..SMALL }.check(variant);
        }
    }
}

#[test]
fn narrow_and_wide_rows() {
    // 136 and 264 leave padding where a row is spread over threads or workgroups.
    let hardware = with_matrices(&[8, 64, 136, 256, 264, 512].map(|dim| Variant::HARDWARE.wide(dim)));
    let software = [8, 64, 136, 264].map(|dim| Variant::SOFTWARE.wide(dim));
    for variant in hardware.into_iter().chain(software).chain(software.map(Variant::half)) {
        SMALL.check(variant);
    }
}

#[test]
fn rows_in_many_registers() {
    for variant in with_matrices(&[64, 256, 264].map(|dim| Variant::HARDWARE.wide(dim).with_many_registers())) {
        SMALL.check(variant);
    }
}

/// Metal's form of the matrix kernel runs wherever there are matrices, with rows in registers and without.
#[test]
fn tiles_loaded_from_scalars() {
    for mut variant in with_matrices(&[Variant::HARDWARE.wide(8), Variant::HARDWARE.wide(136)]) {
        variant.profile.matrix = variant.profile.matrix.map(|matrix| Matrix { quads: false, ..matrix });
        Case { sets: &[(1, false, [0.5, 0.25]), (1, true, [0.25, 0.5])], ..SMALL }.check(variant);
    }
}

#[test]
fn anchors_in_several_pieces_with_a_hub() {
    for variant in with_matrices(&[Variant::CUT]) {
        assert!(Case { shape: SHAPE, ..PLAIN }.check(variant).count("softmax_pass") >= 10);
    }
}

/// The binding is so small that both the anchors and the table are cut, and each piece of the table keeps its own scores.
#[test]
fn kept_scores_in_several_pieces() {
    let cut = Variant { cut: true, ..Variant::SOFTWARE };
    let case = Case {
        shape: BatchShape { users: 1100, ..SHAPE },
        sets: &[(1, false, [0.5, 0.25]), (2, true, [0.25, 0.5])],
        ..PLAIN
    };
    for variant in [cut, cut.half()] {
        assert!(case.check(variant).count("kept_scores.score") > 16);
    }
}

/// These columns are taken in many splits, and in hardware shapes in several pieces too.
#[test]
fn many_columns() {
    let case = Case { shape: BatchShape { users: 8501, items: 5, pairs: 9, negatives: 0 }, ..PLAIN };
    for variant in with_matrices(&[Variant::SOFTWARE, Variant::CUT]) {
        let rig = case.check(variant);
        assert!(variant.profile.software || rig.count("softmax_pass") > 4);
        assert!(rig.count("info_nce.fold") > 0);
    }
}

/// Work is cut for full batches, so short ones take it in several windows at a cost that the reference can afford.
#[test]
fn kept_scores_in_several_windows() {
    let shape = BatchShape { users: 4000, items: 5, pairs: 4000, negatives: 0 };
    let rig =
        Case { shape, sets: &[(1, false, [1.0, 0.0])], ..PLAIN }.check_up_to(5, Variant::SOFTWARE.wide(96).half());
    assert_eq!(rig.count("kept_scores.mix"), 4);
}
