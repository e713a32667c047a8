//! The BPR ranking loss.

use super::{Table, Tape};

/// Adds `mean softplus(x_u · (x_j − x_i))` over the batch to the loss.
pub fn bpr(tape: &mut Tape, x: &Table) {
    tape.context.expect_nodes("bpr", x);
    let (context, x) = (tape.context.clone(), x.clone());
    let pairs = context.shape.pairs;
    let (slopes, loss) = (tape.buffer(4 * pairs), tape.loss("bpr", pairs));
    for slab in &x.slabs {
        let forward = context.kernel(shader!("bpr"), "forward").bind("samples", &context.batch.samples);
        tape.push(context.dots(
            forward.bind("x", &slab.buffer).bind("slopes", &slopes).bind("loss", &loss),
            slab,
            pairs,
            3,
        ));
    }
    tape.later(move |tape| {
        let gradient = tape.add_to_selected(&x);
        for (s, slab) in x.slabs.iter().enumerate() {
            let backward = context.kernel(shader!("bpr"), "backward").bind("x", &slab.buffer).bind("slopes", &slopes);
            tape.sum_rows(backward.bind("gradient", gradient.slab(s)), slab, &context.batch.by_row, 2);
        }
    });
}
