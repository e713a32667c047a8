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
    pub(super) units: Vec<u32>,
    /// The pairs of which every unit came back, ascending.
    pub(super) returned: Vec<Returned>,
    /// The time of the latest purchase or return. Rows up to it may have been counted already.
    pub(super) latest: Option<f64>,
    /// A hash of the rows of each table that was counted.
    pub(super) counted: Vec<String>,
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
    /// The cancelled purchases that had been made, and not yet returned, at `moment`.
    pub(super) fn standing_at(&self, moment: f64) -> impl Iterator<Item = (u32, Timed)> {
        self.returned.iter().filter_map(move |pair| {
            let time = pair.bought?;
            (time < moment && moment <= pair.returned?).then_some((pair.user, Timed { item: pair.item, time }))
        })
    }
}
