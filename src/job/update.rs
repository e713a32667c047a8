//! Adding pairs, users and items to a run without starting over.

use std::path::Path;

use crate::data::{Added, DataOptions, Dataset, Events, Evidence, Log, Source, Times};
use crate::paths::Terms;
use crate::run::folder::Folder;
use crate::run::sealed::Deferred;
use crate::run::{Names, Run, Version, checkpoint};
use crate::score::Scorer;
use crate::train::{Recommender, carried};
use crate::{Message, Result, option_as};

/// What an update did.
pub struct Updated {
    /// The run as it is now.
    pub run: Run,
    /// What was new to it.
    pub added: Added,
    /// What the user should be told.
    pub notes: Vec<Message>,
}

/// Gives the run in `folder` more interactions, and perhaps an item table, and replaces it there all at once. They are
/// read as its own data was, but for what `options` set. Paths are recounted and keep their weights, and learned vectors
/// are carried over. Rows that it already has change nothing.
pub fn update(
    folder: impl AsRef<Path>,
    more: impl Into<Source>,
    items: Option<Source>,
    options: &DataOptions,
) -> Result<Updated> {
    // This names a folder that is no run before locking would create it.
    Version::of(folder.as_ref())?;
    let folder = Folder::lock(folder.as_ref())?;
    checkpoint::refuse_unfinished(
        &folder,
        &format!("finish it first, by training with {}", option_as("resume", true)),
    )?;
    let (updated, has_changed) = Run::open(&folder.path)?.absorb(more.into(), items, options)?;
    if has_changed {
        updated.run.write(&folder, &updated.run.report()?, &checkpoint::own_files(&folder))?;
    }
    Ok(updated)
}

impl Run {
    /// This run with the new data, and whether that changed anything.
    fn absorb(mut self, more: Source, items: Option<Source>, options: &DataOptions) -> Result<(Updated, bool)> {
        let before = self.dataset()?;
        let (mut data, added) = before.extended(more, items, &self.summary.config.data.overridden_by(options))?;
        let mut notes = std::mem::take(&mut data.notes);
        data.files.clear();
        let has_changed = data != before;
        if has_changed {
            let served = self.refitted(&data)?;
            let earlier = std::mem::replace(&mut self.served, served);
            self.evaluated = self.evaluated.or(Some(Deferred::Held(earlier)));
            // Entities are numbered after the items.
            let (old_items, new_items) = (before.items.len() as u32, data.items.len() as u32);
            let facts = self.attention.facts.iter_mut().flatten().filter(|(fact, _)| fact.node >= old_items);
            facts.for_each(|(fact, _)| fact.node += new_items - old_items);
            self.names = Names::of(&data);
            self.disliked = data.disliked;
            self.tallies = Deferred::Held(data.tallies);
            self.dense = Default::default();
            self.summary.updates.push(added);
        }
        notes.extend(self.summary.staleness().map(Message::from));
        Ok((Updated { run: self, added, notes }, has_changed))
    }

    /// All that the served model knows, as a data set with no split.
    pub(super) fn dataset(&self) -> Result<Dataset> {
        let Names { users, items, titles, graph, recipe, attributes, kinds } = self.names.clone();
        let Log { likes, evidence, .. } = self.served.log.clone();
        Ok(Dataset {
            users,
            items,
            titles,
            train: likes.pairs,
            times: likes.times.map(|train| Times { train, ..Times::default() }),
            disliked: self.disliked.clone(),
            evidence: kinds.into_iter().zip(evidence).map(|(kind, events)| Evidence { kind, events }).collect(),
            tallies: self.tallies()?.clone(),
            knowledge: graph,
            attributes,
            recipe,
            ..Dataset::default()
        })
    }

    /// The served model, brought up to `data`, whose ids begin with this run's.
    pub(super) fn refitted(&self, data: &Dataset) -> Result<Recommender> {
        let likes = Events { pairs: data.train.clone(), times: data.times.as_ref().map(|times| times.train.clone()) };
        let evidence = data.evidence.iter().map(|evidence| evidence.events.clone()).collect();
        let log = Log { items: data.items.len(), likes, evidence };
        let earlier = &self.served.scorer;
        let learned = earlier.learned().map(|vectors| carried(vectors, &self.served.log.likes.pairs, &log));
        let config = &self.summary.config;
        let scorer = match &self.summary.paths {
            Some(paths) => {
                let (size, watch) = (config.paths_size(), &mut |_| Ok(()));
                let terms = Terms::count(&log, &data.knowledge, size, config.seed, Some(earlier), watch)?;
                terms.scorer(&paths.weights.completed(&terms), learned)
            }
            None => Scorer::of_vectors(learned.expect("a scorer without paths has learned vectors")),
        };
        Ok(Recommender::new(scorer, log))
    }
}
