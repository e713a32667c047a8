//! The L2 penalty on a batch's rows.

use super::{Table, Tape};

/// Adds `weight · mean (‖x_u‖² + ‖x_i‖² + ‖x_j‖²) / 2` over the batch to the loss.
///
/// Declare it before whatever else reads `x`: its gradient then comes last, and adds to a dense one for free.
pub fn l2(tape: &mut Tape, x: &Table, weight: f32) {
    tape.context.expect_nodes("l2", x);
    if weight == 0.0 {
        return;
    }
    let (context, x) = (tape.context.clone(), x.clone());
    tape.later(move |tape| {
        let (gradient, rows) = (tape.add_to_selected(&x), context.shape.selected());
        let loss = tape.loss("l2", rows * x.layout.slab_octs);
        for (s, slab) in x.slabs.iter().enumerate() {
            let both = context.kernel(shader!("l2"), "both").arg("weight", weight).bind("x", &slab.buffer);
            tape.push(context.each_oct(both.bind("gradient", gradient.slab(s)).bind("loss", &loss), slab, rows, 3));
        }
    });
}
