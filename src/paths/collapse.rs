//! From weighted terms to a scorer: the terms of each group become one sparse matrix or one table.

use rayon::prelude::*;

use super::items::Trait;
use super::neighbours::{LAYERS, LEADING};
use super::term::{Group, MASS_SOURCE, Path, SPECTRUM_SOURCES, Term, count};
use super::{Terms, Weights};
use crate::Tensor;
use crate::score::{Blend, Paths, Popular, Route, Rows, Scorer, Spectrum, Vectors, Way, length, lengthened};

/// The largest exponent of a gain, which keeps scores finite whatever the weights.
pub(super) const MOST_EXPONENT: f32 = 30.0;

/// One group's terms with their weights, and its gain for each item.
struct Weighted<'a> {
    terms: Vec<(&'a Term, f32)>,
    gains: Vec<f32>,
}

impl Weighted<'_> {
    /// The terms under the first lens.
    fn plain(&self) -> impl Iterator<Item = (&Term, f32)> {
        self.terms.iter().copied().filter(|(term, _)| term.lens == 0)
    }

    /// The first layer of a route holds all the terms under the first lens. The second, if there are other lenses,
    /// holds the one term that they all have.
    fn mix(&self, lenses: usize) -> Tensor {
        let width = lenses.min(2);
        let mut values = vec![0.0; lenses * width];
        values[0] = 1.0;
        self.terms
            .iter()
            .filter(|(term, _)| term.lens > 0)
            .for_each(|(term, weight)| values[2 * term.lens + 1] = *weight);
        Tensor { width, values }
    }

    /// The source of that one term.
    fn other_source(&self) -> usize {
        self.terms.iter().find(|(term, _)| term.lens > 0).map_or(0, |(term, _)| term.source)
    }
}

impl Terms {
    /// The scorer for these weights, blended with `learned` if that is given.
    pub fn scorer(&self, weights: &Weights, learned: Option<Vectors>) -> Scorer {
        let has_new = (0..).zip(&self.new).any(|(item, &new)| new && !self.facts.of_item.of(item).is_empty());
        let route = |way: Way| {
            let group = self.weighted(Group::of_way(way), weights);
            (!group.terms.is_empty() && (way != Way::New || has_new)).then(|| match way {
                Way::Likes | Way::Events => self.through_users(way, &group),
                Way::Repeat => self.repeat(&group),
                Way::Facts | Way::New => self.through_facts(way, &group),
            })
        };
        let paths = Paths {
            lenses: self.lenses.clone(),
            routes: Way::ALL.into_iter().filter_map(route).collect(),
            facts: self.facts.keys.clone(),
            popular: self.popular(weights),
            spectrum: self.filtered(self.weighted(Group::Spectrum, weights)),
            blend: learned.as_ref().map(|vectors| self.blend(self.weighted(Group::Learned, weights), vectors)),
        };
        Scorer::new(Some(paths), learned)
    }

    fn weighted(&self, group: Group, weights: &Weights) -> Weighted<'_> {
        let terms = self.list.iter().filter(|term| term.group == group).map(|term| (term, weights.of(term))).collect();
        let exponents = weights.exponents(group, &self.trait_list);
        let gain = |(item, &new): (usize, &bool)| {
            let known = !new || !self.facts.of_item.of(item as u32).is_empty();
            let exponent: f32 = self.traits.row(item).iter().zip(&exponents).map(|(value, by)| value * by).sum();
            if known && group.scores(new) { exponent.clamp(-MOST_EXPONENT, MOST_EXPONENT).exp() } else { 0.0 }
        };
        Weighted { terms, gains: self.new.iter().enumerate().map(gain).collect() }
    }

    fn through_users(&self, way: Way, group: &Weighted) -> Route {
        let (rows, powers) = (&self.neighbours(Group::of_way(way)).rows, self.powers(Group::of_way(way)));
        let mix = group.mix(self.lenses.len());
        let other_source = group.other_source();
        let mut values = vec![0.0; rows.columns.len() * mix.width];
        let mut rest = &mut values[..];
        let by_row: Vec<_> =
            (0..rows.rows()).flat_map(|j| rest.split_off_mut(..rows.span(j).len() * mix.width)).collect();
        by_row.into_par_iter().enumerate().for_each(|(item, values)| {
            let mut shares = [0.0; LAYERS];
            for (term, weight) in group.plain() {
                if let Path::Layer(layer) = term.path {
                    shares[layer] += weight * powers[item][term.source];
                }
            }
            for (values, (other, layers)) in values.chunks_exact_mut(mix.width).zip(rows.row(item)) {
                let gain = group.gains[other as usize];
                values[0] = gain * shares.iter().zip(layers).map(|(share, value)| share * value).sum::<f32>();
                if let Some(value) = values.get_mut(1) {
                    *value = gain * powers[item][other_source] * layers[LEADING];
                }
            }
        });
        let values = Tensor { width: mix.width, values };
        let out = Rows { offsets: rows.offsets.clone(), columns: rows.columns.clone(), values };
        Route { way, mix, out, back: None }
    }

    fn repeat(&self, group: &Weighted) -> Route {
        let mut mix = Tensor { width: 1, values: vec![0.0; self.lenses.len()] };
        group.terms.iter().for_each(|(term, weight)| mix.values[term.lens] = *weight);
        let items = self.items() as u32;
        let values = Tensor { width: 1, values: group.gains.clone() };
        let out = Rows { offsets: (0..=items).collect(), columns: (0..items).collect(), values };
        Route { way: Way::Repeat, mix, out, back: None }
    }

    fn through_facts(&self, way: Way, group: &Weighted) -> Route {
        let (facts, powers) = (&self.facts, self.powers(Group::Facts));
        let mut back = Rows::new(1);
        for fact in 0..facts.keys.len() as u32 {
            for &item in facts.holders.of(fact).iter().filter(|&&item| group.gains[item as usize] > 0.0) {
                back.push(item, &[group.gains[item as usize] * facts.scales[item as usize]]);
            }
            back.end_row();
        }

        let mut by_class = vec![Vec::new(); facts.classes.len()];
        for (term, weight) in group.plain() {
            if let Path::Facts { class: Some(class), rarity } = term.path {
                by_class[class].push((weight, term.source, rarity));
            }
        }
        let mix = group.mix(self.lenses.len());
        let other_source = group.other_source();
        let mut out = Rows::new(mix.width);
        for (item, (powers, scale)) in (0..).zip(powers.iter().zip(&facts.scales)) {
            for &fact in facts.of_item.of(item).iter().filter(|&&fact| !back.span(fact as usize).is_empty()) {
                let rarities = facts.rarities[fact as usize];
                let terms = by_class[usize::from(facts.class_of[fact as usize])].iter();
                let plain: f32 =
                    terms.map(|&(weight, source, rarity)| weight * powers[source] * rarities[rarity]).sum();
                out.push(fact, &[scale * plain, scale * powers[other_source] * rarities[1]][..mix.width]);
            }
            out.end_row();
        }
        Route { way, mix, out, back: Some(back) }
    }

    fn popular(&self, weights: &Weights) -> Popular {
        let mut by_mass = vec![0.0; self.items()];
        let mut constants = by_mass.clone();
        for group in [Group::Popular, Group::NewPopular].map(|group| self.weighted(group, weights)) {
            for (term, weight) in group.terms {
                let Path::Count { lift, power, constant } = term.path else { continue };
                let column = if constant { &mut constants } else { &mut by_mass };
                for (item, (score, gain)) in column.iter_mut().zip(&group.gains).enumerate() {
                    *score += weight * gain * count(self.traits.row(item), lift, power);
                }
            }
        }
        let lately = self.trait_list.iter().position(|&which| which == Trait::TRENDING);
        let liked = |(item, &new): (usize, &bool)| if new { 0.0 } else { count(self.traits.row(item), lately, 1.0) };
        let mut strangers: Vec<f32> = self.new.iter().enumerate().map(liked).collect();
        let most = strangers.iter().copied().fold(1.0, f32::max);
        strangers.iter_mut().for_each(|score| *score /= most);
        let masses = self.powers(Group::Popular).iter().map(|powers| powers[MASS_SOURCE]).collect();
        Popular { masses, by_mass, constant: constants, strangers }
    }

    fn filtered(&self, group: Weighted) -> Spectrum {
        let (width, sources) = (self.spectrum.width, SPECTRUM_SOURCES.len());
        let mut filters = Tensor { width, values: vec![0.0; self.lenses.len() * sources * width] };
        for (term, weight) in group.terms {
            let Path::Band(band) = term.path else { continue };
            let row = term.lens * sources + SPECTRUM_SOURCES.partition_point(|&source| source < term.source);
            filters.values[row * width..][self.band(band)].fill(weight);
        }
        let powers = self.powers(Group::Spectrum).iter();
        let values = powers.flat_map(|powers| SPECTRUM_SOURCES.map(|source| powers[source])).collect();
        Spectrum {
            table: self.spectrum.clone(),
            gains: group.gains,
            sources: Tensor { width: sources, values },
            filters,
        }
    }

    fn blend(&self, group: Weighted, vectors: &Vectors) -> Blend {
        let unit = unit_of(vectors);
        let gains = group.gains.iter().map(|gain| gain * unit).collect();
        Blend { gains, strengths: self.strengths.clone(), weights: std::array::from_fn(|size| group.terms[size].1) }
    }
}

/// The factor that gives learned items' vectors a mean length of 1.
pub(super) fn unit_of(vectors: &Vectors) -> f32 {
    let rows = vectors.items.rows();
    let total: f64 = (0..rows).map(|item| f64::from(length(vectors.items.row(item)))).sum();
    lengthened(rows as f32, total as f32)
}
