//! Ids are text and are compared exactly. This finds those that were probably meant otherwise.

use super::columns::quoted;
use crate::data::{Dataset, Ids};

/// A note on each kind of id that has two spellings of one id, and on items that seem to be lists.
pub(super) fn notes(data: &Dataset) -> Vec<String> {
    let mut notes = Vec::new();
    let lists = data.items.iter().filter(|id| id.contains(['|', ',', ';']));
    if let Some(example) = lists.clone().next().filter(|_| 2 * lists.count() > data.items.len()) {
        notes.push(format!("{} is read as one item; if it is a list, call its column `items`", quoted(example)));
    }
    for (what, ids) in [("users", &data.users), ("items", &data.items), ("entities", &data.knowledge.entities)] {
        if let Some([one, other]) = two_spellings(ids).map(|ids| ids.map(quoted)) {
            notes.push(format!("{one} and {other} are read as two {what}; spell them alike if they are one"));
        }
    }
    notes
}

/// The first two ids that differ only in case, in their spaces, or in an ending such as that of `12.0`.
fn two_spellings(ids: &Ids) -> Option<[&str; 2]> {
    let (mut folded, mut originals) = (Ids::default(), Vec::new());
    ids.iter().find_map(|id| {
        let stem = id.strip_suffix(".0").or(id.strip_suffix('.')).unwrap_or(id);
        if stem == id && id.bytes().all(|byte| byte.is_ascii_graphic() && !byte.is_ascii_uppercase()) {
            return None;
        }
        let plain = stem.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
        let twin = ids.index(&plain).map(|index| ids.name(index)).filter(|&twin| twin != id);
        let earlier = originals.get(folded.insert(&plain) as usize).copied();
        originals.push(id);
        twin.or(earlier).map(|twin| [twin, id])
    })
}
