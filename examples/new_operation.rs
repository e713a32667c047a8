//! Adds an operation with its own WGSL, forward and backward, and checks it by finite differences.
//!
//! A model's encoder can then call `squash` as it calls the built-in operations; see `new_model.rs`.

use recgraph::gpu::{Gpu, GpuOptions, Shader};
use recgraph::ops::{Kernel, Table, Tape, bpr, gradient_error};

const SQUASH: Shader = Shader {
    name: "squash",
    source: "
// y = x / √(1 + (x / bound)²), for every value. A thread owns an oct, which is two vectors of four values.

#import common
#import each

#arg bound: f32

var<storage, read> x: array<Oct>;

// s = y / x. The derivative of y is s³.
fn shrink(v: vec4f) -> vec4f {
    return inverseSqrt(1.0 + v * v / (args.bound * args.bound));
}

fn shrinks(index: u32) -> Oct {
    return Oct(shrink(x[index][0]), shrink(x[index][1]));
}

#kernel forward
var<storage, read_write> y: array<Oct>;

fn visit(index: u32) {
    y[index] = times(shrinks(index), x[index]);
}

#kernel backward
var<storage, read> d_y: array<Oct>;
var<storage, read_write> d_x: array<Oct>;

fn visit(index: u32) {
    let s = shrinks(index);
    d_x[index] += times(times(s, times(s, s)), d_y[index]);
}
",
};

/// Keeps every value of `x` between `-bound` and `bound`, smoothly.
fn squash(tape: &mut Tape, x: &Table, bound: f32) -> Table {
    let (x, rows) = (x.clone(), x.rows);
    let y = tape.table(rows, x.layout);
    let [forward, backward] =
        ["forward", "backward"].map(|name| Kernel::new(SQUASH, name).arg("bound", bound).table("x", &x));
    tape.for_each_oct(forward.table("y", &y), rows);

    let result = y.clone();
    tape.later(move |tape| {
        let [d_y, d_x] = [&y, &x].map(|table| tape.gradient(table, 0..rows));
        tape.for_each_oct(backward.table("d_y", &d_y).table("d_x", &d_x), rows);
    });
    result
}

fn main() -> recgraph::Result<()> {
    let gpu = Gpu::open(&GpuOptions::default())?;
    let error = gradient_error(&gpu, |tape, x| {
        let squashed = squash(tape, x, 0.8);
        bpr(tape, &squashed);
    })?;
    println!("the gradient differs from finite differences by {error:.1e} of the largest slope");
    assert!(error < 0.01);
    Ok(())
}
