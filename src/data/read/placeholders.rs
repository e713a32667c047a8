//! Ids that exports write for nobody and nothing, and whole numbers that they write as `17.0`.

use std::borrow::Cow;

use crate::data::Ids;

/// What exports write in a cell that has no value. The case matters, since `Nan` is somebody's name.
const NO_VALUE: &[&str] = &[
    "NA",
    "N/A",
    "N/a",
    "n/a",
    "#N/A",
    "<NA>",
    "NULL",
    "Null",
    "null",
    "(null)",
    "NaN",
    "nan",
    "None",
    "NONE",
    "none",
    "nil",
    "<nil>",
    "\\N",
    "undefined",
    "(not set)",
    "(none)",
    "-",
    "?",
];
/// What shops write for a customer who has no account, in any case.
const GUESTS: [&str; 6] = ["guest", "anonymous", "anon", "unknown", "walk-in", "00000000-0000-0000-0000-000000000000"];

/// Whether `id` stands for no item.
pub(super) fn is_nothing(id: &str) -> bool {
    NO_VALUE.contains(&id)
}

/// Whether `id` stands for no user in particular.
pub(super) fn is_nobody(id: &str) -> bool {
    is_nothing(id) || GUESTS.iter().any(|guest| id.eq_ignore_ascii_case(guest))
}

/// The numbers that stand for guests, given how many `rows` each of `users` has in the column `name`.
///
/// That is −1 where no other id is negative. 0 is also the first user of any data set that counts from it, so it must
/// have far more rows than anyone else; among customers, whom shops count from 1, twice as many are enough. Fewer
/// are enough where no user 1 follows it.
pub(super) fn guest_numbers(users: &Ids, rows: &[usize], name: &str) -> Vec<String> {
    let people = || users.iter().zip(rows).filter(|(id, _)| !is_nobody(id)).map(|(id, &rows)| (whole(id), rows));
    let rows_of = |number: &str| people().filter(|(id, _)| *id == number).map(|(_, rows)| rows).sum::<usize>();
    let others = || people().filter(|(id, _)| !["0", "-1"].contains(id));
    let Some(most) = others().map(|(_, rows)| rows).max() else { return Vec::new() };
    let zeros = rows_of("0");
    let counts_from_zero = rows_of("1") > 0;
    let zero_is_guest = match name.to_lowercase().contains("cust") {
        true => zeros >= 2 * most || (zeros > 1 && !counts_from_zero),
        false => zeros >= (5 * most).max(20) || (zeros > 2 * most && !counts_from_zero),
    };
    let minus_one_is_guest = rows_of("-1") > 0 && !others().any(|(id, _)| id.starts_with('-') && is_whole(id));
    let guests = [("0", zero_is_guest), ("-1", minus_one_is_guest)];
    guests.into_iter().filter(|&(_, is_guest)| is_guest).map(|(id, _)| id.to_owned()).collect()
}

fn is_whole(text: &str) -> bool {
    let digits = text.trim_prefix('-');
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// `17` for `17.0`, which data frames write once a column has a gap; any other `text` as it is.
pub(super) fn whole(text: &str) -> &str {
    text.strip_suffix(".0").filter(|digits| is_whole(digits)).unwrap_or(text)
}

/// If the ids from `first` on are all whole numbers and some end in `.0`: the ids without it, and each one's new index.
pub(super) fn without_fractions(ids: &Ids, first: usize) -> Option<(Ids, Vec<u32>)> {
    let new = || ids.iter().skip(first).filter(|id| !is_nobody(id));
    if !new().any(|id| whole(id) != id) || !new().all(|id| is_whole(whole(id))) {
        return None;
    }
    let mut merged = Ids::default();
    let moved = ids.iter().enumerate().map(|(at, id)| merged.insert(if at < first { id } else { whole(id) })).collect();
    Some((merged, moved))
}

/// The id among `ids` that another table means by `id`; if there is none, the id that a new item gets. Spreadsheets
/// and Shopify put an apostrophe before digits that are to stay text.
pub(super) fn as_in<'a>(ids: &Ids, id: Cow<'a, str>) -> Cow<'a, str> {
    let plain = id.strip_prefix('\'').filter(|digits| is_whole(digits)).unwrap_or(whole(&id));
    if plain.len() == id.len() || ids.index(&id).is_some() { id } else { plain.to_owned().into() }
}
