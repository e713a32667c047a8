//! The most that is read. Input past a limit is refused as soon as the limit is crossed.

use crate::{Error, Result};

/// Users, items and entities together.
pub const MAX_NODES: usize = 4_000_000;
/// Relations in the knowledge graph.
pub const MAX_RELATIONS: usize = 10_000;
/// Pairs, over all files.
pub const MAX_PAIRS: usize = 1_000_000_000;
/// Triples in the knowledge graph.
pub const MAX_TRIPLES: usize = 500_000_000;
/// Columns in a table.
pub const MAX_COLUMNS: usize = 10_000;
/// Bytes in one row of a text file.
pub const MAX_LINE_BYTES: usize = 32 << 20;
/// Bytes in one text file, after decompression.
pub const MAX_TEXT_BYTES: u64 = 64 << 30;
/// How many times its own size a gzipped file may unpack to, beyond twice [`MAX_LINE_BYTES`].
pub const MAX_EXPANSION: u64 = 200;

/// Refuses `place` if its `count` of `what` is above `limit`.
pub(super) fn check(place: &str, what: &str, count: usize, limit: usize) -> Result<()> {
    if count > limit {
        return Err(Error::data(format!(
            "{place}: more than {limit} {what}, which is the limit; use a part of the data"
        )));
    }
    Ok(())
}

/// Refuses `place` if it brings the users, items and entities to more than [`MAX_NODES`].
pub(super) fn check_nodes(place: &str, count: usize) -> Result<()> {
    check(place, "users, items and entities", count, MAX_NODES)
}
