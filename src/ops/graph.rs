//! The bipartite graph of users and items, laid out for propagation.

use std::ops::Range;

use super::Context;
use super::segments::{CHUNK, Segment, Segments, lay_out, list_size};
use super::table::{OCT, OCT_BYTES};
use crate::data::Pairs;

/// Every node's neighbours, in parts that each fit one storage binding and one submission.
#[derive(Clone)]
pub struct Graph {
    pub(super) parts: Vec<Segments>,
    /// The rows of its users, and of its items.
    sides: [Range<usize>; 2],
}

impl Graph {
    /// A node's factor in `Â`.
    pub(crate) fn scale(degree: usize) -> f32 {
        if degree == 0 { 0.0 } else { (degree as f32).sqrt().recip() }
    }

    /// The graph of these pairs, normalised by `1/√degree` at both ends.
    ///
    /// # Panics
    /// If a pair lies outside the context's users and items.
    pub fn new(context: &Context, pairs: &Pairs) -> Graph {
        let (shape, profile) = (context.shape, context.profile);
        assert_eq!(pairs.users(), shape.users);
        let mut starts = vec![0];
        for degree in pairs.item_degrees(shape.items) {
            starts.push(starts[starts.len() - 1] + degree as usize);
        }
        let (mut free, mut users_by_item) = (starts.clone(), vec![0; pairs.len()]);
        for (user, item) in pairs.iter() {
            users_by_item[free[item as usize]] = user;
            free[item as usize] += 1;
        }
        // A node's neighbours, and what turns them into rows.
        let neighbours = |row: usize| match row.checked_sub(shape.users) {
            None => (pairs.of(row as u32), shape.users as u32),
            Some(item) => (&users_by_item[starts[item]..starts[item + 1]], 0),
        };

        let part = |rows: Range<usize>| {
            let segments = rows.clone().map(|row| {
                let degree = neighbours(row).0.len();
                let scale = Graph::scale(degree);
                Segment { row: row as u32, entries: degree.div_ceil(4) as u32, payload: scale.to_bits() }
            });
            let entries = rows.clone().map(neighbours).flat_map(|(others, offset)| {
                let padding = shape.nodes() as u32;
                others.chunks(4).map(move |four| std::array::from_fn(|k| four.get(k).map_or(padding, |n| n + offset)))
            });
            // These entries are cheap, so larger chunks spare most graphs a second dispatch for every layer.
            Segments::of_rows("graph's edges", &lay_out(2 * CHUNK, &segments.collect::<Vec<_>>(), entries), rows)
        };

        let octs = context.layout.slab_octs as f64;
        let most_entries = profile.load(4.0 * octs * OCT_BYTES as f64, 4.0 * octs * OCT as f64).recip() as usize;
        let (mut parts, mut first, mut entries) = (Vec::new(), 0, 0);
        for row in 0..shape.nodes() {
            let own = neighbours(row).0.len().div_ceil(4);
            let size = list_size(row + 1 - first, entries + own);
            if row > first && (size > most_entries || 16 * size + OCT_BYTES > profile.binding) {
                parts.push(part(first..row));
                (first, entries) = (row, 0);
            }
            entries += own;
        }
        parts.push(part(first..shape.nodes()));
        Graph { parts, sides: shape.sides() }
    }

    /// Panics unless it has the context's users and items.
    #[track_caller]
    pub(super) fn expect(&self, context: &Context) {
        assert!(self.sides == context.shape.sides(), "the graph was made for other users and items");
    }
}
