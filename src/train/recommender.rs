//! What fitting returns: a scorer, with the log that it was fitted to and a popular list for strangers.

use std::sync::OnceLock;

use serde::Serialize;

use crate::data::{History, Log};
use crate::rank::Scored;
use crate::score::{Ask, Scorer, Subject};

/// "Recently" is the latest pairs: this share of all of them, but no fewer than [`FEWEST_RECENT`].
const RECENT_SHARE: f64 = 0.05;
const FEWEST_RECENT: usize = 500;

/// Where a list came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ListSource {
    /// From what this person did.
    Personal,
    /// From what everyone did lately, because nothing useful is known of this person.
    Popular,
}

impl ListSource {
    /// Its name in JSON and in tables.
    pub fn name(self) -> &'static str {
        if self == ListSource::Popular { "popular" } else { "personal" }
    }
}

/// Someone to make a list for, in indices.
pub(crate) struct Request {
    /// Their index, if the scorer was fitted to any of their likes.
    pub user: Option<u32>,
    pub history: History,
    /// The items to leave out, ascending.
    pub hidden: Vec<u32>,
}

impl Request {
    pub fn subject(&self) -> Subject<'_> {
        Subject { user: self.user, history: &self.history }
    }

    fn ask(&self) -> Ask<'_> {
        Ask { subject: self.subject(), hidden: &self.hidden }
    }

    fn has_history(&self) -> bool {
        !self.history.likes.is_empty() || self.history.evidence.iter().any(|kind| !kind.is_empty())
    }
}

/// A scorer that can answer anyone.
pub(crate) struct Recommender {
    pub scorer: Scorer,
    pub log: Log,
    popular: OnceLock<Vec<Scored>>,
}

impl Recommender {
    pub fn new(scorer: Scorer, log: Log) -> Recommender {
        Recommender { scorer, log, popular: OnceLock::new() }
    }

    /// A known user. One who has no like here gets no learned vector, because theirs was never trained.
    pub fn request(&self, user: u32, hidden: Vec<u32>) -> Request {
        let history = self.log.history(user);
        Request { user: (!history.likes.is_empty()).then_some(user), history, hidden }
    }

    /// Every item, the most liked first: lately if there are times, and otherwise ever.
    pub fn popular(&self) -> &[Scored] {
        self.popular.get_or_init(|| {
            let likes = &self.log.likes;
            let ever = likes.pairs.item_degrees(self.log.items);
            let Some(times) = likes.times.as_ref().filter(|times| !times.is_empty()) else {
                return by_count(&ever, &ever);
            };
            let recent = ((times.len() as f64 * RECENT_SHARE) as usize).max(FEWEST_RECENT).min(times.len());
            let since = *times.clone().select_nth_unstable_by(times.len() - recent, f64::total_cmp).1;
            let mut lately = vec![0; self.log.items];
            for (&item, &time) in likes.pairs.items().iter().zip(times) {
                lately[item as usize] += u32::from(time >= since);
            }
            by_count(&lately, &ever)
        })
    }

    /// The best `k` allowed items for each request. A single one is ranked on the calling thread.
    pub fn lists(&self, requests: &[Request], k: usize, allowed: Option<&[bool]>) -> Vec<(ListSource, Vec<Scored>)> {
        let asks: Vec<_> = requests.iter().filter(|request| request.has_history()).map(Request::ask).collect();
        let mut personal = match &asks[..] {
            [ask] => vec![self.scorer.top(ask, k, allowed)],
            asks => self.scorer.top_many(asks, k, allowed),
        }
        .into_iter();
        let list = |request: &Request| {
            let list = request.has_history().then(|| personal.next()).flatten();
            // A history of items that the scorer knows nothing about scores everything at 0.
            match list.filter(|list| list.is_empty() || list.iter().any(|entry| entry.score != 0.0)) {
                Some(list) => (ListSource::Personal, list),
                None => (ListSource::Popular, first_unhidden(self.popular(), &request.hidden, k, allowed)),
            }
        };
        requests.iter().map(list).collect()
    }
}

/// Every item, scored by its count, with ties broken by `then`.
pub(super) fn by_count(counts: &[u32], then: &[u32]) -> Vec<Scored> {
    let mut items: Vec<_> = (0..counts.len()).collect();
    items.sort_by_key(|&item| std::cmp::Reverse((counts[item], then[item])));
    items.into_iter().map(|item| Scored { item: item as u32, score: counts[item] as f32 }).collect()
}

/// The first `k` of `order` that are allowed and not in `hidden`, which is ascending.
pub(super) fn first_unhidden(order: &[Scored], hidden: &[u32], k: usize, allowed: Option<&[bool]>) -> Vec<Scored> {
    let is_listed = |entry: &&Scored| {
        allowed.is_none_or(|allowed| allowed[entry.item as usize]) && hidden.binary_search(&entry.item).is_err()
    };
    order.iter().filter(is_listed).take(k).copied().collect()
}
