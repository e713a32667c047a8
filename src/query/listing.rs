//! What a list may hold, and the one place where lists are made.

use super::diversity::{self, MOST_DIVERSIFIED};
use super::{Catalogue, Placement, Recommendation};
use crate::data::{Ids, Pairs, Stage};
use crate::rank::{Scored, best_on_host, dot};
use crate::run::Run;
use crate::train::{ListSource, Recommender, Request};
use crate::{Error, Message, Result, Tensor, option};

/// What a list may hold.
#[derive(Clone)]
pub struct Query<'a> {
    /// The length of a list.
    pub k: usize,
    /// Also list items that the user already has, or rated too low to count.
    pub include_seen: bool,
    /// List only these items. Ids that the catalogue lacks are ignored, as they are in `deny`.
    pub allow: Option<Vec<String>>,
    /// Never list these.
    pub deny: Vec<String>,
    /// List only items that meet all of these, such as `genres=Comedy` and `price<20`.
    pub conditions: Vec<String>,
    /// From 0 to 1: how much of its score a list gives up to hold items that are unlike each other.
    pub diversity: f32,
    /// Give someone whom the run does not know the popular list, and not an error.
    pub fallback: bool,
    /// Give the evaluated model's lists as they were scored against the test pairs, for the users who have any.
    pub test_split: bool,
    /// Rank these new items, in place of the run's own.
    pub new_items: Option<&'a Catalogue>,
}

impl Query<'_> {
    /// The best `k` unseen items.
    pub fn top(k: usize) -> Self {
        Query {
            k,
            include_seen: false,
            allow: None,
            deny: Vec::new(),
            conditions: Vec::new(),
            diversity: 0.0,
            fallback: false,
            test_split: false,
            new_items: None,
        }
    }

    /// A warning for each of `allow` and `deny` that names unknown items, and for each condition that every item or
    /// none meets, which is often a misspelling.
    pub fn notes(&self, run: &Run) -> Vec<Message> {
        let ids = self.new_items.map_or(run.items(), Catalogue::ids);
        let note = |(name, listed): (&str, &[String])| {
            let unknown: Vec<_> = listed.iter().filter(|id| ids.index(id.trim()).is_none()).collect();
            Some(format!("{}: ignored unknown items, such as `{}`: {}", option(name), unknown.first()?, unknown.len()))
        };
        let lists = [("allow", self.allow.as_deref().unwrap_or_default()), ("deny", &self.deny)];
        let idle = |condition: &String| {
            let matching = run.names.attributes.matching(condition, run.items().len()).ok()?;
            let who = if matching[0] { "every" } else { "no" };
            matching.iter().all(|&it| it == matching[0]).then(|| format!("{who} item meets `{condition}`"))
        };
        lists.into_iter().filter_map(note).chain(self.conditions.iter().filter_map(idle)).map(Message::from).collect()
    }

    fn check(&self) -> Result<()> {
        let problem = if self.k == 0 {
            "k must be at least 1".into()
        } else if !(0.0..=1.0).contains(&self.diversity) {
            format!("{} must be from 0 to 1", option("diversity"))
        } else if self.diversity > 0.0 && self.k > MOST_DIVERSIFIED {
            format!("{} works on lists of up to {MOST_DIVERSIFIED} items", option("diversity"))
        } else if self.new_items.is_some() && (self.test_split || self.diversity > 0.0 || !self.conditions.is_empty()) {
            let [new, diversity, conditions] = ["new_items", "diversity", "where"].map(option);
            format!("{new} does not go with the test split, {diversity} or {conditions}; add the items in an update")
        } else {
            return Ok(());
        };
        Err(Error::setting(problem))
    }

    /// For each of `ids`, whether it may be listed, unless all may. Those before `first` may not.
    fn allowed(&self, run: &Run, ids: &Ids, first: usize) -> Result<Option<Vec<bool>>> {
        if self.allow.is_none() && self.deny.is_empty() && self.conditions.is_empty() && first == 0 {
            return Ok(None);
        }
        let mut allowed = vec![self.allow.is_none(); ids.len()];
        let allow = self.allow.iter().flatten().filter_map(|id| ids.index(id.trim()));
        let known = allow.map(|item| allowed[item as usize] = true).count();
        if known == 0 && self.allow.as_ref().is_some_and(|allow| !allow.is_empty()) {
            let example = ids.name(0);
            return Err(Error::unknown_id(format!(
                "the allow list has only unknown items; ids here look like `{example}`"
            )));
        }
        self.deny.iter().filter_map(|id| ids.index(id.trim())).for_each(|item| allowed[item as usize] = false);
        for condition in &self.conditions {
            let matching = run.names.attributes.matching(condition, ids.len())?;
            allowed.iter_mut().zip(matching).for_each(|(allowed, matches)| *allowed &= matches);
        }
        allowed[..first].fill(false);
        Ok(Some(allowed))
    }
}

/// A query with its ids resolved.
pub(super) struct Listing<'a> {
    pub run: &'a Run,
    pub recommender: &'a Recommender,
    /// The ids and titles of the items that are ranked.
    pub ids: &'a Ids,
    titles: &'a [String],
    /// The vectors of new items, if those are ranked in place of the scorer's own.
    pub placed: Option<&'a Tensor>,
    k: usize,
    diversity: f32,
    allowed: Option<Vec<bool>>,
    /// The pairs that lists leave out, or `None` if they include what people have.
    hidden: Option<Vec<&'a Pairs>>,
}

impl<'a> Listing<'a> {
    pub fn new(run: &'a Run, query: &Query<'a>) -> Result<Listing<'a>> {
        query.check()?;
        let (run, ids, titles, placed, first) = match query.new_items.map(|new| (new, &new.placement)) {
            None => (run, run.items(), run.titles(), None, 0),
            Some((new, Placement::Vectors(vectors))) => (run, &new.ids, new.titles(), Some(vectors), 0),
            Some((_, Placement::Paths(larger))) => {
                (&**larger, larger.items(), larger.titles(), None, run.items().len())
            }
        };
        let recommender = if query.test_split { run.evaluated()? } else { &run.served };
        let mut allowed = query.allowed(run, ids, first)?;
        // The evaluated model knows none of the items that updates brought.
        allowed.iter_mut().filter(|_| query.test_split).for_each(|allowed| allowed.truncate(recommender.log.items));

        let known = if query.test_split || run.split.supplied_test { Stage::TrainAndValidation } else { Stage::All };
        let since = [&recommender.log.likes.pairs].into_iter().chain((!query.test_split).then_some(&run.disliked));
        let hidden = (!query.include_seen && placed.is_none()).then(|| known.parts(&run.split).chain(since).collect());
        Ok(Listing { run, recommender, ids, titles, placed, k: query.k, diversity: query.diversity, allowed, hidden })
    }

    /// The items to leave out for someone who is `user`, if they are known, and who has just shown `clicked`.
    pub fn hidden(&self, user: Option<u32>, clicked: &[u32]) -> Vec<u32> {
        let Some(sets) = &self.hidden else { return Vec::new() };
        let own = user.into_iter().flat_map(|user| sets.iter().flat_map(move |pairs| pairs.of(user)));
        let mut hidden: Vec<_> = own.chain(clicked).copied().collect();
        hidden.sort_unstable();
        hidden.dedup();
        hidden
    }

    /// A list for each request.
    pub fn lists(&self, requests: &[Request]) -> Vec<(ListSource, Vec<Scored>)> {
        if self.placed.is_some() {
            let list = |request: &Request| {
                let vector = self.recommender.scorer.user_vector(&request.subject());
                (ListSource::Personal, self.best_placed(None, |item| dot(&vector, item)))
            };
            return requests.iter().map(list).collect();
        }
        let (sources, lists): (Vec<_>, Vec<_>) =
            self.recommender.lists(requests, self.candidates(), self.allowed.as_deref()).into_iter().unzip();
        sources.into_iter().zip(self.diversified(lists)).collect()
    }

    /// For each of these items, the items most like it.
    pub fn similar(&self, items: &[u32]) -> Vec<Vec<Scored>> {
        self.diversified(self.recommender.scorer.similar(items, self.candidates(), self.allowed.as_deref()))
    }

    /// The best of the new items by their vectors, without the one at `except`.
    pub fn best_placed(&self, except: Option<u32>, score: impl Fn(&[f32]) -> f32) -> Vec<Scored> {
        let mut allowed = self.allowed.clone().unwrap_or_else(|| vec![true; self.ids.len()]);
        except.into_iter().for_each(|item| allowed[item as usize] = false);
        let rows = self.placed.iter().flat_map(|vectors| vectors.values.chunks_exact(vectors.width));
        best_on_host(rows.map(score), &allowed, self.k)
    }

    fn candidates(&self) -> usize {
        if self.diversity > 0.0 { diversity::candidates(self.k) } else { self.k }
    }

    fn diversified(&self, lists: Vec<Vec<Scored>>) -> Vec<Vec<Scored>> {
        diversity::rerank_each(&self.recommender.scorer, lists, self.k, self.diversity)
    }

    pub fn named(&self, list: &[Scored]) -> Vec<Recommendation<'a>> {
        let title = |item: u32| self.titles.get(item as usize).map_or("", String::as_str);
        let entry = |(rank, &Scored { item, score })| Recommendation {
            rank,
            item: self.ids.name(item),
            score,
            title: title(item),
        };
        (1..).zip(list).map(entry).collect()
    }
}
