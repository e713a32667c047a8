//! Where a table comes from.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// The path that stands for standard input.
pub(super) const STANDARD_INPUT: &str = "-";

/// A table to read. All kinds go through the same column finding and filters.
#[derive(Clone, Debug)]
pub enum Source {
    /// A file of any format that is read, a pipe, a folder of parts, or `-` for standard input.
    Path(PathBuf),
    /// The contents of a text file.
    Text {
        /// How messages name it.
        name: String,
        /// What the file would hold.
        text: Cow<'static, str>,
    },
    /// Columns in memory.
    Table(Table),
}

/// Named columns of one length.
#[derive(Clone, Debug, Default)]
pub struct Table {
    /// How messages name the table.
    pub name: String,
    /// Each column's name and values.
    pub columns: Vec<(String, Column)>,
}

/// The values of one column. A number used as an id is its shortest text: both `7` and `7.0` are the id `7`.
#[derive(Clone, Debug)]
pub enum Column {
    /// Whole numbers; [`Column::MISSING`] marks a missing one.
    Int(Vec<i64>),
    /// Numbers; NaN marks a missing one.
    Float(Vec<f64>),
    /// Text; `""` marks a missing one.
    Text(Vec<String>),
    /// Text that repeats, stored once.
    Coded {
        /// For each row, an index into `values`; a negative one marks a missing value.
        codes: Vec<i64>,
        /// The distinct values.
        values: Vec<String>,
    },
}

impl Column {
    /// A missing whole number. It is also numpy's `NaT`.
    pub const MISSING: i64 = i64::MIN;

    pub(super) fn len(&self) -> usize {
        match self {
            Column::Int(values) | Column::Coded { codes: values, .. } => values.len(),
            Column::Float(values) => values.len(),
            Column::Text(values) => values.len(),
        }
    }
}

impl Table {
    /// A table that messages call `name`.
    pub fn new<S: Into<String>>(name: &str, columns: impl IntoIterator<Item = (S, Column)>) -> Table {
        Table { name: name.into(), columns: columns.into_iter().map(|(name, column)| (name.into(), column)).collect() }
    }

    /// The columns' names, if their lengths agree and their codes are in range.
    pub(super) fn checked_names(&self) -> Result<Vec<String>> {
        let check = |(name, column): &(String, Column)| {
            let fault = match column {
                _ if column.len() != self.columns[0].1.len() => "is not as long as the first",
                Column::Coded { codes, values } if codes.iter().any(|&code| code >= values.len() as i64) => {
                    "has a code without a value"
                }
                _ => return Ok(name.trim().to_owned()),
            };
            Err(Error::data(format!("{}: the column {name:?} {fault}", self.name)))
        };
        self.columns.iter().map(check).collect()
    }
}

impl Source {
    /// How messages name this source.
    pub fn name(&self) -> String {
        match self {
            Source::Path(path) => name_of(path),
            Source::Text { name, .. } | Source::Table(Table { name, .. }) => name.clone(),
        }
    }
}

impl<P: AsRef<Path>> From<P> for Source {
    fn from(path: P) -> Source {
        Source::Path(path.as_ref().to_owned())
    }
}

impl From<Table> for Source {
    fn from(table: Table) -> Source {
        Source::Table(table)
    }
}

/// The parts of a file's name, in lower case: `stem.extension`, and perhaps `.gz`.
pub(in crate::data) struct FileName {
    pub stem: String,
    pub extension: String,
}

impl FileName {
    pub fn of(path: impl AsRef<Path>) -> FileName {
        let whole = path.as_ref().file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let name = whole.trim_suffix(".gz");
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        FileName { stem: stem.into(), extension: extension.into() }
    }

    pub fn is_parquet(&self) -> bool {
        matches!(&*self.extension, "parquet" | "pq")
    }

    /// Whether it is named as CSV or Parquet is.
    pub fn is_plain_table(&self) -> bool {
        self.is_parquet() || ["txt", "csv", "tsv", "dat"].contains(&&*self.extension)
    }

    /// Whether it is named as a table of any format, or as a shard such as `part-00000`.
    pub fn is_table(&self) -> bool {
        let is_shard = self.extension.is_empty() && self.stem.ends_with(|c: char| c.is_ascii_digit());
        self.is_plain_table() || is_shard || ["json", "jsonl", "ndjson", "xlsx"].contains(&&*self.extension)
    }
}

/// How messages name `path`.
pub(super) fn name_of(path: &Path) -> String {
    if path == Path::new(STANDARD_INPUT) { "standard input".into() } else { path.display().to_string() }
}
