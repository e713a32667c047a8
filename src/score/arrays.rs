//! A scorer as named arrays, to store it or to hand it to other programs. docs/paths.md lists them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::{Blend, Lens, Paths, Popular, Reading, Route, Rows, Scorer, Spectrum, Subject, Vectors, Way};
use crate::Tensor;
use crate::data::{Fact, Log};

/// A row-major matrix.
#[derive(Clone, Debug, PartialEq)]
pub enum Array<'a> {
    /// Of floats.
    Real {
        /// Values in a row.
        width: usize,
        /// The rows, one after another.
        values: Cow<'a, [f32]>,
    },
    /// Of indices or counts.
    Whole {
        /// Values in a row.
        width: usize,
        /// The rows, one after another.
        values: Cow<'a, [u32]>,
    },
}

/// An array and its name.
pub type NamedArray<'a> = (String, Array<'a>);

fn real<'a>(name: &str, width: usize, values: impl Into<Cow<'a, [f32]>>) -> NamedArray<'a> {
    (name.into(), Array::Real { width, values: values.into() })
}

fn whole<'a>(name: &str, width: usize, values: impl Into<Cow<'a, [u32]>>) -> NamedArray<'a> {
    (name.into(), Array::Whole { width, values: values.into() })
}

fn table<'a>(name: &str, tensor: &'a Tensor) -> NamedArray<'a> {
    real(name, tensor.width, &tensor.values)
}

fn route_arrays(route: &Route) -> Vec<NamedArray<'_>> {
    let name = route.way.name();
    let mut arrays = vec![table(&format!("{name}.mix"), &route.mix)];
    for (step, rows) in [("out", &route.out)].into_iter().chain(route.back.iter().map(|back| ("back", back))) {
        arrays.push(whole(&format!("{name}.{step}.offsets"), 1, &rows.offsets));
        arrays.push(whole(&format!("{name}.{step}.columns"), 1, &rows.columns));
        arrays.push(table(&format!("{name}.{step}.values"), &rows.values));
    }
    arrays
}

impl Scorer {
    /// All that [`from_arrays`](Self::from_arrays) needs.
    pub fn arrays(&self) -> Vec<NamedArray<'_>> {
        let mut arrays = Vec::new();
        if let Some(Paths { lenses, routes, facts, popular, spectrum, .. }) = &self.paths {
            let lenses: Vec<_> = lenses.iter().flat_map(|lens| [lens.events, lens.span]).collect();
            let facts: Vec<_> = facts.iter().flat_map(|fact| [fact.relation, fact.inverse.into(), fact.node]).collect();
            arrays.extend([
                whole("lenses", 2, lenses),
                whole("fact_keys", 3, facts),
                real("popular.masses", 1, &popular.masses),
                real("popular.by_mass", 1, &popular.by_mass),
                real("popular.constant", 1, &popular.constant),
                real("popular.strangers", 1, &popular.strangers),
                table("spectrum.table", &spectrum.table),
                real("spectrum.gains", 1, &spectrum.gains),
                table("spectrum.sources", &spectrum.sources),
                table("spectrum.filters", &spectrum.filters),
            ]);
            arrays.extend(routes.iter().flat_map(route_arrays));
        }
        if let Some(Vectors { users, items, messages }) = &self.learned {
            arrays.extend([
                table("learned.users", users),
                table("learned.items", items),
                table("learned.messages", messages),
            ]);
        }
        if let Some(Blend { gains, strengths, weights }) = self.blend() {
            arrays.extend([
                real("blend.gains", 1, gains),
                real("blend.strengths", 1, strengths),
                real("blend.weights", 1, weights),
            ]);
        }
        arrays
    }

    /// The scorer that gave these [`arrays`](Self::arrays). `None` if one is missing or left over, has the wrong shape,
    /// or holds an index out of range or a value that is not finite.
    pub fn from_arrays(arrays: BTreeMap<String, Array<'static>>) -> Option<Scorer> {
        let mut store = Store(arrays);
        let learned = if store.has("learned.items") { Some(store.vectors()?) } else { None };
        let paths = if store.has("lenses") { Some(store.paths(learned.is_some())?) } else { None };
        (store.0.is_empty() && (paths.is_some() || learned.is_some())).then(|| Scorer::new(paths, learned))
    }

    /// Arrays from which a few lines of SciPy recompute the scores of every user in `log`.
    pub fn exported(&self, log: &Log) -> Vec<NamedArray<'_>> {
        // The learned vector of a user with no likes was never trained, so it is left out.
        let trained = |user| Some(user).filter(|&user| !log.likes.pairs.of(user).is_empty());
        let probe = |user| self.probe(&Subject { user: trained(user), history: &log.history(user) });
        let probes: Vec<_> = (0..log.likes.pairs.users() as u32).into_par_iter().map(probe).collect();
        let users = Vec::from_iter(probes.iter().map(|probe| &probe.vector[..])).concat();
        let items = match self.item_vectors() {
            Cow::Borrowed(tensor) => Cow::Borrowed(&tensor.values[..]),
            Cow::Owned(tensor) => Cow::Owned(tensor.values),
        };
        let mut arrays = vec![real("users", self.width(), users), real("items", self.width(), items)];
        let Some(paths) = &self.paths else { return arrays };

        let mut histories = Rows::new(paths.lenses.len());
        for Reading { items, weights } in probes.iter().map(|probe| &probe.reading) {
            histories.columns.extend(items);
            histories.values.values.extend(weights);
            histories.end_row();
        }
        let by_item = (0..self.items()).flat_map(|item| paths.popular.columns().map(|column| column[item]));
        arrays.extend([
            real("user_popularity", 3, probes.iter().flat_map(|probe| probe.popular).collect::<Vec<_>>()),
            real("item_popularity", 3, by_item.collect::<Vec<_>>()),
            whole("history.offsets", 1, histories.offsets),
            whole("history.columns", 1, histories.columns),
            real("history.values", paths.lenses.len(), histories.values.values),
        ]);
        arrays.extend(paths.routes.iter().flat_map(route_arrays));
        arrays
    }
}

/// The arrays that have not been taken yet.
struct Store(BTreeMap<String, Array<'static>>);

impl Store {
    fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    fn whole(&mut self, name: &str, wanted_width: usize) -> Option<Vec<u32>> {
        let Array::Whole { width, values } = self.0.remove(name)? else { return None };
        (width == wanted_width && values.len().is_multiple_of(width)).then(|| values.into_owned())
    }

    fn tensor(&mut self, name: &str) -> Option<Tensor> {
        let Array::Real { width, values } = self.0.remove(name)? else { return None };
        let tensor = Tensor { width, values: values.into_owned() };
        (tensor.values.len().is_multiple_of(width) && tensor.is_finite()).then_some(tensor)
    }

    fn table(&mut self, name: &str, rows: usize) -> Option<Tensor> {
        self.tensor(name).filter(|tensor| tensor.width > 0 && tensor.rows() == rows)
    }

    fn column(&mut self, name: &str, rows: usize) -> Option<Vec<f32>> {
        self.table(name, rows).filter(|tensor| tensor.width == 1).map(|tensor| tensor.values)
    }

    fn rows(&mut self, name: &str, height: usize, width: usize) -> Option<Rows> {
        let offsets = self.whole(&format!("{name}.offsets"), 1)?;
        let columns = self.whole(&format!("{name}.columns"), 1)?;
        let values = self.table(&format!("{name}.values"), columns.len())?;
        let spans_all = offsets.len() == height + 1 && offsets[0] == 0 && offsets[height] as usize == columns.len();
        let in_range =
            columns.is_empty() || (columns.iter().fold(0, |most, &column| column.max(most)) as usize) < width;
        (spans_all && offsets.is_sorted() && in_range).then_some(Rows { offsets, columns, values })
    }

    fn vectors(&mut self) -> Option<Vectors> {
        let items = self.tensor("learned.items").filter(|items| items.width > 0 && items.width.is_multiple_of(8))?;
        let mut alike = |name| self.tensor(name).filter(|other| other.width == items.width || other.values.is_empty());
        Some(Vectors { users: alike("learned.users")?, messages: alike("learned.messages")?, items })
    }

    fn route(&mut self, way: Way, lenses: usize, items: usize, facts: usize) -> Option<Route> {
        let name = way.name();
        let mix = self.table(&format!("{name}.mix"), lenses).filter(|mix| mix.width <= 2)?;
        let out = self.rows(&format!("{name}.out"), items, if way.through_facts() { facts } else { items })?;
        let back = match way.through_facts() {
            true => Some(self.rows(&format!("{name}.back"), facts, items).filter(|back| back.values.width == 1)?),
            false => None,
        };
        (out.values.width == mix.width).then_some(Route { way, mix, out, back })
    }

    fn spectrum(&mut self, lenses: usize, items: usize) -> Option<Spectrum> {
        let table = self.table("spectrum.table", items).filter(|table| table.width.is_multiple_of(8))?;
        let sources = self.table("spectrum.sources", items)?;
        let filters = self.table("spectrum.filters", lenses.checked_mul(sources.width)?)?;
        let gains = self.column("spectrum.gains", items)?;
        (filters.width == table.width).then(|| Spectrum { table: Arc::new(table), gains, sources, filters })
    }

    fn blend(&mut self, items: usize) -> Option<Blend> {
        Some(Blend {
            gains: self.column("blend.gains", items)?,
            strengths: self.column("blend.strengths", items)?,
            weights: self.column("blend.weights", 3)?.try_into().ok()?,
        })
    }

    fn paths(&mut self, blended: bool) -> Option<Paths> {
        let lenses = self.whole("lenses", 2).filter(|lenses| !lenses.is_empty())?;
        let lenses: Vec<_> = lenses.as_chunks().0.iter().map(|&[events, span]| Lens { events, span }).collect();
        let fact = |&[relation, inverse, node]: &[u32; 3]| Fact { relation, inverse: inverse != 0, node };
        let facts: Vec<_> = self.whole("fact_keys", 3)?.as_chunks().0.iter().map(fact).collect();
        let masses = self.tensor("popular.masses").filter(|masses| masses.width == 1)?.values;
        let items = masses.len();
        let popular = Popular {
            masses,
            by_mass: self.column("popular.by_mass", items)?,
            constant: self.column("popular.constant", items)?,
            strangers: self.column("popular.strangers", items)?,
        };
        let mut routes = Vec::new();
        for way in Way::ALL {
            if self.has(&format!("{}.mix", way.name())) {
                routes.push(self.route(way, lenses.len(), items, facts.len())?);
            }
        }
        let spectrum = self.spectrum(lenses.len(), items)?;
        let blend = if blended { Some(self.blend(items)?) } else { None };
        Some(Paths { lenses, routes, facts, popular, spectrum, blend })
    }
}
