//! Adam's update.

use recgraph::gpu::Dispatch;
use recgraph::ops::{BatchShape, Parameter, Step, adam, adam_clock};

use crate::support::batches::SHAPE;
use crate::support::dense::{Dense, assert_close};
use crate::support::device::Variant;
use crate::support::rig::Rig;

const LR: f64 = 0.25;
/// Rows before this one stay as they are.
const FIRST: usize = 3;

/// `counts` holds, for each step, the number of the update for users and for items.
fn check(variant: Variant, shape: BatchShape, counts: &[[u64; 2]]) {
    let (mut rig, rows) = (Rig::new(variant, shape, 0), shape.nodes());
    let parameter = Parameter::new("parameter", rows, rig.context.layout);
    let [mut x, mut m, v, mut gradient] = [0, 1, 2, 3].map(|seed| Dense::random(rows, variant.dim, seed));
    let mut v = v.map(|value| value.abs() + 0.25);
    // A row without a gradient moves on its momentum, a fresh one stays, and ε halves the step of a gradient of 1e-8.
    for (row, value, fresh) in [(4, 0.0, false), (5, 0.0, true), (6, 1e-8, true)] {
        gradient[row].fill(value);
        if fresh {
            m[row].fill(0.0);
            v[row].fill(0.0);
        }
    }
    let tables = [&parameter.values, &parameter.means, &parameter.squares];
    tables.into_iter().zip([&x, &m, &v]).for_each(|(table, values)| rig.write(table, values));
    rig.supply_gradient(&parameter.values, gradient.clone());
    adam(&mut rig.tape, &parameter, FIRST..rows, shape.users);

    for counts in counts {
        let [adam, second_adam] = counts.map(|count| adam_clock(LR, count));
        Step { adam, second_adam, ..Step::default() }.write(&mut rig.stream, &rig.context).unwrap();
        rig.run();
        for row in FIRST..rows {
            let count = counts[usize::from(row >= shape.users)] as i32;
            let [first, second] = [0.9f64, 0.999].map(|beta| 1.0 - beta.powi(count));
            for (((x, m), v), g) in x[row].iter_mut().zip(&mut m[row]).zip(&mut v[row]).zip(&gradient[row]) {
                (*m, *v) = (0.9 * *m + 0.1 * g, 0.999 * *v + 0.001 * g * g);
                *x -= LR * (*m / first) / ((*v / second).sqrt() + 1e-8);
            }
        }
        for (table, expected) in tables.into_iter().zip([&x, &m, &v]) {
            assert_close(&format!("{variant:?}, updates {counts:?}"), &rig.read(table), expected, 1e-5);
        }
    }
}

#[test]
fn each_row_follows_its_own_clock() {
    Variant::F32.into_iter().for_each(|variant| check(variant, SHAPE, &[[1, 4], [2, 5], [3000, 100_000]]));
}

#[test]
fn more_workgroups_than_a_row_of_the_grid_holds() {
    // A software workgroup updates 256 values.
    let users = Dispatch::GROUPS_PER_ROW * 256 / Variant::SOFTWARE.dim;
    check(Variant::SOFTWARE, BatchShape { users, ..SHAPE }, &[[1, 4]]);
}
