//! Rows and cells from any format, behind one interface. Knows nothing of users and items.

mod dialect;
mod file;
mod json;
mod lines;
mod parquet;
mod parts;
mod row;
mod source;
mod text;
mod xlsx;

use std::ops::ControlFlow;
use std::path::Path;

pub(super) use dialect::{Evidence, Header};
pub(super) use parts::{entries, is_partition};
pub(super) use row::{Cell, LIST_SEPARATOR, Row};
pub(super) use source::FileName;
pub use source::{Column, Source, Table};
pub(super) use text::Separator;

use self::file::{File, Format};
use self::parts::{Body, Opener, Part};
use super::read::list;
use super::{ColumnUse, FileSummary, limits};
use crate::{Error, Message, Result};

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
    parts: Vec<Part<'a>>,
}

/// Visits the lines of a text file or a worksheet that has no header, with cells parted by tabs.
pub(super) fn scan_lines(path: &Path, mut visit: impl FnMut(&Row) -> Flow) -> Result<()> {
    let file = File::open(path, None)?;
    let files = if file.format == Format::Xlsx { xlsx::worksheets(&file)? } else { vec![file] };
    files.iter().try_for_each(|file| text::scan(file, Separator::Char(b'\t'), &mut visit))
}

impl<'a> Sheet<'a> {
    /// Opens the table whose parts are `sources`, or the files in them if they are folders. Text is in the
    /// `encoding`, and may have a `header`.
    pub fn open(sources: &'a [Source], header: &Header, encoding: Option<&str>) -> Result<Sheet<'a>> {
        let mut opener = Opener { header, encoding: file::encoding(encoding)?, parts: Vec::new() };
        sources.iter().try_for_each(|source| opener.add(source))?;
        let mut parts = opener.parts;
        parts.retain(|part| !part.columns.is_empty());
        let name = match sources {
            [Source::Path(first), _, ..] => first.parent().unwrap_or(first).display().to_string(),
            _ => sources.first().map(Source::name).unwrap_or_default(),
        };
        // Where a file was cut into pieces, only one of them has the header.
        let model = parts.iter().find(|part| part.has_header()).or(parts.first());
        let has_header = model.is_some_and(Part::has_header);
        let model_name = model.map(|part| part.name.clone()).unwrap_or_default();
        let mut columns: Vec<String> = model.into_iter().flat_map(Part::names).cloned().collect();
        if parts.iter().all(|part| matches!(part.body, Body::Json(_))) {
            let keys: super::Ids = parts.iter().flat_map(Part::names).collect();
            limits::check(&name, "columns", keys.len(), limits::MAX_COLUMNS)?;
            columns = keys.iter().map(String::from).collect();
        }
        for part in parts.iter_mut().filter(|_| has_header) {
            if !part.fit(&columns) {
                return Err(Error::data(format!(
                    "{} has the columns {}, but {model_name} has {}, so they are not parts of one table; pass the file \
                     that is meant, or a folder of only its parts",
                    part.name,
                    list(&part.columns),
                    list(&columns)
                )));
            }
        }
        Ok(Sheet { name, columns, has_header, parts })
    }

    /// Without a header, takes the widest of the first rows for the model of all, in place of the first.
    pub fn widen(&mut self) -> Result<()> {
        let (mut width, mut rows) = (self.columns.len(), 0);
        self.scan(&[], |row| {
            width = width.max(row.len().min(limits::MAX_COLUMNS));
            rows += 1;
            if rows < 1000 { NEXT } else { STOP }
        })?;
        self.columns.extend((self.columns.len()..width).map(dialect::unnamed));
        Ok(())
    }

    /// What parts the cells, if this is text.
    pub fn separator(&self) -> Option<Separator> {
        Some(self.parts.first()?.dialect()?.separator)
    }

    /// Visits rows of any width until told to stop. Only the `wanted` columns are sure to be filled.
    pub fn scan(&self, wanted: &[usize], mut visit: impl FnMut(&Row) -> Flow) -> Result<()> {
        for part in &self.parts {
            if part.scan(wanted, &mut visit)?.is_break() {
                break;
            }
        }
        Ok(())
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
        let format = match &self.parts[..] {
            [] => "empty".into(),
            [only] => only.format(),
            [first, ..] => format!("{} parts, {}", self.parts.len(), first.format()),
        };
        let columns = self.columns.iter().zip(uses).map(|(name, used_as)| ColumnUse { name: name.clone(), used_as });
        let (name, role, columns) = (self.name.clone(), role.into(), columns.collect());
        let mut summary = FileSummary { name, role, format, rows, columns, left_out: Vec::new() };
        let rows_above = self.parts.iter().filter_map(Part::dialect).map(|dialect| dialect.rows_above).sum();
        summary.leave_out(rows_above, "rows above the table");
        summary
    }

    /// Tells the user which `uses` the columns got by their position.
    pub fn positions_note(&self, uses: &[String]) -> Message {
        format!("{}: no header, so the columns are read as: {}", self.name, uses.join(", ")).into()
    }

    /// For [`summary`](Self::summary): each column's role among `roles`.
    pub fn uses(&self, roles: impl IntoIterator<Item = (usize, &'static str)>) -> Vec<String> {
        let mut uses = vec!["not used"; self.columns.len()];
        for (column, role) in roles {
            if let Some(used_as) = uses.get_mut(column).filter(|used_as| **used_as == "not used") {
                *used_as = role;
            }
        }
        uses.into_iter().map(String::from).collect()
    }
}
