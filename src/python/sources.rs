//! Files and frames, as the library reads them.

use std::path::PathBuf;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::data::{Column, Source, Table};

#[derive(FromPyObject)]
pub enum PyColumn<'py> {
    Int(PyReadonlyArray1<'py, i64>),
    Float(PyReadonlyArray1<'py, f64>),
    Coded(PyReadonlyArray1<'py, i64>, Vec<String>),
}

#[derive(FromPyObject)]
pub enum PySource<'py> {
    Path(PathBuf),
    Table(String, Vec<(String, PyColumn<'py>)>),
}

impl PySource<'_> {
    pub fn source(self) -> Source {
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
