//! InfoNCE's positive term.

use super::{Anchors, Table, Tape};

/// Adds `−cos(anchor, positive) / τ` on both sides to the loss: a mean over pairs, or over `distinct` anchors.
pub(super) fn align(tape: &mut Tape, anchors: &Anchors, table: &Table, tau: f32, distinct: bool) {
    // Every set of anchors comes through here, so these checks cover InfoNCE's denominator too.
    tape.context.expect_nodes("info_nce", &anchors.rows);
    tape.context.expect_nodes("info_nce", table);
    let (context, anchors, table) = (tape.context.clone(), anchors.clone(), table.clone());
    let count = 2 * context.shape.pairs;
    let (slopes, loss) = (tape.buffer(16 * count), tape.loss(anchors.name, count));
    let kernel =
        |name| context.kernel(shader!("align"), name).constant("CROSSED", anchors.crossed).bind("slopes", &slopes);
    let (forward, backward) = (kernel("forward"), kernel("backward"));
    let forward = forward
        .constant("DISTINCT", distinct)
        .arg("user_weight", anchors.weights[0] / tau)
        .arg("item_weight", anchors.weights[1] / tau)
        .bind("samples", &context.batch.samples)
        .bind("loss", &loss);
    for (s, slab) in table.slabs.iter().enumerate() {
        tape.push(context.dots(
            forward.clone().bind("anchors", anchors.rows.slab(s)).bind("table", &slab.buffer),
            slab,
            count,
            2,
        ));
    }
    tape.later(move |tape| {
        for (is_anchors, own, other) in [(true, &anchors.rows, &table), (false, &table, &anchors.rows)] {
            let gradient = tape.add_to_selected(own);
            for (s, slab) in own.slabs.iter().enumerate() {
                let backward = backward.clone().constant("ANCHORS", is_anchors).bind("gradient", gradient.slab(s));
                tape.sum_rows(
                    backward.bind("own", &slab.buffer).bind("other", other.slab(s)),
                    slab,
                    &context.batch.by_row,
                    2,
                );
            }
        }
    });
}
