//! `recgraph._native`: the library as a Python extension. `python/recgraph` wraps it, and `_native.pyi` types it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::{PyKeyError, PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::{IntoPyObjectExt, types::PyDict};
use serde::Serialize;

use crate::data::{Column, DataOptions, Dataset, Source, Table};
use crate::gpu::{Gpu, GpuOptions, adapters};
use crate::run::{Control, Event, Existing, Query, Recommendation, Run, Trainer, Which};
use crate::train::Config;
use crate::{Error, Result};

/// Between steps, Python is consulted this often: for Ctrl-C, and to show progress.
const CHECK_EVERY: Duration = Duration::from_millis(100);

impl From<Error> for PyErr {
    fn from(error: Error) -> PyErr {
        let message = error.message().spell(crate::Spelling::Keywords);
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

#[derive(FromPyObject)]
enum PyColumn<'py> {
    Int(PyReadonlyArray1<'py, i64>),
    Float(PyReadonlyArray1<'py, f64>),
    Coded(PyReadonlyArray1<'py, i64>, Vec<String>),
}

#[derive(FromPyObject)]
enum PySource<'py> {
    Path(PathBuf),
    Table(String, Vec<(String, PyColumn<'py>)>),
}

impl PySource<'_> {
    fn source(self) -> Source {
        let column = |(name, column)| match column {
            PyColumn::Int(values) => (name, Column::Int(values.as_array().to_vec())),
            PyColumn::Float(values) => (name, Column::Float(values.as_array().to_vec())),
            PyColumn::Coded(codes, values) => (name, Column::Coded { codes: codes.as_array().to_vec(), values }),
        };
        match self {
            PySource::Path(path) => Source::Path(path),
            PySource::Table(name, columns) => Table::new(&name, columns.into_iter().map(column)).into(),
        }
    }
}

/// The keyword arguments of `recgraph.train`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Request<'py> {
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

/// Trains with the GIL released. `observer` gets each event as JSON, and returns whether to stop.
#[pyfunction]
fn train(py: Python, request: Request, observer: Py<PyAny>) -> PyResult<NativeRun> {
    let Request { data, tables, integer_columns, config: file, settings, out, resume, overwrite, device, portable } =
        request;
    let (data, [validation, test, kg, items]) =
        (data.map(PySource::source), tables.map(|table| table.map(PySource::source)));
    let (mut raised, mut checked) = (None, Instant::now());
    let observe = |event: &Event| {
        if matches!(event, Event::Step { .. }) && checked.elapsed() < CHECK_EVERY {
            return Control::Continue;
        }
        checked = Instant::now();
        let stop =
            Python::attach(|py| py.check_signals().and_then(|()| observer.call1(py, (json(event)?,))?.is_truthy(py)));
        stop.map(|stop| if stop { Control::Stop } else { Control::Continue }).unwrap_or_else(|error| {
            raised = Some(error);
            Control::Abort
        })
    };
    let run = py.detach(|| {
        let config = config(file, &settings)?;
        let load = || match data {
            Some(data) => Dataset::from_tables(data, validation, test, kg, items, &config.data),
            None => Dataset::example(&config.data),
        };
        let (data, gpu) = rayon::join(load, || Gpu::open(&GpuOptions { device, portable, ..GpuOptions::default() }));
        let (data, gpu) = (data?, gpu?);
        let columns = || data.files.iter().take(1).flat_map(|file| &file.columns);
        let integer = |role| columns().any(|column| column.used_as == role && integer_columns.contains(&column.name));
        let mut trainer = Trainer::new(&data, config.plan(&data)?).integer_ids(["user", "item"].map(integer));
        if let Some(out) = out {
            trainer = trainer.save_to(out, Existing::from_flags(resume, overwrite));
        }
        trainer.run(&gpu, observe)
    });
    raised.map_or_else(|| Ok(NativeRun(run?)), Err)
}

/// What a list may hold: [`Query`], with new items as a file.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Filter {
    k: usize,
    include_seen: bool,
    allow: Option<Vec<String>>,
    deny: Vec<String>,
    new_items: Option<PathBuf>,
    device: Option<String>,
}

#[pyclass(frozen, name = "Run", module = "recgraph._native")]
struct NativeRun(Run);

type List = Vec<(Py<PyAny>, f32)>;

impl NativeRun {
    /// A user's (side 0) or an item's id, in the type that it came in.
    fn id(&self, py: Python, side: usize, id: &str) -> PyResult<Py<PyAny>> {
        match id.parse::<i128>() {
            Ok(number) if self.0.summary.integer_ids[side] => number.into_py_any(py),
            _ => id.into_py_any(py),
        }
    }

    fn list(&self, py: Python, list: &[Recommendation]) -> PyResult<List> {
        list.iter().map(|entry| Ok((self.id(py, 1, entry.item)?, entry.score))).collect()
    }

    /// Runs `ask` without the GIL, on the query that `filter` describes.
    fn ask<T: Send>(
        &self,
        py: Python,
        filter: Filter,
        ask: impl FnOnce(&Query, &GpuOptions) -> PyResult<T> + Send,
    ) -> PyResult<T> {
        py.detach(|| {
            let Filter { k, include_seen, allow, deny, new_items, device } = filter;
            let options = GpuOptions { device, ..GpuOptions::default() };
            let new = new_items.map(|path| self.0.new_items(path, &Gpu::open(&options)?)).transpose()?;
            ask(
                &Query { include_seen, allow, deny, new_items: new.as_ref().map(|new| &new.0), ..Query::top(k) },
                &options,
            )
        })
    }

    fn attach(&self, list: Result<Vec<Recommendation>>) -> PyResult<List> {
        Python::attach(|py| self.list(py, &list?))
    }
}

#[pymethods]
impl NativeRun {
    #[new]
    fn open(py: Python, path: PathBuf) -> PyResult<NativeRun> {
        Ok(NativeRun(py.detach(|| Run::open(path))?))
    }

    fn summary(&self) -> PyResult<String> {
        json(&self.0.summary)
    }

    fn ids(&self, py: Python, side: usize) -> PyResult<Vec<Py<PyAny>>> {
        [self.0.users(), self.0.items()][side % 2].iter().map(|id| self.id(py, side % 2, id)).collect()
    }

    fn titles(&self) -> &[String] {
        self.0.titles()
    }

    fn vectors<'py>(&self, py: Python<'py>, side: usize) -> (Bound<'py, PyArray1<f32>>, usize) {
        (PyArray1::from_slice(py, [self.0.user_vectors(), self.0.item_vectors()][side % 2]), self.0.dim())
    }

    fn recommend(&self, py: Python, user: &str, filter: Filter) -> PyResult<List> {
        self.ask(py, filter, |query, _| self.attach(self.0.recommend(user, query)))
    }

    fn recommend_for_history(&self, py: Python, history: Vec<String>, filter: Filter) -> PyResult<List> {
        self.ask(py, filter, |query, _| self.attach(self.0.recommend_for_history(&history, query)))
    }

    fn similar(&self, py: Python, item: &str, filter: Filter) -> PyResult<List> {
        self.ask(py, filter, |query, _| self.attach(self.0.similar(item, query)))
    }

    fn recommend_many(&self, py: Python, users: Option<Vec<String>>, filter: Filter) -> PyResult<Py<PyDict>> {
        let lists = PyDict::new(py).unbind();
        self.ask(py, filter, |query, options| {
            let mut raised = None;
            let outcome = self.0.recommend_many(
                users.as_deref().map_or(Which::All, Which::These),
                query,
                options,
                |user, list| {
                    let add = |py: Python| lists.bind(py).set_item(self.id(py, 0, user)?, self.list(py, list)?);
                    raised = Python::attach(|py| py.check_signals().and_then(|()| add(py))).err();
                    raised.as_ref().map_or(Ok(()), |_| Err(Error::Interrupted))
                },
            );
            raised.map_or_else(|| Ok(outcome?), Err)
        })?;
        Ok(lists)
    }

    fn explain(&self, user: &str, item: &str) -> PyResult<String> {
        json(&self.0.explain(user, item)?)
    }

    #[pyo3(name = "id")]
    fn typed_id(&self, py: Python, side: usize, id: &str) -> PyResult<Py<PyAny>> {
        self.id(py, side % 2, id)
    }

    fn evaluate(&self, py: Python, cutoffs: Vec<usize>, device: Option<String>) -> PyResult<String> {
        json(&py.detach(|| self.0.evaluate(&Gpu::open(&GpuOptions { device, ..GpuOptions::default() })?, &cutoffs))?)
    }

    fn report(&self) -> PyResult<String> {
        Ok(self.0.report()?)
    }

    fn save(&self, py: Python, path: PathBuf, overwrite: bool) -> PyResult<()> {
        Ok(py.detach(|| self.0.save(path, overwrite))?)
    }
}

#[pyfunction]
fn devices(py: Python) -> PyResult<String> {
    json(&py.detach(|| adapters().into_iter().map(|adapter| adapter.info).collect::<Vec<_>>()))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{NativeRun, devices, train};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
