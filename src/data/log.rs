//! What users did, as a model is fitted to it.

use super::Pairs;

/// Pairs of one kind, with the time of each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Events {
    /// Who did it, and to which item.
    pub pairs: Pairs,
    /// A time for each pair, in the order of [`Pairs::iter`], if the data has times. An unknown time is −∞.
    pub times: Option<Vec<f64>>,
}

/// Everything that a model may learn from at one stage of training. Nothing held out is in it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Log {
    /// How many items there are, with or without likes.
    pub items: usize,
    /// The pairs of the goal, such as purchases.
    pub likes: Events,
    /// The pairs of each other kind of event, such as views. They say what a user wants, but hide no item.
    pub evidence: Vec<Events>,
}

/// An item in a history.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timed {
    /// Its index.
    pub item: u32,
    /// When. Only the order matters: −∞ is unknown, and +∞ is just now.
    pub time: f64,
}

/// One person's part of a [`Log`]. Each list is ascending by item, and has no item twice.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    /// What they like.
    pub likes: Vec<Timed>,
    /// Their items for each of [`Log::evidence`]. Kinds at the end may be missing.
    pub evidence: Vec<Vec<Timed>>,
}

impl Events {
    /// From each user's events, which are already distinct and ascending.
    pub(super) fn from_sorted(users: usize, has_times: bool, events: impl Iterator<Item = (u32, Timed)>) -> Events {
        let mut times = Vec::new();
        let pairs = events.map(|(user, event)| {
            times.extend(has_times.then_some(event.time));
            (user, event.item)
        });
        Events { pairs: Pairs::from_sorted(users, pairs), times: has_times.then_some(times) }
    }

    /// The items of `user`, ascending.
    pub fn of(&self, user: u32) -> impl Iterator<Item = Timed> + '_ {
        let time = |at: usize| self.times.as_ref().map_or(f64::NEG_INFINITY, |times| times[at]);
        self.pairs.span(user).map(move |at| Timed { item: self.pairs.items()[at], time: time(at) })
    }
}

impl Log {
    /// What `user` did.
    pub fn history(&self, user: u32) -> History {
        let evidence = self.evidence.iter().map(|events| events.of(user).collect()).collect();
        History { likes: self.likes.of(user).collect(), evidence }
    }
}
