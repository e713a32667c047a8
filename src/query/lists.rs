//! Lists of items: for a person, for many users, and like an item.

use rayon::prelude::*;
use serde::Serialize;

use super::Query;
use super::listing::Listing;
use crate::data::{History, Timed};
use crate::rank::dot;
use crate::run::Run;
use crate::train::{ListSource, Request, USERS_AT_A_TIME};
use crate::{Error, Message, Result, option, option_as};

/// An item in a list.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Recommendation<'a> {
    /// Its place, from 1.
    pub rank: usize,
    /// Its id.
    pub item: &'a str,
    /// Its score for this person; among similar items, its likeness; in the popular list, its count of likes.
    pub score: f32,
    /// Its title, or nothing.
    pub title: &'a str,
}

/// Someone to make a list for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Person<'a> {
    /// Their id, if they have one.
    pub user: Option<&'a str>,
    /// Items that they have just liked or looked at, beyond what the run knows of them.
    pub history: &'a [String],
}

/// One person's list.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct List<'a> {
    /// Whether it is their own, or the popular list.
    pub source: ListSource,
    /// The items, best first.
    pub items: Vec<Recommendation<'a>>,
    /// The items of their history that the run does not know.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
}

/// A warning about the items of a history that were `skipped`, if any were.
pub fn skipped_note(skipped: &[String]) -> Option<Message> {
    let (history, first) = (option("history"), skipped.first()?);
    Some(format!("{history}: skipped unknown items, such as `{first}`: {}", skipped.len()).into())
}

/// Whose lists to make.
#[derive(Clone, Copy)]
pub enum Which<'a> {
    /// Every user's.
    All,
    /// Those of the users with these ids, in this order.
    These(&'a [String]),
}

impl Listing<'_> {
    /// The request for `person`, and the items of their history that were skipped.
    pub fn resolve(&self, person: &Person, fallback: bool) -> Result<(Request, Vec<String>)> {
        let run = self.run;
        let user = person.user.map(|id| run.user(id)).transpose();
        let user = if fallback { user.unwrap_or(None) } else { user? };
        let known =
            |id: &String| run.items().index(id.trim()).filter(|&item| (item as usize) < self.recommender.log.items);
        let skipped: Vec<_> = person.history.iter().filter(|id| known(id).is_none()).cloned().collect();
        let clicked: Vec<_> = person.history.iter().filter_map(known).collect();
        if user.is_none() && clicked.is_empty() && !fallback {
            return Err(skipped
                .first()
                .map_or_else(|| Error::setting("give a user or a history"), |id| run.unknown_item(id)));
        }
        let mut request = self.request(user, &clicked);
        let likes = &mut request.history.likes;
        likes.extend(clicked.iter().map(|&item| Timed { item, time: f64::INFINITY }));
        // An item that they already had keeps its place, and its time.
        likes.sort_by_key(|like| like.item);
        likes.dedup_by_key(|like| like.item);
        Ok((request, skipped))
    }

    /// The request for `user`, if they are known, with `clicked` hidden too.
    pub fn request(&self, user: Option<u32>, clicked: &[u32]) -> Request {
        let hidden = self.hidden(user, clicked);
        match user {
            Some(user) => self.recommender.request(user, hidden),
            None => Request { user: None, history: History::default(), hidden },
        }
    }
}

impl Run {
    /// One user's list.
    pub fn recommend<'a>(&'a self, user: &str, query: &Query<'a>) -> Result<Vec<Recommendation<'a>>> {
        Ok(self.list(&Person { user: Some(user), history: &[] }, query)?.items)
    }

    /// The list for someone new who likes these items, without retraining.
    pub fn recommend_for_history<'a>(
        &'a self,
        history: &[impl AsRef<str>],
        query: &Query<'a>,
    ) -> Result<Vec<Recommendation<'a>>> {
        let history: Vec<_> = history.iter().map(|id| id.as_ref().to_owned()).collect();
        Ok(self.list(&Person { user: None, history: &history }, query)?.items)
    }

    /// The list for a known user, a history, or both, with where it came from. It needs no adapter.
    pub fn list<'a>(&'a self, person: &Person, query: &Query<'a>) -> Result<List<'a>> {
        let listing = Listing::new(self, query)?;
        let (request, skipped) = listing.resolve(person, query.fallback)?;
        let (source, list) = listing.lists(&[request]).remove(0);
        Ok(List { source, items: listing.named(&list), skipped })
    }

    /// Many users' lists, handed to `take` one at a time with the user's id.
    ///
    /// An unknown id does not end the batch. With [`Query::fallback`] it gets the popular list. Otherwise it gets none,
    /// and after the last list the result is an [`Error::UnknownId`].
    pub fn recommend_many<'a>(
        &'a self,
        which: Which,
        query: &Query<'a>,
        mut take: impl FnMut(&str, &List<'a>) -> Result<()>,
    ) -> Result<()> {
        let listing = Listing::new(self, query)?;
        let is_wanted = |&user: &u32| !query.test_split || !self.split.test.of(user).is_empty();
        let people: Vec<(&str, Option<u32>)> = match which {
            Which::These(ids) => ids.iter().map(|id| (id.trim(), self.users().index(id.trim()))).collect(),
            Which::All => {
                (0..self.users().len() as u32).filter(is_wanted).map(|it| (self.users().name(it), Some(it))).collect()
            }
        };
        let (people, unknown): (Vec<_>, Vec<_>) =
            people.into_iter().partition(|(_, user)| user.is_some() || query.fallback);
        for people in people.chunks(batch(query.k.min(listing.ids.len()))) {
            let requests: Vec<_> = people.par_iter().map(|&(_, user)| listing.request(user, &[])).collect();
            for (&(id, _), (source, list)) in people.iter().zip(listing.lists(&requests)) {
                take(id, &List { source, items: listing.named(&list), skipped: Vec::new() })?;
            }
        }
        unknown.first().map_or(Ok(()), |(id, _)| Err(unknown_users(id, unknown.len() - 1)))
    }

    /// The items most like this one. With [`Query::new_items`], the new items most like a known or a new one.
    pub fn similar<'a>(&'a self, item: &str, query: &Query<'a>) -> Result<Vec<Recommendation<'a>>> {
        let listing = Listing::new(self, &Query { test_split: false, ..query.clone() })?;
        let Some(placed) = listing.placed else {
            return Ok(listing.named(&listing.similar(&[listing.run.item(item)?])[0]));
        };
        let (own, known) = (listing.ids.index(item.trim()), self.served.scorer.item_vectors());
        let vector = match own {
            Some(own) => placed.row(own as usize),
            None => known.row(self.item(item)? as usize),
        };
        let length = dot(vector, vector).sqrt();
        let cosine = |other: &[f32]| dot(vector, other) / (length * dot(other, other).sqrt()).max(f32::MIN_POSITIVE);
        Ok(listing.named(&listing.best_placed(own, cosine)))
    }

    /// [`Run::similar`] for every item of the run, handed to `take` one at a time with the item's id.
    pub fn similar_all<'a>(
        &'a self,
        query: &Query<'a>,
        mut take: impl FnMut(&'a str, &[Recommendation<'a>]) -> Result<()>,
    ) -> Result<()> {
        if query.new_items.is_some() {
            return self.items().iter().try_for_each(|item| take(item, &self.similar(item, query)?));
        }
        let listing = Listing::new(self, &Query { test_split: false, ..query.clone() })?;
        let all: Vec<_> = (0..self.items().len() as u32).collect();
        all.chunks(batch(query.k.min(all.len()))).try_for_each(|items| {
            let mut lists = items.iter().zip(listing.similar(items));
            lists.try_for_each(|(&item, list)| take(self.items().name(item), &listing.named(&list)))
        })
    }

    pub(super) fn user(&self, id: &str) -> Result<u32> {
        self.users().index(id.trim()).ok_or_else(|| unknown_users(id, 0))
    }

    pub(super) fn item(&self, id: &str) -> Result<u32> {
        self.items().index(id.trim()).ok_or_else(|| self.unknown_item(id))
    }

    fn unknown_item(&self, id: &str) -> Error {
        let example = self.items().name(0);
        Error::unknown_id(format!("unknown item `{id}`: not in this run, whose item ids look like `{example}`"))
    }
}

/// How many lists of this length to hold at a time.
fn batch(k: usize) -> usize {
    (USERS_AT_A_TIME * 1024 / k.max(1)).clamp(1, USERS_AT_A_TIME)
}

fn unknown_users(first: &str, others: usize) -> Error {
    let others = if others > 0 { format!(" and {others} more") } else { String::new() };
    let (history, fallback) = (option("history"), option_as("fallback", true));
    Error::unknown_id(format!(
        "unknown user `{first}`{others}: not in this run; give the items that they like with {history}, or take the \
         popular list with {fallback}"
    ))
}
