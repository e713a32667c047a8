//! The run that answers, and switching to its successor.

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use recgraph::run::{Person, Query, Run, Version};
use recgraph::{Result, Spelling};

use super::metrics::Metrics;
use crate::cli::output;

/// How often the folder is looked at.
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// How long to wait after a failure. The run may still be being copied in, so it is tried again.
const RETRY_AFTER: Duration = Duration::from_secs(2);

#[derive(Clone)]
struct Loaded {
    run: Arc<Run>,
    version: Version,
}

pub struct Current {
    folder: PathBuf,
    loaded: RwLock<Loaded>,
    /// Why the run in the folder is not the one that answers, if it is not.
    problem: RwLock<Option<String>>,
}

fn load(folder: &Path) -> Result<Loaded> {
    // If the run changes between these two lines, the next look finds another version and loads it again.
    let version = Version::of(folder)?;
    let run = Run::open(folder)?;
    // The first request should not pay for what a run works out on first use.
    for user in [None, Some(run.users().name(0))] {
        run.list(&Person { user, history: &[] }, &Query { fallback: true, ..Query::top(1) })?;
    }
    Ok(Loaded { run: Arc::new(run), version })
}

impl Current {
    pub fn open(folder: &Path) -> Result<Current> {
        Ok(Current { folder: folder.into(), loaded: load(folder)?.into(), problem: RwLock::default() })
    }

    /// The run for one request, which keeps it whatever replaces it meanwhile.
    pub fn run(&self) -> Arc<Run> {
        self.loaded.read().unwrap_or_else(PoisonError::into_inner).run.clone()
    }

    /// Whether the folder holds something else that could not be loaded.
    pub fn is_behind(&self) -> bool {
        self.problem.read().unwrap_or_else(PoisonError::into_inner).is_some()
    }

    /// Follows the folder, for ever.
    pub fn watch(&self, metrics: &Metrics) -> ! {
        loop {
            let problem = self.refresh(metrics).err().map(|error| error.message().spell(Spelling::Flags));
            let earlier =
                std::mem::replace(&mut *self.problem.write().unwrap_or_else(PoisonError::into_inner), problem.clone());
            if let Some(problem) = problem.as_ref().filter(|_| problem != earlier) {
                metrics.count_reload("failed");
                output::note(format!("keeping the old run: {problem}"));
            }
            std::thread::sleep(if problem.is_some() { RETRY_AFTER } else { LOOK_EVERY });
        }
    }

    fn refresh(&self, metrics: &Metrics) -> Result<()> {
        let version = Version::of(&self.folder)?;
        if version != self.loaded.read().unwrap_or_else(PoisonError::into_inner).version {
            let new = load(&self.folder)?;
            let old = std::mem::replace(&mut *self.loaded.write().unwrap_or_else(PoisonError::into_inner), new);
            // A large run takes a while to free, so that happens outside the lock.
            drop(old);
            metrics.count_reload("loaded");
            output::note(format!("switched to the new run in {}", self.folder.display()));
        }
        Ok(())
    }
}
