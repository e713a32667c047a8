//! The list of terms. Each is `Σ_j lens_j · d_j^-b · path(j, i)` over the items j of a history.

use super::Terms;
use super::items::Trait;
use super::neighbours::{LAYER_NAMES, LAYERS, LEADING};
use crate::score::Way;

/// How many bands the spectrum is cut into. Each after the second is twice as wide as the one before.
pub(super) const BANDS: usize = 5;
/// The values of 4b for the spectrum, whose rows already hold the root of the degree.
pub(super) const SPECTRUM_SOURCES: [usize; 2] = [3, 4];
/// The value of 4b with which an item adds to a history's mass.
pub(super) const MASS_SOURCE: usize = 1;

/// Terms that share a gain for each item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Group {
    Likes,
    Events,
    Repeat,
    Facts,
    Popular,
    Spectrum,
    NewFacts,
    NewPopular,
    Learned,
}

impl Group {
    pub fn name(self) -> &'static str {
        ["likes", "events", "repeat", "facts", "popular", "spectrum", "new facts", "new popular", "learned"]
            [self as usize]
    }

    pub fn of_way(way: Way) -> Group {
        [Group::Likes, Group::Events, Group::Repeat, Group::Facts, Group::NewFacts][way as usize]
    }

    /// Whether it scores items that are, or are not, `new`.
    pub fn scores(self, new: bool) -> bool {
        self == Group::Spectrum || new == matches!(self, Group::NewFacts | Group::NewPopular)
    }

    /// The name of the weight of a trait in its gain.
    pub fn gain_name(self, which: Trait) -> String {
        format!("{}, gain by {}", self.name(), which.name())
    }
}

/// The paths that a term sums.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Path {
    /// One layer of the neighbours.
    Layer(usize),
    /// From an item to itself.
    Stay,
    /// The facts of one class of relations or of all, by one of their two rarities.
    Facts { class: Option<usize>, rarity: usize },
    /// One band of the spectrum, or all.
    Band(Option<usize>),
    /// A power of an item's count: its likes times the trait at `lift`. It is `constant`, or grows with the history.
    Count { lift: Option<usize>, power: f32, constant: bool },
    /// The learned score, scaled to this measure of the history.
    Size(usize),
}

#[derive(Clone, Debug)]
pub(super) struct Term {
    pub group: Group,
    /// An index into the lenses.
    pub lens: usize,
    /// 4b: an index into an item's powers.
    pub source: usize,
    pub path: Path,
    /// The key of its weight. It stays the same when the data grows.
    pub name: String,
    /// For a relation's term, the key of the weight that it had if it was then one of the other relations.
    pub former_name: Option<String>,
}

impl Terms {
    /// Every term that this data has, group by group. Under the first lens, the plain likes, a group has several terms.
    /// Under each other lens it has one.
    pub(super) fn listed(&self) -> Vec<Term> {
        let mut list = Vec::new();
        let mut add = |group, lens, source, path| list.push(self.term(group, lens, source, path));
        let other_lenses = 1..self.lenses.len();

        for group in [Group::Likes].into_iter().chain(self.events.is_some().then_some(Group::Events)) {
            for source in [2, 4] {
                (0..LAYERS).for_each(|layer| add(group, 0, source, Path::Layer(layer)));
            }
            other_lenses.clone().for_each(|lens| add(group, lens, 4, Path::Layer(LEADING)));
        }
        for lens in other_lenses.clone().filter(|&lens| self.lenses[lens].events > 0) {
            add(Group::Repeat, lens, 0, Path::Stay);
        }
        for source in SPECTRUM_SOURCES {
            (0..BANDS).for_each(|band| add(Group::Spectrum, 0, source, Path::Band(Some(band))));
        }
        other_lenses.clone().for_each(|lens| add(Group::Spectrum, lens, SPECTRUM_SOURCES[1], Path::Band(None)));

        let has_facts = !self.facts.keys.is_empty();
        for group in [Group::Facts, Group::NewFacts].into_iter().filter(|_| has_facts) {
            for (source, rarity) in [(2, 0), (0, 1)] {
                let classes = 0..self.facts.classes.len();
                classes.for_each(|class| add(group, 0, source, Path::Facts { class: Some(class), rarity }));
            }
            other_lenses.clone().for_each(|lens| add(group, lens, 0, Path::Facts { class: None, rarity: 1 }));
        }
        for constant in [false, true] {
            let count = |lift, power| Path::Count { lift, power, constant };
            add(Group::Popular, 0, MASS_SOURCE, count(None, 0.5));
            for lift in (2..self.trait_list.len()).filter(|_| !constant) {
                [0.5, 1.0].into_iter().for_each(|power| add(Group::Popular, 0, MASS_SOURCE, count(Some(lift), power)));
            }
            if has_facts {
                add(Group::NewPopular, 0, MASS_SOURCE, count(None, 0.5));
            }
        }
        (0..3).for_each(|size| add(Group::Learned, 0, 0, Path::Size(size)));
        list.sort_by_key(|term| term.group);
        list
    }

    fn term(&self, group: Group, lens: usize, source: usize, path: Path) -> Term {
        let facts = |relations: &str, rarity: usize| format!("a={}, {relations}", (rarity + 1) as f32 / 2.0);
        let mut former = None;
        let what = match path {
            Path::Layer(layer) => LAYER_NAMES[layer].into(),
            Path::Stay => "itself".into(),
            Path::Facts { class: None, rarity } => facts("all relations", rarity),
            Path::Facts { class: Some(class), rarity } => {
                let other = former.insert(facts("other relations", rarity));
                let own =
                    self.facts.classes[class].as_ref().map(|(_, name)| facts(&format!("relation {name}"), rarity));
                own.unwrap_or(other.clone())
            }
            Path::Band(band) => band.map_or("all bands".into(), |band| format!("band {band}")),
            Path::Count { lift, power, constant } => {
                let count = self.trait_list[lift.unwrap_or(0)].name();
                format!("{count} to {power}, {}", if constant { "constant" } else { "by mass" })
            }
            Path::Size(size) => format!("size {size}"),
        };
        let seen = self.lenses[lens];
        let name =
            |what| format!("{}, lens {}:{}, b={}, {what}", group.name(), seen.events, seen.span, source as f32 / 4.0);
        Term { group, lens, source, path, name: name(what), former_name: former.map(name) }
    }

    /// The columns of a band of the spectrum, or of all.
    pub(super) fn band(&self, band: Option<usize>) -> std::ops::Range<usize> {
        let edge = |band: usize| if band == 0 { 0 } else { self.rank >> (BANDS - band) };
        band.map_or(0..self.rank, |band| edge(band)..edge(band + 1))
    }
}

/// [`Path::Count`] for an item with these traits.
pub(super) fn count(traits: &[f32], lift: Option<usize>, power: f32) -> f32 {
    (power * (traits[0] + lift.map_or(0.0, |lift| traits[lift]))).exp()
}
