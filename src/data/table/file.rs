//! The bytes of a table, which can be read any number of times even if they came through a pipe.

use std::fs;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::FileName;
use super::source::{STANDARD_INPUT, name_of};
use crate::data::limits::{MAX_EXPANSION, MAX_LINE_BYTES, MAX_TEXT_BYTES};
use crate::{Error, Result, option_as};

/// Extensions of files that would be misread as text tables.
const FOREIGN: [&str; 11] = ["xls", "ods", "zip", "tar", "bz2", "xz", "zst", "npy", "npz", "pkl", "avro"];

/// How a file's bytes are laid out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Text,
    Gzip,
    Parquet,
    Xlsx,
}

/// A file, a copy of what a pipe held, or text in memory.
pub(super) struct File<'a> {
    /// How messages name it.
    pub name: String,
    pub format: Format,
    /// `None` is UTF-8.
    encoding: Option<&'static Encoding>,
    bytes: Bytes<'a>,
}

enum Bytes<'a> {
    Path(PathBuf),
    /// A temporary file without a name, which the system removes however the process ends.
    Copied(fs::File),
    Memory(&'a str),
}

/// The encoding that a user calls `label`. `None` is UTF-8, which is checked and not converted.
pub(super) fn encoding(label: Option<&str>) -> Result<Option<&'static Encoding>> {
    let Some(label) = label else { return Ok(None) };
    let spellings = [label.to_owned(), label.replace('_', "-"), label.replace(['-', '_'], "")];
    let found = spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    let encoding = found.ok_or_else(|| {
        let given = option_as("encoding", label);
        Error::setting(format!("{given} is unknown; use a name such as latin1, windows-1251, shift_jis or utf-16le"))
    })?;
    Ok(Some(encoding).filter(|&encoding| encoding != encoding_rs::UTF_8))
}

/// How many bytes of text a packed file of `size` bytes may hold.
pub(super) fn unpacked_allowance(size: u64) -> u64 {
    MAX_TEXT_BYTES.min(size.saturating_mul(MAX_EXPANSION).saturating_add(2 * MAX_LINE_BYTES as u64))
}

/// The fault of a file that is past its allowance.
pub(super) fn too_much_text() -> io::Error {
    let limit = MAX_TEXT_BYTES >> 30;
    io::Error::other(format!("the text is past the limit of {limit} GiB, or {MAX_EXPANSION} times its packed size"))
}

impl<'a> File<'a> {
    pub fn in_memory(name: &str, text: &'a str) -> File<'a> {
        File { name: name.into(), format: Format::Text, encoding: None, bytes: Bytes::Memory(text) }
    }

    /// UTF-8 text that was written to a temporary `file`.
    pub fn temporary(name: String, file: fs::File) -> File<'a> {
        File { name, format: Format::Text, encoding: None, bytes: Bytes::Copied(file) }
    }

    /// Opens a file, a pipe, or standard input. Pipes and exported shards have no extension, so the first bytes also
    /// tell the format.
    pub fn open(path: &Path, encoding: Option<&'static Encoding>) -> Result<File<'a>> {
        let name = name_of(path);
        let file_name = FileName::of(path);
        if FOREIGN.contains(&&*file_name.extension) {
            let extension = file_name.extension;
            return Err(Error::data(format!("{name}: .{extension} files are not read; save it as CSV or Parquet")));
        }
        let bytes = Bytes::of(path).map_err(Error::io(path))?;
        let mut file = File { name, format: Format::Text, encoding, bytes };
        let mut start = Vec::new();
        file.raw().and_then(|raw| raw.take(5).read_to_end(&mut start)).map_err(Error::io(path))?;
        file.format = match &start[..] {
            _ if file_name.is_parquet() => Format::Parquet,
            _ if file_name.extension == "xlsx" => Format::Xlsx,
            // Parquet's first page header follows its mark, and starts with this byte.
            b"PAR1\x15" => Format::Parquet,
            [b'P', b'K', 3, 4, ..] => Format::Xlsx,
            [0x1f, 0x8b, ..] => Format::Gzip,
            _ => Format::Text,
        };
        Ok(file)
    }

    /// The file itself, for a library that seeks in it.
    pub fn handle(&self) -> io::Result<fs::File> {
        match &self.bytes {
            Bytes::Path(path) => fs::File::open(path),
            Bytes::Copied(file) => file.try_clone(),
            Bytes::Memory(_) => Err(io::Error::other("text in memory is no file")),
        }
    }

    fn raw(&self) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self.bytes {
            Bytes::Memory(text) => Box::new(text.as_bytes()),
            _ => Box::new(Cursor { file: self.handle()?, offset: 0 }),
        })
    }

    /// The text as UTF-8, and how many bytes of it there may be. A byte-order mark overrules the encoding.
    pub fn text(&self) -> io::Result<(impl Read + 'a, u64)> {
        let (bytes, allowance): (Box<dyn Read>, _) = match self.format {
            Format::Gzip => {
                (Box::new(MultiGzDecoder::new(self.raw()?)), unpacked_allowance(self.handle()?.metadata()?.len()))
            }
            _ => (self.raw()?, MAX_TEXT_BYTES),
        };
        let mut decoder = DecodeReaderBytesBuilder::new();
        match self.encoding {
            Some(encoding) => decoder.encoding(Some(encoding)).bom_override(true),
            None => decoder.utf8_passthru(true),
        };
        Ok((decoder.strip_bom(true).build(bytes), allowance))
    }

    /// An error about the whole file.
    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::data(format!("{}: {message}", self.name))
    }
}

impl Bytes<'_> {
    fn of(path: &Path) -> io::Result<Self> {
        if path == Path::new(STANDARD_INPUT) {
            return Bytes::copy(io::stdin().lock());
        }
        let kind = path.metadata()?.file_type();
        #[cfg(unix)]
        let is_pipe = std::os::unix::fs::FileTypeExt::is_fifo(&kind);
        #[cfg(not(unix))]
        let is_pipe = !kind.is_file() && !kind.is_dir();
        match (kind.is_file(), is_pipe) {
            (true, _) => Ok(Bytes::Path(path.into())),
            (_, true) => Bytes::copy(fs::File::open(path)?),
            _ => Err(io::Error::other("a file or a pipe is needed here")),
        }
    }

    fn copy(pipe: impl Read) -> io::Result<Self> {
        let mut file = tempfile::tempfile()?;
        let copied = io::copy(&mut pipe.take(MAX_TEXT_BYTES + 1), &mut file)?;
        if copied > MAX_TEXT_BYTES { Err(too_much_text()) } else { Ok(Bytes::Copied(file)) }
    }
}

/// Reads from a place of its own, since handles of one temporary file share theirs, and scans can nest.
struct Cursor {
    file: fs::File,
    offset: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.seek(SeekFrom::Start(self.offset))?;
        let read = self.file.read(buffer)?;
        self.offset += read as u64;
        Ok(read)
    }
}
