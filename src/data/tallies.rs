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
    /// The pairs of any split of which more or less than one unit stands, ascending. Each names its pair, since an
    /// update may start from only some of them.
    pub(super) standing: Vec<Standing>,
    /// The pairs of which every unit came back, ascending.
    pub(super) returned: Vec<Returned>,
    /// The time of the latest purchase or return. Rows up to it may have been counted already.
    pub(super) latest: Option<f64>,
    /// Every return that was counted, ascending, so that none is counted twice.
    pub(super) returns: Vec<Return>,
}

/// The units that stand of one pair. There can be millions, so each is stored as a list, without names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "(u32, u32, f32)", into = "(u32, u32, f32)")]
pub(super) struct Standing {
    pub user: u32,
    pub item: u32,
    pub units: f32,
}

impl From<(u32, u32, f32)> for Standing {
    fn from((user, item, units): (u32, u32, f32)) -> Standing {
        Standing { user, item, units }
    }
}

impl From<Standing> for (u32, u32, f32) {
    fn from(pair: Standing) -> (u32, u32, f32) {
        (pair.user, pair.item, pair.units)
    }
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
        self.standing.sort_by_key(|pair| (pair.user, pair.item));
        self.returned.sort_by_key(|pair| (pair.user, pair.item));
        self.returned.dedup_by_key(|pair| (pair.user, pair.item));
        self.returns.sort_by(|a, b| a.partial_cmp(b).expect("times are finite"));
        self.returns.dedup();
    }

    /// The units that stand of a pair that is a like.
    pub(super) fn units(&self, user: u32, item: u32) -> f32 {
        let found = self.standing.binary_search_by_key(&(user, item), |pair| (pair.user, pair.item));
        found.map_or(1.0, |at| self.standing[at].units)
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
