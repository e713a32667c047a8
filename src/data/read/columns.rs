//! Finding columns by their usual names.

use crate::data::table::Sheet;
use crate::{Error, Result};

/// A meaning that a column can have.
pub(super) struct Role {
    /// What messages call the column.
    pub what: &'static str,
    /// The flag that names the column.
    pub flag: &'static str,
    /// Groups of names, the most telling first. Each is a list of stems and one of endings, parted by `|`; a name is
    /// any stem followed by any ending.
    pub groups: &'static [(&'static str, &'static str)],
}

const USERS: &str = "user|customer|client|member|visitor|buyer|shopper|reader|reviewer|listener|viewer|player|cust";
const ITEMS: &str = "item|product|movie|film|book|article|song|track|game|video|business|anime|recipe|news|course|prod";
const CODES: &str = "id|idx|index|no|nr|number|key|code|uuid";
const EVENTS: &str = "order|ordered|purchase|purchased|invoice|transaction|event|review|unixreview|rating|rated|created|\
    interaction|sale|visit|click|clicked|view|viewed|watched|played|bought|unix";

pub(super) const USER: Role = Role {
    what: "user",
    flag: "--user-column",
    groups: &[
        (USERS, CODES),
        (USERS, ""),
        ("uid|u", ""),
        (USERS, "name|email"),
        ("account|person|profile|session", "id|"),
    ],
};
pub(super) const ITEM: Role = Role {
    what: "item",
    flag: "--item-column",
    groups: &[
        (ITEMS, CODES),
        ("sku|asin|isbn|stockcode|iid|productsku|itemsku", "|id"),
        (ITEMS, ""),
        ("artist|album|venue|place|poi|location|content|app|listing|post", "id|"),
        (ITEMS, "name|title"),
        ("i", ""),
    ],
};
pub(super) const RATING: Role = Role {
    what: "rating",
    flag: "--rating-column",
    groups: &[("|user|book|movie|star|review", "rating|ratings"), ("stars|score|overall|reviewscore", "")],
};
pub(super) const QUANTITY: Role = Role {
    what: "quantity",
    flag: "--rating-column",
    groups: &[("|order", "quantity|qty"), ("count|plays|playcount|units|clicks|views", "")],
};
/// A column in which 0 marks a pair that did not happen, such as a sampled negative.
pub(super) const LABEL: Role = Role {
    what: "weight",
    flag: "--rating-column",
    groups: &[("label|weight", ""), ("|is", "click|clicked|like|liked")],
};
pub(super) const TIME: Role = Role {
    what: "time",
    flag: "--time-column",
    groups: &[
        ("timestamp|datetime|ts", "|ms|utc"),
        (EVENTS, "timestamp|datetime|ts|at"),
        ("date|tdat", ""),
        (EVENTS, "date|on"),
        ("time|when|day", ""),
        ("order|purchase|invoice|transaction|event|unixreview|rating|created|interaction|click|unix", "time"),
        ("review", "time"),
    ],
};
/// The ids of an item table, where no name of [`ITEM`] is found.
pub(super) const ID: Role = Role { what: "id", flag: "--id-column", groups: &[("id|key|code", "")] };
pub(super) const TITLE: Role = Role {
    what: "title",
    flag: "--title-column",
    groups: &[
        ("title", ""),
        (ITEMS, "title"),
        (ITEMS, "name"),
        ("name|displayname", ""),
        ("primary|original", "title"),
    ],
};
pub(super) const HEAD: Role =
    Role { what: "head", flag: "", groups: &[("head|subject|source|src|from|h|s", "|id|entity|name")] };
pub(super) const RELATION: Role = Role {
    what: "relation",
    flag: "",
    groups: &[("relation|relationship|predicate|rel|property|attribute|edge|r|p", "|id|type|name")],
};
pub(super) const TAIL: Role = Role {
    what: "tail",
    flag: "",
    groups: &[("tail|object|target|dst|to|value|t|o", "|id|entity|name"), ("entity", "|id")],
};

/// A column's name without the type that RecBole adds to it.
pub(super) fn bare(name: &str) -> &str {
    [":token", ":token_seq", ":float", ":float_seq"].iter().find_map(|kind| name.strip_suffix(kind)).unwrap_or(name)
}

/// A name as it is compared: only its letters and digits, in lower case.
pub(super) fn plain(name: &str) -> String {
    bare(name).chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Whether a flag's value asks for no column.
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

/// The column that the user gave to `flag`, by name or by number.
pub(super) fn named(sheet: &Sheet, flag: &str, name: &str) -> Result<usize> {
    let numbered = || name.parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < sheet.columns.len());
    position(&sheet.columns, name).or_else(numbered).ok_or_else(|| {
        let columns = list(&sheet.columns);
        Error::setting(format!("{}: {flag} names {name:?}, but the columns are {columns}", sheet.name))
    })
}

impl Role {
    /// The columns that have a name of the most telling group that any has.
    pub fn candidates(&self, names: &[String]) -> Vec<usize> {
        // No header is this wide, and a row of a list can be far wider.
        let names: Vec<String> = names.iter().take(crate::data::limits::MAX_COLUMNS).map(|name| plain(name)).collect();
        let is_worded = |name: &str| name.starts_with(char::is_alphabetic);
        let in_group = |name: &str, (stems, endings): (&str, &str)| {
            endings.split('|').filter_map(|end| name.strip_suffix(end)).any(|stem| stems.split('|').any(|s| s == stem))
        };
        let columns =
            |&group| (0..names.len()).filter(|&at| is_worded(&names[at]) && in_group(&names[at], group)).collect();
        self.groups.iter().map(columns).find(|found: &Vec<usize>| !found.is_empty()).unwrap_or_default()
    }

    /// Whether `names` has this column: the `given` one, or else a usual one.
    pub fn is_in(&self, names: &[String], given: Option<&str>) -> bool {
        let by_name = given.filter(|name| name.parse::<usize>().is_err());
        by_name.is_some_and(|name| position(names, name).is_some()) || !self.candidates(names).is_empty()
    }

    /// The `given` column, or else the one with a usual name that is not `taken`. Refuses to choose between equals.
    pub fn find(&self, sheet: &Sheet, given: Option<&str>, taken: &[Option<usize>]) -> Result<Option<usize>> {
        if let Some(name) = given {
            return if is_none(name) { Ok(None) } else { named(sheet, self.flag, name).map(Some) };
        }
        let mut names = sheet.columns.clone();
        taken.iter().flatten().for_each(|&at| names[at].clear());
        match self.candidates(&names)[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            ref several => {
                let names = list(several.iter().map(|&at| &names[at]));
                let way_out =
                    if self.flag.is_empty() { "keep one".into() } else { format!("name one with {}", self.flag) };
                Err(sheet.error(format!("each of {names} could be the {} column; {way_out}", self.what)))
            }
        }
    }
}
