//! The consistency of items' vectors, and views of the interaction graph. All are drawn once an epoch and have no gradient.

use super::{Context, Graph, Table, Tape};
use crate::gpu::Buffer;

/// The cosine between each row of `first` and of `second`, as f32.
pub fn consistency(tape: &mut Tape, first: &Table, second: &Table) -> Buffer {
    second.expect("consistency", first.rows, first.layout);
    let (context, consistency) = (tape.context.clone(), Buffer::zeros("consistencies", 4 * first.rows));
    for (s, slab) in first.slabs.iter().enumerate() {
        let cosine = context.kernel(shader!("views"), "consistency").bind("consistency", &consistency);
        tape.push(context.dots(cosine.bind("first", &slab.buffer).bind("second", second.slab(s)), slab, first.rows, 2));
    }
    consistency
}

/// For each item, the chance that a view keeps an interaction with it: higher where it is more consistent, up
/// to `cap`.
pub fn keep_chances(tape: &mut Tape, consistency: &Buffer, p_a: f32, p_tau: f32, cap: f32) -> Buffer {
    let items = tape.context.shape.items;
    assert!(consistency.size() >= 4 * items, "keep_chances needs a consistency for each item");
    let chances = Buffer::zeros("chances", 4 * items);
    let kernel =
        tape.context.kernel(shader!("views"), "chances").bind("consistency", consistency).bind("chances", &chances);
    tape.push(
        kernel
            .arg("items", items)
            .arg("p_a", p_a)
            .arg("p_tau", p_tau)
            .arg("cap", cap)
            .cost(16 * items, 0)
            .looping(3 * items.div_ceil(256) + 2 * 256),
    );
    chances
}

/// The same chance for every item.
pub fn uniform_chances(context: &Context, keep: f32) -> Buffer {
    Buffer::holding("chances", &vec![keep; context.shape.items])
}

/// A view of `graph` that keeps each interaction with its item's chance, normalised by its own degrees. It is redrawn
/// from the epoch's seed whenever `tape` runs, and lasts until then.
pub fn thin(tape: &mut Tape, graph: &Graph, chances: &Buffer) -> Graph {
    let context = tape.context.clone();
    graph.expect(&context);
    assert!(chances.size() >= 4 * context.shape.items, "thin needs a chance for each item");
    let (profile, nodes) = (&context.profile, context.shape.nodes());
    let (degrees, salt) = (context.scratch("degrees", 4 * nodes), context.salts(1));
    let kernel = |name| context.kernel(shader!("views"), name).bind("degrees", &degrees);
    tape.push(kernel("reset").each(profile, nodes).cost(4 * nodes, 0));
    let mut view = graph.clone();
    for part in &mut view.parts {
        let thinned = Buffer::zeros("view's edges", part.list.size());
        let kernel = |name| kernel(name).over(part).bind("view", &thinned);
        let thin = kernel("thin").bind("chances", chances).arg("users", context.shape.users).arg("nodes", nodes);
        tape.push(
            thin.arg("salt", salt).each(profile, part.tasks).cost(3 * part.list.size(), 0).looping(4 * part.longest),
        );
        tape.push(kernel("rescale").each(profile, 1 + part.tasks + part.merges).cost(48 * part.tasks, 0));
        part.list = thinned;
    }
    view
}
