//! The files that make up one table: daily exports, shards, or the sheets of a workbook.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;

use super::dialect::Dialect;
use super::file::{File, Format};
use super::row::{Place, Places};
use super::{Evidence, FileName, Flow, Header, NEXT, Row, Separator, Source, Table, json, parquet, row, text, xlsx};
use crate::data::limits;
use crate::{Error, Result};

/// How many levels of folders may lie below a table's own.
const MOST_LEVELS: usize = 8;

/// One file of a table.
pub(super) struct Part<'a> {
    pub name: String,
    /// Its own columns: the names in its header, or `column 1`, `column 2`, …
    pub columns: Vec<String>,
    /// The columns that folders such as `date=2024-01-31` stand for, with their values.
    pub keys: Vec<(String, String)>,
    /// Where it has the table's columns, unless they are just its own.
    pub places: Option<Places>,
    pub body: Body<'a>,
}

pub(super) enum Body<'a> {
    Text(File<'a>, Dialect),
    Worksheet(File<'a>, Dialect),
    Json(File<'a>),
    Parquet(File<'a>),
    Memory(&'a Table),
}

/// Whether a file or a folder is one that tools leave beside data, such as `_SUCCESS` or Excel's `~$orders.xlsx`.
pub(in crate::data) fn is_hidden(path: &Path) -> bool {
    let name = FileName::of(path);
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(['.', '_', '~']))
        || ["readme", "license"].contains(&&*name.stem)
}

/// Whether a folder is named as a partition is: `2024`, or `date=2024-01-31`.
pub(in crate::data) fn is_partition(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.contains('=') || name.starts_with(|c: char| c.is_ascii_digit())
}

/// The paths in `folder` that are not hidden, in order.
pub(in crate::data) fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(Error::io(folder))?;
    paths.retain(|path| !is_hidden(path));
    paths.sort();
    Ok(paths)
}

/// Opens the parts of a table.
pub(super) struct Opener<'a, 'h> {
    pub header: &'h Header<'h>,
    pub encoding: Option<&'static Encoding>,
    pub parts: Vec<Part<'a>>,
}

impl<'a> Opener<'a, '_> {
    pub fn add(&mut self, source: &'a Source) -> Result<()> {
        match source {
            Source::Path(path) => self.add_path(path, &[], 0),
            Source::Text { name, text } => self.add_file(File::in_memory(name, text), &[]),
            Source::Table(table) => {
                self.parts.push(Part::new(table.name.clone(), table.checked_names()?, &[], Body::Memory(table))?);
                Ok(())
            }
        }
    }

    fn add_path(&mut self, path: &Path, keys: &[(String, String)], level: usize) -> Result<()> {
        if !path.is_dir() {
            return self.add_file(File::open(path, self.encoding)?, keys);
        }
        limits::check(&path.display().to_string(), "levels of folders", level, MOST_LEVELS)?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let key = name.split_once('=').map(|(key, value)| {
            let value = if value == "__HIVE_DEFAULT_PARTITION__" { "" } else { value };
            (key.to_owned(), value.replace("%3A", ":"))
        });
        let keys: Vec<_> = keys.iter().cloned().chain(key).collect();
        let is_part = |path: &&PathBuf| if path.is_dir() { is_partition(path) } else { FileName::of(path).is_table() };
        entries(path)?.iter().filter(is_part).try_for_each(|path| self.add_path(path, &keys, level + 1))
    }

    fn add_file(&mut self, file: File<'a>, keys: &[(String, String)]) -> Result<()> {
        let name = file.name.clone();
        let (columns, body) = match file.format {
            Format::Xlsx => return self.add_workbook(&file, keys),
            Format::Parquet => (parquet::names(&file)?, Body::Parquet(file)),
            _ if json::is_json(&file) => (json::names(&file)?, Body::Json(file)),
            _ => {
                let dialect = Dialect::of(&file, self.header, None)?;
                (dialect.columns(), Body::Text(file, dialect))
            }
        };
        self.parts.push(Part::new(name, columns, keys, body)?);
        Ok(())
    }

    /// Adds the sheets whose first rows look most like the header that is wanted, and so no sheet of notes.
    fn add_workbook(&mut self, file: &File, keys: &[(String, String)]) -> Result<()> {
        let mut sheets = Vec::new();
        for sheet in xlsx::worksheets(file)? {
            let dialect = Dialect::of(&sheet, self.header, Some(Separator::Char(b'\t')))?;
            sheets.push(Part::new(sheet.name.clone(), dialect.columns(), keys, Body::Worksheet(sheet, dialect))?);
        }
        let evidence = |sheet: &Part| (self.header.evidence)(&sheet.columns);
        let most = sheets.iter().map(evidence).max().unwrap_or(Evidence::None);
        self.parts.extend(sheets.into_iter().filter(|sheet| evidence(sheet) == most));
        Ok(())
    }
}

impl<'a> Part<'a> {
    fn new(name: String, columns: Vec<String>, keys: &[(String, String)], body: Body<'a>) -> Result<Part<'a>> {
        let keys = keys.iter().filter(|(key, _)| !columns.contains(key)).cloned().collect();
        let mut part = Part { name, columns, keys, places: None, body };
        match part.has_header() {
            true => limits::check(&part.name, "columns", part.columns.len(), limits::MAX_COLUMNS)?,
            false => part.keys.clear(),
        }
        Ok(part)
    }

    pub fn dialect(&self) -> Option<&Dialect> {
        match &self.body {
            Body::Text(_, dialect) | Body::Worksheet(_, dialect) => Some(dialect),
            _ => None,
        }
    }

    pub fn has_header(&self) -> bool {
        self.dialect().is_none_or(|dialect| dialect.header.is_some())
    }

    /// Its own columns, and then those of its folders.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().chain(self.keys.iter().map(|(key, _)| key))
    }

    /// Finds the table's `columns` among its own. Only JSON may lack one that has a name.
    pub fn fit(&mut self, columns: &[String]) -> bool {
        if self.keys.is_empty() && (self.columns == columns || !self.has_header()) {
            return self.columns.len() == columns.len();
        }
        let place = |name: &String| {
            let in_any_case = || self.columns.iter().position(|own| own.eq_ignore_ascii_case(name));
            let own = self.columns.iter().position(|own| own == name).or_else(in_any_case).map(Place::Column);
            own.or_else(|| self.keys.iter().find(|(key, _)| key == name).map(|(_, value)| Place::Fixed(value.clone())))
        };
        let is_json = matches!(self.body, Body::Json(_));
        let places = columns
            .iter()
            .map(|name| place(name).or((is_json || name.is_empty()).then_some(Place::Fixed(String::new()))));
        self.places = places.collect::<Option<_>>().map(|places| Places { places, width: self.columns.len() });
        self.places.is_some()
            && self.names().all(|name| name.is_empty() || columns.iter().any(|it| it.eq_ignore_ascii_case(name)))
    }

    /// Visits the rows, with the table's columns, and says whether the visitor asked to stop.
    pub fn scan(&self, wanted: &[usize], visit: &mut impl FnMut(&Row) -> Flow) -> Flow {
        let mut flow = ControlFlow::Continue(());
        let mut visit = |row: &Row| {
            flow = visit(&row.with_places(self.places.as_ref()))?;
            Ok(flow)
        };
        match &self.body {
            Body::Text(file, dialect) | Body::Worksheet(file, dialect) => {
                text::scan(file, dialect.separator, |row| if dialect.is_data(row) { visit(row) } else { NEXT })
            }
            Body::Json(file) => json::scan(file, &self.columns, &mut visit),
            Body::Parquet(file) => {
                let own = |&column: &usize| self.places.as_ref().map_or(Some(column), |places| places.own(column));
                let wanted: Vec<usize> = wanted.iter().filter_map(own).collect();
                // Rows are counted by the columns that are decoded, so there must be one.
                parquet::scan(file, if wanted.is_empty() { &[0] } else { &wanted }, &mut visit)
            }
            Body::Memory(table) => {
                let columns: Vec<_> = table.columns.iter().map(|(_, column)| Some(column)).collect();
                row::scan_columns(&self.name, &columns, 0, &mut visit).map(drop)
            }
        }?;
        Ok(flow)
    }

    /// Its format, in words.
    pub fn format(&self) -> String {
        match &self.body {
            Body::Text(_, dialect) => dialect.to_string(),
            Body::Worksheet(..) => "worksheet".into(),
            Body::Json(_) => "JSON lines".into(),
            Body::Parquet(_) => "Parquet".into(),
            Body::Memory(_) => "in memory".into(),
        }
    }
}
