//! What is known of each item by itself: how much it is liked, always and lately.

use rayon::prelude::*;

use crate::Tensor;
use crate::data::{Events, Log};

/// A degree to the powers 0, −¼, −½, −¾ and −1.
pub(super) type Powers = [f32; 5];

pub(super) fn powers(degree: f32) -> Powers {
    let half = degree.max(1.0).sqrt().recip();
    [1.0, half.sqrt(), half, half * half.sqrt(), half * half]
}

/// A number that describes an item. Each group of terms is multiplied by the exponential of a weighted sum of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trait {
    /// `ln(1 + likes)`.
    Degree,
    /// 1 for an item with no events at all. Its other traits are borrowed from the items that share its facts.
    New,
    /// `ln((1 + count) / (1 + likes))`, for a count of the `events` (0 for likes, 1 + n for kind n of evidence). With a
    /// `percent` above 0, the count favours about that share of the latest events.
    Lift { events: u32, percent: u32 },
}

/// The shares of the latest events, in percent, that lifts favour. Shorter ones rank no better, and make lists
/// jump at every update.
const LATELY: [u32; 2] = [8, 25];

impl Trait {
    /// How much an item is liked in the very latest events.
    pub const TRENDING: Trait = Trait::Lift { events: 0, percent: LATELY[0] };

    /// Those that `log` has data for. [`Trait::Degree`] is first, and [`Trait::New`] second.
    pub fn all(log: &Log) -> Vec<Trait> {
        let mut traits = vec![Trait::Degree, Trait::New];
        if log.likes.times.is_some() {
            traits.extend(LATELY.map(|percent| Trait::Lift { events: 0, percent }));
        }
        for (events, evidence) in (1..).zip(&log.evidence) {
            traits.push(Trait::Lift { events, percent: 0 });
            traits.extend(evidence.times.is_some().then_some(Trait::Lift { events, percent: LATELY[0] }));
        }
        traits
    }

    pub fn name(self) -> String {
        match self {
            Trait::Degree => "degree".into(),
            Trait::New => "new".into(),
            Trait::Lift { events, percent } => format!("lift {events}:{percent}"),
        }
    }
}

/// A row for each item, and a column for each of the `traits`.
pub(super) fn table(log: &Log, traits: &[Trait], likes: &[u32], new: &[bool]) -> Tensor {
    let mut values = vec![0.0; log.items * traits.len()];
    for (at, &which) in traits.iter().enumerate() {
        let column: Vec<f32> = match which {
            Trait::Degree => likes.iter().map(|&likes| (likes as f32).ln_1p()).collect(),
            Trait::New => new.iter().map(|&new| new.into()).collect(),
            Trait::Lift { events, percent } => {
                let events = events.checked_sub(1).map_or(&log.likes, |kind| &log.evidence[kind as usize]);
                let lift = |(count, &likes): (f64, &u32)| ((1.0 + count) / (1.0 + f64::from(likes))).ln() as f32;
                counts(events, log.items, percent).into_iter().zip(likes).map(lift).collect()
            }
        };
        values.iter_mut().skip(at).step_by(traits.len()).zip(column).for_each(|(value, own)| *value = own);
    }
    Tensor { width: traits.len(), values }
}

/// Each item's number of events. With a `percent` above 0, an event's weight falls by e for each such share of the
/// events that came later, and the weights still add up to the number of events.
fn counts(events: &Events, items: usize, percent: u32) -> Vec<f64> {
    let Some(times) = events.times.as_ref().filter(|_| percent > 0) else {
        return events.pairs.item_degrees(items).into_iter().map(f64::from).collect();
    };
    let mut latest_first: Vec<u32> = (0..times.len() as u32).collect();
    latest_first.par_sort_unstable_by(|&a, &b| times[b as usize].total_cmp(&times[a as usize]));
    let span = times.len() as f64 * f64::from(percent) / 100.0;
    let mut counts = vec![0.0; items];
    let (mut later, mut total) = (0.0, 0.0);
    for moment in latest_first.chunk_by(|&a, &b| times[a as usize] == times[b as usize]) {
        let size = moment.len() as f64;
        let weight = (-(later + size / 2.0) / span).exp();
        moment.iter().for_each(|&pair| counts[events.pairs.items()[pair as usize] as usize] += weight);
        later += size;
        total += weight * size;
    }
    counts.iter_mut().filter(|_| total > 0.0).for_each(|count| *count *= later / total);
    counts
}
