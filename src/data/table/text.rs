//! Rows from a text file.

use std::io::{self, Read};

use csv::StringRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::source::open_file;
use super::{FileName, Flow, Row, Source};
use crate::data::limits::{MAX_EXPANSION, MAX_LINE_BYTES, MAX_TEXT_BYTES};
use crate::{Error, Result};

/// What parts the cells of a row.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::data) enum Separator {
    /// One character, with CSV's quoting.
    Char(u8),
    /// `::`, as in MovieLens.
    Colons,
    /// Any run of spaces and tabs.
    Spaces,
}

/// Visits each row that is not blank.
pub(in crate::data) fn scan(source: &Source, separator: Separator, mut visit: impl FnMut(&Row) -> Flow) -> Result<()> {
    let name = source.name();
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).terminator(csv::Terminator::Any(b'\n')).buffer_capacity(1 << 16);
    match separator {
        Separator::Char(byte) => builder.delimiter(byte),
        // UTF-8 never holds this byte, so each line arrives whole.
        Separator::Colons | Separator::Spaces => builder.delimiter(0xff).quoting(false),
    };
    let mut reader = builder.from_reader(Lines::open(source)?);
    let (mut record, mut cells) = (StringRecord::new(), StringRecord::new());
    loop {
        let previous_end = reader.position().line();
        let outcome = reader.read_record(&mut record);
        let mut line = reader.position().line().saturating_sub(1).max(previous_end);
        if line > previous_end {
            // The reader has passed blank lines, or line breaks within quotes.
            let breaks = record.as_slice().matches('\n').count() as u64;
            line = (line + u64::from(reader.get_ref().ended)).saturating_sub(breaks).max(previous_end);
        }
        let fault = |line, message: &str| Err(Row::of_text(&name, line, &record).error(message));
        match outcome.map_err(csv::Error::into_kind) {
            Ok(false) => return Ok(()),
            Ok(true) if reader.get_ref().ended => return fault(line, "a quote opens here and never closes"),
            Ok(true) => reader.get_mut().row_bytes = 0,
            Err(csv::ErrorKind::Io(error)) => return fault(previous_end, &error.to_string()),
            Err(_) => return fault(line, "this is not UTF-8 text; save the table as CSV in UTF-8, or as Parquet"),
        }
        cells.clear();
        let text = record.as_slice();
        match separator {
            Separator::Spaces => cells.extend(text.split_whitespace()),
            Separator::Colons => cells.extend(text.split("::")),
            Separator::Char(byte) if text.as_bytes().contains(&b'"') => requote(&record, byte.into(), &mut cells),
            Separator::Char(_) => std::mem::swap(&mut record, &mut cells),
        }
        let row = Row::of_text(&name, line, &cells);
        if row.texts().any(|text| !text.is_empty()) && visit(&row)?.is_break() {
            return Ok(());
        }
    }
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
        match joined.trim().strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).filter(|_| opens) {
            Some(inner) => cells.push_field(&inner.replace("\"\"", "\"")),
            None => cells.push_field(&joined),
        }
        at += more + 1;
    }
}

/// Text within the limits, in which every line ends in one `\n`, so that line numbers are those of an editor.
struct Lines<'a> {
    text: Box<dyn Read + 'a>,
    /// How many more bytes the file may hold.
    allowance: u64,
    /// Bytes read since the last row ended.
    row_bytes: usize,
    after_return: bool,
    /// Whether the reader has asked for more than the last line. Within a row, only an open quote makes it.
    ended: bool,
}

impl<'a> Lines<'a> {
    fn open(source: &'a Source) -> Result<Lines<'a>> {
        let mut allowance = MAX_TEXT_BYTES;
        let bytes: Box<dyn Read> = match source {
            Source::Path(path) => match open_file(path)? {
                (file, size) if FileName::of(path).gzipped => {
                    allowance = allowance.min(size.saturating_mul(MAX_EXPANSION) + 2 * MAX_LINE_BYTES as u64);
                    Box::new(MultiGzDecoder::new(file))
                }
                (file, _) => Box::new(file),
            },
            Source::Text { text, .. } => Box::new(text.as_bytes()),
            Source::Table(table) => return Err(Error::data(format!("{}: text is needed here", table.name))),
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Lines { text: Box::new(text.chain(&b"\n"[..])), allowance, row_bytes: 0, after_return: false, ended: false })
    }

    /// Rewrites `\r\n` and `\r` as `\n`, and gives the new length.
    fn unify_line_ends(&mut self, bytes: &mut [u8]) -> usize {
        if !self.after_return && memchr::memchr(b'\r', bytes).is_none() {
            return bytes.len();
        }
        let mut length = 0;
        for at in 0..bytes.len() {
            let byte = bytes[at];
            bytes[length] = if byte == b'\r' { b'\n' } else { byte };
            length += usize::from(!(self.after_return && byte == b'\n'));
            self.after_return = byte == b'\r';
        }
        length
    }
}

impl Read for Lines<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.row_bytes > MAX_LINE_BYTES {
            let limit = MAX_LINE_BYTES >> 20;
            return Err(io::Error::other(format!("the row is longer than the limit of {limit} MiB; is a quote open?")));
        }
        loop {
            let read = self.text.read(buffer)?;
            self.allowance = self.allowance.checked_sub(read as u64).ok_or_else(|| {
                let limit = MAX_TEXT_BYTES >> 30;
                io::Error::other(format!(
                    "the text is past the limit of {limit} GiB, or {MAX_EXPANSION} times its gzip"
                ))
            })?;
            self.ended = read == 0;
            let length = self.unify_line_ends(&mut buffer[..read]);
            if length > 0 || self.ended {
                self.row_bytes += length;
                return Ok(length);
            }
        }
    }
}
