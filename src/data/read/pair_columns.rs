//! The columns of a table of pairs.

use super::names::{
    EVENT, ITEM, LABEL, LINE_TITLE, ORDER, QUANTITY, RATING, RETURNED, RETURNED_UNITS, STATUS, TIME, USER,
};

/// Where a table of pairs keeps what.
#[derive(Default)]
pub(super) struct PairColumns {
    pub user: usize,
    pub item: usize,
    /// 0 or less is a dislike.
    pub rating: Option<usize>,
    /// Less than 0 is a return.
    pub quantity: Option<usize>,
    /// 0 marks a pair that did not happen, such as a sampled negative.
    pub label: Option<usize>,
    pub time: Option<usize>,
    pub event: Option<usize>,
    pub title: Option<usize>,
    /// The order that a row is a line of. It matters only beside `statuses` or `returned`.
    pub order: Option<usize>,
    /// Columns that may say that an order was refunded.
    pub statuses: Vec<usize>,
    /// Columns that have a value other than false only where a row was returned.
    pub returned: Vec<usize>,
    /// How many of the row's quantity came back.
    pub returned_units: Option<usize>,
}

impl PairColumns {
    /// Each column in use, with its role.
    pub fn roles(&self) -> Vec<(usize, &'static str)> {
        let single = [
            (Some(self.user), USER.what),
            (Some(self.item), ITEM.what),
            (self.rating, RATING.what),
            (self.quantity, QUANTITY.what),
            (self.label, LABEL.what),
            (self.time, TIME.what),
            (self.event, EVENT.what),
            (self.title, LINE_TITLE.what),
            (self.order, ORDER.what),
            (self.returned_units, RETURNED_UNITS.what),
        ];
        let statuses = self.statuses.iter().map(|&column| (column, STATUS.what));
        let returned = self.returned.iter().map(|&column| (column, RETURNED.what));
        single.into_iter().filter_map(|(column, role)| Some((column?, role))).chain(statuses).chain(returned).collect()
    }

    pub fn wanted(&self) -> Vec<usize> {
        self.roles().into_iter().map(|(column, _)| column).collect()
    }

    /// What a least rating applies to.
    pub fn measure(&self) -> Option<usize> {
        self.rating.or(self.quantity).or(self.label)
    }
}
