//! Sets of (user, item) pairs.

use std::ops::Range;

use rayon::prelude::*;

/// Distinct (user, item) pairs in compressed rows: each user's items are adjacent and ascending.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pairs {
    offsets: Vec<u32>,
    items: Vec<u32>,
}

impl Default for Pairs {
    fn default() -> Pairs {
        Pairs::empty(0)
    }
}

impl Pairs {
    /// Sorts `pairs` and drops repeats. Panics if a user is not below `users`.
    pub fn new(users: usize, pairs: impl IntoIterator<Item = (u32, u32)>) -> Pairs {
        let mut packed: Vec<u64> = pairs.into_iter().map(|(user, item)| pack(user, item)).collect();
        packed.par_sort_unstable();
        packed.dedup();
        Pairs::from_sorted(users, packed.iter().map(|&pair| ((pair >> 32) as u32, pair as u32)))
    }

    /// From pairs that are already distinct and ascending.
    pub(super) fn from_sorted(users: usize, pairs: impl Iterator<Item = (u32, u32)>) -> Pairs {
        let mut offsets = vec![0; users + 1];
        let items = pairs.inspect(|&(user, _)| offsets[user as usize + 1] += 1).map(|(_, item)| item).collect();
        for user in 0..users {
            offsets[user + 1] += offsets[user];
        }
        Pairs { offsets, items }
    }

    /// No pairs, for `users` users.
    pub fn empty(users: usize) -> Pairs {
        Pairs { offsets: vec![0; users + 1], items: Vec::new() }
    }

    /// The inverse of [`offsets`](Self::offsets) and [`items`](Self::items). `None` unless the offsets ascend from 0
    /// to the number of pairs, and each user's items ascend strictly and are below `item_count`.
    pub fn from_parts(offsets: Vec<u32>, items: Vec<u32>, item_count: usize) -> Option<Pairs> {
        let spans_all = offsets.first() == Some(&0) && *offsets.last()? as usize == items.len() && offsets.is_sorted();
        let pairs = Pairs { offsets, items };
        let valid = spans_all
            && pairs.items.iter().all(|&item| (item as usize) < item_count)
            && (0..pairs.users() as u32).all(|user| pairs.of(user).is_sorted_by(|a, b| a < b));
        valid.then_some(pairs)
    }

    /// How many users there are, with or without pairs.
    pub fn users(&self) -> usize {
        self.offsets.len() - 1
    }

    /// How many pairs there are.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Whether there are no pairs.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// The items of `user`, ascending; none for a user past the last.
    pub fn of(&self, user: u32) -> &[u32] {
        &self.items[self.span(user)]
    }

    /// Where the items of `user` lie in [`items`](Self::items).
    pub fn span(&self, user: u32) -> Range<usize> {
        match self.offsets.get(user as usize..) {
            Some(&[start, end, ..]) => start as usize..end as usize,
            _ => 0..0,
        }
    }

    /// Whether `user` has `item`.
    pub fn contains(&self, user: u32, item: u32) -> bool {
        self.of(user).binary_search(&item).is_ok()
    }

    /// Where a pair lies in [`items`](Self::items), if it is here.
    pub(super) fn position(&self, user: u32, item: u32) -> Option<usize> {
        Some(self.span(user).start + self.of(user).binary_search(&item).ok()?)
    }

    /// Every pair, ascending.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u32)> + Clone + '_ {
        (0..self.users() as u32).flat_map(|user| self.of(user).iter().map(move |&item| (user, item)))
    }

    /// The pairs in either set.
    pub fn union(&self, other: &Pairs) -> Pairs {
        let users = self.users().max(other.users());
        let merged = (0..users as u32).flat_map(|user| {
            let mut items = [self.of(user), other.of(user)].concat();
            items.sort();
            items.dedup();
            items.into_iter().map(move |item| (user, item))
        });
        Pairs::from_sorted(users, merged)
    }

    /// How many users each of `items` items has.
    pub fn item_degrees(&self, items: usize) -> Vec<u32> {
        let mut degrees = vec![0; items];
        for &item in &self.items {
            degrees[item as usize] += 1;
        }
        degrees
    }

    /// Where each user's items start in [`items`](Self::items), followed by the number of pairs.
    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    /// The item of every pair, user by user.
    pub fn items(&self) -> &[u32] {
        &self.items
    }
}

/// One number that sorts as the pair does.
pub(super) fn pack(user: u32, item: u32) -> u64 {
    u64::from(user) << 32 | u64::from(item)
}
