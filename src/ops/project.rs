//! The attention keys `rᵀW`, computed once for each relation instead of once for each fact.

use super::table::OCT;
use super::{Layout, Table, Tape};

/// Two rows for each relation `r`: `rᵀW_e` and `rᵀW_i`, where `w` holds `W_e` above `W_i`. All have one slab.
/// A tape computes them once, however often it is asked.
pub fn project(tape: &mut Tape, relations: &Table, w: &Table) -> Table {
    let whole = Layout::whole(relations.layout.dim);
    relations.expect("project", relations.rows, whole);
    w.expect("project", 2 * whole.dim, whole);
    let ids = [relations.id(), w.id()];
    if let Some(keys) = tape.shared.get(&ids) {
        return keys.clone();
    }
    let (context, dim) = (tape.context.clone(), relations.layout.dim);
    let keys = tape.table(2 * relations.rows, relations.layout);
    tape.shared.insert(ids, keys.clone());
    let (relations, w, out) = (relations.clone(), w.clone(), keys.clone());
    let (inputs, work) = ([relations.slab(0).clone(), w.slab(0).clone()], 4 * relations.rows * dim * dim);
    let count = relations.rows;
    let kernel = move |name, (target, add): (Table, bool), iterations: usize| {
        let kernel = context.kernel(shader!("project"), name).on(&target.slabs[0]).constant("OCT", OCT);
        let kernel = kernel.arg("relations", count).arg("add", add).bind("out", target.slab(0));
        let kernel = kernel.bind("relations", &inputs[0]).bind("w", &inputs[1]);
        kernel.each(&context.profile, target.rows * dim / OCT).cost(work, work).looping(iterations)
    };
    tape.push(kernel("forward", (keys.clone(), false), dim / OCT));
    tape.later(move |tape| {
        let Some((d_keys, _)) = tape.received(&keys) else { return };
        for (name, input, iterations) in [("backward_relations", relations, 2 * dim / OCT), ("backward_w", w, count)] {
            let target = tape.write_rows(&input, 0..input.rows);
            tape.push(kernel(name, target, iterations).bind("d_keys", d_keys.slab(0)));
        }
    });
    out
}
