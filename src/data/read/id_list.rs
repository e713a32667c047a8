//! Reading a list of user or item ids.

use std::path::Path;

use super::columns::plain;
use super::names::{ID, ITEM, USER};
use crate::Result;
use crate::data::table::{NEXT, scan_lines};
use crate::data::{Ids, limits};

/// The distinct ids in a file or a pipe that has one on each line, in order; `-` is standard input. Quotes, blank
/// lines, trailing separators and a header such as `item_id` are dropped.
pub fn read_id_list(path: &Path) -> Result<Vec<String>> {
    let (mut ids, mut is_first) = (Ids::default(), true);
    scan_lines(path, |row| {
        let text = row.text(0);
        let id = text.trim_end_matches([',', ';']).trim_end();
        let is_header = std::mem::take(&mut is_first) && id.split([',', ';']).any(names_ids);
        if row.texts().skip(1).any(|text| !text.is_empty()) || (is_header && id.contains([',', ';'])) {
            return Err(row.error("expected one id on each line, but found several columns"));
        }
        if !id.is_empty() && !is_header {
            ids.insert(id);
        }
        limits::check_nodes(row.table(), ids.len()).and(NEXT)
    })?;
    Ok(ids.iter().map(String::from).collect())
}

/// Whether `text` is the name of a column of ids. A bare `book` could be an id itself.
fn names_ids(text: &str) -> bool {
    ["id", "user", "item", "sku"].iter().any(|ending| plain(text).ends_with(ending))
        && [USER, ITEM, ID].iter().any(|role| role.is_in(&[text.to_owned()], None))
}
