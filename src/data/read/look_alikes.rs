//! Ids are text and are compared exactly. This finds those that were probably meant otherwise.

use super::columns::quoted;
use crate::data::{Dataset, Ids};

/// What exports write in a cell that has no value.
const NO_VALUE: [&str; 7] = ["NULL", "null", "NaN", "nan", "N/A", "#N/A", "\\N"];

/// A note on each kind of id that has a mark for no value, or two spellings of one id.
pub(super) fn notes(data: &Dataset) -> Vec<String> {
    let mut notes = Vec::new();
    for (what, ids) in [("users", &data.users), ("items", &data.items), ("entities", &data.knowledge.entities)] {
        if let Some(mark) = NO_VALUE.into_iter().find(|mark| ids.index(mark).is_some()) {
            notes.push(format!("{mark} is read as one of the {what}; empty those cells if it means none"));
        }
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
