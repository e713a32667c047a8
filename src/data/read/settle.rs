//! What all the rows about one pair come to.

use rayon::prelude::*;

use super::ledger::{Act, Deed, Entry};
use crate::data::pairs::pack;
use crate::data::tallies::Returned;

/// Less than this is what rounding leaves of a fractional quantity.
const NOTHING: f64 = 1e-4;

/// A table's pairs, each once and ascending.
#[derive(Default)]
pub(super) struct Settled {
    /// Each with its first time, and the units that stand.
    pub likes: Vec<Entry>,
    pub evidence: Vec<Entry>,
    /// No likes, but hidden from their users.
    pub disliked: Vec<(u32, u32)>,
    pub returned: Vec<Returned>,
    /// Rows that only repeat a like.
    pub repeats: usize,
}

/// The earlier of two times, unless it is unknown.
pub(super) fn earliest(one: f64, other: f64) -> f64 {
    if one.is_finite() && other.is_finite() { one.min(other) } else { one.max(other) }
}

/// `time`, if it is known.
pub(super) fn known(time: f64) -> Option<f64> {
    time.is_finite().then_some(time)
}

/// Settles each pair. The likes take the place of the `entries`, so that a large table is never held twice.
pub(super) fn settle(mut entries: Vec<Entry>) -> Settled {
    entries.par_sort_unstable_by_key(|entry| pack(entry.user, entry.item));
    let mut settled = Settled::default();
    let (mut start, mut likes) = (0, 0);
    while let Some(&Entry { user, item, .. }) = entries.get(start) {
        let count = entries[start..].iter().take_while(|entry| (entry.user, entry.item) == (user, item)).count();
        if let Some(deed) = settled.add(&mut entries[start..start + count]) {
            entries[likes] = Entry { user, item, deed };
            likes += 1;
        }
        start += count;
    }
    entries.truncate(likes);
    entries.shrink_to_fit();
    Settled { likes: entries, ..settled }
}

impl Settled {
    /// Follows one pair's `rows` through time, and gives its like if any unit stands at the end. A return takes back
    /// only what was bought by then.
    fn add(&mut self, rows: &mut [Entry]) -> Option<Deed> {
        let Entry { user, item, deed } = rows[0];
        if rows.len() == 1 && deed.act == Act::Like && deed.units > 0.0 {
            return Some(deed);
        }
        rows.sort_unstable_by(|a, b| a.deed.time.total_cmp(&b.deed.time).then(a.deed.act.cmp(&b.deed.act)));
        let voids = rows.iter().filter(|row| row.deed.act == Act::Void);
        let void_orders: foldhash::HashSet<u16> = voids.map(|row| row.deed.order).collect();
        let (mut units, mut likes, mut is_hidden) = (0.0, 0, false);
        let (mut first, mut last_return) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
        for &row in &*rows {
            match row.deed.act {
                Act::Like if void_orders.contains(&row.deed.order) => {}
                Act::Like => {
                    units += f64::from(row.deed.units);
                    first = earliest(first, row.deed.time);
                    likes += 1;
                }
                Act::Return if units > NOTHING => {
                    units = (units - f64::from(row.deed.units)).max(0.0);
                    last_return = row.deed.time;
                }
                Act::Evidence => self.evidence.push(row),
                Act::Absent => {}
                _ => is_hidden = true,
            }
        }
        if units > NOTHING {
            self.repeats += likes - 1;
            return Some(Deed { time: first, units: units as f32, ..Deed::LIKE });
        }
        if likes > 0 {
            self.returned.push(Returned { user, item, bought: known(first), returned: known(last_return) });
        }
        if likes > 0 || is_hidden {
            self.disliked.push((user, item));
        }
        None
    }
}
