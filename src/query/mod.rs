//! Questions to a run, in the user's own ids: lists, similar items, explanations, tests and exports.

mod catalogue;
mod diversity;
mod evaluate;
mod explain;
mod export;
mod listing;
mod lists;
mod search;
mod text;

pub use catalogue::Catalogue;
pub(crate) use catalogue::Placement;
pub use evaluate::{OutsideLists, PerUser};
pub use explain::{Contribution, Explanation, FactUse, KindShare};
pub use export::Export;
pub use listing::Query;
pub use lists::{List, Person, Recommendation, Which, skipped_note};
pub(crate) use text::html;
pub use text::{split_ids, spreadsheet_safe};
