//! Propagation, with each of its options.

use std::cell::OnceCell;

use recgraph::ops::{BatchShape, Propagation, Rows, Start, bpr, l2, propagate};

use crate::pair_losses::{bpr_loss, l2_loss};
use crate::support::batches::SHAPE;
use crate::support::dense::{Dense, add, length};
use crate::support::device::{F32_ERROR, Variant};
use crate::support::graphs::{Edges, HUBS};
use crate::support::hash::Draws;
use crate::support::rig::Rig;

/// So few pairs that the backward pass starts from the selected rows alone.
const FEW: BatchShape = BatchShape { pairs: 40, ..SHAPE };

fn variants() -> impl Iterator<Item = Variant> {
    Variant::F32.into_iter().chain([Variant::HARDWARE.wide(64).half(), Variant::SOFTWARE.wide(8).half()])
}

/// Unequal weights, so that no two layers can be mistaken for each other.
fn layers(count: usize, rows: Rows) -> Propagation {
    Propagation { weights: [0.5, 0.75, -0.25, 1.0][..=count].to_vec(), rows, ..Propagation::mean(0) }
}

/// `ε · sign(x) ⊙ n/‖n‖`
fn noise(x: &Dense, epsilon: f32, draws: Draws) -> Dense {
    let mut noise = Dense::zeros(x.rows(), x.width);
    for row in 0..x.rows() {
        let n: Vec<_> = (0..x.width).map(|column| (f64::from(draws.byte(row, column)) + 0.5) / 256.0).collect();
        let signed: Vec<_> = n.iter().zip(&x[row]).map(|(n, &x)| if x == 0.0 { 0.0 } else { n.copysign(x) }).collect();
        add(&mut noise[row], f64::from(epsilon) / length(&n), &signed);
    }
    noise
}

/// The nodes of the first input, with the second, if there is one, in place of the items.
fn first_layer(shape: &BatchShape, inputs: &[Dense]) -> Dense {
    let mut layer = inputs[0].pick(0..shape.nodes());
    if let Some(items) = inputs.get(1) {
        layer.values[shape.users * layer.width..].copy_from_slice(&items.values);
    }
    layer
}

/// The total has a loss at the selected rows if only those are computed, and otherwise a gradient everywhere. Of the
/// layers kept, the first has a gradient everywhere and the others at the selected rows.
fn check(variant: Variant, shape: BatchShape, edges: &Edges, how: &Propagation, own_items: bool) {
    let mut rig = Rig::new(variant, shape, 3);
    if how.exact {
        rig.tolerance = F32_ERROR;
    }
    let start =
        Start { nodes: rig.random_input(shape.nodes() + 3), items: own_items.then(|| rig.random_input(shape.items)) };
    let out = propagate(&mut rig.tape, &edges.graph(&rig.context), start, how.clone());
    match how.rows {
        Rows::All => rig.probe(&out.total),
        Rows::Selected => {
            bpr(&mut rig.tape, &out.total);
            rig.watch(&out.total, Rows::Selected);
        }
    }
    out.layers.iter().take(1).for_each(|layer| rig.probe(layer));
    for layer in out.layers.iter().skip(1) {
        l2(&mut rig.tape, layer, 0.5);
        rig.watch(layer, Rows::All);
    }

    // Noise has no gradient, so each step's is that of the first evaluation, which is not nudged.
    let noises: [[OnceCell<Dense>; 4]; 2] = Default::default();
    rig.check(|inputs, draw| {
        let mut layers = vec![first_layer(&shape, inputs)];
        let mask = Draws::new(draw.step.seed, 0);
        let dropout = |user, item| f64::from(mask.keeps(user, item, how.edge_keep)) / f64::from(how.edge_keep);
        for layer in 1..how.weights.len() {
            let mut next = edges.spread(&layers[layer - 1], dropout);
            if how.noise > 0.0 {
                let (own, draws) =
                    (&noises[draw.step.stamp as usize - 1][layer], Draws::new(draw.step.seed, layer as u32));
                let noise = own.get_or_init(|| noise(&next, how.noise, draws));
                add(&mut next.values, 1.0, &noise.values);
            }
            layers.push(next);
        }
        let mut total = Dense::zeros(shape.nodes(), variant.dim);
        layers
            .iter()
            .zip(&how.weights)
            .for_each(|(layer, &weight)| add(&mut total.values, weight.into(), &layer.values));
        let mut loss = if how.rows == Rows::Selected { bpr_loss(&total, draw) } else { 0.0 };
        loss += how.layers.iter().skip(1).map(|&layer| 0.5 * l2_loss(&layers[layer], draw)).sum::<f64>();
        (loss, [total].into_iter().chain(how.layers.iter().map(|&layer| layers[layer].clone())).collect())
    });
}

fn check_skewed(variants: impl IntoIterator<Item = Variant>, shape: BatchShape, how: Propagation, own_items: bool) {
    let edges = Edges::skewed(&shape);
    variants.into_iter().for_each(|variant| check(variant, shape, &edges, &how, own_items));
}

#[test]
fn all_rows() {
    check_skewed(variants().chain([Variant::HARDWARE.wide(256).half()]), SHAPE, layers(3, Rows::All), false);
}

#[test]
fn selected_rows() {
    check_skewed(Variant::F32, SHAPE, layers(3, Rows::Selected), false);
}

#[test]
fn few_rows_with_edge_dropout_and_own_items() {
    check_skewed(variants(), FEW, Propagation { edge_keep: 0.7, ..layers(3, Rows::Selected) }, true);
}

#[test]
fn few_rows_through_one_layer_or_none() {
    for count in [0, 1] {
        check_skewed([Variant::HARDWARE], FEW, layers(count, Rows::Selected), false);
    }
}

#[test]
fn kept_layers() {
    check_skewed(Variant::F32, FEW, Propagation { layers: vec![1, 0, 2], ..layers(2, Rows::Selected) }, true);
}

#[test]
fn a_dense_gradient_at_the_last_layer_rules_out_the_few_rows_path() {
    check_skewed([Variant::HARDWARE], FEW, Propagation { layers: vec![2], ..layers(2, Rows::Selected) }, false);
}

/// In 16 bits a value near 0 may take the other sign, so this also shows that `exact` overrides the profile.
#[test]
fn noise_after_each_layer() {
    let how = Propagation { layers: vec![1], noise: 0.2, exact: true, ..layers(2, Rows::Selected) };
    check_skewed(Variant::F32.map(Variant::half), SHAPE, how, false);
}

#[test]
fn two_propagations_add_their_gradients() {
    let (mut rig, edges) = (Rig::new(Variant::CUT, SHAPE, 0), Edges::skewed(&SHAPE));
    let start = Start { nodes: rig.random_input(SHAPE.nodes()), items: Some(rig.random_input(SHAPE.items)) };
    let how = Propagation { weights: vec![0.0, 1.0], ..layers(1, Rows::All) };
    for _ in 0..2 {
        let out = propagate(&mut rig.tape, &edges.graph(&rig.context), start.clone(), how.clone());
        rig.probe(&out.total);
    }
    rig.check(|inputs, _| (0.0, vec![edges.spread(&first_layer(&SHAPE, inputs), |_, _| 1.0); 2]));
}

#[test]
fn hubs() {
    let edges = Edges::hubs();
    let (software, hardware) = (Variant::SOFTWARE.wide(8), Variant::HARDWARE.wide(8));
    check(software, HUBS, &edges, &layers(1, Rows::All), false);
    check(hardware, HUBS, &edges, &Propagation { edge_keep: 0.7, ..layers(2, Rows::Selected) }, false);
}

/// Selected rows find their tasks by a look-up, which must pass over chunked rows, heavy rows and other parts' rows.
#[test]
fn few_rows_among_hubs() {
    let (shape, edges) = (BatchShape { pairs: 40, ..HUBS }, Edges::hubs());
    for variant in [Variant::SOFTWARE.wide(8), Variant::HARDWARE.wide(8), Variant { cut: true, ..Variant::SOFTWARE }] {
        check(variant, shape, &edges, &layers(2, Rows::Selected), false);
    }
}

#[test]
fn chunked_rows_wider_than_a_team() {
    let shape = BatchShape { users: 4151, items: 3, ..FEW };
    let edges = Edges((0..4150).flat_map(|user| [[user, 4151], [user, 4152]]).take(8289).collect());
    for variant in [Variant::HARDWARE, Variant::CUT] {
        check(variant, shape, &edges, &layers(3, Rows::All), false);
    }
}

#[test]
fn an_empty_graph_propagates_zeros() {
    check(Variant::HARDWARE, SHAPE, &Edges(vec![]), &layers(3, Rows::All), false);
}
