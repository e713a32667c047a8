//! Rows and cells from text, Parquet or memory, behind one interface. Knows nothing of users and items.

mod dialect;
mod parquet;
mod row;
mod source;
mod text;

use std::ops::ControlFlow;
use std::path::Path;

pub(super) use dialect::{Evidence, Header};
pub(super) use row::{Cell, Row};
pub(super) use source::FileName;
pub use source::{Column, Source, Table};
pub(super) use text::{Separator, scan as scan_text};

use self::dialect::Dialect;
use super::{ColumnUse, FileSummary, limits};
use crate::{Error, Result};

/// What a visitor of rows answers: go on, stop, or fail.
pub(super) type Flow = Result<ControlFlow<()>>;
/// Asks for the next row.
pub(super) const NEXT: Flow = Ok(ControlFlow::Continue(()));
/// Asks for no more rows.
pub(super) const STOP: Flow = Ok(ControlFlow::Break(()));

/// A table whose format and header are known. It can be read any number of times.
pub(super) struct Sheet<'a> {
    /// How messages name it.
    pub name: String,
    /// The names in the header, or `column 1`, `column 2`, … for each cell of the first row.
    pub columns: Vec<String>,
    /// Whether `columns` come from a header.
    pub has_header: bool,
    body: Body<'a>,
}

enum Body<'a> {
    Text(&'a Source, Dialect),
    Parquet(&'a Path),
    Memory(&'a Table),
}

impl<'a> Sheet<'a> {
    /// Finds the format of `source`, and the `header` if it is text.
    pub fn open(source: &'a Source, header: &Header) -> Result<Sheet<'a>> {
        let name = source.name();
        let (columns, body) = match source {
            Source::Table(table) => (table.checked_names()?, Body::Memory(table)),
            Source::Path(path) if FileName::of(path).is_parquet() => (parquet::names(path)?, Body::Parquet(path)),
            _ => {
                let dialect = Dialect::of(source, header)?;
                (dialect.columns(), Body::Text(source, dialect))
            }
        };
        let has_header = !matches!(&body, Body::Text(_, dialect) if dialect.header.is_none());
        if has_header {
            limits::check(&name, "columns", columns.len(), limits::MAX_COLUMNS)?;
        }
        Ok(Sheet { name, columns, has_header, body })
    }

    /// What parts the cells, if this is text.
    pub fn separator(&self) -> Option<Separator> {
        match &self.body {
            Body::Text(_, dialect) => Some(dialect.separator),
            _ => None,
        }
    }

    /// Visits rows of any width until told to stop. Only the `wanted` columns are sure to be filled.
    pub fn scan(&self, wanted: &[usize], mut visit: impl FnMut(&Row) -> Flow) -> Result<()> {
        match &self.body {
            Body::Text(source, dialect) => {
                text::scan(source, dialect.separator, |row| if dialect.is_data(row) { visit(row) } else { NEXT })
            }
            Body::Parquet(path) => parquet::scan(path, &self.name, wanted, &mut visit),
            Body::Memory(table) => {
                let columns: Vec<_> = table.columns.iter().map(|(_, column)| Some(column)).collect();
                row::scan_columns(&self.name, &columns, 0, &mut visit).map(drop)
            }
        }
    }

    /// Visits every row and counts them. Refuses a row with more cells than there are columns.
    pub fn read(
        &self,
        wanted: &[usize],
        way_out: Option<&str>,
        mut visit: impl FnMut(&Row) -> Result<()>,
    ) -> Result<usize> {
        let mut rows = 0;
        self.scan(wanted, |row| {
            if (self.columns.len()..row.len()).any(|column| !row.text(column).is_empty()) {
                return Err(self.wrong_width(row, way_out));
            }
            rows += 1;
            visit(row).and(NEXT)
        })?;
        Ok(rows)
    }

    /// The error for a `row` that does not fit the columns, with any `way_out` besides correcting it.
    pub fn wrong_width(&self, row: &Row, way_out: Option<&str>) -> Error {
        let (found, expected) = (row.len(), self.columns.len());
        let model = if self.has_header { "the header" } else { "the first row" };
        let way_out = way_out.or((found > expected).then_some("quote a value that holds the separator"));
        let hint = way_out.map(|way_out| format!(", or {way_out}")).unwrap_or_default();
        row.error(format!("the row's width is {found}, but {model} has {expected} columns; correct the row{hint}"))
    }

    /// An error about the whole table.
    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::data(format!("{}: {message}", self.name))
    }

    /// A summary of this table as `role`, with `rows` rows and a use for each of the first columns.
    pub fn summary(&self, role: &str, rows: usize, uses: impl IntoIterator<Item = String>) -> FileSummary {
        let format = match &self.body {
            Body::Text(_, dialect) => dialect.to_string(),
            Body::Parquet(_) => "Parquet".into(),
            Body::Memory(_) => "in memory".into(),
        };
        let columns = self.columns.iter().zip(uses).map(|(name, used_as)| ColumnUse { name: name.clone(), used_as });
        let (name, role, columns) = (self.name.clone(), role.into(), columns.collect());
        let mut summary = FileSummary { name, role, format, rows, columns, left_out: Vec::new() };
        if let Body::Text(_, dialect) = &self.body {
            summary.leave_out(dialect.rows_above, "rows above the table");
        }
        summary
    }

    /// Tells the user which `uses` the columns got by their position.
    pub fn positions_note(&self, uses: &[String]) -> crate::Message {
        format!("{}: no header, so the columns are read as: {}", self.name, uses.join(", ")).into()
    }

    /// For [`summary`](Self::summary): each column's role among `roles`.
    pub fn uses(&self, roles: &[(Option<usize>, &str)]) -> Vec<String> {
        let role = |column| roles.iter().find(|(at, _)| *at == Some(column)).map_or("not used", |&(_, role)| role);
        (0..self.columns.len()).map(|column| role(column).to_owned()).collect()
    }
}
