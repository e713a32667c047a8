//! Files in a run's folder: written atomically, under a lock, and checked when read.

use std::cell::RefCell;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::{Error, Result};

/// The version of everything stored. A release opens every version up to its own.
pub const FORMAT: u64 = 1;

const LOCK: &str = ".lock";
/// Where a file is written before it takes its name.
const STAGING: &str = ".partial";

/// A folder that this process alone may write. The operating system releases the lock however the process ends.
pub struct Folder {
    pub path: PathBuf,
    _lock: File,
    /// While files are being written together, those that await their names.
    waiting: RefCell<Option<Vec<String>>>,
}

/// A JSON file that states its format and proves that it is whole.
#[derive(Serialize, Deserialize)]
struct Sealed {
    format: u64,
    #[serde(default)]
    checksum: String,
    #[serde(default)]
    content: serde_json::Value,
}

fn hex(hash: u64) -> String {
    format!("{hash:016x}")
}

/// The error for a stored file that is not what was written.
pub fn damaged(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::run(format!("{} is damaged ({why}); restore it from a copy, or train again", path.display()))
}

impl Folder {
    /// Creates and locks a folder.
    pub fn lock(path: &Path) -> Result<Folder> {
        fs::create_dir_all(path).map_err(Error::io(path))?;
        let lock = File::options().create(true).append(true).open(path.join(LOCK)).map_err(Error::io(path))?;
        lock.try_lock().map_err(|error| match error {
            fs::TryLockError::Error(error) => Error::io(path)(error),
            fs::TryLockError::WouldBlock => Error::run(format!(
                "another recgraph is writing {}; wait for it, or choose another --out",
                path.display()
            )),
        })?;
        Ok(Folder { path: path.into(), _lock: lock, waiting: RefCell::new(None) })
    }

    /// Whether the folder has a file of this name.
    pub fn has(&self, name: &str) -> bool {
        self.path.join(name).exists()
    }

    /// Gives the files that `write` writes their names only once all are on disk, in the order written. A full disk
    /// then leaves the folder as it was.
    pub fn together<T>(&self, write: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.waiting.borrow().is_some() {
            return write();
        }
        let staging = self.path.join(STAGING);
        fs::create_dir_all(&staging).map_err(Error::io(&self.path))?;
        self.waiting.replace(Some(Vec::new()));
        let (written, names) = (write(), self.waiting.take().unwrap_or_default());
        let published = written.and_then(|value| {
            let renamed = names.iter().try_for_each(|name| fs::rename(staging.join(name), self.path.join(name)));
            #[cfg(unix)]
            let renamed = renamed.and_then(|()| File::open(&self.path)?.sync_all());
            renamed.map(|()| value).map_err(Error::io(&self.path))
        });
        // This also clears what a killed writer left; if it fails, the next write tries again.
        let _ = fs::remove_dir_all(&staging);
        published
    }

    /// Has `fill` make a file at the path that it is given, and only then gives the file its name. Returns its checksum.
    pub fn make(&self, name: &str, fill: impl FnOnce(&Path) -> io::Result<()>) -> Result<String> {
        let staged = self.path.join(STAGING).join(name);
        let stage = || {
            // Whatever `fill` does, the file gets the permissions of any other new file.
            let permissions = File::create(&staged)?.metadata()?.permissions();
            fill(&staged)?;
            fs::set_permissions(&staged, permissions)?;
            File::options().write(true).open(&staged)?.sync_all()?;
            self.waiting.borrow_mut().get_or_insert_default().push(name.into());
            hash_file(&staged)
        };
        self.together(|| stage().map_err(Error::io(&self.path.join(name))))
    }

    /// [`Folder::make`] for a stream of bytes.
    pub fn write(&self, name: &str, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<String> {
        self.make(name, |path| {
            let mut out = BufWriter::new(File::create(path)?);
            fill(&mut out)?;
            out.flush()
        })
    }

    /// Writes text.
    pub fn write_text(&self, name: &str, text: &str) -> Result<()> {
        self.write(name, |out| out.write_all(text.as_bytes())).map(drop)
    }

    /// Writes JSON for [`read_sealed`].
    pub fn write_sealed(&self, name: &str, content: &impl Serialize) -> Result<()> {
        let written = self.write(name, |out| {
            let content = serde_json::to_value(content)?;
            let checksum = hex(xxh3_64(content.to_string().as_bytes()));
            Ok(serde_json::to_writer_pretty(out, &Sealed { format: FORMAT, checksum, content })?)
        });
        written.map(drop)
    }

    /// Removes a file, if it is there.
    pub fn remove(&self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        if self.has(name) { fs::remove_file(&path).map_err(Error::io(&path)) } else { Ok(()) }
    }
}

/// Reads what [`Folder::write_sealed`] wrote.
pub fn read_sealed<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let bytes = fs::read(path).map_err(Error::io(path))?;
    let sealed: Sealed = serde_json::from_slice(&bytes).map_err(|error| damaged(path, error))?;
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

/// Reads a file whose checksum must be `expected`.
pub fn read_checked(path: &Path, expected: &str) -> Result<Vec<u8>> {
    let bytes = fs::read(path).map_err(Error::io(path))?;
    compare(path, &hex(xxh3_64(&bytes)), expected).map(|()| bytes)
}

/// Checks a file without keeping it.
pub fn verify(path: &Path, expected: &str) -> Result<()> {
    compare(path, &hash_file(path).map_err(Error::io(path))?, expected)
}

fn compare(path: &Path, found: &str, expected: &str) -> Result<()> {
    if found == expected { Ok(()) } else { Err(damaged(path, "it is truncated or altered")) }
}

fn hash_file(path: &Path) -> io::Result<String> {
    let mut hasher = Xxh3::new();
    io::copy(&mut BufReader::with_capacity(1 << 18, File::open(path)?), &mut hasher)?;
    Ok(hex(hasher.digest()))
}
