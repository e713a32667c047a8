//! What may be learned from at each stage of training.

use serde::{Deserialize, Serialize};

use super::{Dataset, Events, Log, Pairs, Split, SplitBy, Timed};

/// The pairs that a model is trained on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// The training pairs.
    Train,
    /// The training and validation pairs.
    TrainAndValidation,
    /// Every pair.
    All,
}

impl Stage {
    /// Those parts of a split.
    pub fn parts(self, split: &Split) -> impl Iterator<Item = &Pairs> {
        [&split.train, &split.validation, &split.test].into_iter().take(self as usize + 1)
    }

    /// Those pairs.
    pub fn pairs(self, split: &Split) -> Pairs {
        self.parts(split).skip(1).fold(split.train.clone(), |all, part| all.union(part))
    }
}

impl Dataset {
    /// The likes of `stage` with their times, and the evidence that cannot give away what it holds out.
    ///
    /// Where the split follows time, that is each user's evidence from before their first held-out pair, and from
    /// before the moment if there is one. Otherwise it is all evidence but that on the held-out pairs themselves.
    /// A purchase that was returned only after the moment is still among the likes before it.
    pub fn log(&self, split: &Split, stage: Stage) -> Log {
        let held: Vec<&Pairs> = Stage::All.parts(split).skip(stage as usize + 1).collect();
        let mut likes = self.with_times(stage.pairs(split));
        let moment = split.moments.and_then(|moments| moments.get(stage as usize).copied());
        // A supplied test split may begin before the last training pair.
        let latest = likes.times.iter().flatten().copied().fold(f64::NEG_INFINITY, f64::max);
        let moment = moment.map(|moment| moment.max(latest.next_up()));
        if let Some(moment) = moment {
            likes = self.with_later_returns(likes, moment);
        }

        let follows_time = self.times.is_some() && split.by != SplitBy::Random;
        let end_of = |user: u32| {
            let held_times = held.iter().flat_map(|part| part.of(user)).map(|&item| self.time_of(user, item));
            held_times.filter(|_| follows_time).fold(moment.unwrap_or(f64::INFINITY), f64::min)
        };
        let safe = |events: &Events| {
            let of_user = |user: u32| {
                let (end, held) = (end_of(user), &held);
                let is_safe = move |event: &Timed| match follows_time && event.time.is_finite() {
                    true => event.time < end,
                    false => !held.iter().any(|part| part.contains(user, event.item)),
                };
                events.of(user).filter(is_safe).map(move |event| (user, event))
            };
            Events::from_sorted(
                self.users.len(),
                events.times.is_some(),
                (0..self.users.len() as u32).flat_map(of_user),
            )
        };
        Log { items: self.items.len(), likes, evidence: self.evidence.iter().map(|kind| safe(&kind.events)).collect() }
    }

    /// When `user` first chose `item`; −∞ if that is unknown.
    pub(super) fn time_of(&self, user: u32, item: u32) -> f64 {
        self.parts().into_iter().find_map(|part| part.time_of(user, item)).unwrap_or(f64::NEG_INFINITY)
    }

    fn with_times(&self, pairs: Pairs) -> Events {
        let times = self.times.is_some().then(|| pairs.iter().map(|(user, item)| self.time_of(user, item)).collect());
        Events { pairs, times }
    }

    /// Adds the purchases that still stood at `moment`, since nobody knew then that they would come back.
    fn with_later_returns(&self, likes: Events, moment: f64) -> Events {
        let standing =
            self.tallies.standing_at(moment).filter(|(user, event)| !likes.pairs.contains(*user, event.item));
        let mut all: Vec<(u32, Timed)> = standing.collect();
        if all.is_empty() {
            return likes;
        }
        all.extend((0..self.users.len() as u32).flat_map(|user| likes.of(user).map(move |event| (user, event))));
        all.sort_by_key(|(user, event)| (*user, event.item));
        Events::from_sorted(self.users.len(), true, all.into_iter())
    }
}
