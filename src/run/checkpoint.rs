//! The state of an unfinished training.
//!
//! A record names one of two files of tensors. A new checkpoint goes into the other file before the record is replaced,
//! so that at every moment the folder holds a whole one.

use serde::{Deserialize, Serialize};

use super::arrays::{Array, Arrays};
use super::folder::{Folder, read_sealed};
use super::origin::Origin;
use crate::train::{Progress, Tensors};
use crate::{Error, Result};

pub(super) const RECORD: &str = "checkpoint.json";
const TENSORS: [&str; 2] = ["checkpoint-a.safetensors", "checkpoint-b.safetensors"];

/// Where a training stands.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(flatten)]
    pub origin: Origin,
    /// The adapter and kernels, in words.
    pub device: String,
    /// The epochs of each phase that has begun; the last is under way.
    pub phases: Vec<Progress>,
    /// Which file holds the tensors, and its checksum.
    stored: Option<(usize, String)>,
}

/// The tensors of a checkpoint: the phase under way, and what earlier phases left.
#[derive(Default)]
pub struct Saved {
    pub current: Tensors,
    pub kept: Tensors,
}

impl Checkpoint {
    /// A training that has not begun.
    pub fn new(origin: Origin, device: String) -> Checkpoint {
        Checkpoint { origin, device, phases: Vec::new(), stored: None }
    }

    /// The folder's checkpoint, if it has one.
    pub fn find(folder: &Folder) -> Result<Option<Checkpoint>> {
        folder.has(RECORD).then(|| read_sealed(&folder.path.join(RECORD))).transpose()
    }

    pub fn tensors(&self, folder: &Folder) -> Result<Saved> {
        let Some((slot, checksum)) = &self.stored else { return Ok(Saved::default()) };
        let arrays = Arrays::read(&folder.path.join(TENSORS[slot % 2]), checksum)?;
        Ok(Saved { current: arrays.all("current.")?, kept: arrays.all("kept.")? })
    }

    /// Writes the record alone, which claims the folder.
    pub fn write_record(&self, folder: &Folder) -> Result<()> {
        folder.write_sealed(RECORD, self)
    }

    pub fn write(&mut self, folder: &Folder, current: &Tensors, kept: &Tensors) -> Result<()> {
        let slot = self.stored.as_ref().map_or(0, |(slot, _)| 1 - slot % 2);
        let arrays: Vec<_> = Array::all("current.", current).into_iter().chain(Array::all("kept.", kept)).collect();
        folder.together(|| {
            self.stored = Some((slot, folder.write_arrays(TENSORS[slot], &arrays)?));
            self.write_record(folder)
        })?;
        folder.remove(TENSORS[1 - slot])
    }
}

/// Refuses a folder in which some training has made progress.
pub fn refuse_unfinished(folder: &Folder, ways_out: &str) -> Result<()> {
    if TENSORS.iter().any(|name| folder.has(name)) {
        return Err(Error::run(format!("{} holds an unfinished training; {ways_out}", folder.path.display())));
    }
    Ok(())
}

/// Removes the checkpoint: the record first, so that none ever names a missing file.
pub fn remove(folder: &Folder) -> Result<()> {
    [RECORD].iter().chain(&TENSORS).try_for_each(|name| folder.remove(name))
}
