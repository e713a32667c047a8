//! Why an item has its score.
//!
//! Every scorer is a sum over the history, plus a part that belongs to no past item, so a score splits exactly.

use serde::Serialize;

use super::listing::Listing;
use super::{Person, Query};
use crate::Result;
use crate::data::{Fact, Triple};
use crate::rank::Scored;
use crate::run::Run;

/// One past item's part of a score.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Contribution {
    /// Its id.
    pub item: String,
    /// Its title, or nothing.
    pub title: String,
    /// What it adds to the score.
    pub score: f32,
}

/// One kind of term's part of a score.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KindShare {
    /// The kind, such as `likes` or `learned`.
    pub kind: &'static str,
    /// What it adds to the score.
    pub score: f32,
}

/// A fact of an item that the scorer used.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FactUse {
    /// The relation.
    pub relation: String,
    /// Whether the item is the triple's tail.
    pub inverse: bool,
    /// The triple's other end.
    pub entity: String,
    /// What the paths through it add to the score.
    pub score: f32,
    /// Its share of a learned model's attention to the item's facts, or 0.
    pub attention: f32,
    /// How many of the person's past items have the same fact.
    pub shared_with: usize,
}

/// A score, taken apart.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    /// The user's id, or nothing for a history alone.
    pub user: String,
    /// The item's id.
    pub item: String,
    /// The item's title, or nothing.
    pub title: String,
    /// The score: `own` plus every contribution, and also the sum of the kinds.
    pub score: f32,
    /// The item's place in this person's list, from 1, unless the list hides it.
    pub rank: Option<usize>,
    /// The part that belongs to no past item, such as that of the user's own learned vector.
    pub own: f32,
    /// The parts from the person's past items, largest first.
    pub contributions: Vec<Contribution>,
    /// The parts from each kind of term.
    pub kinds: Vec<KindShare>,
    /// The item's facts, the most important first.
    pub facts: Vec<FactUse>,
    /// The items of the history that the run does not know.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
}

impl Run {
    /// Takes this user's score for this item apart.
    pub fn explain(&self, user: &str, item: &str) -> Result<Explanation> {
        self.explain_for(&Person { user: Some(user), history: &[] }, item)
    }

    /// [`Run::explain`] for a known user, a history, or both.
    pub fn explain_for(&self, person: &Person, item: &str) -> Result<Explanation> {
        // A stranger with a history gets a list of their own, and so an explanation too.
        let has_history = person.history.iter().any(|id| self.items().index(id.trim()).is_some());
        let (request, skipped) = Listing::new(self, &Query::top(1))?.resolve(person, has_history)?;
        let (item, scorer) = (self.item(item)?, &self.served.scorer);
        let mut parts = scorer.explain(&request.subject(), item);
        let past: Vec<_> = parts.by_item.iter().map(|&(other, _)| other).collect();
        if let Some(user) = request.user.filter(|_| self.summary.has_opaque_users) {
            let trained = &self.served.log.likes.pairs;
            parts.by_item.retain(|&(other, _)| !trained.contains(user, other));
            parts.own = parts.score - parts.by_item.iter().map(|(_, score)| score).sum::<f32>();
        }

        let scores = scorer.scores(&request.subject());
        let scored = |item: u32| Scored { item, score: scores[item as usize] };
        let is_listed = |other: &u32| request.hidden.binary_search(other).is_err();
        let ahead = (0..scores.len() as u32).filter(|&other| Scored::best_first(&scored(other), &scored(item)).is_lt());
        let rank = is_listed(&item).then(|| 1 + ahead.filter(is_listed).count());

        let contribution = |&(other, score): &(u32, f32)| Contribution {
            item: self.items().name(other).into(),
            title: self.title(other).into(),
            score,
        };
        let mut contributions: Vec<_> = parts.by_item.iter().map(contribution).collect();
        contributions.sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(Explanation {
            user: person.user.unwrap_or_default().trim().into(),
            item: self.items().name(item).into(),
            title: self.title(item).into(),
            score: parts.score,
            rank,
            own: parts.own,
            contributions,
            kinds: parts.by_kind.iter().map(|&(kind, score)| KindShare { kind, score }).collect(),
            facts: self.facts_used(item, &parts.by_fact, &past),
            skipped,
        })
    }

    /// The facts of `item` that are `scored` or attended to, and how many of the `past` items share each.
    pub(crate) fn facts_used(&self, item: u32, scored: &[(Fact, f32)], past: &[u32]) -> Vec<FactUse> {
        let graph = &self.names.graph;
        let attended = self.attention.facts.get(item as usize).map_or(&[][..], Vec::as_slice);
        let mut facts: Vec<_> = scored.iter().chain(attended).map(|&(fact, _)| fact).collect();
        facts.sort_unstable();
        facts.dedup();
        let share = |all: &[(Fact, f32)], fact| all.iter().find(|(own, _)| *own == fact).map_or(0.0, |it| it.1);
        let has = |other: u32, Fact { relation, inverse, node }| {
            let (head, tail) = if inverse { (node, other) } else { (other, node) };
            graph.triples.binary_search(&Triple { head, relation, tail }).is_ok()
        };
        let described = |fact: Fact| FactUse {
            relation: graph.relations.name(fact.relation).into(),
            inverse: fact.inverse,
            entity: graph.node_name(self.items(), fact.relation, fact.node).into(),
            score: share(scored, fact),
            attention: share(attended, fact),
            shared_with: past.iter().filter(|&&other| has(other, fact)).count(),
        };
        let mut facts: Vec<_> = facts.into_iter().map(described).collect();
        facts.sort_by(|a, b| b.score.total_cmp(&a.score).then(b.attention.total_cmp(&a.attention)));
        facts
    }
}
