//! KGCL's consistency, the chances that follow from it, and views of the interaction graph.

use recgraph::gpu::Buffer;
use recgraph::ops::{BatchShape, Propagation, Rows, consistency, keep_chances, propagate, thin};

use crate::support::batches::SHAPE;
use crate::support::dense::{Dense, assert_close, dot, mean};
use crate::support::device::Variant;
use crate::support::graphs::{Edges, HUBS};
use crate::support::hash::Draws;
use crate::support::rig::Rig;

#[test]
fn consistency_is_the_cosine() {
    for variant in Variant::F32 {
        let mut rig = Rig::new(variant, SHAPE, 0);
        let mut values = [0, 1].map(|seed| Dense::random(SHAPE.items, variant.dim, seed));
        let same = values[0].pick([2]);
        values[1][2].copy_from_slice(&same.values);
        values[0][5].fill(0.0);
        let [first, second] = values.clone().map(|values| rig.input(values, rig.context.layout));
        let found = consistency(&mut rig.tape, &first, &second);
        rig.run();
        let [first, second] = values.map(|values| values.units());
        let expected = Dense { width: 1, values: (0..SHAPE.items).map(|i| dot(&first[i], &second[i])).collect() };
        assert_close(&format!("{variant:?}"), &rig.read_column(&found, SHAPE.items), &expected, rig.tolerance);
    }
}

fn check_chances(consistencies: Dense, p_a: f64, p_tau: f64) {
    let items = consistencies.rows();
    let mut rig = Rig::new(Variant::HARDWARE, BatchShape { items, ..SHAPE }, 0);
    let buffer = Buffer::holding("consistencies", &consistencies.to_f32());
    let found = keep_chances(&mut rig.tape, &buffer, p_a as f32, p_tau as f32, 0.95);
    rig.run();

    let w = consistencies.map(f64::exp);
    let [least, most] = [f64::min, f64::max].map(|extreme| w.values.iter().copied().reduce(extreme).unwrap());
    let relative = w.map(|w| if least == most { 1.0 } else { ((w - least) / (most - least)).max(p_tau) });
    let average = mean(relative.values.iter().copied());
    let expected = relative.map(|p| (p_a * p / average).min(0.95));
    assert_close(&format!("chances of {items} items"), &rig.read_column(&found, items), &expected, rig.tolerance);
}

#[test]
fn chances_follow_consistency() {
    for (items, p_a, p_tau) in [(3, 0.95, 0.3), (257, 0.5, 0.0), (100_001, 0.7, 0.6)] {
        check_chances(Dense::random(items, 1, 0).map(|value| 2.0 * value), p_a, p_tau);
    }
}

#[test]
fn equal_consistencies_give_equal_chances() {
    check_chances(Dense::zeros(300, 1).map(|_| 1.0), 0.8, 0.0);
    check_chances(Dense::zeros(1, 1), 1.0, 0.3);
}

/// Propagates over a view, which each of the two steps redraws. Returns the graph's parts.
fn check_view(variant: Variant, shape: BatchShape, edges: &Edges) -> usize {
    let mut rig = Rig::new(variant, shape, 0);
    let chances: Vec<f32> = (0..shape.items).map(|item| [0.6, 1.0, 0.9, 0.3, 0.0][item % 5]).collect();
    let view = thin(&mut rig.tape, &edges.graph(&rig.context), &Buffer::holding("chances", &chances));
    let x = rig.random_input(shape.nodes());
    let how = Propagation { weights: vec![0.0, 1.0], rows: Rows::All, ..Propagation::mean(1) };
    let out = propagate(&mut rig.tape, &view, &x, how);
    rig.probe(&out.total);
    rig.check(|x, draw| {
        let mut kept = edges.clone();
        kept.0
            .retain(|&[user, item]| Draws::new(draw.step.epoch_seed, 0).keeps(user, item, chances[item - shape.users]));
        (0.0, vec![kept.spread(&x[0], |_, _| 1.0)])
    });
    rig.count("views.thin")
}

#[test]
fn a_view_has_its_own_degrees() {
    for variant in Variant::F32 {
        assert_eq!(check_view(variant, SHAPE, &Edges::skewed(&SHAPE)) > 1, variant.cut);
    }
}

#[test]
fn a_view_of_hubs() {
    check_view(Variant::SOFTWARE.wide(8), HUBS, &Edges::hubs());
    check_view(Variant::HARDWARE.wide(8), HUBS, &Edges::hubs());
}
