//! Turning a history into weights.

use crate::data::{History, Timed};

/// One way to weight a history.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Lens {
    /// Which events it sees: 0 for the likes, and 1 + n for kind n of evidence.
    pub events: u32,
    /// About how many of the latest events it favours. With 0, every event weighs 1.
    pub span: u32,
}

impl Lens {
    /// The weight of each event: `(1 + later events / span)^-2`, scaled so that the mean is 1. Events at one moment
    /// each count half of the others as later.
    fn weights(self, events: &[Timed]) -> Vec<f32> {
        let mut weights = vec![1.0; events.len()];
        if self.span == 0 {
            return weights;
        }
        let mut latest_first: Vec<usize> = (0..events.len()).collect();
        latest_first.sort_unstable_by(|&a, &b| events[b].time.total_cmp(&events[a].time));
        let mut later = 0;
        for moment in latest_first.chunk_by(|&a, &b| events[a].time == events[b].time) {
            let age = 1.0 + (later as f32 + (moment.len() - 1) as f32 / 2.0) / self.span as f32;
            moment.iter().for_each(|&at| weights[at] = (age * age).recip());
            later += moment.len();
        }
        let scale = events.len() as f32 / weights.iter().sum::<f32>();
        weights.iter_mut().for_each(|weight| *weight *= scale);
        weights
    }
}

/// A history as the lenses see it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Reading {
    /// The items of all its events, ascending.
    pub items: Vec<u32>,
    /// For each item, a weight for each lens.
    pub weights: Vec<f32>,
}

impl Reading {
    /// Reads `history`, leaving out the items that are not below `item_count`.
    pub fn new(history: &History, lenses: &[Lens], item_count: usize) -> Reading {
        let events = |lens: &Lens| match lens.events.checked_sub(1) {
            None => &history.likes[..],
            Some(kind) => history.evidence.get(kind as usize).map_or(&[][..], Vec::as_slice),
        };
        let seen = lenses.iter().filter(|lens| lens.span == 0).flat_map(events);
        let mut items: Vec<u32> = seen.map(|event| event.item).filter(|&item| (item as usize) < item_count).collect();
        items.sort_unstable();
        items.dedup();

        let mut weights = vec![0.0; items.len() * lenses.len()];
        for (column, lens) in lenses.iter().enumerate() {
            for (event, weight) in events(lens).iter().zip(lens.weights(events(lens))) {
                if let Ok(row) = items.binary_search(&event.item) {
                    weights[row * lenses.len() + column] = weight;
                }
            }
        }
        Reading { items, weights }
    }

    /// Each item, with its weight under every lens.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &[f32])> {
        let lenses = self.weights.len().checked_div(self.items.len()).unwrap_or(1);
        self.items.iter().map(|&item| item as usize).zip(self.weights.chunks(lenses))
    }
}
