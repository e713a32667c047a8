//! One row of a table.

use std::borrow::Cow;
use std::fmt::Display;

use csv::StringRecord;

use super::{Column, Flow, NEXT, STOP};
use crate::Error;

/// One value. A missing one is empty text.
#[derive(Clone, Copy)]
pub(in crate::data) enum Cell<'a> {
    Text(&'a str),
    Int(i64),
    Float(f64),
}

/// What parts the values of a list that Parquet or JSON has in one cell. Text has no other use for it.
pub(in crate::data) const LIST_SEPARATOR: char = '\u{1f}';

/// The cells of a row, and where it is.
#[derive(Clone, Copy)]
pub(in crate::data) struct Row<'a> {
    /// The line on which it starts in a text file; otherwise its position, from 1.
    pub number: u64,
    /// What `number` counts.
    unit: &'static str,
    table: &'a str,
    cells: Cells<'a>,
    places: Option<&'a Places>,
}

#[derive(Clone, Copy)]
enum Cells<'a> {
    Record(&'a StringRecord),
    Texts(&'a [String]),
    Columns(&'a [Option<&'a Column>], usize),
}

/// Where one part of a table has the table's columns.
pub(super) struct Places {
    pub places: Vec<Place>,
    /// How many columns the part has of its own.
    pub width: usize,
}

pub(super) enum Place {
    Column(usize),
    /// The same value in every row.
    Fixed(String),
}

impl Places {
    /// The part's own column for the table's `column`. Cells past the last column stay past it.
    pub fn own(&self, column: usize) -> Option<usize> {
        match self.places.get(column) {
            Some(Place::Column(own)) => Some(*own),
            Some(Place::Fixed(_)) => None,
            None => Some(column - self.places.len() + self.width),
        }
    }
}

impl<'a> Row<'a> {
    pub(super) fn of_text(table: &'a str, line: u64, record: &'a StringRecord) -> Row<'a> {
        Row { number: line, unit: "line", table, cells: Cells::Record(record), places: None }
    }

    /// A row at the same place in its file, with other cells.
    pub fn with_texts(self, texts: &'a [String]) -> Row<'a> {
        Row { cells: Cells::Texts(texts), places: None, ..self }
    }

    pub(super) fn with_places(self, places: Option<&'a Places>) -> Row<'a> {
        Row { places, ..self }
    }

    /// How messages name its file.
    pub fn table(&self) -> &'a str {
        self.table
    }

    pub fn len(&self) -> usize {
        let own = match self.cells {
            Cells::Record(record) => record.len(),
            Cells::Texts(texts) => texts.len(),
            Cells::Columns(columns, _) => columns.len(),
        };
        self.places.map_or(own, |places| (own + places.places.len()).saturating_sub(places.width))
    }

    /// The value in `column`, without the space around it. Past the row's end it is missing.
    #[inline]
    pub fn cell(&self, mut column: usize) -> Cell<'a> {
        if let Some(places) = self.places {
            if let Some(Place::Fixed(text)) = places.places.get(column) {
                return Cell::Text(text);
            }
            column = places.own(column).unwrap_or(column);
        }
        let text = match self.cells {
            Cells::Record(record) => record.get(column),
            Cells::Texts(texts) => texts.get(column).map(String::as_str),
            Cells::Columns(columns, at) => match columns.get(column).copied().flatten() {
                Some(Column::Int(values)) if values[at] != Column::MISSING => return Cell::Int(values[at]),
                Some(Column::Float(values)) if !values[at].is_nan() => return Cell::Float(values[at]),
                Some(Column::Text(values)) => Some(&*values[at]),
                Some(Column::Coded { codes, values }) => usize::try_from(codes[at]).ok().map(|code| &*values[code]),
                _ => None,
            },
        };
        Cell::Text(trim(text.unwrap_or("")))
    }

    /// The value in `column` as text.
    #[inline]
    pub fn text(&self, column: usize) -> Cow<'a, str> {
        match self.cell(column) {
            Cell::Text(text) => text.into(),
            Cell::Int(number) => number.to_string().into(),
            Cell::Float(number) => number.to_string().into(),
        }
    }

    /// Every value as text.
    pub fn texts(&self) -> impl Iterator<Item = Cow<'a, str>> {
        (0..self.len()).map(|column| self.text(column))
    }

    /// An error that names the table and this row.
    pub fn error(&self, message: impl Display) -> Error {
        Error::data(format!("{}, {} {}: {message}", self.table, self.unit, self.number))
    }
}

/// Drops space, the padding of fixed-width exports, and the byte-order mark that joining files leaves in a row.
#[inline]
fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => text,
        _ => text.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}'),
    }
}

/// Visits the rows of `columns`, which follow `before` others in their table.
pub(super) fn scan_columns(
    table: &str,
    columns: &[Option<&Column>],
    before: usize,
    visit: &mut impl FnMut(&Row) -> Flow,
) -> Flow {
    for at in 0..columns.iter().flatten().map(|column| column.len()).min().unwrap_or(0) {
        let number = (before + at + 1) as u64;
        if visit(&Row { number, unit: "row", table, cells: Cells::Columns(columns, at), places: None })?.is_break() {
            return STOP;
        }
    }
    NEXT
}
