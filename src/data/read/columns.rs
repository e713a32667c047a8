//! Finding columns by their usual names.

use crate::data::table::Sheet;
use crate::{Error, Result, option};

/// A meaning that a column can have.
pub(super) struct Role {
    /// What messages call the column.
    pub what: &'static str,
    /// The option that names the column.
    pub flag: &'static str,
    /// Groups of names, the most telling first. Each is a list of stems and one of endings, parted by `|`; a name is
    /// any stem followed by any ending.
    pub groups: &'static [(&'static str, &'static str)],
}

/// A column's name without the type that RecBole adds to it.
pub(super) fn bare(name: &str) -> &str {
    [":token", ":token_seq", ":float", ":float_seq"].iter().find_map(|kind| name.strip_suffix(kind)).unwrap_or(name)
}

/// A name as it is compared: only its letters and digits, in lower case.
pub(super) fn plain(name: &str) -> String {
    bare(name).chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether an option's value asks for no column.
pub(super) fn is_none(value: &str) -> bool {
    value.eq_ignore_ascii_case("none")
}

/// The first few `names`, for a message.
pub(in crate::data) fn list(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut shown: Vec<String> = names.into_iter().take(13).map(|name| quoted(name.as_ref())).collect();
    if let Some(last) = shown.get_mut(12) {
        *last = "…".into();
    }
    shown.join(", ")
}

/// A value from a file, short and safe to print.
pub(super) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The column called `name`: exactly, or else in any case and punctuation.
pub(in crate::data) fn position(names: &[String], name: &str) -> Option<usize> {
    let wanted = plain(name);
    let loose = || names.iter().position(|other| !wanted.is_empty() && plain(other) == wanted);
    names.iter().position(|other| other == name).or_else(loose)
}

/// The column that the user gave to the option `flag`, by name or by number.
pub(super) fn named(sheet: &Sheet, flag: &str, name: &str) -> Result<usize> {
    let numbered = || name.parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < sheet.columns.len());
    position(&sheet.columns, name).or_else(numbered).ok_or_else(|| {
        let columns = list(&sheet.columns);
        Error::setting(format!("{}: {} names {name:?}, but the columns are {columns}", sheet.name, option(flag)))
    })
}

impl Role {
    /// The columns that have a name of the most telling group that any has.
    pub fn candidates(&self, names: &[String]) -> Vec<usize> {
        self.ranked(names).into_iter().next().unwrap_or_default()
    }

    /// The columns that have a name of each group, the most telling first. After those come nested columns such as
    /// `items.item_id`, by their last step.
    pub fn ranked(&self, names: &[String]) -> Vec<Vec<usize>> {
        // No header is this wide, and a row of a list can be far wider.
        let names = names.iter().take(crate::data::limits::MAX_COLUMNS);
        let last_step = |name: &String| match name.rsplit_once('.') {
            Some((_, step)) if step.len() > 2 && !name.contains(['@', '/', ' ']) => plain(step),
            _ => String::new(),
        };
        let in_group = |name: &str, (stems, endings): (&str, &str)| {
            name.starts_with(char::is_alphabetic)
                && endings
                    .split('|')
                    .filter_map(|end| name.strip_suffix(end))
                    .any(|stem| stems.split('|').any(|s| s == stem))
        };
        let spellings: [Vec<String>; 2] =
            [names.clone().map(|name| plain(name)).collect(), names.map(last_step).collect()];
        let groups = spellings.iter().flat_map(|names| {
            self.groups
                .iter()
                .map(|&group| (0..names.len()).filter(|&at| in_group(&names[at], group)).collect::<Vec<_>>())
        });
        groups.filter(|found| !found.is_empty()).collect()
    }

    /// Whether `names` has this column: the `given` one, or else a usual one.
    pub fn is_in(&self, names: &[String], given: Option<&str>) -> bool {
        let by_name = given.filter(|name| name.parse::<usize>().is_err());
        by_name.is_some_and(|name| position(names, name).is_some()) || !self.candidates(names).is_empty()
    }

    /// The `given` column, or else the one with a usual name that is not `taken`. Refuses to choose between equals.
    pub fn find(&self, sheet: &Sheet, given: Option<&str>, taken: &[usize]) -> Result<Option<usize>> {
        if let Some(name) = given {
            return if is_none(name) { Ok(None) } else { named(sheet, self.flag, name).map(Some) };
        }
        let mut names = sheet.columns.clone();
        taken.iter().for_each(|&at| names[at].clear());
        match self.candidates(&names)[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            ref several => {
                let names = list(several.iter().map(|&at| &names[at]));
                let way_out = if self.flag.is_empty() {
                    "keep one".into()
                } else {
                    format!("name one with {}", option(self.flag))
                };
                Err(sheet.error(format!("each of {names} could be the {} column; {way_out}", self.what)))
            }
        }
    }
}
