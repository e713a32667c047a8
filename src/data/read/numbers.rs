//! Numbers as people write them.

use crate::data::Decimal;

/// Whether `text` is one of the usual ways to write that a value is missing. Ids are never put to this test.
pub(super) fn is_missing(text: &str) -> bool {
    ["", "-", "?", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "<na>"]
        .iter()
        .any(|mark| text.eq_ignore_ascii_case(mark))
}

/// `text` as a finite number in Rust's own spelling.
#[inline]
pub(super) fn plain_number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// `text` as a number with this `decimal` mark, and perhaps the other mark or spaces between thousands.
pub(super) fn number(text: &str, decimal: Decimal) -> Option<f64> {
    let (mark, other) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let is_gap = |c: char| c == other || c == '\'' || c.is_whitespace();
    if whole.contains(is_gap) {
        let mut groups = whole.trim_start_matches(['-', '+']).split(is_gap);
        let leads = groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'));
        if !leads || groups.any(|group| group.len() != 3) {
            return None;
        }
    }
    let mut digits: String = whole.chars().filter(|&c| !is_gap(c)).collect();
    if !fraction.is_empty() {
        digits.extend([".", fraction]);
    }
    plain_number(&digits)
}

/// `text` as a number with either decimal mark.
pub(in crate::data) fn any_number(text: &str) -> Option<f64> {
    plain_number(text).or_else(|| number(text, Decimal::Point)).or_else(|| number(text, Decimal::Comma))
}

/// `true` and `yes` as 1, `false` and `no` as 0.
pub(super) fn truth(text: &str) -> Option<f64> {
    let words = [("true", 1.0), ("yes", 1.0), ("false", 0.0), ("no", 0.0)];
    words.into_iter().find(|(word, _)| text.eq_ignore_ascii_case(word)).map(|(_, value)| value)
}
