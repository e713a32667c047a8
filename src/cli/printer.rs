//! Printing lists as they come, in each format.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::sync::Arc;

use clap::ValueEnum;
use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, FloatType, Int32Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use recgraph::query::{Recommendation, spreadsheet_safe};
use recgraph::run::ListSource;
use recgraph::{Error, Result};
use serde::Serialize;

use super::output;

/// Rows in each of a Parquet file's row groups.
const GROUP_ROWS: usize = 1 << 19;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Table,
    Csv,
    /// A line for each list
    Json,
    Parquet,
}

/// The columns of a table of lists.
#[derive(Clone, Copy)]
pub struct Columns {
    /// The name of the first column, which says whose list a row is in.
    pub subject: &'static str,
    pub titles: bool,
    pub source: bool,
}

impl Columns {
    fn pick<T>(self, [subject, rank, item, score, title, source]: [T; 6]) -> impl Iterator<Item = T> {
        [subject, rank, item, score]
            .into_iter()
            .chain(self.titles.then_some(title))
            .chain(self.source.then_some(source))
    }

    fn names(self) -> impl Iterator<Item = &'static str> {
        self.pick([self.subject, "rank", "item", "score", "title", "source"])
    }
}

type Out = BufWriter<Stdout>;

enum Sink {
    Table { out: Out },
    Csv(Box<csv::Writer<Stdout>>),
    Json(Out),
    Parquet(Box<ParquetRows>),
}

pub struct Printer {
    sink: Sink,
    columns: Columns,
    has_started: bool,
}

impl Printer {
    pub fn new(format: Format, columns: Columns) -> Result<Printer> {
        let out = || BufWriter::with_capacity(1 << 16, io::stdout());
        let sink = match format {
            Format::Table => Sink::Table { out: out() },
            Format::Csv => {
                Sink::Csv(csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(io::stdout()).into())
            }
            Format::Json => Sink::Json(out()),
            Format::Parquet if io::stdout().is_terminal() => {
                return Err(Error::setting("Parquet is not text; send it to a file, as in > lists.parquet"));
            }
            Format::Parquet => Sink::Parquet(ParquetRows::new(out(), columns).map_err(output::failed)?.into()),
        };
        Ok(Printer { sink, columns, has_started: false })
    }

    /// Prints one list. Similar items have no `source`.
    pub fn list(&mut self, whose: &str, source: Option<ListSource>, list: &[Recommendation]) -> Result<()> {
        self.write(whose, source, list).map_err(failed)
    }

    fn write(&mut self, whose: &str, source: Option<ListSource>, list: &[Recommendation]) -> io::Result<()> {
        let (columns, source_name) = (self.columns, source.map_or("", ListSource::name));
        let is_first = !std::mem::replace(&mut self.has_started, true);
        match &mut self.sink {
            Sink::Table { out } => {
                let row = |it: &Recommendation| {
                    let (rank, score) = (it.rank.to_string(), format!("{:.4}", it.score));
                    columns.pick([whose, &rank, it.item, &score, it.title, source_name]).map(String::from).collect()
                };
                let rows = [columns.names().map(String::from).collect()].into_iter().chain(list.iter().map(row));
                writeln!(out, "{}{}", if is_first { "" } else { "\n" }, output::columns(rows))
            }
            Sink::Csv(table) => {
                is_first.then(|| table.write_record(columns.names())).transpose().map_err(csv_failure)?;
                let whose = spreadsheet_safe(whose);
                list.iter().try_for_each(|it| {
                    let (rank, score) = (it.rank.to_string(), it.score.to_string());
                    let [item, title] = [it.item, it.title].map(spreadsheet_safe);
                    let cells = columns.pick([&*whose, &rank, &item, &score, &title, source_name]);
                    table.write_record(cells).map_err(csv_failure)
                })
            }
            Sink::Json(out) => {
                #[derive(Serialize)]
                struct Line<'a> {
                    #[serde(flatten)]
                    whose: std::collections::BTreeMap<&'a str, &'a str>,
                    #[serde(skip_serializing_if = "Option::is_none")]
                    source: Option<ListSource>,
                    items: &'a [Recommendation<'a>],
                }
                serde_json::to_writer(
                    &mut *out,
                    &Line { whose: [(columns.subject, whose)].into(), source, items: list },
                )?;
                writeln!(out)
            }
            Sink::Parquet(rows) => rows.add(whose, source_name, list),
        }
    }

    pub fn finish(self) -> Result<()> {
        let finished = match self.sink {
            Sink::Table { mut out } | Sink::Json(mut out) => out.flush(),
            Sink::Csv(mut table) => table.flush(),
            Sink::Parquet(rows) => rows.finish(),
        };
        finished.map_err(failed)
    }
}

/// A failed write, with the kind of its first cause: Parquet's writer wraps a closed pipe in errors of its own.
fn failed(error: io::Error) -> Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
    let kind =
        causes.filter_map(|cause| cause.downcast_ref::<io::Error>()).last().map_or(error.kind(), io::Error::kind);
    output::failed(io::Error::new(kind, error))
}

/// Keeps the kind of a failed write, so that a closed pipe is still known as one.
fn csv_failure(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

/// A Parquet file, and the rows of its next row group.
struct ParquetRows {
    file: SerializedFileWriter<Out>,
    columns: Columns,
    subjects: Vec<ByteArray>,
    ranks: Vec<i32>,
    items: Vec<ByteArray>,
    scores: Vec<f32>,
    titles: Vec<ByteArray>,
    sources: Vec<ByteArray>,
}

fn write_column<T: DataType>(group: &mut SerializedRowGroupWriter<Out>, values: &mut Vec<T::T>) -> io::Result<()> {
    let mut column = group.next_column()?.expect("the schema has a column for each call");
    column.typed::<T>().write_batch(&std::mem::take(values), None, None)?;
    Ok(column.close()?)
}

impl ParquetRows {
    fn new(out: Out, columns: Columns) -> io::Result<ParquetRows> {
        let field = |name| match name {
            "rank" => "required int32 rank;".into(),
            "score" => "required float score;".into(),
            text => format!("required binary {text} (STRING);"),
        };
        let fields: String = columns.names().map(field).collect();
        let schema = parquet::schema::parser::parse_message_type(&format!("message lists {{ {fields} }}"))?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        Ok(ParquetRows {
            file: SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?,
            columns,
            subjects: Vec::new(),
            ranks: Vec::new(),
            items: Vec::new(),
            scores: Vec::new(),
            titles: Vec::new(),
            sources: Vec::new(),
        })
    }

    fn add(&mut self, whose: &str, source: &str, list: &[Recommendation]) -> io::Result<()> {
        self.subjects.extend(std::iter::repeat_n(whose.into(), list.len()));
        self.ranks.extend(list.iter().map(|it| it.rank as i32));
        self.items.extend(list.iter().map(|it| it.item.into()));
        self.scores.extend(list.iter().map(|it| it.score));
        self.titles.extend(list.iter().filter(|_| self.columns.titles).map(|it| it.title.into()));
        self.sources.extend(std::iter::repeat_n(source.into(), list.len()).filter(|_| self.columns.source));
        if self.ranks.len() >= GROUP_ROWS { self.write_group() } else { Ok(()) }
    }

    fn write_group(&mut self) -> io::Result<()> {
        let mut group = self.file.next_row_group()?;
        write_column::<ByteArrayType>(&mut group, &mut self.subjects)?;
        write_column::<Int32Type>(&mut group, &mut self.ranks)?;
        write_column::<ByteArrayType>(&mut group, &mut self.items)?;
        write_column::<FloatType>(&mut group, &mut self.scores)?;
        for (is_wanted, values) in [(self.columns.titles, &mut self.titles), (self.columns.source, &mut self.sources)] {
            is_wanted.then(|| write_column::<ByteArrayType>(&mut group, values)).transpose()?;
        }
        Ok(group.close().map(drop)?)
    }

    fn finish(mut self) -> io::Result<()> {
        (!self.ranks.is_empty()).then(|| self.write_group()).transpose()?;
        self.file.into_inner()?.flush()
    }
}
