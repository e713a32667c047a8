//! What each kind of term and each relation contributes, for the report.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::features::Sample;
use super::items::Trait;
use super::term::{Group, Path, Term};
use super::{Fitter, Weights};
use crate::score::Vectors;

/// What some terms do for the lists of held-out users.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contribution {
    /// `likes`, `events`, `repeat`, `facts`, `spectrum`, `popular` and `learned` divide the score between them. `recent`,
    /// `trend`, `evidence` and `relation` are parts of those.
    pub kind: String,
    /// For the kind `relation`, which one. Only the largest relations are listed.
    pub relation: Option<u32>,
    /// For the kind `evidence`, its index in the log's evidence.
    pub evidence: Option<usize>,
    /// The share of the listed items' scores that goes without these terms. It can be negative.
    pub share: f64,
    /// The recall that is lost without them, while the other weights stay as they are.
    pub gain: f64,
}

/// Terms and traits to leave out together.
#[derive(Clone, Copy, PartialEq)]
enum Subset {
    Kind(&'static str),
    Recent,
    Trend,
    Evidence(u32),
    Class(usize),
}

fn kind(group: Group) -> &'static str {
    match group {
        Group::NewFacts => Group::Facts.name(),
        Group::NewPopular => Group::Popular.name(),
        _ => group.name(),
    }
}

impl Subset {
    fn has_trait(self, which: Trait) -> bool {
        match (self, which) {
            (Subset::Trend, Trait::Lift { percent, .. }) => percent > 0,
            (Subset::Evidence(own), Trait::Lift { events, .. }) => events == own,
            _ => false,
        }
    }
}

impl Fitter {
    /// What each kind of term, each kind of evidence and each large relation contributes under these weights.
    pub fn contributions(&self, weights: &Weights, learned: Option<&Vectors>) -> Vec<Contribution> {
        let regression = self.regression(learned);
        let has_term = |subset: Subset, term: &Term| match (subset, term.path) {
            (Subset::Kind(own), _) => kind(term.group) == own,
            (Subset::Class(own), Path::Facts { class, .. }) => class == Some(own),
            (_, Path::Count { lift: Some(lift), .. }) => subset.has_trait(regression.traits[lift]),
            (Subset::Recent, _) => self.lenses[term.lens].span > 0,
            (Subset::Evidence(own), _) => self.lenses[term.lens].events == own,
            _ => false,
        };
        let mut subsets = Vec::new();
        for subset in regression.terms.iter().map(|term| Subset::Kind(kind(term.group))) {
            subsets.extend((!subsets.contains(&subset)).then_some(subset));
        }
        subsets.extend([Subset::Recent, Subset::Trend]);
        subsets.extend((1..=self.lenses[self.lenses.len() - 1].events).map(Subset::Evidence));
        subsets.extend((0..self.relations.len()).filter(|&class| self.relations[class].is_some()).map(Subset::Class));
        subsets.retain(|&subset| regression.terms.iter().any(|term| has_term(subset, term)));

        let without = |&subset: &Subset| {
            let mut rest = weights.clone();
            for term in regression.terms {
                if has_term(subset, term) {
                    rest.0.insert(term.name.clone(), 0.0);
                }
                for &which in regression.traits.iter().filter(|&&which| subset.has_trait(which)) {
                    rest.0.insert(term.group.gain_name(which), 0.0);
                }
            }
            regression.point(&rest, None)
        };
        let (point, others) = (regression.point(weights, None), subsets.iter().map(without).collect::<Vec<_>>());
        let outcomes = |(at, sample): (usize, &Sample)| -> Vec<Outcome> {
            let scores = regression.scores(at, &point, &others);
            let mut list: Vec<_> = (0..sample.items.len()).filter(|&at| sample.real[at]).collect();
            if list.len() > self.k {
                list.select_nth_unstable_by(self.k, |&a, &b| scores[0][b].total_cmp(&scores[0][a]));
                list.truncate(self.k);
            }
            let outcome = |scores: &Vec<f32>| Outcome {
                listed: list.iter().map(|&at| f64::from(scores[at])).sum(),
                recall: sample.recall(scores, self.k),
            };
            scores.iter().map(outcome).collect()
        };
        let mut totals = vec![Outcome::default(); 1 + subsets.len()];
        for outcomes in self.samples.par_iter().enumerate().map(outcomes).collect::<Vec<_>>() {
            for (total, outcome) in totals.iter_mut().zip(outcomes) {
                total.listed += outcome.listed;
                total.recall += outcome.recall;
            }
        }

        let whole = totals[0];
        let contribution = |(subset, rest): (Subset, &Outcome)| {
            let (kind, relation, evidence) = match subset {
                Subset::Kind(kind) => (kind, None, None),
                Subset::Recent => ("recent", None, None),
                Subset::Trend => ("trend", None, None),
                Subset::Evidence(events) => ("evidence", None, Some(events as usize - 1)),
                Subset::Class(class) => ("relation", self.relations[class], None),
            };
            let share = if whole.listed > 0.0 { 1.0 - rest.listed / whole.listed } else { 0.0 };
            let gain = (whole.recall - rest.recall) / self.users as f64;
            Contribution { kind: kind.into(), relation, evidence, share, gain }
        };
        subsets.into_iter().zip(&totals[1..]).map(contribution).collect()
    }
}

/// How some weights do.
#[derive(Clone, Copy, Default)]
struct Outcome {
    /// The sum of their scores for the items that the whole weights list.
    listed: f64,
    /// The sum of the recalls of their own lists.
    recall: f64,
}
