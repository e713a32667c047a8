//! A folder whose files change all together or not at all, under a lock.
//!
//! A change is written into a staging folder. When every file is on disk, a journal is put beside them, and from that
//! moment the change has happened: readers look in the staging folder first, and whoever holds the lock next finishes
//! moving the files if this process could not.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::sealed::{self, hash_file};
use crate::{Error, Result, option};

const LOCK: &str = ".lock";
const STAGING: &str = ".recgraph-staging";
/// In the staging folder: the names of the files that the change removes, one on each line.
const JOURNAL: &str = ".journal";

/// A folder that this process alone may write. The operating system releases the lock however the process ends.
pub struct Folder {
    pub path: PathBuf,
    _lock: File,
}

/// Files that are being written, and that nobody sees until all are whole.
pub struct Change<'a> {
    folder: &'a Folder,
    staging: PathBuf,
}

/// Opens a file of `folder` as the last whole change left it. This needs no lock.
pub fn open_in(folder: &Path, name: &str) -> io::Result<File> {
    let staging = folder.join(STAGING);
    let staged = staging.join(JOURNAL).exists().then(|| File::open(staging.join(name)).ok()).flatten();
    staged.map_or_else(|| File::open(folder.join(name)), Ok)
}

/// Waits until a file is on disk, where the file system can say. macOS's full flush is refused on network shares.
fn sync(file: &File) -> io::Result<()> {
    const APPLE_ENOTSUP: i32 = 45;
    let is_refusal = |error: &io::Error| cfg!(target_vendor = "apple") && error.raw_os_error() == Some(APPLE_ENOTSUP);
    file.sync_all().or_else(|error| if is_refusal(&error) { Ok(()) } else { Err(error) })
}

/// Makes renames within a folder durable. Windows has no such call, and its file systems journal them.
fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(unix) { sync(&File::open(path)?) } else { Ok(()) }
}

fn unless_missing(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

impl Folder {
    /// Creates and locks a folder, and finishes or discards any change that a killed writer left.
    pub fn lock(path: &Path) -> Result<Folder> {
        fs::create_dir_all(path).map_err(Error::io(path))?;
        // Windows locks only a file that is open for reading or writing: appending is not enough.
        let lock = File::options().read(true).write(true).create(true).truncate(false).open(path.join(LOCK));
        let lock = lock.map_err(Error::io(path))?;
        lock.try_lock().map_err(|error| match error {
            fs::TryLockError::Error(error) => Error::io(path)(error),
            fs::TryLockError::WouldBlock => Error::run(format!(
                "another recgraph is writing {}; wait for it, or choose another {}",
                path.display(),
                option("out")
            )),
        })?;
        let folder = Folder { path: path.into(), _lock: lock };
        folder.settle().map_err(Error::io(path))?;
        Ok(folder)
    }

    /// Whether the folder has anything of this name, even a broken link.
    pub fn has(&self, name: &str) -> bool {
        self.path.join(name).symlink_metadata().is_ok()
    }

    /// Whether it has a sealed file of this name, which only recgraph writes.
    pub fn has_sealed(&self, name: &str) -> bool {
        sealed::is_sealed(&self.path.join(name))
    }

    /// Whether its file of this name has this checksum.
    pub fn has_unchanged(&self, name: &str, checksum: &str) -> bool {
        File::open(self.path.join(name)).and_then(|file| hash_file(&file)).is_ok_and(|found| found == checksum)
    }

    /// Refuses to go on if the folder has one of these files, which nothing shows to be recgraph's.
    pub fn refuse_foreign<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
        names.into_iter().find(|name| self.has(name)).map_or(Ok(()), |name| {
            Err(Error::run(format!(
                "{} has a file named {name} that recgraph did not write or that has changed since, so it is left \
                 alone; move it away, or choose another {}",
                self.path.display(),
                option("out")
            )))
        })
    }

    /// Has `write` make files, and then puts them in place and removes the files in `obsolete`, all at once. A failure,
    /// such as a full disk, leaves the folder as it was.
    pub fn change<T>(&self, obsolete: &[&str], write: impl FnOnce(&Change) -> Result<T>) -> Result<T> {
        let change = Change { folder: self, staging: self.path.join(STAGING) };
        fs::create_dir_all(&change.staging).map_err(Error::io(&self.path))?;
        let written = write(&change).and_then(|value| change.commit(obsolete).map(|()| value));
        let settled = self.settle().map_err(Error::io(&self.path));
        written.and_then(|value| settled.map(|()| value))
    }

    /// Moves a committed change into place, and clears the staging folder.
    fn settle(&self) -> io::Result<()> {
        let staging = self.path.join(STAGING);
        if staging.join(JOURNAL).exists() {
            for entry in fs::read_dir(&staging)?.collect::<io::Result<Vec<_>>>()? {
                if entry.file_name() != JOURNAL {
                    // On some file systems macOS lists a `._` twin of each file, and moves it along with the file.
                    unless_missing(fs::rename(entry.path(), self.path.join(entry.file_name())))?;
                }
            }
            let journal = fs::read_to_string(staging.join(JOURNAL))?;
            for name in journal.lines().filter_map(|line| Path::new(line).file_name()) {
                unless_missing(fs::remove_file(self.path.join(name)))?;
            }
            sync_folder(&self.path)?;
        }
        unless_missing(fs::remove_dir_all(&staging))
    }
}

impl Change<'_> {
    /// Has `fill` make a file at the path that it is given. Returns the file's checksum.
    pub fn make(&self, name: &str, fill: impl FnOnce(&Path) -> io::Result<()>) -> Result<String> {
        let staged = self.staging.join(name);
        let stage = || {
            // Whatever `fill` does, the file gets the permissions of any other new file.
            let permissions = File::create(&staged)?.metadata()?.permissions();
            fill(&staged)?;
            fs::set_permissions(&staged, permissions)?;
            // Windows flushes only a file that is open for writing.
            let file = File::options().read(true).write(true).open(&staged)?;
            sync(&file)?;
            hash_file(&file)
        };
        stage().map_err(Error::io(&self.folder.path.join(name)))
    }

    /// [`Change::make`] for a stream of bytes.
    pub fn write(&self, name: &str, fill: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) -> Result<String> {
        self.make(name, |path| {
            let mut out = BufWriter::with_capacity(1 << 18, File::create(path)?);
            fill(&mut out)?;
            out.flush()
        })
    }

    /// Writes text.
    pub fn write_text(&self, name: &str, text: &str) -> Result<String> {
        self.write(name, |out| out.write_all(text.as_bytes()))
    }

    /// Writes plain JSON.
    pub fn write_json(&self, name: &str, content: &impl serde::Serialize) -> Result<String> {
        self.write(name, |out| Ok(serde_json::to_writer(out, content)?))
    }

    /// Writes JSON for [`sealed::read`].
    pub fn write_sealed(&self, name: &str, content: &impl serde::Serialize) -> Result<()> {
        self.write(name, |out| sealed::write(out, content)).map(drop)
    }

    fn commit(&self, obsolete: &[&str]) -> Result<()> {
        let draft = format!("{JOURNAL}-draft");
        self.write_text(&draft, &obsolete.join("\n"))?;
        let renamed =
            sync_folder(&self.staging).and_then(|()| fs::rename(self.staging.join(draft), self.staging.join(JOURNAL)));
        renamed.and_then(|()| sync_folder(&self.staging)).map_err(Error::io(&self.folder.path))
    }
}
