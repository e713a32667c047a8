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

/// The cells of a row, and where it is.
pub(in crate::data) struct Row<'a> {
    /// The line on which it starts in a text file; otherwise its position, from 1.
    pub number: u64,
    table: &'a str,
    cells: Cells<'a>,
}

enum Cells<'a> {
    Record(&'a StringRecord),
    Columns(&'a [Option<&'a Column>], usize),
}

impl<'a> Row<'a> {
    pub(super) fn of_text(table: &'a str, line: u64, record: &'a StringRecord) -> Row<'a> {
        Row { number: line, table, cells: Cells::Record(record) }
    }

    pub fn len(&self) -> usize {
        match self.cells {
            Cells::Record(record) => record.len(),
            Cells::Columns(columns, _) => columns.len(),
        }
    }

    /// The value in `column`, without the space around it. Past the row's end it is missing.
    #[inline]
    pub fn cell(&self, column: usize) -> Cell<'a> {
        let text = match self.cells {
            Cells::Record(record) => record.get(column),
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
        let unit = if matches!(self.cells, Cells::Record(_)) { "line" } else { "row" };
        Error::data(format!("{}, {unit} {}: {message}", self.table, self.number))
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
        if visit(&Row { number: (before + at + 1) as u64, table, cells: Cells::Columns(columns, at) })?.is_break() {
            return STOP;
        }
    }
    NEXT
}
