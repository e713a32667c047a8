//! From data to a saved run: claim the folder, decide the plan, and hand over to a session.

use std::path::{Path, PathBuf};
use std::time::Instant;

use super::session::Session;
use crate::data::{Dataset, Split};
use crate::gpu::{Adapter, Gpu, GpuOptions};
use crate::run::checkpoint::{self, Checkpoint};
use crate::run::folder::Folder;
use crate::run::origin::Origin;
use crate::run::{Run, store};
use crate::train::{Config, Control, Event, Job, Observer, Plan, Stages, budget};
use crate::{Error, Message, Result, option, option_as};

/// What to do if the folder is not empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existing {
    /// Fail rather than replace anything.
    #[default]
    Refuse,
    /// Continue the same training, or return its run if it has finished.
    Resume,
    /// Start again. A finished run stays until the new one is saved.
    Overwrite,
}

impl Existing {
    /// From the usual pair of switches.
    pub fn from_flags(resume: bool, overwrite: bool) -> Existing {
        match (resume, overwrite) {
            (true, _) => Existing::Resume,
            (false, true) => Existing::Overwrite,
            (false, false) => Existing::Refuse,
        }
    }
}

/// Trains on the best adapter, silently, and saves nothing. [`Trainer`] gives control over all three.
pub fn train(data: &Dataset, config: &Config) -> Result<Run> {
    let plan = config.plan(data)?;
    Trainer::new(data, plan).run(config.open_gpu(&GpuOptions::default())?.as_ref(), |_| Control::Continue)
}

impl Config {
    /// The adapter that training needs. Paths need none, and the default does without if the machine has none.
    pub fn open_gpu(&self, options: &GpuOptions) -> Result<Option<Gpu>> {
        match self.may_learn().then(|| Gpu::open(options)).transpose() {
            Err(_) if self.model.is_none() && options.device.is_none() => Ok(None),
            opened => opened,
        }
    }

    /// This config, ready to resume the work in `folder`. The data is read as it was then, but for what this config
    /// says, and further seeds beside a run in format 1 are split and trained as that one was.
    pub fn resuming(self, folder: &Path) -> Result<Config> {
        let records = [checkpoint::RECORD, store::MANIFEST, super::tune::RECORD];
        let Some(origin) = Origin::find(folder, &records)? else { return Ok(self) };
        let (data, is_format_1) = (origin.config.data.overridden_by(&self.data), origin.config.is_format_1);
        let model = self.model.clone().or(origin.config.model.filter(|_| is_format_1));
        Ok(Config { model, data, is_format_1: is_format_1 || self.is_format_1, ..self })
    }
}

pub(super) fn needed_gpu(gpu: Option<&Gpu>) -> Result<&Gpu> {
    gpu.ok_or_else(|| Adapter::find(None).err().unwrap_or_else(|| Error::device("a learned model needs an adapter")))
}

/// A plan with nothing left open, and the split that it asks for.
pub(super) struct Prepared {
    pub plan: Plan,
    pub split: Split,
    pub notes: Vec<Message>,
    /// What more time would buy.
    pub offer: Option<Message>,
}

/// Splits the data and settles the plan: the stored one if work is resumed, and otherwise what the adapter affords.
pub(super) fn prepare(
    asked: &Plan,
    data: &Dataset,
    gpu: Option<&Gpu>,
    resumed: Option<(&Origin, &Path)>,
) -> Result<Prepared> {
    let mut plan =
        resumed.map_or_else(|| Ok(asked.clone()), |(origin, folder)| origin.continued(folder, asked, data))?;
    let split = data.split(&plan.config.split_options(data))?;
    plan.config.split_by = Some(split.by);
    let mut notes = [&data.notes[..], &split.notes].concat();
    let mut offer = None;
    if plan.asked.validation == Some(0.0) && plan.config.validation.is_none() {
        notes.push("paths are weighted on a tenth of the training pairs, and then recounted with all of them".into());
    }
    if plan.config.blend && split.validation.is_empty() {
        return Err(Error::setting(format!(
            "a blend is weighted on validation pairs; give {} a share above 0",
            option("validation")
        )));
    }
    if plan.is_open() && resumed.is_none() {
        plan = budget::widened(&plan, data)?;
        let alone = |cause: &str| format!("{cause}, so no learned model is blended with paths").into();
        match gpu {
            _ if split.validation.is_empty() => notes.push(alone("there are no validation pairs to fit weights on")),
            Some(gpu) => (plan, offer) = budget::afford(&plan, data, &split, gpu)?,
            None => notes.push(alone("no adapter could be opened")),
        }
        let unused: Vec<_> =
            plan.asked.settings.keys().filter(|key| !plan.config.settings.contains_key(*key)).cloned().collect();
        if !unused.is_empty() {
            let model = option("model");
            notes.push(
                format!("only a learned model uses {}; to train one anyway, name it with {model}", unused.join(", "))
                    .into(),
            );
        }
    }
    Ok(Prepared { plan, split, notes, offer })
}

/// One training, from data to a [`Run`].
pub struct Trainer<'a> {
    data: &'a Dataset,
    plan: Plan,
    out: Option<(PathBuf, Existing)>,
    integer_ids: [bool; 2],
    started: Option<Instant>,
}

impl<'a> Trainer<'a> {
    /// A training that saves nothing.
    pub fn new(data: &'a Dataset, plan: Plan) -> Trainer<'a> {
        Trainer { data, plan, out: None, integer_ids: [false; 2], started: None }
    }

    /// Keeps checkpoints in this folder, and saves the run there.
    #[must_use]
    pub fn save_to(self, folder: impl AsRef<Path>, existing: Existing) -> Trainer<'a> {
        Trainer { out: Some((folder.as_ref().into(), existing)), ..self }
    }

    /// Counts [`Config::minutes`] from this moment, such as the one before the data was read.
    #[must_use]
    pub fn started_at(self, started: Instant) -> Trainer<'a> {
        Trainer { started: Some(started), ..self }
    }

    /// Records whether the users' and the items' ids came in as integers.
    #[doc(hidden)]
    #[must_use]
    pub fn integer_ids(self, integer_ids: [bool; 2]) -> Trainer<'a> {
        Trainer { integer_ids, ..self }
    }

    /// Trains, telling `observer` what happens. Paths need no adapter, so for them `gpu` may be `None`.
    pub fn run<'g>(&self, gpu: impl Into<Option<&'g Gpu>>, mut observer: impl FnMut(&Event) -> Control) -> Result<Run> {
        let (gpu, data) = (gpu.into(), self.data);
        let started = self.started.unwrap_or_else(Instant::now);
        let folder = self.out.as_ref().map(|(path, _)| Folder::lock(path)).transpose()?;
        let (checkpoint, finished) = folder.as_ref().map_or(Ok((None, None)), |folder| self.claim(folder))?;
        let origin = checkpoint.as_ref().map(|it| it.origin.clone()).or(finished.as_ref().map(Origin::of_run));
        let resumed = origin.as_ref().zip(folder.as_ref().map(|folder| folder.path.as_path()));
        let Prepared { plan, split, notes, offer } = prepare(&self.plan, data, gpu, resumed)?;

        let mut observer = Observer(&mut observer);
        observer.emit(Event::Data(data.counts_after(&split)))?;
        notes.into_iter().try_for_each(|note| observer.note(note))?;
        let run = match finished {
            Some(run) => run,
            None => {
                let job = Job { plan: &plan, data, split: &split, stages: Stages::of(&plan.config, &split) };
                let origin = Origin::new(&plan, data);
                let session = Session { job, origin, folder: folder.as_ref(), integer_ids: self.integer_ids, started };
                session.complete(gpu, checkpoint, offer, &mut observer)?
            }
        };
        run.summary.notes.iter().skip(split.notes.len()).try_for_each(|note| observer.note(note.as_str()))?;
        run.summary.staleness().map(|note| observer.note(note)).transpose()?;
        (observer.0)(&Event::Result(run.summary.outcome.clone()));
        Ok(run)
    }

    /// Checks that the folder may be used. To resume, returns its unfinished training, or else its finished run.
    fn claim(&self, folder: &Folder) -> Result<(Option<Checkpoint>, Option<Run>)> {
        let existing = self.out.as_ref().map_or(Existing::Refuse, |(_, existing)| *existing);
        checkpoint::refuse_foreign(folder)?;
        store::refuse_taken(folder, None)?;
        let (out, resume, overwrite) = (option("out"), option_as("resume", true), option_as("overwrite", true));
        match existing {
            Existing::Overwrite => Ok((None, None)),
            Existing::Resume => match Checkpoint::find(folder)? {
                Some(checkpoint) => Ok((Some(checkpoint), None)),
                None => Ok((None, folder.has(store::MANIFEST).then(|| Run::open(&folder.path)).transpose()?)),
            },
            Existing::Refuse => {
                checkpoint::refuse_unfinished(
                    folder,
                    &format!("continue it with {resume}, or start again with {overwrite}"),
                )?;
                store::refuse_taken(folder, Some(&format!("choose another {out}, or replace it with {overwrite}")))?;
                Ok((None, None))
            }
        }
    }
}

impl Run {
    /// Saves it in a folder, which must not hold a run already unless `overwrite` is set.
    pub fn save(&self, path: impl AsRef<Path>, overwrite: bool) -> Result<()> {
        let folder = Folder::lock(path.as_ref())?;
        if !overwrite {
            let ways_out = format!("choose another folder, or pass {}", option_as("overwrite", true));
            checkpoint::refuse_unfinished(&folder, &ways_out)?;
            store::refuse_taken(&folder, Some(&ways_out))?;
        }
        self.write(&folder, &self.report()?, &checkpoint::own_files(&folder))
    }
}
