//! Why an item has its score.
//!
//! A user's final vector is their own learned vector's share plus one message from each of their items, so the score
//! splits exactly into those terms.

use serde::Serialize;

use super::Run;
use crate::Result;
use crate::rank::dot;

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

/// A fact that the aggregator used for an item.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AttendedFact {
    /// The relation.
    pub relation: String,
    /// Whether the item is the triple's tail.
    pub inverse: bool,
    /// The triple's other end.
    pub entity: String,
    /// Its share of the attention.
    pub attention: f32,
    /// How many of the user's past items have the same fact.
    pub shared_with: usize,
}

/// A score, taken apart.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Explanation {
    /// The user's id.
    pub user: String,
    /// The item's id.
    pub item: String,
    /// The item's title, or nothing.
    pub title: String,
    /// The score: `own` plus every contribution.
    pub score: f32,
    /// The part from the user's own learned vector.
    pub own: f32,
    /// The parts from the items that the model saw the user with, largest first.
    pub contributions: Vec<Contribution>,
    /// The item's facts, most attended first; none if the model uses no knowledge graph.
    pub facts: Vec<AttendedFact>,
}

impl Run {
    /// Takes this user's score for this item apart.
    pub fn explain(&self, user: &str, item: &str) -> Result<Explanation> {
        let (user, item) = (self.user(user)?, self.item(item)?);
        let served = &self.served;
        let target = served.vectors.row(self.users().len() + item as usize);
        let score = dot(served.vectors.row(user as usize), target);

        let past: Vec<u32> =
            self.summary.served_on.parts(&self.split).flat_map(|pairs| pairs.of(user)).copied().collect();
        let contribution = |&other: &u32| Contribution {
            item: self.items().name(other).into(),
            title: self.title(other).into(),
            score: dot(served.messages.row(other as usize), target) / (past.len() as f32).sqrt(),
        };
        let mut contributions: Vec<_> = past.iter().map(contribution).collect();
        contributions.sort_by(|a, b| b.score.total_cmp(&a.score));
        let own = score - contributions.iter().map(|part| part.score).sum::<f32>();

        let (user, title, facts) =
            (self.users().name(user).into(), self.title(item).into(), self.attended(item, &past));
        Ok(Explanation { user, item: self.items().name(item).into(), title, score, own, contributions, facts })
    }

    pub(super) fn title(&self, item: u32) -> &str {
        self.names.titles.get(item as usize).map_or("", String::as_str)
    }

    /// An item's facts, most attended first, and how many of `others` share each.
    pub(super) fn attended(&self, item: u32, others: &[u32]) -> Vec<AttendedFact> {
        let facts_of = |item: u32| self.served.facts.get(item as usize).into_iter().flatten();
        let facts = facts_of(item).map(|&(fact, attention)| AttendedFact {
            relation: self.names.graph.relations.name(fact.relation).into(),
            inverse: fact.inverse,
            entity: self.names.graph.node_name(self.items(), fact.relation, fact.node).into(),
            attention,
            shared_with: others.iter().filter(|&&other| facts_of(other).any(|(own, _)| *own == fact)).count(),
        });
        let mut facts: Vec<_> = facts.collect();
        facts.sort_by(|a, b| b.attention.total_cmp(&a.attention));
        facts
    }
}
