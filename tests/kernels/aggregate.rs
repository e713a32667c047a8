//! KGCL's attention keys and aggregation.

use std::cell::RefCell;

use rand::RngExt;
use recgraph::data::rng;
use recgraph::ops::{FactView, Facts, Layout, Rows, aggregate, project};

use crate::support::batches::SHAPE;
use crate::support::dense::{Dense, add, assert_close, dot};
use crate::support::device::Variant;
use crate::support::hash::Draws;
use crate::support::rig::Rig;

const ENTITIES: usize = 37;
const ROWS: usize = SHAPE.users + SHAPE.items + ENTITIES;
const RELATIONS: usize = 5;

/// The aggregations on one tape: each one's chance of keeping a fact, and its dropout.
const RUNS: [(f32, f32); 2] = [(1.0, 0.0), (0.5, 0.4)];

/// Item 1 has `most` facts and every seventh item none. Most facts share one tail and one relation, some tails are
/// items, and the last relation and entity are unused.
fn facts(most: usize) -> Vec<[u32; 3]> {
    let mut rng = rng(5, &[]);
    let items = (0..SHAPE.items).flat_map(|item| vec![item; if item == 1 { most } else { item % 7 * 2 }]);
    let fact = |item| {
        let tail = if rng.random_bool(0.55) { ROWS - 2 } else { rng.random_range(SHAPE.users..ROWS - 1) };
        let relation = if rng.random_bool(0.5) { 0 } else { rng.random_range(0..RELATIONS - 1) };
        [item, tail, relation].map(|index| index as u32)
    };
    items.map(fact).collect()
}

/// Rows `2r` and `2r + 1` are the halves of `rᵀW`.
fn keys(relations: &Dense, w: &Dense) -> Dense {
    let mut keys = Dense::zeros(2 * relations.rows(), w.width);
    for key in 0..keys.rows() {
        for (k, &value) in relations[key / 2].iter().enumerate() {
            add(&mut keys[key], value, &w[key % 2 * w.width + k]);
        }
    }
    keys
}

/// `x̃` and each fact's `α`. `dropped(purpose, key, vector)` is the dropout on `x_i`, `x_e`, `α` or `x̃`.
fn reference(
    x: &Dense,
    keys: &Dense,
    facts: &[[u32; 3]],
    in_view: impl Fn(usize) -> bool,
    dropped: impl Fn(u32, usize, &[f64]) -> Vec<f64>,
) -> (Dense, Dense) {
    let (mut out, mut alphas) = (Dense::zeros(SHAPE.items, x.width), Dense::zeros(facts.len(), 1));
    for item in 0..SHAPE.items {
        let own = dropped(0, item, &x[SHAPE.users + item]);
        let [first, end] = [item, item + 1].map(|item| facts.partition_point(|fact| (fact[0] as usize) < item));
        let neighbour = |fact: usize| {
            let [_, tail, relation] = facts[fact].map(|index| index as usize);
            let tail = dropped(1, fact, &x[tail]);
            let logit = dot(&keys[2 * relation], &tail) + dot(&keys[2 * relation + 1], &own);
            (fact, tail, logit.max(0.2 * logit).exp())
        };
        let neighbours: Vec<_> = (first..end).filter(|&fact| in_view(fact)).map(neighbour).collect();
        let (mut sum, total) = (own, neighbours.iter().map(|neighbour| neighbour.2).sum::<f64>());
        for (fact, tail, weight) in neighbours {
            alphas[fact][0] = weight / total;
            add(&mut sum, dropped(2, fact, &alphas[fact])[0], &tail);
        }
        out[item].copy_from_slice(&dropped(3, item, &sum));
    }
    (out, alphas)
}

/// `sharpness` scales the logits.
fn check(variant: Variant, facts: &[[u32; 3]], sharpness: f64) {
    let (mut rig, whole) = (Rig::new(variant, SHAPE, ENTITIES), Layout::whole(variant.dim));
    let x = rig.random_input(ROWS);
    let relations = rig.input(rig.random(RELATIONS).map(|value| sharpness * value), whole);
    let w = rig.input(rig.random(2 * variant.dim), whole);
    let laid_out = Facts::new(SHAPE.users..SHAPE.nodes(), ROWS, RELATIONS, facts);
    let projected = project(&mut rig.tape, &relations, &w);
    rig.watch(&projected, Rows::All);
    let attention = RUNS.map(|(keep, dropout)| {
        let view = FactView::new(&rig.context, keep);
        let out = aggregate(&mut rig.tape, &laid_out, &x, &projected, view, dropout);
        rig.probe(&out.items);
        out.attention
    });

    // The attention of each step's first evaluation, which is not nudged.
    let expected = RefCell::new((0, Vec::new()));
    rig.check(|inputs, draw| {
        let keys = keys(&inputs[1], &inputs[2]);
        // A view takes one salt, and an aggregation the next four.
        let run = |(salt, (keep, dropout)): (u32, (f32, f32))| {
            let (view, kept) = (Draws::new(draw.step.epoch_seed, salt), (256.0 * f64::from(1.0 - dropout)).round());
            let dropped = |purpose: u32, key: usize, vector: &[f64]| {
                let draws = Draws::new(draw.step.seed, salt + 1 + purpose);
                let factor = |column| if f64::from(draws.byte(key, column)) < kept { 256.0 / kept } else { 0.0 };
                vector.iter().enumerate().map(|(column, value)| factor(column) * value).collect()
            };
            reference(&inputs[0], &keys, facts, |fact| view.keeps(fact, 0, keep), dropped)
        };
        let (items, alphas): (Vec<_>, Vec<_>) = (0..).step_by(5).zip(RUNS).map(run).unzip();
        if expected.borrow().0 != draw.step.stamp {
            expected.replace((draw.step.stamp, alphas));
        }
        (0.0, [vec![keys], items].concat())
    });
    for (buffer, expected) in attention.iter().zip(expected.take().1) {
        assert_close("attention", &rig.read_column(buffer, facts.len()), &expected, rig.tolerance);
    }
}

#[test]
fn with_and_without_a_view_and_dropout() {
    Variant::F32.into_iter().for_each(|variant| check(variant, &facts(300), 1.0));
}

#[test]
fn logits_whose_exponential_overflows() {
    for variant in [Variant::SOFTWARE, Variant::HARDWARE.wide(24)] {
        check(variant, &facts(300), 64.0);
    }
}

#[test]
fn the_most_facts_that_an_item_may_have() {
    for variant in [Variant::SOFTWARE, Variant::HARDWARE.wide(24)] {
        check(variant, &facts(Facts::MOST_PER_ITEM), 1.0);
    }
}

#[test]
fn no_facts_at_all() {
    check(Variant::HARDWARE, &[], 1.0);
}
