//! Scoring items that a run has never seen, from their facts alone, without changing the run.

use std::path::Path;

use crate::data::{Dataset, NewItems, Triple, read_new_items};
use crate::gpu::{Gpu, GpuOptions};
use crate::models::{Learner, Model};
use crate::query::{Catalogue, Placement};
use crate::run::sealed::Deferred;
use crate::run::{Attention, Names, Run};
use crate::{Error, Message, Result, option, option_as};

impl Run {
    /// New items that [`crate::run::Query::new_items`] can list, and notes on what was left out. The file is an item
    /// table or a table of triples, like the one that was trained on. Only a learned model alone opens an adapter.
    pub fn new_items(&self, path: impl AsRef<Path>, options: &GpuOptions) -> Result<(Catalogue, Vec<Message>)> {
        let config = &self.summary.config;
        if !self.summary.uses_graph {
            let (name, items, kg, kgcl) = (config.name(), option("items"), option("kg"), option_as("model", "kgcl"));
            return Err(Error::setting(format!(
                "new items are placed by their facts, but this run ({name}) used no knowledge graph; train paths or \
                 {kgcl} with {items} or {kg}"
            )));
        }
        let new = read_new_items(path.as_ref(), &self.names.recipe, self.items(), &self.names.graph)?;
        let placement = if self.summary.paths.is_some() {
            Placement::Paths(self.with_items(&new)?.into())
        } else if self.items().len() != self.summary.counts.items {
            return Err(Error::setting("an update has added items since training, so add these in an update too"));
        } else {
            let model = Model::named(&config.name())?;
            let mut settings = model.paper();
            config.settings.iter().try_for_each(|(key, &value)| settings.set(key, value))?;
            let learner = Learner { model, settings, seed: config.seed };
            Placement::Vectors(learner.place_new_items(&Gpu::open(options)?, self.weights()?, new.facts)?)
        };
        Ok((Catalogue { ids: new.ids, titles: new.titles, placement }, new.notes))
    }

    /// A run for queries only, with `new` after its own items.
    fn with_items(&self, new: &NewItems) -> Result<Run> {
        let mut data: Dataset = self.dataset()?;
        let first = data.items.len() as u32;
        let items: Vec<_> = new.ids.iter().map(|id| data.items.insert(id)).collect();
        let moved = |node: u32| if node < first { node } else { node - first + data.items.len() as u32 };
        let old = data.knowledge.triples.iter().map(|it| Triple { head: moved(it.head), tail: moved(it.tail), ..*it });
        let facts = items.iter().zip(&new.facts).flat_map(|(&item, facts)| facts.iter().map(move |fact| (item, fact)));
        let more = facts.map(|(item, fact)| {
            let (head, tail) = if fact.inverse { (moved(fact.node), item) } else { (item, moved(fact.node)) };
            Triple { head, relation: fact.relation, tail }
        });
        let mut triples: Vec<_> = old.chain(more).collect();
        triples.sort_unstable();
        triples.dedup();
        data.knowledge.triples = triples;
        data.titles.resize(data.items.len(), String::new());
        items.iter().zip(&new.titles).for_each(|(&item, title)| data.titles[item as usize].clone_from(title));
        Ok(Run {
            summary: self.summary.clone(),
            served: self.refitted(&data)?,
            names: Names::of(&data),
            split: self.split.clone(),
            disliked: data.disliked,
            attention: Attention::default(),
            weights: Deferred::Held(Default::default()),
            evaluated: None,
            tallies: Deferred::Held(data.tallies),
            dense: Default::default(),
        })
    }
}
