//! What each kind of term and each relation contributes, for the report.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::items::Trait;
use super::term::{Group, Path, Term};
use super::{Fitter, Weights};
use crate::score::{Scored, Vectors};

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

        let lists = self.lists(&regression, &regression.point(weights, None));
        let recall = self.recall(&lists);
        let contribution = |subset: Subset| {
            let mut rest = weights.clone();
            for term in regression.terms {
                if has_term(subset, term) {
                    rest.0.insert(term.name.clone(), 0.0);
                }
                for &which in regression.traits.iter().filter(|&&which| subset.has_trait(which)) {
                    rest.0.insert(term.group.gain_name(which), 0.0);
                }
            }
            let point = regression.point(&rest, None);
            let share = |(at, list): (usize, &Vec<Scored>)| {
                let scores = regression.scores(at, &point);
                let whole: f32 = list.iter().map(|entry| entry.score).sum();
                let left: f32 = list.iter().map(|entry| scores[entry.item as usize]).sum();
                [f64::from(whole - left), f64::from(whole)]
            };
            let shares: Vec<_> = lists.par_iter().enumerate().map(share).collect();
            let [own, whole] = [0, 1].map(|at| shares.iter().map(|share| share[at]).sum::<f64>());
            let (kind, relation, evidence) = match subset {
                Subset::Kind(kind) => (kind, None, None),
                Subset::Recent => ("recent", None, None),
                Subset::Trend => ("trend", None, None),
                Subset::Evidence(events) => ("evidence", None, Some(events as usize - 1)),
                Subset::Class(class) => ("relation", self.relations[class], None),
            };
            let share = if whole > 0.0 { own / whole } else { 0.0 };
            let gain = recall - self.recall(&self.lists(&regression, &point));
            Contribution { kind: kind.into(), relation, evidence, share, gain }
        };
        subsets.into_iter().map(contribution).collect()
    }
}
