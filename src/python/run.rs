//! A run's queries, from Python.

use std::path::PathBuf;

use numpy::PyArray1;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use super::{json, warn};
use crate::gpu::GpuOptions;
use crate::query::{Export, Person, Query, Recommendation, Which, skipped_note};
use crate::run::Run;
use crate::{Error, Result};

/// The sides whose ids can be asked for.
const USERS: usize = 0;
const ITEMS: usize = 1;

/// What a list may hold: [`Query`], with new items as a file.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Filter {
    k: usize,
    include_seen: bool,
    allow: Option<Vec<String>>,
    deny: Vec<String>,
    conditions: Vec<String>,
    diversity: f32,
    fallback: bool,
    test_split: bool,
    new_items: Option<PathBuf>,
    device: Option<String>,
}

#[pyclass(frozen, name = "Run", module = "recgraph._native")]
pub struct NativeRun(pub Run);

impl NativeRun {
    /// A user's or an item's id, in the type that it came in.
    fn id(&self, py: Python, side: usize, id: &str) -> PyResult<Py<PyAny>> {
        match self.0.summary.integer_ids[side].then(|| id.parse::<i128>()) {
            Some(Ok(number)) if number.to_string() == id => number.into_py_any(py),
            _ => id.into_py_any(py),
        }
    }

    fn entries(&self, py: Python, list: &[Recommendation]) -> PyResult<Py<PyList>> {
        let entries = list.iter().map(|entry| Ok((self.id(py, ITEMS, entry.item)?, entry.score)));
        Ok(PyList::new(py, entries.collect::<PyResult<Vec<_>>>()?)?.unbind())
    }

    /// Runs `ask` without the GIL, on the query that `filter` describes.
    fn ask<T: Send>(&self, py: Python, filter: Filter, ask: impl FnOnce(&Query) -> PyResult<T> + Send) -> PyResult<T> {
        let Filter { k, include_seen, allow, deny, conditions, diversity, fallback, test_split, new_items, device } =
            filter;
        let options = GpuOptions { device, ..GpuOptions::default() };
        let new = new_items.map(|path| py.detach(|| self.0.new_items(path, &options))).transpose()?;
        let new_items = new.as_ref().map(|(catalogue, _)| catalogue);
        let query = Query { k, include_seen, allow, deny, conditions, diversity, fallback, new_items, test_split };
        warn(py, new.iter().flat_map(|(_, notes)| notes).chain(&query.notes(&self.0)))?;
        py.detach(|| ask(&query))
    }

    /// A dictionary of the lists that `make` hands over, each with the id of whose it is. Ctrl-C ends it.
    fn collect(
        &self,
        side: usize,
        make: impl FnOnce(&mut dyn FnMut(&str, &[Recommendation]) -> Result<()>) -> Result<()>,
    ) -> PyResult<Py<PyDict>> {
        let lists = Python::attach(|py| PyDict::new(py).unbind());
        let mut raised = None;
        let made = make(&mut |whose, list| {
            let add = |py: Python| lists.bind(py).set_item(self.id(py, side, whose)?, self.entries(py, list)?);
            raised = Python::attach(|py| py.check_signals().and_then(|()| add(py))).err();
            raised.as_ref().map_or(Ok(()), |_| Err(Error::Interrupted))
        });
        Python::attach(|py| match (raised, made) {
            (Some(error), _) => Err(error),
            // Unknown users do not cost the others their lists.
            (None, Err(Error::UnknownId(note))) if !lists.bind(py).is_empty() => warn(py, [&note]).map(|()| lists),
            (None, made) => Ok(made.map(|()| lists)?),
        })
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

    fn name(&self) -> String {
        self.0.summary.config.name()
    }

    fn ids(&self, py: Python, side: usize) -> PyResult<Vec<Py<PyAny>>> {
        [self.0.users(), self.0.items()][side % 2].iter().map(|id| self.id(py, side % 2, id)).collect()
    }

    #[pyo3(name = "id")]
    fn typed_id(&self, py: Python, side: usize, id: &str) -> PyResult<Py<PyAny>> {
        self.id(py, side % 2, id)
    }

    fn titles(&self) -> &[String] {
        self.0.titles()
    }

    fn vectors<'py>(&self, py: Python<'py>, side: usize) -> (Bound<'py, PyArray1<f32>>, usize) {
        let values = py.detach(|| if side == USERS { self.0.user_vectors() } else { self.0.item_vectors() });
        (PyArray1::from_slice(py, values), self.0.dim())
    }

    /// The list, and where it came from.
    fn recommend(
        &self,
        py: Python,
        user: Option<&str>,
        history: Vec<String>,
        filter: Filter,
    ) -> PyResult<(Py<PyList>, &'static str)> {
        self.ask(py, filter, |query| {
            let list = self.0.list(&Person { user, history: &history }, query)?;
            Python::attach(|py| {
                warn(py, &skipped_note(&list.skipped))
                    .and_then(|()| Ok((self.entries(py, &list.items)?, list.source.name())))
            })
        })
    }

    /// The lists, and the users whose list is the popular one.
    fn recommend_many(
        &self,
        py: Python,
        users: Option<Vec<String>>,
        filter: Filter,
    ) -> PyResult<(Py<PyDict>, Vec<String>)> {
        let which = users.as_deref().map_or(Which::All, Which::These);
        let mut strangers = Vec::new();
        let lists = self.ask(py, filter, |query| {
            self.collect(USERS, |take| {
                self.0.recommend_many(which, query, |user, list| {
                    strangers.extend((list.source == crate::run::ListSource::Popular).then(|| user.to_owned()));
                    take(user, &list.items)
                })
            })
        })?;
        Ok((lists, strangers))
    }

    fn similar(&self, py: Python, item: &str, filter: Filter) -> PyResult<Py<PyList>> {
        self.ask(py, filter, |query| {
            let list = self.0.similar(item, query)?;
            Python::attach(|py| self.entries(py, &list))
        })
    }

    fn similar_all(&self, py: Python, filter: Filter) -> PyResult<Py<PyDict>> {
        self.ask(py, filter, |query| {
            self.collect(ITEMS, |take| self.0.similar_all(query, |item, list| take(item, list)))
        })
    }

    fn explain(&self, py: Python, user: Option<&str>, history: Vec<String>, item: &str) -> PyResult<String> {
        let why = self.0.explain_for(&Person { user, history: &history }, item)?;
        warn(py, &skipped_note(&why.skipped)).and_then(|()| json(&why))
    }

    /// The outcome as JSON; with `per_user`, the users' ids and their values of each metric.
    fn evaluate(
        &self,
        py: Python,
        cutoffs: Vec<usize>,
        diversity: f32,
        lists: Option<PathBuf>,
        per_user: bool,
    ) -> PyResult<String> {
        let lists = py.detach(|| lists.map(|path| self.0.read_lists(path, &cutoffs)).transpose())?;
        warn(py, lists.iter().flat_map(|lists| &lists.notes))?;
        if per_user {
            let all = py.detach(|| self.0.per_user(&cutoffs, diversity, lists.as_ref()))?;
            return json(&(all.users, all.values));
        }
        json(&py.detach(|| self.0.evaluate_with(&cutoffs, diversity, lists.as_ref()))?)
    }

    fn staleness(&self) -> Option<String> {
        self.0.summary.staleness()
    }

    fn export(&self, py: Python, path: PathBuf, test_split: bool, overwrite: bool) -> PyResult<()> {
        warn(py, &py.detach(|| self.0.export(path, Export { test_split, overwrite }))?)
    }

    fn report(&self) -> PyResult<String> {
        Ok(self.0.report()?)
    }

    fn save(&self, py: Python, path: PathBuf, overwrite: bool) -> PyResult<()> {
        Ok(py.detach(|| self.0.save(path, overwrite))?)
    }
}
