//! `recgraph._native`: the library as a Python extension. `python/recgraph` wraps it, and `_native.pyi` types it.

mod run;
mod sources;
mod train;

use std::path::PathBuf;

use pyo3::exceptions::{PyKeyError, PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde::Serialize;

use crate::gpu::adapters;
use crate::report::Entry;
use crate::{Error, Message, Spelling};
use run::NativeRun;
use sources::PySource;

impl From<Error> for PyErr {
    fn from(error: Error) -> PyErr {
        let message = error.message().spell(Spelling::Keywords);
        match error {
            Error::Io { source, .. } => std::io::Error::new(source.kind(), message).into(),
            Error::Data(_) | Error::Setting(_) => PyValueError::new_err(message),
            Error::UnknownId(_) => PyKeyError::new_err(message),
            Error::Interrupted => PyKeyboardInterrupt::new_err(message),
            Error::Device(_) | Error::Diverged(_) | Error::Run(_) => PyRuntimeError::new_err(message),
        }
    }
}

fn json(value: &impl Serialize) -> PyResult<String> {
    serde_json::to_string(value).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// Issues each note as a `recgraph.Note` warning.
fn warn<'a>(py: Python, notes: impl IntoIterator<Item = &'a Message>) -> PyResult<()> {
    notes.into_iter().try_for_each(|note| {
        py.import("recgraph._notes")?.call_method1("warn", (note.spell(Spelling::Keywords),)).map(drop)
    })
}

#[pyfunction]
fn devices(py: Python) -> PyResult<String> {
    json(&py.detach(|| adapters().into_iter().map(|adapter| adapter.info).collect::<Vec<_>>()))
}

#[pyfunction]
fn update(py: Python, folder: PathBuf, more: PySource, items: Option<PySource>, options: &str) -> PyResult<NativeRun> {
    let (more, items) = (more.source(), items.map(PySource::source));
    let options = serde_json::from_str(options).map_err(|error| PyValueError::new_err(error.to_string()))?;
    let updated = py.detach(|| crate::job::update(folder, more, items, &options))?;
    warn(py, &updated.notes).map(|()| NativeRun(updated.run))
}

#[pyfunction]
fn compare(py: Python, entries: Vec<PathBuf>, metrics: Vec<String>) -> PyResult<String> {
    let comparison =
        py.detach(|| crate::report::compare(&entries.iter().map(Entry::at).collect::<Vec<_>>(), &metrics))?;
    warn(py, &comparison.notes).and_then(|()| json(&comparison.rows))
}

/// The rule by which a search drops a trial, for Ray's sweeps.
#[pyfunction]
fn falls_behind(scores: Vec<f64>, rivals: Vec<(Vec<f64>, bool)>, first_rung: usize) -> bool {
    crate::job::falls_behind(&scores, rivals.iter().map(|(scores, ended)| (&scores[..], *ended)), first_rung)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::train::train;
    #[pymodule_export]
    use super::{NativeRun, compare, devices, falls_behind, update};

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        // SAFETY: this is no less safe than `os.environ`, which Python lets any thread change at any time.
        unsafe { crate::gpu::manage_environment() };
        Ok(())
    }

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const FIRST_RUNG: usize = crate::job::FIRST_RUNG;
}
