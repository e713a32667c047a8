//! The weights of the terms, and their values when nothing is fitted.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Terms;
use super::items::Trait;
use super::neighbours::LEADING;
use super::term::{Group, Path, SPECTRUM_SOURCES, Term};
use crate::data::History;
use crate::score::Subject;

/// How long each kind's vector of scores is under fixed weights, where that of the likes is 1.
const FACTS: f64 = 0.15;
const SPECTRUM: f64 = 0.9;
const TREND: f64 = 0.5;
/// The fixed weight of each band of the spectrum against the one before.
const FADING: f64 = 0.62;
/// The fixed weight of a learned cosine, against the length of the likes' vector of scores.
const LEARNED: f64 = 0.5;

/// A weight for each term, and for each trait in each group's gain. They are keyed by names that stay valid on more
/// data. A name that is missing has a weight of 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Weights(pub BTreeMap<String, f64>);

impl Weights {
    /// Weights that do fairly well on any data. Each kind of term gets a set share of a typical user's scores.
    pub fn fixed(terms: &Terms) -> Weights {
        let timed = terms.trait_list.contains(&Trait::TRENDING);
        let mut weights = Weights::default();
        for term in &terms.list {
            weights.0.insert(term.name.clone(), within_group(terms, term, timed));
            for &which in &terms.trait_list {
                let exponent = match (term.group, which) {
                    (Group::Facts | Group::NewFacts, Trait::Degree) => 0.25,
                    (Group::Spectrum, Trait::Degree) => -0.1,
                    (Group::Spectrum, Trait::New) => -0.7,
                    (Group::Popular | Group::Repeat, _) => 0.0,
                    (_, Trait::Lift { events: 0, .. }) => 0.15,
                    _ => 0.0,
                };
                weights.0.insert(term.group.gain_name(which), exponent);
            }
        }

        let scorer = terms.scorer(&weights, None);
        let lengths = |history: &History| -> Vec<(&str, f64)> {
            let length = |(kind, mut scores): (_, Vec<f32>)| {
                history.likes.iter().for_each(|like| scores[like.item as usize] = 0.0);
                let squares: f64 = scores.iter().map(|&score| f64::from(score).powi(2)).sum();
                (kind, (squares / history.likes.len() as f64).sqrt())
            };
            scorer.scores_by_kind(&Subject { user: None, history }).into_iter().map(length).collect()
        };
        let lengths: Vec<_> = terms.sample.par_iter().flat_map_iter(lengths).collect();
        let scale = |kind: &str, share: f64| {
            let total: f64 = lengths.iter().filter(|length| length.0 == kind).map(|length| length.1).sum();
            if total > 1e-9 { share * terms.sample.len() as f64 / total } else { share }
        };

        for term in &terms.list {
            let factor = match term.group {
                Group::Likes => scale("likes", 1.0),
                Group::Events => scale("events", 0.7),
                Group::Repeat => 0.2,
                Group::Facts | Group::NewFacts => scale("facts", FACTS),
                Group::Spectrum => scale("spectrum", SPECTRUM),
                Group::Popular | Group::NewPopular => scale("popular", if timed { TREND } else { 0.02 }),
                Group::Learned => scale("likes", LEARNED),
            };
            weights.0.entry(term.name.clone()).and_modify(|weight| *weight *= factor);
        }
        weights
    }

    /// These weights, with fixed ones for the terms that the data has gained since, such as a new kind of event.
    pub fn completed(&self, terms: &Terms) -> Weights {
        if terms.list.iter().all(|term| term.group == Group::Learned || self.fitted(term).is_some()) {
            return self.clone();
        }
        let mut all = Weights::fixed(terms);
        all.0.extend(self.0.clone());
        all.0.extend(terms.list.iter().filter_map(|term| Some((term.name.clone(), self.fitted(term)?))));
        all
    }

    fn fitted(&self, term: &Term) -> Option<f64> {
        self.0.get(&term.name).or_else(|| self.0.get(term.former_name.as_ref()?)).copied()
    }

    pub(super) fn of(&self, term: &Term) -> f32 {
        self.fitted(term).map_or(0.0, |weight| weight as f32)
    }

    /// The weight of each of the traits in a group's gain.
    pub(super) fn exponents(&self, group: Group, traits: &[Trait]) -> Vec<f32> {
        traits.iter().map(|&which| self.0.get(&group.gain_name(which)).map_or(0.0, |&weight| weight as f32)).collect()
    }
}

/// A term's fixed weight against the others of its group.
fn within_group(terms: &Terms, term: &Term, timed: bool) -> f64 {
    match term.path {
        Path::Layer(LEADING) if term.lens > 0 || term.source == 2 => 1.0,

        Path::Stay => 1.0,
        Path::Facts { rarity: 1, .. } => 1.0,
        Path::Band(band) if term.source == SPECTRUM_SOURCES[1] => FADING.powi(band.unwrap_or(3) as i32),
        Path::Count { lift: None, constant: false, .. } if !timed => 1.0,
        Path::Count { lift: Some(lift), power: 1.0, .. } => f64::from(terms.trait_list[lift] == Trait::TRENDING),
        Path::Size(1) => 1.0,
        _ => 0.0,
    }
}
