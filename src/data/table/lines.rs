//! Text with one kind of line end.

use std::io::{self, Read};

use super::file::{File, too_much_text};
use crate::data::limits::MAX_LINE_BYTES;

/// Text within the limits, in which every line ends in one `\n`, so that line numbers are those of an editor.
pub(super) struct Lines<'a> {
    text: Box<dyn Read + 'a>,
    /// How many more bytes the file may hold.
    allowance: u64,
    /// Bytes read since the last row ended.
    pub row_bytes: usize,
    after_return: bool,
    /// Whether the reader has asked for more than the last line. Within a row, only an open quote makes it.
    pub ended: bool,
    /// Whether the text so far has `\"` with more of its value after it, which CSV proper never has.
    pub has_escapes: bool,
}

impl<'a> Lines<'a> {
    pub fn open(file: &File<'a>) -> io::Result<Lines<'a>> {
        let (text, allowance) = file.text()?;
        let text = Box::new(text.chain(&b"\n"[..]));
        Ok(Lines { text, allowance, row_bytes: 0, after_return: false, ended: false, has_escapes: false })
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
            self.allowance = self.allowance.checked_sub(read as u64).ok_or_else(too_much_text)?;
            self.ended = read == 0;
            let length = self.unify_line_ends(&mut buffer[..read]);
            if length > 0 || self.ended {
                let is_within =
                    |at: usize| buffer[..length].get(at + 2).is_some_and(|next| !b"\",;|\t\n".contains(next));
                self.has_escapes |= memchr::memmem::find_iter(&buffer[..length], b"\\\"").any(is_within);
                self.row_bytes += length;
                return Ok(length);
            }
        }
    }
}
