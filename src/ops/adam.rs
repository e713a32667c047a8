//! Dense Adam, with β = (0.9, 0.999) and ε = 1e-8.

use std::ops::Range;

use super::table::OCT_BYTES;
use super::{Layout, Table, Tape};

const BETAS: [f64; 2] = [0.9, 0.999];

/// A learned table with Adam's state, all in f32.
#[derive(Clone)]
pub struct Parameter {
    /// The values.
    pub values: Table,
    /// The gradient's running mean.
    pub means: Table,
    /// The running mean of its square.
    pub squares: Table,
}

impl Parameter {
    /// A parameter of zeros.
    pub fn new(label: &str, rows: usize, layout: Layout) -> Parameter {
        let [values, means, squares] = [(); 3].map(|()| Table::zeros(label, rows, layout));
        Parameter { values, means, squares }
    }
}

/// The step size and the second moment's correction for a row's `count`-th update, counting from 1.
pub fn adam_clock(lr: f64, count: u64) -> [f32; 2] {
    let [first, second] = BETAS.map(|beta| 1.0 - beta.powf(count as f64));
    [(lr / first) as f32, second.sqrt().recip() as f32]
}

/// Moves `rows` of a parameter. Rows from `second_clock` on use [`super::Step::second_adam`].
pub fn adam(tape: &mut Tape, parameter: &Parameter, rows: Range<usize>, second_clock: usize) {
    for state in [&parameter.means, &parameter.squares] {
        state.expect("adam", parameter.values.rows, parameter.values.layout);
    }
    let (context, gradient) = (tape.context.clone(), tape.gradient(&parameter.values, rows.clone()));
    let update = context
        .kernel(shader!("adam"), "update")
        .constant("BETA1", BETAS[0] as f32)
        .constant("REST1", (1.0 - BETAS[0]) as f32)
        .constant("BETA2", BETAS[1] as f32)
        .constant("REST2", (1.0 - BETAS[1]) as f32);
    for (s, slab) in parameter.values.slabs.iter().enumerate() {
        let octs = rows.len() * slab.octs;
        let update = update
            .clone()
            .arg("first", rows.start * slab.octs)
            .arg("second_clock", second_clock * slab.octs)
            .bind("gradient", gradient.slab(s))
            .bind("values", &slab.buffer)
            .bind("means", parameter.means.slab(s))
            .bind("squares", parameter.squares.slab(s));
        tape.push(
            update.each_short(&context.profile, octs).touching(&context.profile).cost(7 * octs * OCT_BYTES, 96 * octs),
        );
    }
}
