//! The account of how each file was read.

use std::fmt;

use serde::Serialize;

/// How one file was understood, and what was left out of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct FileSummary {
    /// The file's path, or the name of a table in memory.
    pub name: String,
    /// What it was read as, such as `train` or `item table`.
    pub role: String,
    /// Its format and layout, in words; empty for a file that was not read.
    pub format: String,
    /// Rows of data, without the header and blank rows.
    pub rows: usize,
    /// What became of each column.
    pub columns: Vec<ColumnUse>,
    /// What was read but not kept.
    pub left_out: Vec<LeftOut>,
}

/// What became of one column.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ColumnUse {
    /// The name in the header, or `column 3`.
    pub name: String,
    /// Its role, or why it has none.
    pub used_as: String,
}

/// Part of a file that was not kept.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LeftOut {
    /// How many.
    pub count: usize,
    /// Of what, and why: `rows rated below 4`.
    pub reason: String,
}

impl FileSummary {
    /// Records what was left out, if anything was.
    pub(super) fn leave_out(&mut self, count: usize, reason: impl Into<String>) {
        if count > 0 {
            self.left_out.push(LeftOut { count, reason: reason.into() });
        }
    }

    /// As [`leave_out`](Self::leave_out), for a loss that the user did not ask for and must hear of.
    pub(super) fn warn(&mut self, count: usize, reason: &str, notes: &mut Vec<crate::Message>) {
        self.leave_out(count, reason);
        if count > 0 {
            notes.push(format!("{}: left out {reason}: {count}", self.name).into());
        }
    }
}

impl fmt::Display for FileSummary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.role)?;
        if !self.format.is_empty() {
            write!(f, "\n  {}; rows: {}", self.format, self.rows)?;
        }
        let width = self.columns.iter().map(|column| column.name.chars().count()).max().unwrap_or(0).min(40);
        for column in &self.columns {
            write!(f, "\n    {:width$}  {}", column.name, column.used_as)?;
        }
        self.left_out.iter().try_for_each(|part| write!(f, "\n  left out {}: {}", part.reason, part.count))
    }
}
