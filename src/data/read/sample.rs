//! The first rows of a table, which show what its columns hold.

use super::numbers::is_missing;
use crate::Result;
use crate::data::table::{NEXT, STOP, Sheet};

/// The most rows in a sample.
const ROWS: usize = 10_000;
/// The most bytes in a sample, counting each cell's own size.
const BYTES: usize = 16 << 20;

/// The first rows, column by column.
pub(super) struct Sample {
    pub rows: usize,
    columns: Vec<Vec<String>>,
}

impl Sample {
    pub fn of(sheet: &Sheet) -> Result<Sample> {
        let mut sample = Sample { rows: 0, columns: vec![Vec::new(); sheet.columns.len()] };
        let mut bytes = 0;
        sheet.scan(&Vec::from_iter(0..sheet.columns.len()), |row| {
            for (at, column) in sample.columns.iter_mut().enumerate() {
                let text = row.text(at);
                bytes += text.len() + size_of::<String>();
                column.push(text.into());
            }
            sample.rows += 1;
            if sample.rows < ROWS && bytes < BYTES { NEXT } else { STOP }
        })?;
        Ok(sample)
    }

    /// Every cell of `column`.
    pub fn cells(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.columns[column].iter().map(String::as_str)
    }

    /// The cells of `column` that are not missing.
    pub fn values(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.cells(column).filter(|cell| !is_missing(cell))
    }

    /// The different values of `column`.
    pub fn distinct(&self, column: usize) -> foldhash::HashSet<&str> {
        self.values(column).collect()
    }

    /// Whether more than half of the first values of `column` pass `test`.
    pub fn mostly(&self, column: usize, mut test: impl FnMut(&str) -> bool) -> bool {
        let values = self.values(column).take(1000);
        2 * values.clone().filter(|value| test(value)).count() > values.count()
    }

    /// Whether `column` has values, and all of them pass `test`.
    pub fn always(&self, column: usize, test: impl FnMut(&str) -> bool) -> bool {
        self.values(column).next().is_some() && self.values(column).all(test)
    }
}
