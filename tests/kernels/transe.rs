//! The TransE loss.

use rand::RngExt;
use recgraph::data::rng;
use recgraph::ops::{Layout, TripleBatch, transe};

use crate::support::batches::SHAPE;
use crate::support::dense::{Dense, mean, softplus};
use crate::support::device::Variant;
use crate::support::rig::Rig;

const ENTITIES: usize = 99;
const RELATIONS: usize = 5;
const CAPACITY: usize = 700;

/// Most share a tail and a relation, and in some a row has two or three roles. The last relation is unused.
fn triples(count: usize, rows: usize) -> Vec<[u32; 4]> {
    let mut rng = rng(count as u64, &[]);
    let triple = |at: usize| {
        let [head, tail, other] = [(); 3].map(|()| rng.random_range(SHAPE.users..rows) as u32);
        let relation = rng.random_range(0..RELATIONS as u32 - 1);
        match at % 25 {
            0 => [head, head, other, relation],
            1 => [head, tail, head, relation],
            2 => [head, tail, tail, relation],
            3 => [head, head, head, relation],
            4 | 5 => [head, tail, other, relation],
            _ => [head, rows as u32 - 1, other, 1],
        }
    };
    (0..count).map(triple).collect()
}

fn loss(x: &Dense, relations: &Dense, triples: &[[u32; 4]]) -> f64 {
    mean(triples.iter().map(|triple| {
        let [head, tail, other, relation] = triple.map(|index| index as usize);
        let distance =
            |end: usize| (0..x.width).map(|k| (x[head][k] + relations[relation][k] - x[end][k]).abs()).sum::<f64>();
        softplus(distance(tail) - distance(other))
    }))
}

#[test]
fn a_full_batch_and_then_a_short_one() {
    for variant in Variant::F32 {
        let mut rig = Rig::new(variant, SHAPE, ENTITIES);
        let x = rig.random_input(SHAPE.nodes() + ENTITIES);
        // Off the nodes' grid, so that no difference lies on the kink of the L1 distance.
        let relations = rig.input(rig.random(RELATIONS).map(|value| value + 1.0 / 2048.0), Layout::whole(variant.dim));
        let buffers = transe(&mut rig.tape, &x, &relations, CAPACITY);
        rig.tape.backward();
        for triples in [CAPACITY, 31].map(|count| triples(count, x.rows)) {
            let batch = TripleBatch::new(triples.clone());
            batch.write(&mut rig.stream, &rig.context, &buffers).unwrap();
            let heads: Vec<_> = triples.iter().map(|triple| triple[0] as usize).collect();
            rig.check_step(&heads, |inputs| (loss(&inputs[0], &inputs[1], &triples), vec![]));
        }
    }
}
