//! What training tells its caller, and what the caller may answer.

use std::fmt;

use serde::Serialize;

use super::{Epoch, Outcome};
use crate::data::Counts;
use crate::{Error, Message, Result};

/// Why a model is being trained.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// On the training pairs, to find the best epoch and the weights of paths.
    Select,
    /// Again with the validation pairs, before testing.
    Refit,
    /// Again on every pair, to answer queries.
    Serve,
}

/// How far training has come.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Status {
    /// What is being done, such as `epoch 3/200`.
    pub task: String,
    /// The share of that task that is done.
    pub done: f64,
    /// The most seconds that the learned model still needs, by its pace so far. Early stopping can end it sooner.
    pub seconds_left: Option<f64>,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {:.0}%", self.task, 100.0 * self.done)?;
        self.seconds_left.map_or(Ok(()), |seconds| write!(f, ", at most {} left", duration(seconds)))
    }
}

/// A length of time, in the unit that a person would use.
pub fn duration(seconds: f64) -> String {
    match seconds {
        ..0.095 => format!("{:.0} ms", (1e3 * seconds).max(1.0)),
        ..9.5 => format!("{seconds:.1} s"),
        ..100.0 => format!("{seconds:.0} s"),
        ..6000.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}

/// What happens during training.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
#[expect(clippy::large_enum_variant, reason = "events are passed by reference, and the large one comes once")]
pub enum Event {
    /// The data's size, after splitting.
    Data(Counts),
    /// Something that the user should be warned of.
    Note {
        /// A sentence.
        message: Message,
    },
    /// What has been decided or found, such as the model that was chosen and how long it will take.
    Info {
        /// A sentence.
        message: Message,
    },
    /// Work has advanced. This comes several times a second, also within a long step.
    Status(Status),
    /// An epoch of [`Phase::Select`] has ended.
    Epoch(Epoch),
    /// An epoch of a later phase has ended.
    Refit {
        /// The phase.
        phase: Phase,
        /// The epoch.
        #[serde(flatten)]
        epoch: Epoch,
    },
    /// The run is complete, and saved if it has a folder.
    Result(Outcome),
}

/// What to do after an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// Go on.
    Continue,
    /// In answer to [`Event::Epoch`]: search no further, and finish the run with the best epoch so far.
    Stop,
    /// Give up with [`Error::Interrupted`], leaving the last checkpoint.
    Abort,
}

/// The caller's observer, with [`Control::Abort`] turned into an error.
pub(crate) struct Observer<'a>(pub &'a mut dyn FnMut(&Event) -> Control);

impl Observer<'_> {
    pub fn emit(&mut self, event: Event) -> Result<Control> {
        Some((self.0)(&event)).filter(|&control| control != Control::Abort).ok_or(Error::Interrupted)
    }

    pub fn note(&mut self, message: impl Into<Message>) -> Result<()> {
        self.emit(Event::Note { message: message.into() }).map(drop)
    }

    pub fn info(&mut self, message: impl Into<Message>) -> Result<()> {
        self.emit(Event::Info { message: message.into() }).map(drop)
    }

    /// Reports on a task whose end is not estimated.
    pub fn status(&mut self, task: &str, done: f64) -> Result<()> {
        self.emit(Event::Status(Status { task: task.into(), done, seconds_left: None })).map(drop)
    }
}
