//! The one error type. Every message names its cause and, where there is one, the way out.

use std::path::{Path, PathBuf};

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read or written.
    #[error("{}: {source}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the operating system said.
        source: std::io::Error,
    },
    /// Input data is malformed, ambiguous or past a limit.
    #[error("{0}")]
    Data(String),
    /// A setting or argument is unknown or impossible.
    #[error("{0}")]
    Setting(String),
    /// A user or item id is not in the run.
    #[error("{0}")]
    UnknownId(String),
    /// There is no usable adapter, the work does not fit it, or it failed.
    #[error("{0}")]
    Device(String),
    /// The loss or the weights stopped being finite.
    #[error("{0}")]
    Diverged(String),
    /// A run folder is missing, damaged, in use, or belongs to other data or settings.
    #[error("{0}")]
    Run(String),
    /// The caller asked training to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// For `map_err`: attaches `path` to an I/O error.
    pub fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Error + '_ {
        move |source| Error::Io { path: path.to_owned(), source }
    }
}
