//! Lists of items: for known users, for a history, and like an item.

use std::borrow::Cow;
use std::path::Path;

use rayon::prelude::*;

use super::{Run, ServedOn};
use crate::data::{Ids, Pairs, read_new_items};
use crate::gpu::{Gpu, GpuOptions, adapters};
use crate::models::{Learner, Model};
use crate::ops::{Layout, Table};
use crate::rank::{Ranking, Scored, best_on_host, dot};
use crate::{Error, Result};

/// Multiply-adds up to which the host finishes before a device could be opened.
const HOST_WORK: usize = 1 << 31;
/// Users whose lists the host holds at a time.
const HOST_USERS: usize = 4096;

/// An item in a list.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Recommendation<'a> {
    /// Its id.
    pub item: &'a str,
    /// Its title, or nothing.
    pub title: &'a str,
    /// The dot product of its vector and the user's; among similar items, the cosine.
    pub score: f32,
}

/// Items that can be listed: the run's own, or [`Run::new_items`].
#[derive(Clone)]
pub struct Catalogue<'a> {
    ids: Cow<'a, Ids>,
    titles: Cow<'a, [String]>,
    vectors: Cow<'a, [f32]>,
}

impl Catalogue<'_> {
    /// The items' ids.
    pub fn ids(&self) -> &Ids {
        &self.ids
    }

    /// Their vectors, row by row.
    pub fn vectors(&self) -> &[f32] {
        &self.vectors
    }

    /// Their titles, as [`Run::titles`].
    pub fn titles(&self) -> &[String] {
        &self.titles
    }
}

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
    /// Give the evaluated model's lists as they were scored against the test pairs, for the users who have any.
    pub test_split: bool,
    /// Rank these new items, in place of the run's own. Their scores are on a scale of their own.
    pub new_items: Option<&'a Catalogue<'a>>,
}

impl Query<'_> {
    /// The best `k` unseen items.
    pub fn top(k: usize) -> Self {
        Query { k, include_seen: false, allow: None, deny: Vec::new(), test_split: false, new_items: None }
    }

    /// For each of `ids`, whether it may be listed.
    fn allowed(&self, ids: &Ids) -> Result<Vec<bool>> {
        if self.k == 0 {
            return Err(Error::setting("k must be at least 1"));
        }
        let mut allowed = vec![self.allow.is_none(); ids.len()];
        let allow = self.allow.iter().flatten().filter_map(|id| ids.index(id.trim()));
        if self.allow.is_some() && allow.map(|item| allowed[item as usize] = true).count() == 0 {
            return Err(Error::unknown_id(format!(
                "the allow list has only unknown items; ids here look like `{}`",
                ids.name(0)
            )));
        }
        self.deny.iter().filter_map(|id| ids.index(id.trim())).for_each(|item| allowed[item as usize] = false);
        Ok(allowed)
    }
}

/// Whose lists to make.
#[derive(Clone, Copy)]
pub enum Which<'a> {
    /// Every user's.
    All,
    /// Those of the users with these ids, in this order.
    These(&'a [String]),
}

/// A query with its ids resolved.
pub(super) struct Listing<'a> {
    run: &'a Run,
    k: usize,
    ids: &'a Ids,
    titles: &'a [String],
    users: &'a [f32],
    items: &'a [f32],
    allowed: Vec<bool>,
    hidden: Vec<&'a Pairs>,
}

impl<'a> Listing<'a> {
    pub fn new(run: &'a Run, query: &Query<'a>) -> Result<Listing<'a>> {
        if query.test_split && query.new_items.is_some() {
            return Err(Error::setting("new items were not tested, so they cannot be listed with the test split"));
        }
        let vectors = if query.test_split { run.evaluated_vectors()? } else { &run.served.vectors };
        let (users, items) = vectors.values.split_at(run.users().len() * run.dim());
        let (ids, titles, items) = query
            .new_items
            .map_or((run.items(), &run.names.titles[..], items), |new| (&new.ids, &new.titles, &new.vectors));
        let known =
            if query.test_split || run.split.supplied_test { ServedOn::TrainAndValidation } else { ServedOn::All };
        let hidden = known.parts(&run.split).chain((!query.test_split).then_some(&run.disliked));
        let hidden = hidden.filter(|_| !query.include_seen && query.new_items.is_none()).collect();
        Ok(Listing { run, k: query.k, ids, titles, users, items, allowed: query.allowed(ids)?, hidden })
    }

    fn vector(&self, user: u32) -> &'a [f32] {
        &self.users[user as usize * self.run.dim()..][..self.run.dim()]
    }

    fn hidden(&self, user: u32) -> impl Iterator<Item = u32> + '_ {
        self.hidden.iter().flat_map(move |pairs| pairs.of(user)).copied()
    }

    fn best(&self, hidden: impl Iterator<Item = u32>, score: impl Fn(&[f32]) -> f32) -> Vec<Scored> {
        let mut allowed = self.allowed.clone();
        hidden.for_each(|item| allowed[item as usize] = false);
        best_on_host(self.items.chunks_exact(self.run.dim()).map(score), &allowed, self.k)
    }

    fn for_user(&self, user: u32) -> Vec<Scored> {
        self.best(self.hidden(user), |item| dot(self.vector(user), item))
    }

    fn named(&self, list: &[Scored]) -> Vec<Recommendation<'a>> {
        let title = |item: u32| self.titles.get(item as usize).map_or("", String::as_str);
        list.iter()
            .map(|&Scored { item, score }| Recommendation { item: self.ids.name(item), title: title(item), score })
            .collect()
    }

    /// Hands over each user's list in turn, ranking on `gpu` if there is one. Scores are the host's either way.
    pub fn each(
        &self,
        gpu: Option<&Gpu>,
        users: &[u32],
        mut take: impl FnMut(u32, &[Scored]) -> Result<()>,
    ) -> Result<()> {
        let mut deliver = |users: &[u32], list: &(dyn Fn(usize) -> Vec<Scored> + Sync)| {
            (0..).step_by(HOST_USERS).zip(users.chunks(HOST_USERS)).try_for_each(|(first, users)| {
                let lists: Vec<_> = (first..first + users.len()).into_par_iter().map(list).collect();
                users.iter().zip(lists).try_for_each(|(&user, list)| take(user, &list))
            })
        };
        let Some(gpu) = gpu.filter(|_| !users.is_empty()) else {
            return deliver(users, &|at| self.for_user(users[at]));
        };

        let (dim, rows) = (self.run.dim(), users.len() + self.ids.len());
        let vectors = Table::zeros("final vectors", rows, Layout::fitting(rows, dim, gpu.profile.binding));
        let hidden = (0..).zip(users).flat_map(|(at, &user)| self.hidden(user).map(move |item| (at, item)));
        let ranking = Ranking {
            vectors: &vectors,
            hidden: &Pairs::new(users.len(), hidden),
            allowed: Some(&self.allowed),
            k: self.k,
        };
        let (ranker, mut stream) = (ranking.plan(&gpu.profile).compile(gpu)?, gpu.stream()?);
        vectors.write(
            &mut stream,
            &users.iter().map(|&user| self.vector(user)).chain([self.items]).collect::<Vec<_>>().concat(),
        )?;
        ranker.run(&mut stream, |lists| {
            let users = &users[lists.users.clone()];
            deliver(users, &|at| {
                let score = |item: u32| dot(self.vector(users[at]), &self.items[item as usize * dim..][..dim]);
                let list = lists.of(lists.users.start + at).iter();
                let mut list: Vec<_> = list.map(|&Scored { item, .. }| Scored { item, score: score(item) }).collect();
                list.sort_unstable_by(Scored::best_first);
                list
            })
        })
    }
}

impl Run {
    /// One user's list. It is scored on the host, so it needs no adapter.
    pub fn recommend<'a>(&'a self, user: &str, query: &Query<'a>) -> Result<Vec<Recommendation<'a>>> {
        let listing = Listing::new(self, query)?;
        Ok(listing.named(&listing.for_user(self.user(user)?)))
    }

    /// Many users' lists, handed to `take` one at a time with the user's id. Large jobs and the test split are ranked
    /// on an adapter, if the machine has one.
    pub fn recommend_many<'a>(
        &'a self,
        which: Which,
        query: &Query<'a>,
        options: &GpuOptions,
        mut take: impl FnMut(&'a str, &[Recommendation<'a>]) -> Result<()>,
    ) -> Result<()> {
        let listing = Listing::new(self, query)?;
        let users = match which {
            Which::These(ids) => ids.iter().map(|id| self.user(id)).collect::<Result<_>>()?,
            Which::All if query.test_split => self.tested_users(),
            Which::All => (0..self.users().len() as u32).collect(),
        };
        let large = query.test_split || users.len() * listing.items.len() > HOST_WORK;
        let gpu =
            (large && (options.device.is_some() || !adapters().is_empty())).then(|| Gpu::open(options)).transpose()?;
        listing.each(gpu.as_ref(), &users, |user, list| take(self.users().name(user), &listing.named(list)))
    }

    /// The list for someone new who likes these items, without retraining.
    pub fn recommend_for_history<'a>(
        &'a self,
        history: &[impl AsRef<str>],
        query: &Query<'a>,
    ) -> Result<Vec<Recommendation<'a>>> {
        let listing = Listing::new(self, query)?;
        let mut items = history.iter().map(|id| self.item(id.as_ref())).collect::<Result<Vec<_>>>()?;
        items.sort_unstable();
        items.dedup();
        let (mut vector, scale) = (vec![0.0; self.dim()], (items.len() as f32).sqrt().recip());
        for &item in &items {
            vector
                .iter_mut()
                .zip(self.served.messages.row(item as usize))
                .for_each(|(sum, value)| *sum += scale * value);
        }
        if query.test_split || vector.iter().all(|&value| value == 0.0) {
            let needs = "a history needs the served model, with at least one layer, and an item that it was trained on";
            return Err(Error::setting(needs));
        }
        let hidden = items.into_iter().filter(|_| !listing.hidden.is_empty());
        Ok(listing.named(&listing.best(hidden, |item| dot(&vector, item))))
    }

    /// The items nearest to this one, by the cosine of their final vectors. With [`Query::new_items`], the new items
    /// nearest to a known or a new one.
    pub fn similar<'a>(&'a self, item: &str, query: &Query<'a>) -> Result<Vec<Recommendation<'a>>> {
        let (listing, dim) = (Listing::new(self, query)?, self.dim());
        let own = listing.ids.index(item.trim());
        let vector = match own {
            Some(own) => &listing.items[own as usize * dim..][..dim],
            None => self.served.vectors.row(self.users().len() + self.item(item)? as usize),
        };
        let length = dot(vector, vector).sqrt();
        let cosine = |other: &[f32]| dot(vector, other) / (length * dot(other, other).sqrt()).max(f32::MIN_POSITIVE);
        Ok(listing.named(&listing.best(own.into_iter(), cosine)))
    }

    /// Vectors for items that training never saw, from their facts alone, and notes on what was left out. The file is an
    /// item table or a table of triples, like the one that was trained on.
    pub fn new_items(&self, path: impl AsRef<Path>, gpu: &Gpu) -> Result<(Catalogue<'static>, Vec<String>)> {
        if !self.summary.uses_graph {
            let model = self.summary.config.model.as_deref().unwrap_or("its model");
            let cause = format!("new items are placed by their facts, but this run ({model}) used no knowledge graph");
            return Err(Error::setting(format!("{cause}; train with --model kgcl and --items or --kg")));
        }
        let new = read_new_items(path.as_ref(), &self.names.recipe, self.items(), &self.names.graph)?;
        let config = &self.summary.config;
        let model = Model::named(config.model.as_deref().unwrap_or_default())?;
        let mut settings = model.paper();
        config.settings.iter().try_for_each(|(key, &value)| settings.set(key, value))?;
        let learner = Learner { model, settings, seed: config.seed };
        let vectors = learner.place_new_items(gpu, self.weights.all()?, new.facts)?.values;
        Ok((Catalogue { ids: Cow::Owned(new.ids), titles: new.titles.into(), vectors: vectors.into() }, new.notes))
    }

    /// The users who have test pairs.
    pub(super) fn tested_users(&self) -> Vec<u32> {
        (0..self.users().len() as u32).filter(|&user| !self.split.test.of(user).is_empty()).collect()
    }
}
