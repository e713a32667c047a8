//! The one error type. Every message names its cause and, where there is one, the way out.

use std::path::{Path, PathBuf};

use crate::Message;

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
    Data(Message),
    /// A setting or argument is unknown or impossible.
    #[error("{0}")]
    Setting(Message),
    /// A user or item id is not in the run.
    #[error("{0}")]
    UnknownId(Message),
    /// There is no usable adapter, the work does not fit it, or it failed.
    #[error("{0}")]
    Device(Message),
    /// The loss or the weights stopped being finite.
    #[error("{0}")]
    Diverged(Message),
    /// A run folder is missing, damaged, in use, or belongs to other data or settings.
    #[error("{0}")]
    Run(Message),
    /// The caller asked training to stop.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// For `map_err`: attaches `path` to an I/O error.
    pub fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Error + '_ {
        move |source| Error::Io { path: path.to_owned(), source }
    }

    /// An [`Error::Data`].
    pub fn data(message: impl Into<Message>) -> Error {
        Error::Data(message.into())
    }

    /// An [`Error::Setting`].
    pub fn setting(message: impl Into<Message>) -> Error {
        Error::Setting(message.into())
    }

    /// An [`Error::UnknownId`].
    pub fn unknown_id(message: impl Into<Message>) -> Error {
        Error::UnknownId(message.into())
    }

    /// An [`Error::Device`].
    pub fn device(message: impl Into<Message>) -> Error {
        Error::Device(message.into())
    }

    /// An [`Error::Diverged`].
    pub fn diverged(message: impl Into<Message>) -> Error {
        Error::Diverged(message.into())
    }

    /// An [`Error::Run`].
    pub fn run(message: impl Into<Message>) -> Error {
        Error::Run(message.into())
    }

    /// What went wrong, with the options that would settle it.
    pub fn message(&self) -> Message {
        match self {
            Error::Data(message)
            | Error::Setting(message)
            | Error::UnknownId(message)
            | Error::Device(message)
            | Error::Diverged(message)
            | Error::Run(message) => message.clone(),
            Error::Io { .. } | Error::Interrupted => self.to_string().into(),
        }
    }
}
