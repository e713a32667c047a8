//! The state of an unfinished training: a record, and a file of tensors that it vouches for.

use serde::{Deserialize, Serialize};

use super::arrays::{Arrays, View};
use super::folder::Folder;
use super::origin::Origin;
use super::sealed::{self, Stored};
use crate::train::{Progress, State, kept_name};
use crate::{Error, Result};

pub const RECORD: &str = "checkpoint.json";
/// The files that may hold the tensors. Format 1 took turns between them; now only the first is written.
const TENSORS: [&str; 2] = ["checkpoint-a.safetensors", "checkpoint-b.safetensors"];

/// Where a training stands.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    #[serde(flatten)]
    pub origin: Origin,
    /// The adapter and kernels, in words.
    pub device: String,
    /// The epochs of each fit that has begun; the last is under way.
    pub phases: Vec<Progress>,
    /// Which file holds the tensors, and its checksum.
    stored: Option<(usize, String)>,
}

impl Checkpoint {
    /// The folder's checkpoint, if it has one.
    pub fn find(folder: &Folder) -> Result<Option<Checkpoint>> {
        folder.has_sealed(RECORD).then(|| sealed::read(&folder.path, RECORD)).transpose()
    }

    /// What learning continues from. `tested` is the index of the fit that is tested.
    pub fn state(&self, folder: &Folder, tested: usize) -> Result<State> {
        let Some((slot, checksum)) = &self.stored else { return Ok(State::default()) };
        let mut arrays = Arrays::read(&Stored::open(&folder.path, TENSORS[slot % 2], checksum)?)?;
        let mut kept = arrays.tensors("kept.")?;
        // Format 1 kept only the tested fit's vectors, under this name.
        if let Some(vectors) = kept.remove("vectors") {
            kept.insert(kept_name(tested, "vectors"), vectors);
        }
        Ok(State { phases: self.phases.clone(), current: arrays.tensors("current.")?, kept })
    }

    /// Replaces the folder's checkpoint. With no `state`, it only claims the folder for this training.
    pub fn write(folder: &Folder, origin: &Origin, device: &str, state: Option<&State>) -> Result<()> {
        let mut obsolete = own_files(folder);
        obsolete.retain(|&name| name != RECORD && (name != TENSORS[0] || state.is_none()));
        folder.change(&obsolete, |change| {
            let stored = state.map(|state| {
                let views =
                    View::tensors("current.", &state.current).into_iter().chain(View::tensors("kept.", &state.kept));
                change.write_arrays(TENSORS[0], &views.collect::<Vec<_>>()).map(|checksum| (0, checksum))
            });
            let phases = state.map_or_default(|state| state.phases.clone());
            let (origin, device) = (origin.clone(), device.into());
            change.write_sealed(RECORD, &Checkpoint { origin, device, phases, stored: stored.transpose()? })
        })
    }
}

/// The checkpoint's files that the folder has, if its record shows that recgraph wrote them.
pub fn own_files(folder: &Folder) -> Vec<&'static str> {
    let is_ours = folder.has_sealed(RECORD);
    [RECORD].into_iter().chain(TENSORS).filter(|name| is_ours && folder.has(name)).collect()
}

/// Refuses a folder in which a checkpoint would replace someone else's file.
pub fn refuse_foreign(folder: &Folder) -> Result<()> {
    let is_ours = folder.has_sealed(RECORD);
    folder.refuse_foreign([RECORD].into_iter().chain(TENSORS).filter(|_| !is_ours))
}

/// Whether the folder has a checkpoint from after an epoch.
pub fn has_progress(folder: &Folder) -> bool {
    own_files(folder).len() > 1
}

/// Refuses a folder in which some training has made progress.
pub fn refuse_unfinished(folder: &Folder, ways_out: &str) -> Result<()> {
    if has_progress(folder) {
        return Err(Error::run(format!("{} holds an unfinished training; {ways_out}", folder.path.display())));
    }
    Ok(())
}
