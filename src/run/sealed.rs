//! Stored files that prove that they are whole: JSON that carries its own checksum, and files that it vouches for.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::folder::{Change, open_in};
use crate::{Error, Result};

/// The version of everything stored. A release opens every version up to its own.
pub const FORMAT: u64 = 2;

/// A JSON file that states its format and proves that it is whole.
#[derive(Serialize, Deserialize)]
struct Sealed {
    format: u64,
    #[serde(default)]
    checksum: String,
    #[serde(default)]
    content: serde_json::Value,
}

pub fn hex(hash: u64) -> String {
    format!("{hash:016x}")
}

/// The error for a stored file that is not what was written.
pub fn damaged(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::run(format!("{} is damaged ({why}); restore it from a copy, or train again", path.display()))
}

/// The checksum of the rest of a file.
pub fn hash_file(file: &File) -> io::Result<String> {
    let mut hasher = Xxh3::new();
    io::copy(&mut BufReader::with_capacity(1 << 18, file), &mut hasher)?;
    Ok(hex(hasher.digest()))
}

pub fn write(out: &mut dyn Write, content: &impl Serialize) -> io::Result<()> {
    let content = serde_json::to_value(content)?;
    let checksum = hex(xxh3_64(content.to_string().as_bytes()));
    Ok(serde_json::to_writer_pretty(out, &Sealed { format: FORMAT, checksum, content })?)
}

/// Whether a file begins as [`write`] begins one. It may still be damaged further on.
pub fn is_sealed(path: &Path) -> bool {
    let mut start = String::new();
    let is_text = File::open(path).and_then(|file| file.take(48).read_to_string(&mut start)).is_ok();
    let words: Vec<_> = start.split_whitespace().collect();
    is_text && matches!(words[..], ["{", r#""format":"#, _, r#""checksum":"#, ..])
}

/// The bytes of a sealed file, not yet checked.
pub fn bytes(folder: &Path, name: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open_in(folder, name).and_then(|mut file| file.read_to_end(&mut bytes)).map_err(Error::io(&folder.join(name)))?;
    Ok(bytes)
}

/// Reads what [`write`] wrote.
pub fn read<T: DeserializeOwned>(folder: &Path, name: &str) -> Result<T> {
    parse(&folder.join(name), &bytes(folder, name)?)
}

pub fn parse<T: DeserializeOwned>(path: &Path, bytes: &[u8]) -> Result<T> {
    let sealed: Sealed = serde_json::from_slice(bytes).map_err(|error| damaged(path, error))?;
    if sealed.format > FORMAT {
        let (path, format) = (path.display(), sealed.format);
        return Err(Error::run(format!(
            "{path} has the newer format {format}, and this is format {FORMAT}; upgrade recgraph"
        )));
    }
    if sealed.format == 0 || sealed.checksum != hex(xxh3_64(sealed.content.to_string().as_bytes())) {
        return Err(damaged(path, "its checksum differs"));
    }
    serde_json::from_value(sealed.content).map_err(|error| damaged(path, error))
}

/// An open file with the checksum that it must have. It stays readable when its name is given to another file.
pub struct Stored {
    pub path: PathBuf,
    file: Mutex<File>,
    checksum: String,
}

impl Stored {
    pub fn open(folder: &Path, name: &str, checksum: &str) -> Result<Stored> {
        let path = folder.join(name);
        let file = open_in(folder, name).map_err(Error::io(&path))?;
        Ok(Stored { path, file: file.into(), checksum: checksum.into() })
    }

    /// Has `read` go through the file from its start.
    pub fn read<T>(&self, read: impl FnOnce(&File) -> io::Result<T>) -> Result<T> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.rewind().and_then(|()| read(&file)).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof | io::ErrorKind::InvalidData => self.altered(),
            _ => Error::io(&self.path)(error),
        })
    }

    pub fn expect(&self, checksum: &str) -> Result<()> {
        if checksum == self.checksum { Ok(()) } else { Err(self.altered()) }
    }

    fn altered(&self) -> Error {
        damaged(&self.path, "it is truncated or altered")
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let mut bytes = Vec::new();
        self.read(|mut file| file.read_to_end(&mut bytes))?;
        self.expect(&hex(xxh3_64(&bytes)))?;
        serde_json::from_slice(&bytes).map_err(|error| damaged(&self.path, error))
    }
}

/// A part of a run that most queries do not need. A saved run checks its file when it opens and keeps it open, and
/// reads it on first use.
pub enum Deferred<T> {
    Held(T),
    Stored(Stored, OnceLock<T>),
}

impl<T> Deferred<T> {
    pub fn checked(stored: Stored) -> Result<Deferred<T>> {
        stored.expect(&stored.read(hash_file)?)?;
        Ok(Deferred::Stored(stored, OnceLock::new()))
    }

    pub fn get(&self, load: impl FnOnce(&Stored) -> Result<T>) -> Result<&T> {
        match self {
            Deferred::Held(value) => Ok(value),
            Deferred::Stored(stored, loaded) => match loaded.get() {
                Some(value) => Ok(value),
                None => load(stored).map(|value| loaded.get_or_init(|| value)),
            },
        }
    }

    /// Saves it with `write`, or by copying its file. Returns the checksum.
    pub fn save(&self, change: &Change, name: &str, write: impl FnOnce(&T) -> Result<String>) -> Result<String> {
        match self {
            Deferred::Held(value) => write(value),
            Deferred::Stored(stored, _) => {
                let copy = |path: &Path| stored.read(|mut file| Ok(io::copy(&mut file, &mut File::create(path)?)));
                let checksum = change.make(name, |path| copy(path).map_err(io::Error::other)?.map(drop))?;
                stored.expect(&checksum).map(|()| checksum)
            }
        }
    }
}
