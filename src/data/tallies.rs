//! How much of each purchase stands, so that a return in a later file can be set against it.

use serde::{Deserialize, Serialize};

use super::Timed;

/// The account of purchases and returns. Store it with the data set; it is read only by [`Dataset::log`] and by
/// updates.
///
/// [`Dataset::log`]: super::Dataset::log
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tallies {
    /// The units that stand of each training pair, in order. Empty if each has one.
    pub(super) units: Vec<f32>,
    /// The pairs of which every unit came back, ascending.
    pub(super) returned: Vec<Returned>,
    /// The time of the latest purchase or return. Rows up to it may have been counted already.
    pub(super) latest: Option<f64>,
    /// Every return that was counted, ascending, so that none is counted twice.
    pub(super) returns: Vec<Return>,
}

/// A row that took units back.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(super) struct Return {
    pub user: u32,
    pub item: u32,
    pub time: Option<f64>,
}

/// A purchase that was cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Returned {
    pub user: u32,
    pub item: u32,
    /// When it was first bought, if that is known.
    pub bought: Option<f64>,
    /// When its last unit came back, if that is known.
    pub returned: Option<f64>,
}

impl Tallies {
    /// Puts the lists in order, without repeats.
    pub(super) fn sort(&mut self) {
        self.returned.sort_by_key(|pair| (pair.user, pair.item));
        self.returned.dedup_by_key(|pair| (pair.user, pair.item));
        self.returns.sort_by(|a, b| a.partial_cmp(b).expect("times are finite"));
        self.returns.dedup();
    }

    /// Whether this return was counted.
    pub(super) fn has(&self, row: Return) -> bool {
        self.returns.get(self.returns.partition_point(|other| *other < row)) == Some(&row)
    }

    /// The pair, if it was cancelled.
    pub(super) fn returned_pair(&self, user: u32, item: u32) -> Option<&Returned> {
        self.returned
            .binary_search_by_key(&(user, item), |pair| (pair.user, pair.item))
            .ok()
            .map(|at| &self.returned[at])
    }

    /// The cancelled purchases that had been made, and not yet returned, at `moment`.
    pub(super) fn standing_at(&self, moment: f64) -> impl Iterator<Item = (u32, Timed)> {
        self.returned.iter().filter_map(move |pair| {
            let time = pair.bought?;
            (time < moment && moment <= pair.returned?).then_some((pair.user, Timed { item: pair.item, time }))
        })
    }
}
