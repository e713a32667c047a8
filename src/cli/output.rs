//! Results go to standard output; notes and bars go to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use recgraph::{Error, Message, Result, Spelling};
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

/// `fields` as JSON, under this `event`.
#[derive(Serialize)]
pub struct Tagged<'a, T> {
    pub event: &'a str,
    #[serde(flatten)]
    pub fields: &'a T,
}

/// One line of JSON: `fields`, under this `event`.
pub fn event(event: &str, fields: &impl Serialize) -> Result<()> {
    json(&Tagged { event, fields })
}

/// A note from the library, with its options spelt as flags.
pub fn message(message: &Message) {
    note(message.spell(Spelling::Flags));
}

pub fn note(text: impl Display) {
    // There is nowhere left to report a failure to.
    let _ = writeln!(io::stderr(), "{}", harmless(&text.to_string(), true));
}

/// Rows in aligned columns.
pub fn columns(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut aligned = tabwriter::TabWriter::new(Vec::new()).minwidth(0);
    for row in rows {
        let cells: String = row.iter().map(|cell| harmless(cell, false) + "\t").collect();
        writeln!(aligned, "{cells}").expect("writing to memory cannot fail");
    }
    let bytes = aligned.into_inner().expect("writing to memory cannot fail");
    String::from_utf8_lossy(&bytes).lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}

/// Prints rows in aligned columns, under these headings.
pub fn table(head: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
    line(columns([head.iter().map(|&name| name.into()).collect()].into_iter().chain(rows)))
}
