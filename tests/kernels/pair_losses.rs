//! BPR and the L2 penalty.

use recgraph::ops::{BatchShape, bpr, l2};

use crate::support::batches::{Draw, SHAPE};
use crate::support::dense::{Dense, dot, mean, softplus};
use crate::support::device::Variant;
use crate::support::rig::Rig;

pub fn bpr_loss(x: &Dense, draw: &Draw) -> f64 {
    mean(draw.samples.iter().map(|&[u, i, j]| softplus(dot(&x[u], &x[j]) - dot(&x[u], &x[i]))))
}

pub fn l2_loss(x: &Dense, draw: &Draw) -> f64 {
    mean(draw.samples.iter().map(|rows| rows.iter().map(|&row| dot(&x[row], &x[row]) / 2.0).sum()))
}

fn check_bpr(variant: Variant, shape: BatchShape, scale: f64) -> Rig {
    let mut rig = Rig::new(variant, shape, 0);
    let x = rig.input(rig.random(shape.nodes()).map(|value| scale * value), rig.context.layout);
    bpr(&mut rig.tape, &x);
    rig.check(|x, draw| (bpr_loss(&x[0], draw), vec![]));
    rig
}

#[test]
fn bpr_matches() {
    for variant in Variant::F32.into_iter().chain([Variant::HARDWARE.wide(256)]) {
        check_bpr(variant, SHAPE, 1.0);
    }
}

/// Nearly every sample has item 0.
#[test]
fn only_a_large_batch_cuts_its_hubs_into_chunks() {
    for variant in [Variant::SOFTWARE, Variant::HARDWARE.wide(24)] {
        let sums = |pairs| check_bpr(variant, BatchShape { pairs, ..SHAPE }, 1.0).count("bpr.backward");
        assert_eq!([sums(8192), sums(8193)], [1, 2]);
    }
}

#[test]
fn bpr_survives_scores_whose_exponential_overflows() {
    check_bpr(Variant::HARDWARE, SHAPE, 16.0);
}

#[test]
fn bpr_has_no_gradient_where_the_only_item_is_its_own_negative() {
    check_bpr(Variant::HARDWARE, BatchShape { users: 1, items: 1, pairs: 1, negatives: 0 }, 1.0);
}

#[test]
fn l2_counts_a_row_as_often_as_the_batch_has_it() {
    for variant in Variant::F32 {
        let mut rig = Rig::new(variant, SHAPE, 5);
        let x = rig.random_input(SHAPE.nodes() + 5);
        l2(&mut rig.tape, &x, 0.25);
        rig.check(|x, draw| (0.25 * l2_loss(&x[0], draw), vec![]));
    }
}
