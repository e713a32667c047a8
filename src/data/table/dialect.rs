//! Finding the separator of a text table, and where its header and its data start.

use std::fmt;

use super::file::File;
use super::{NEXT, Row, STOP, Separator, text};
use crate::Result;

/// How many rows decide the dialect, and how many bytes at most.
const SAMPLE: (usize, usize) = (100, 1 << 20);
/// How many rows may lie above a header.
const MOST_ABOVE: usize = 30;
/// Rarer separators come first: a file of semicolons may hold a decimal comma in every row.
const SEPARATORS: [Separator; 6] = [
    Separator::Char(b'\t'),
    Separator::Colons,
    Separator::Char(b';'),
    Separator::Char(b','),
    Separator::Char(b'|'),
    Separator::Spaces,
];

/// How much a row's cells look like the names that a reader expects.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::data) enum Evidence {
    None,
    /// Enough for the table's first row.
    Some,
    /// Enough to take whatever is above it for a title.
    Plain,
}

/// How to tell a header.
pub(in crate::data) struct Header<'a> {
    /// What the user said.
    pub present: Option<bool>,
    pub evidence: &'a dyn Fn(&[String]) -> Evidence,
}

/// A row's line and cells.
type Line = (u64, Vec<String>);

pub(super) struct Dialect {
    pub separator: Separator,
    pub header: Option<Vec<String>>,
    /// Titles and comments.
    pub rows_above: usize,
    /// The line of the header, or else of the first row.
    line: u64,
    width: usize,
}

impl Dialect {
    /// The dialect of `file`, whose separator may be `known`.
    pub fn of(file: &File, header: &Header, known: Option<Separator>) -> Result<Dialect> {
        let mut fallback = None;
        for separator in SEPARATORS.into_iter().filter(|&separator| known.is_none_or(|known| known == separator)) {
            let (rows, outcome) = sample(file, separator);
            let named = rows.iter().take(MOST_ABOVE).position(|(_, cells)| {
                header.present != Some(false) && cells.len() > 1 && (header.evidence)(cells) == Evidence::Plain
            });
            // A title such as "Ratings by user and item" is no header of a table that has another separator.
            if let Some(at) =
                named.filter(|&at| separator != Separator::Spaces || fallback.is_none() || fits(&rows[at..]))
            {
                return Ok(Dialect::at(&rows, at, separator, true));
            }
            if fallback.is_none() && (known.is_some() || separator == Separator::Spaces || separates(&rows)) {
                fallback = Some((separator, rows, outcome));
            }
        }
        let (separator, rows, outcome) = fallback.expect("spaces are the last resort");
        outcome?;
        let is_title = |cells: &[String]| {
            let lone = separator != Separator::Spaces && cells.iter().filter(|cell| !cell.is_empty()).count() < 2;
            lone || cells[0] == "#" || cells[0].starts_with("# ")
        };
        let at = rows.iter().position(|(_, cells)| !is_title(cells)).unwrap_or(0);
        let has_header = rows.get(at).is_some_and(|(_, cells)| {
            header.present.unwrap_or_else(|| (header.evidence)(cells) > Evidence::None || stands_out(&rows[at..]))
        });
        Ok(Dialect::at(&rows, at, separator, has_header))
    }

    /// The dialect of a table that starts at `rows[at]`.
    fn at(rows: &[Line], at: usize, separator: Separator, has_header: bool) -> Dialect {
        let (line, mut cells) = rows.get(at).cloned().unwrap_or_default();
        if has_header && separator == Separator::Spaces && cells[0] == "#" && cells.len() > 1 {
            cells.remove(0);
        }
        Dialect { separator, rows_above: at, line, width: cells.len(), header: has_header.then_some(cells) }
    }

    pub fn columns(&self) -> Vec<String> {
        self.header.clone().unwrap_or_else(|| (0..self.width).map(unnamed).collect())
    }

    /// Whether `row` is below the header, and not the header again, as where files were joined.
    #[inline]
    pub fn is_data(&self, row: &Row) -> bool {
        match &self.header {
            Some(names) => row.number > self.line && !row.texts().eq(names.iter().map(String::as_str)),
            None => row.number >= self.line,
        }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.separator {
            Separator::Char(b'\t') => write!(f, "separated by tabs"),
            Separator::Char(byte) => write!(f, "separated by \"{}\"", byte as char),
            Separator::Colons => write!(f, "separated by \"::\""),
            Separator::Spaces | Separator::Lines => write!(f, "separated by spaces"),
        }?;
        if self.header.is_some() { write!(f, ", header on line {}", self.line) } else { write!(f, ", no header") }
    }
}

/// What a column without a name is called.
pub(super) fn unnamed(column: usize) -> String {
    format!("column {}", column + 1)
}

/// The first rows under `separator`, and any fault that cut them short. The wrong separator can cause one.
fn sample(file: &File, separator: Separator) -> (Vec<Line>, Result<()>) {
    let (mut rows, mut bytes) = (Vec::new(), 0);
    let outcome = text::scan(file, separator, |row| {
        let cells: Vec<String> = row.texts().map(String::from).collect();
        bytes += cells.iter().map(|cell| cell.len() + 1).sum::<usize>();
        rows.push((row.number, cells));
        if rows.len() < SAMPLE.0 && bytes < SAMPLE.1 { NEXT } else { STOP }
    });
    (rows, outcome)
}

/// Whether most rows fall into cells, and those are not lists of numbers, as in `7<tab>1 2 3`.
fn separates(rows: &[Line]) -> bool {
    let cells = || rows.iter().flat_map(|(_, cells)| cells);
    let lists = cells().all(|cell| cell.bytes().all(|byte| byte.is_ascii_digit() || byte == b' '))
        && cells().any(|cell| cell.contains(' '));
    let split = rows.iter().filter(|(_, cells)| cells.len() > 1).count();
    !lists && split > 0 && 2 * split >= rows.len()
}

/// Whether the first row is as wide as the last.
fn fits(rows: &[Line]) -> bool {
    rows[0].1.len() == rows[rows.len() - 1].1.len()
}

/// Whether the first row holds only words, one of them above a column in which every value has a digit; or starts
/// with a word where every other row starts with a number.
fn stands_out(rows: &[Line]) -> bool {
    let has_digit = |cell: &String| cell.bytes().any(|byte| byte.is_ascii_digit());
    let is_number = |cell: &String| has_digit(cell) && !cell.chars().any(char::is_alphabetic);
    let (first, rest) = (&rows[0].1, &rows[1..]);
    let heads_digits = |(column, name): (usize, &String)| {
        let values = || rest.iter().filter_map(|(_, cells)| cells.get(column)).filter(|cell| !cell.is_empty());
        let differs = if has_digit(name) { values().all(is_number) } else { values().all(has_digit) };
        !name.is_empty() && values().next().is_some() && differs
    };
    let is_title = rest.len() >= 5 && !has_digit(&first[0]) && rest.iter().all(|(_, cells)| is_number(&cells[0]));
    is_title || !first.iter().any(is_number) && first.iter().enumerate().any(heads_digits)
}
