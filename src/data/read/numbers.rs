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

/// `text` as a number with this `decimal` mark, and perhaps the other mark or spaces between thousands. Accounts
/// write −2 as `(2)` or `2-`.
pub(super) fn number(text: &str, decimal: Decimal) -> Option<f64> {
    let in_brackets = text.strip_circumfix('(', ')');
    let size = in_brackets.or(text.strip_suffix('-')).or(text.strip_prefix('−'));
    size.map_or_else(|| bare_number(text, decimal), |size| Some(-bare_number(size, decimal)?.abs()))
}

fn bare_number(text: &str, decimal: Decimal) -> Option<f64> {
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

/// Words such as `true`, `yes` and `like` as 1, and their opposites as 0.
pub(super) fn truth(text: &str) -> Option<f64> {
    let is_among = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    let is_yes = is_among(&["true", "yes", "t", "y", "like", "liked", "positive", "up"]);
    let is_no = || is_among(&["false", "no", "f", "n", "dislike", "disliked", "negative", "down"]);
    (is_yes || is_no()).then_some(f64::from(is_yes))
}

/// Whether `text` is a yes or a no, in words or as 1, 0 or −1.
pub(super) fn is_binary(text: &str) -> bool {
    truth(text).or_else(|| plain_number(text)).is_some_and(|number| [1.0, 0.0, -1.0].contains(&number))
}
