//! Rows from a text file.

use csv::StringRecord;

use super::file::File;
use super::lines::Lines;
use super::{Flow, Row};
use crate::{Error, Result, option_as};

/// What parts the cells of a row.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::data) enum Separator {
    /// One character, with CSV's quoting.
    Char(u8),
    /// `::`, as in MovieLens.
    Colons,
    /// Any run of spaces and tabs.
    Spaces,
    /// Nothing: each line is one cell.
    Lines,
}

/// What quotes mean.
#[derive(Clone, Copy, PartialEq)]
enum Quotes {
    /// They enclose a value, and are doubled within it.
    Doubled,
    /// They enclose a value, and follow a backslash within it, as MySQL writes them.
    Escaped,
    /// They are text like any other, as in most files that tabs part.
    Text,
}

/// Why a reading of the quotes stopped before the file's end.
enum Halt {
    /// The quotes are escaped.
    Escapes,
    Fault(Error),
}

/// Visits each row that is not blank. Quotes are CSV's, up to the row that shows them to be of another kind.
pub(super) fn scan(file: &File, separator: Separator, mut visit: impl FnMut(&Row) -> Flow) -> Result<()> {
    let mut quotes = if matches!(separator, Separator::Char(_)) { Quotes::Doubled } else { Quotes::Text };
    let mut visited = 0;
    loop {
        quotes = match scan_with(file, separator, quotes, &mut visited, &mut visit)? {
            None => return Ok(()),
            Some(Halt::Escapes) => Quotes::Escaped,
            Some(Halt::Fault(_)) if separator == Separator::Char(b'\t') && quotes != Quotes::Text => Quotes::Text,
            Some(Halt::Fault(error)) => return Err(error),
        };
    }
}

/// Visits the rows after the first `visited` lines, and counts them among those.
fn scan_with(
    file: &File,
    separator: Separator,
    quotes: Quotes,
    visited: &mut u64,
    visit: &mut impl FnMut(&Row) -> Flow,
) -> Result<Option<Halt>> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).terminator(csv::Terminator::Any(b'\n')).buffer_capacity(1 << 16);
    builder.quoting(quotes != Quotes::Text).escape((quotes == Quotes::Escaped).then_some(b'\\'));
    // UTF-8 never holds the byte 0xff, so with it each line arrives whole.
    builder.delimiter(if let Separator::Char(byte) = separator { byte } else { 0xff });
    let mut reader = builder.from_reader(Lines::open(file).map_err(|error| file.error(error))?);
    let (mut record, mut cells) = (StringRecord::new(), StringRecord::new());
    loop {
        let previous_end = reader.position().line();
        let outcome = reader.read_record(&mut record);
        if quotes == Quotes::Doubled && reader.get_ref().has_escapes {
            return Ok(Some(Halt::Escapes));
        }
        let last_line = reader.position().line().saturating_sub(1).max(previous_end);
        let mut line = last_line;
        if line > previous_end {
            // The reader has passed blank lines, or line breaks within quotes.
            let breaks = record.as_slice().matches('\n').count() as u64;
            line = (line + u64::from(reader.get_ref().ended)).saturating_sub(breaks).max(previous_end);
        }
        let fault = |line, message: &str| Ok(Some(Halt::Fault(Row::of_text(&file.name, line, &record).error(message))));
        match outcome.map_err(csv::Error::into_kind) {
            Ok(false) => return Ok(None),
            Ok(true) if reader.get_ref().ended => return fault(line, "a quote opens here and never closes"),
            Ok(true) if line < last_line && swallows_rows(&record, separator, cells.len()) => {
                return fault(line, &format!("a quote opens here and takes in the rows up to line {last_line}"));
            }
            Ok(true) => reader.get_mut().row_bytes = 0,
            Err(csv::ErrorKind::Io(error)) => return fault(previous_end, &error.to_string()),
            Err(_) => {
                let example = option_as("encoding", "windows-1252");
                return fault(
                    line,
                    &format!("this is not UTF-8 text; save it so, or name its encoding, as in {example}"),
                );
            }
        }
        if last_line <= *visited {
            continue;
        }
        *visited = last_line;
        cells.clear();
        let text = record.as_slice();
        match separator {
            Separator::Spaces => cells.extend(text.split_whitespace()),
            Separator::Colons => cells.extend(text.split("::")),
            Separator::Char(byte) if quotes != Quotes::Text && memchr::memchr(b'"', text.as_bytes()).is_some() => {
                requote(&record, byte.into(), &mut cells);
            }
            Separator::Char(_) | Separator::Lines => std::mem::swap(&mut record, &mut cells),
        }
        let row = Row::of_text(&file.name, line, &cells);
        if row.texts().any(|text| !text.is_empty()) && visit(&row)?.is_break() {
            return Ok(None);
        }
    }
}

/// Whether most of the further lines of a `record` would be whole rows of the table, whose last row had `width`
/// cells. A separator before a space is not counted, since prose has those.
fn swallows_rows(record: &StringRecord, separator: Separator, width: usize) -> bool {
    let Separator::Char(byte) = separator else { return false };
    let text = record.iter().collect::<Vec<_>>().join(char::from(byte).encode_utf8(&mut [0; 4]));
    let width = if width == 0 { record.len() } else { width };
    let cells = |line: &str| 1 + line.split(char::from(byte)).skip(1).filter(|rest| !rest.starts_with(' ')).count();
    let mut lines = text.lines().filter(|line| !line.trim().is_empty());
    let starts_whole = lines.next().is_some_and(|first| cells(first) >= width);
    width > 1 && starts_whole && 2 * lines.clone().filter(|line| cells(line) == width).count() > lines.count()
}

/// Honours quotes that open after a space, as in `1, "Heat, The"`, which CSV proper takes for text.
fn requote(record: &StringRecord, separator: char, cells: &mut StringRecord) {
    let fields: Vec<&str> = record.iter().collect();
    let last_quote = fields.iter().rposition(|field| field.trim_end().ends_with('"'));
    let mut at = 0;
    while at < fields.len() {
        let opens = fields[at].starts_with(' ') && fields[at].trim_start().starts_with('"') && Some(at) <= last_quote;
        let more =
            if opens { fields[at..].iter().take_while(|field| !field.trim_end().ends_with('"')).count() } else { 0 };
        let joined = fields[at..=at + more].join(separator.encode_utf8(&mut [0; 4]));
        match joined.trim().strip_circumfix('"', '"').filter(|_| opens) {
            Some(inner) => cells.push_field(&inner.replace("\"\"", "\"")),
            None => cells.push_field(&joined),
        }
        at += more + 1;
    }
}
