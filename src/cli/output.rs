//! Results go to standard output; notes and bars go to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use recgraph::{Error, Result};
use serde::Serialize;

/// For `map_err` on a write to standard output.
pub fn failed(error: io::Error) -> Error {
    Error::io(Path::new("standard output"))(error)
}

/// Text without the control characters by which an id or a title could steer a terminal.
fn harmless(text: &str, keep_newlines: bool) -> String {
    text.replace(|c: char| c.is_control() && !(keep_newlines && c == '\n'), " ")
}

pub fn line(text: impl Display) -> Result<()> {
    writeln!(io::stdout(), "{text}").map_err(failed)
}

/// Lines that hold users' text.
pub fn text(text: impl Display) -> Result<()> {
    line(harmless(&text.to_string(), true))
}

/// One line of JSON.
pub fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string(value).map_err(|error| failed(error.into()))?)
}

/// One line of JSON: `fields`, under this `event`.
pub fn event(event: &str, fields: &impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct Tagged<'a, T> {
        event: &'a str,
        #[serde(flatten)]
        fields: &'a T,
    }
    json(&Tagged { event, fields })
}

pub fn note(text: impl Display) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(io::stderr(), "{}", harmless(&text.to_string(), true));
}

/// Rows in aligned columns.
pub fn columns(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows: Vec<Vec<_>> =
        rows.into_iter().map(|row| row.iter().map(|cell| harmless(cell, false)).collect()).collect();
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or(0)];
    for (column, cell) in rows.iter().flat_map(|row| row.iter().enumerate()) {
        widths[column] = cell.chars().count().max(widths[column]);
    }
    let lines = rows.iter().map(|row| {
        let cells: String = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}  ")).collect();
        cells.trim_end().to_owned()
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// Prints rows in aligned columns, under these headings.
pub fn table(head: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
    line(columns([head.iter().map(|&name| name.into()).collect()].into_iter().chain(rows)))
}

/// A bar that draws only on a terminal, and disappears when dropped.
pub fn bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("{prefix} [{bar:24}] {elapsed} {wide_msg}").expect("the template is valid");
    ProgressBar::new(1).with_style(style.progress_chars("=> "))
}
