//! Opening a saved run, of any format.

use std::path::Path;

use super::arrays::Arrays;
use super::folder::open_in;
use super::sealed::{self, Deferred, Stored, damaged};
use super::store::{EVALUATED, MANIFEST, Manifest, NAMES, PAIRS, PARTS, SCORER, TALLIES, VECTORS, WEIGHTS};
use super::{Attention, Names, Run, checkpoint};
use crate::data::{Events, Fact, Log, Pairs, Split, SplitBy, Stage, Tallies, Triple};
use crate::score::Scorer;
use crate::train::{Recommender, SplitKind, split_vectors};
use crate::{Error, Result, Tensor, Tensors, option_as};

/// What tells one saved run from the next in the same folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version(Vec<u8>);

impl Version {
    /// Of the run that `folder` holds now. It costs one small read.
    pub fn of(folder: &Path) -> Result<Version> {
        sealed::bytes(folder, MANIFEST).map(Version).map_err(|error| match &error {
            Error::Io { source, .. } if source.kind() != std::io::ErrorKind::PermissionDenied => not_a_run(folder),
            _ => error,
        })
    }
}

impl Run {
    /// Opens a saved run. Every file is checked against its checksum, and every index against its table. The run then
    /// goes on answering whatever replaces it in the folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Run> {
        let folder = path.as_ref();
        let mut version = Version::of(folder)?;
        loop {
            let error = match Run::open_version(folder, &version) {
                Ok(run) => return Ok(run),
                Err(error) => error,
            };
            // The run may have been replaced while its files were being read.
            let now = Version::of(folder)?;
            if std::mem::replace(&mut version, now) == version {
                return Err(error);
            }
        }
    }

    fn open_version(folder: &Path, version: &Version) -> Result<Run> {
        let Manifest { mut summary, supplied_test, moments, checksums } =
            sealed::parse(&folder.join(MANIFEST), &version.0)?;
        let file = |name: &str| Stored::open(folder, name, checksums.get(name).map_or("", String::as_str));
        let optional = |name: &str| checksums.contains_key(name).then(|| file(name)).transpose();

        let rest = || -> Result<_> {
            let mut names = read_names(&file(NAMES)?)?;
            let parts = read_pairs(&file(PAIRS)?, &mut names)?;
            let evaluated = optional(EVALUATED)?.map(Deferred::checked).transpose()?;
            let tallies = optional(TALLIES)?.map_or(Ok(Deferred::Held(Tallies::default())), Deferred::checked)?;
            Ok((names, parts, Deferred::checked(file(WEIGHTS)?)?, evaluated, tallies))
        };
        let largest = || Arrays::read(&file(if checksums.contains_key(VECTORS) { VECTORS } else { SCORER })?);
        let (arrays, rest) = rayon::join(largest, rest);
        let (mut arrays, (names, [train, validation, test, disliked], weights, evaluated, tallies)) = (arrays?, rest?);

        let by = summary.config.split_by.unwrap_or(SplitBy::Random);
        let split = Split { train, validation, test, supplied_test, by, moments, notes: Vec::new() };
        if supplied_test || summary.config.split_by.is_some() {
            summary.outcome.split = Some(SplitKind::of(&split));
        }
        let served = read_recommender(&mut arrays, &split, summary.served_on)?;
        if (served.log.likes.pairs.users(), served.log.items) != (names.users.len(), names.items.len())
            || served.log.evidence.len() != names.kinds.len()
        {
            return Err(arrays.invalid("likes"));
        }
        if !served.scorer.facts().iter().all(|fact| names.knows(fact.relation, fact.node)) {
            return Err(arrays.invalid("scorer.fact_keys"));
        }
        let attention = read_attention(&mut arrays, &names)?;
        Ok(Run {
            summary,
            names,
            split,
            disliked,
            served,
            attention,
            weights,
            evaluated,
            tallies,
            dense: <_>::default(),
        })
    }

    /// The served model's learned tables. Paths have none.
    pub fn weights(&self) -> Result<&Tensors> {
        self.weights.get(|stored| Arrays::read(stored)?.tensors(""))
    }

    pub(crate) fn tallies(&self) -> Result<&Tallies> {
        self.tallies.get(Stored::json)
    }

    /// The model that never saw the test pairs.
    pub(crate) fn evaluated(&self) -> Result<&Recommender> {
        let Some(own) = &self.evaluated else { return Ok(&self.served) };
        own.get(|stored| {
            let refitted = self.summary.config.refit == Some(true);
            let stage = if refitted { Stage::TrainAndValidation } else { Stage::Train };
            let mut arrays = Arrays::read(stored)?;
            let evaluated = read_recommender(&mut arrays, &self.split, stage)?;
            let fits = evaluated.log.items == self.summary.counts.items;
            if fits { Ok(evaluated) } else { Err(arrays.invalid("scorer")) }
        })
    }
}

fn read_names(stored: &Stored) -> Result<Names> {
    let names: Names = stored.json()?;
    if names.users.is_empty() || names.items.is_empty() || ![0, names.items.len()].contains(&names.titles.len()) {
        return Err(damaged(&stored.path, "its lists do not fit each other"));
    }
    Ok(names)
}

/// Reads the sets of pairs, and the triples into `names`.
fn read_pairs(stored: &Stored, names: &mut Names) -> Result<[Pairs; 4]> {
    let mut arrays = Arrays::read(stored)?;
    let words = arrays.whole("triples")?;
    let triples = bytemuck::try_cast_slice::<_, Triple>(&words).ok();
    let known = |triple: &Triple| names.knows(triple.relation, triple.head.max(triple.tail));
    names.graph.triples =
        triples.filter(|all| all.iter().all(known)).ok_or_else(|| arrays.invalid("triples"))?.to_vec();
    let [train, validation, test, disliked] = PARTS.map(|part| {
        let pairs = arrays.pairs(part, names.items.len())?;
        if pairs.users() <= names.users.len() { Ok(pairs) } else { Err(arrays.invalid(part)) }
    });
    Ok([train?, validation?, test?, disliked?])
}

/// Reads a scorer and its log. Format 1 has only final vectors, and its log is the pairs of `stage`.
fn read_recommender(arrays: &mut Arrays, split: &Split, stage: Stage) -> Result<Recommender> {
    if arrays.has("vectors") {
        return read_format_1(arrays, split, stage);
    }
    let scorer = Scorer::from_arrays(arrays.arrays("scorer.")).ok_or_else(|| arrays.invalid("scorer"))?;
    let items = scorer.items();
    let mut log = Log { items, likes: arrays.events("likes", items)?, evidence: Vec::new() };
    while arrays.has(&format!("evidence.{}.items", log.evidence.len())) {
        log.evidence.push(arrays.events(&format!("evidence.{}", log.evidence.len()), items)?);
    }
    Ok(Recommender::new(scorer, log))
}

fn read_format_1(arrays: &mut Arrays, split: &Split, stage: Stage) -> Result<Recommender> {
    let finals = arrays.real("vectors")?;
    let likes = Events { pairs: stage.pairs(split), times: None };
    let (users, width) = (likes.pairs.users(), finals.width);
    let items = finals.rows().saturating_sub(users);
    // The evaluated model was stored without its messages, which the test does not need.
    let messages = arrays.has("messages").then(|| arrays.real("messages")).transpose()?;
    let messages = messages.unwrap_or_else(|| Tensor { width, values: vec![0.0; items * width] });
    let has_every_item = items > 0 && likes.pairs.items().iter().all(|&item| (item as usize) < items);
    if !width.is_multiple_of(8) || !has_every_item || (messages.rows(), messages.width) != (items, width) {
        return Err(arrays.invalid("vectors"));
    }
    let scorer = Scorer::of_vectors(split_vectors(&finals, messages, users));
    Ok(Recommender::new(scorer, Log { items, likes, evidence: Vec::new() }))
}

fn read_attention(arrays: &mut Arrays, names: &Names) -> Result<Attention> {
    let rows = arrays.whole("facts")?;
    let shares = arrays.real("attention")?.values;
    let consistency = arrays.real("consistency")?.values;
    if consistency.len() > names.items.len() || rows.len() != 4 * shares.len() {
        return Err(arrays.invalid("facts"));
    }
    let mut facts = vec![Vec::new(); consistency.len()];
    for (&[item, relation, inverse, node], share) in rows.as_chunks().0.iter().zip(shares) {
        let own = facts.get_mut(item as usize).filter(|_| names.knows(relation, node));
        own.ok_or_else(|| arrays.invalid("facts"))?.push((Fact { relation, inverse: inverse != 0, node }, share));
    }
    Ok(Attention { facts, consistency })
}

impl Names {
    fn knows(&self, relation: u32, node: u32) -> bool {
        (relation as usize) < self.graph.relations.len()
            && (node as usize) < self.items.len() + self.graph.entities.len()
    }
}

/// Whether `folder` holds a finished run, whole or not.
pub(crate) fn holds_run(folder: &Path) -> bool {
    open_in(folder, MANIFEST).is_ok()
}

fn not_a_run(folder: &Path) -> Error {
    let mut inner = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let path = folder.display();
    Error::run(if sealed::is_sealed(&folder.join(checkpoint::RECORD)) {
        format!("{path} holds an unfinished training; finish it by training with {}", option_as("resume", true))
    } else if let Some(run) = inner.find(|inner| holds_run(inner)) {
        format!("{path} is not a run, but holds some; name one, such as {}", run.display())
    } else {
        format!("{path} is not a run: there is no {MANIFEST} in it. Training makes one")
    })
}
