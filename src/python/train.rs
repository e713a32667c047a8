//! Training from Python.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use pyo3::prelude::*;

use super::run::NativeRun;
use super::sources::PySource;
use super::{json, warn};
use crate::data::{DataOptions, Dataset};
use crate::gpu::GpuOptions;
use crate::report::TensorBoard;
use crate::run::{Control, Event, Existing, Trainer};
use crate::train::Config;
use crate::{Error, Result, Spelling};

/// While work advances, Python is consulted this often: for Ctrl-C, and to show progress.
const CHECK_EVERY: Duration = Duration::from_millis(100);

/// The keyword arguments of `recgraph.train`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Request<'py> {
    /// `None` is the built-in example.
    data: Option<PySource<'py>>,
    /// Validation pairs, test pairs, triples and items.
    tables: [Option<PySource<'py>>; 4],
    /// The names of the data's columns of integers.
    integer_columns: Vec<String>,
    config: Option<PathBuf>,
    /// JSON: settings, keys of a config and data options, side by side.
    settings: String,
    out: Option<PathBuf>,
    resume: bool,
    overwrite: bool,
    device: Option<String>,
    portable: bool,
    tensorboard: Option<PathBuf>,
}

fn config(file: Option<PathBuf>, settings: &str) -> Result<Config> {
    let mut table = file.as_deref().map_or(Ok(toml::Table::new()), Config::read_table)?;
    let given: toml::Table =
        serde_json::from_str(settings).map_err(|error| Error::setting(format!("settings: {error}")))?;
    let data_keys = serde_json::json!(DataOptions::default());
    let (data, rest) = given.into_iter().partition(|(key, _)| data_keys.get(key).is_some());
    Config::overlay(&mut table, rest, data);
    Config::from_table(table)
}

/// Hands an event to `observer` as JSON, with any sentence in it as `text`. Returns whether to stop.
fn tell(py: Python, observer: &Py<PyAny>, event: &Event) -> PyResult<bool> {
    py.check_signals()?;
    let line = match event {
        Event::Note { message } => return warn(py, [message]).map(|()| false),
        Event::Info { message } => {
            json(&serde_json::json!({ "event": "info", "text": message.spell(Spelling::Keywords) }))
        }
        Event::Status(status) => {
            json(&serde_json::json!({ "event": "status", "text": status.to_string(), "done": status.done }))
        }
        other => json(other),
    };
    observer.call1(py, (line?,))?.is_truthy(py)
}

/// Trains with the GIL released.
#[pyfunction]
pub fn train(py: Python, request: Request, observer: Py<PyAny>) -> PyResult<NativeRun> {
    let Request { data, tables, integer_columns, config: file, settings, out, device, portable, tensorboard, .. } =
        request;
    let existing = Existing::from_flags(request.resume, request.overwrite);
    let data = data.map(PySource::source);
    let [validation, test, kg, items] = tables.map(|table| table.map(PySource::source));
    let mut board = tensorboard.map(TensorBoard::new);
    let started = Instant::now();
    let (mut raised, mut checked) = (None, started);
    let observe = |event: &Event| {
        if matches!(event, Event::Status(_)) && checked.elapsed() < CHECK_EVERY {
            return Control::Continue;
        }
        checked = Instant::now();
        let logged = board.as_mut().map_or(Ok(()), |board| board.add(event)).map_err(PyErr::from);
        match logged.and_then(|()| Python::attach(|py| tell(py, &observer, event))) {
            Ok(true) => Control::Stop,
            Ok(false) => Control::Continue,
            Err(error) => {
                raised = Some(error);
                Control::Abort
            }
        }
    };
    let run = py.detach(|| {
        let mut config = config(file, &settings)?;
        if let Some(out) = out.as_ref().filter(|_| existing == Existing::Resume) {
            config = config.resuming(out)?;
        }
        let load = || match data {
            Some(data) => Dataset::from_tables(data, validation, test, kg, items, &config.data),
            None => Dataset::example(&config.data),
        };
        let (data, gpu) =
            rayon::join(load, || config.open_gpu(&GpuOptions { device, portable, ..GpuOptions::default() }));
        let (data, gpu) = (data?, gpu?);
        let columns = || data.files.iter().take(1).flat_map(|file| &file.columns);
        let integer = |role| columns().any(|column| column.used_as == role && integer_columns.contains(&column.name));
        let mut trainer = Trainer::new(&data, config.plan(&data)?).integer_ids(["user", "item"].map(integer));
        if let Some(out) = out {
            trainer = trainer.save_to(out, existing);
        }
        trainer.started_at(started).run(gpu.as_ref(), observe)
    });
    raised.map_or_else(|| Ok(NativeRun(run?)), Err)
}
