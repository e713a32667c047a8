//! Keeping users' text as text.

use std::borrow::Cow;

/// A CSV field that a spreadsheet will not run as a formula: an apostrophe goes before one that it would.
pub fn spreadsheet_safe(text: &str) -> Cow<'_, str> {
    let negative_number = text.strip_prefix('-').is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()));
    let formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if formula && !negative_number { format!("'{text}").into() } else { text.into() }
}

/// Text for an HTML element or a quoted attribute.
pub(crate) fn html(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// The ids in `text`, which parts them by commas unless it is itself one of `known`.
pub fn split_ids(text: &str, known: &crate::data::Ids) -> Vec<String> {
    let parts = if known.index(text.trim()).is_some() { 1 } else { usize::MAX };
    text.splitn(parts, ',').map(str::trim).filter(|id| !id.is_empty()).map(String::from).collect()
}
