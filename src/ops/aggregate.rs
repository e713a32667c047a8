//! KGCL's relation-aware aggregation of each item's facts.

use std::ops::Range;

use super::segments::{CHUNK, Quad, Segment, Segments, lay_out};
use super::{Context, Layout, Table, Tape};
use crate::gpu::Buffer;

/// The facts that feed the aggregator, by item, by tail and by key.
#[derive(Clone)]
pub struct Facts {
    items: Range<usize>,
    count: usize,
    table_rows: usize,
    relations: usize,
    all: Buffer,
    by_item: Segments,
    by_tail: Segments,
    by_key: Segments,
}

impl Facts {
    /// The most facts that one item may have: on a CPU, one thread walks them three times.
    pub const MOST_PER_ITEM: usize = 4096;

    /// Lays out `facts` (item, the tail's row, relation), which are sorted by item. The items have the rows `items`
    /// of a table of `table_rows`, and no tail lies before them.
    ///
    /// # Panics
    /// If a fact breaks these rules: shaders do not check.
    pub fn new(items: Range<usize>, table_rows: usize, relations: usize, facts: &[[u32; 3]]) -> Facts {
        let fits = |fact: &[u32; 3]| {
            let [item, tail, relation] = fact.map(|index| index as usize);
            item < items.len() && (items.start..table_rows).contains(&tail) && relation < relations
        };
        assert!(!items.is_empty() && items.end <= table_rows);
        assert!(facts.iter().all(fits) && facts.is_sorted_by_key(|fact| fact[0]));
        assert!(facts.chunk_by(|a, b| a[0] == b[0]).all(|run| run.len() <= Facts::MOST_PER_ITEM));
        let facts: Vec<Quad> =
            (0..).zip(facts).map(|(at, &[item, tail, relation])| [item, tail, relation, at]).collect();

        // Every row gets a segment, empty or not, so that a sum can overwrite.
        let list = |rows: Range<usize>, chunk: usize, mut keyed: Vec<(u32, u32)>| {
            keyed.sort_unstable();
            let mut segments: Vec<_> =
                rows.clone().map(|row| Segment { row: row as u32, entries: 0, payload: 0 }).collect();
            keyed.iter().for_each(|&(row, _)| segments[row as usize - rows.start].entries += 1);
            let entries = keyed.iter().map(|&(_, fact)| facts[fact as usize]);
            Segments::fixed("facts (lower `neighbors`)", &lay_out(chunk, &segments, entries))
        };
        let by_item = list(0..items.len(), Facts::MOST_PER_ITEM, facts.iter().map(|f| (f[0], f[3])).collect());
        let by_tail = list(items.start..table_rows, CHUNK, facts.iter().map(|f| (f[1], f[3])).collect());
        let by_key = list(
            0..2 * relations,
            CHUNK,
            facts.iter().flat_map(|f| [(2 * f[2], f[3]), (2 * f[2] + 1, f[3])]).collect(),
        );
        let all = Buffer::holding("facts (lower `neighbors`)", &facts);
        Facts { items, count: facts.len(), table_rows, relations, all, by_item, by_tail, by_key }
    }
}

/// A subset of the facts, redrawn from each epoch's seed.
#[derive(Clone, Copy)]
pub struct FactView {
    keep: f32,
    salt: usize,
}

impl FactView {
    /// Every fact.
    pub const ALL: FactView = FactView { keep: 1.0, salt: 0 };

    /// A new view, independent of all others, that keeps each fact with this chance.
    pub fn new(context: &Context, keep: f32) -> FactView {
        FactView { keep, salt: context.salts(1) }
    }
}

/// The result of an aggregation.
pub struct Aggregated {
    /// `x̃`, a row for each item.
    pub items: Table,
    /// Each fact's attention `α`, as f32.
    pub attention: Buffer,
}

/// `x̃_i = x_i + Σ α x_e` over the facts in `view`, with `keys` from [`super::project`]. `dropout` is rounded to a
/// multiple of 1/256, which lets one hash decide four values.
pub fn aggregate(tape: &mut Tape, facts: &Facts, x: &Table, keys: &Table, view: FactView, dropout: f32) -> Aggregated {
    x.expect("aggregate", facts.table_rows, x.layout);
    keys.expect("aggregate", 2 * facts.relations, Layout::whole(x.layout.dim));
    let (context, facts, x, keys) = (tape.context.clone(), facts.clone(), x.clone(), keys.clone());
    let (items, count, profile) = (facts.items.len(), facts.count, context.profile);
    let out = tape.table(items, x.layout);
    let [logits, alphas, pulls] = [4, 4, 8].map(|bytes| tape.buffer(bytes * count));
    let (keep, salt) = ((256.0 * (1.0 - dropout)).round().max(1.0), context.salts(4));
    let result = Aggregated { items: out.clone(), attention: alphas.clone() };

    let [logit, softmax, forward, d_alpha, d_softmax, d_tails, d_items, d_keys] = [
        "logits",
        "softmax",
        "forward",
        "backward_alpha",
        "backward_softmax",
        "backward_tails",
        "backward_items",
        "backward_keys",
    ]
    .map(|name| {
        let kernel = context.kernel(shader!("aggregate"), name).on(&x.slabs[0]);
        kernel
            .constant("VIEW", view.keep < 1.0)
            .constant("DROPOUT", keep < 256.0)
            .arg("first_item", facts.items.start)
            .arg("view_keep", view.keep)
            .arg("view_salt", view.salt)
            .arg("keep", keep)
            .arg("salt", salt)
            .arg("add", false)
            .bind("keys", keys.slab(0))
            .bind("facts", &facts.all)
            .bind("logits", &logits)
            .bind("alphas", &alphas)
            .bind("pulls", &pulls)
            .bind("new_pulls", &pulls)
    });

    for slab in &x.slabs {
        tape.push(context.dots(logit.clone().bind("x", &slab.buffer), slab, count, 4));
    }
    tape.push(softmax.walking(&profile, &facts.by_item, 3).cost(24 * count, 0));
    for (s, slab) in x.slabs.iter().enumerate() {
        tape.sum_rows(forward.clone().bind("x", &slab.buffer).bind("out", out.slab(s)), slab, &facts.by_item, 1);
    }

    tape.later(move |tape| {
        let Some((d_out, _)) = tape.received(&out) else { return };
        let on = |kernel: &crate::gpu::Dispatch, s| kernel.clone().bind("x", x.slab(s)).bind("d_out", d_out.slab(s));
        for (s, slab) in x.slabs.iter().enumerate() {
            tape.push(context.dots(on(&d_alpha, s), slab, count, 2));
        }
        tape.push(d_softmax.walking(&profile, &facts.by_item, 2).cost(24 * count, 0));
        let (to_x, add_x) = tape.write_rows(&x, facts.items.start..x.rows);
        let (to_keys, add_keys) = tape.write_rows(&keys, 0..keys.rows);
        for (s, slab) in x.slabs.iter().enumerate() {
            tape.sum_rows(on(&d_tails, s).arg("add", add_x).bind("gradient", to_x.slab(s)), slab, &facts.by_tail, 2);
            tape.sum_rows(on(&d_items, s).bind("gradient", to_x.slab(s)), slab, &facts.by_item, 1);
            tape.sum_rows(
                on(&d_keys, s).arg("add", add_keys).bind("gradient", to_keys.slab(0)),
                slab,
                &facts.by_key,
                1,
            );
        }
    });
    result
}
