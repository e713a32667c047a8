//! Saving and opening a run. `docs/runs.md` describes the files.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::arrays::{Array, Arrays, Deferred};
use super::folder::{Folder, damaged, read_checked, read_sealed};
use super::{Names, Run, Served, Summary, checkpoint};
use crate::data::{Fact, Pairs, Split, Triple};
use crate::ops::Facts;
use crate::{Error, Result};

/// Written last, so a folder that has it is complete.
pub(super) const MANIFEST: &str = "run.json";
const NAMES: &str = "names.json";
const PAIRS: &str = "pairs.safetensors";
const VECTORS: &str = "vectors.safetensors";
const WEIGHTS: &str = "weights.safetensors";
const EVALUATED: &str = "evaluated.safetensors";
const SETTINGS: &str = "settings.toml";
const REPORT: &str = "report.html";
/// Every file that a finished run may have.
pub(super) const FILES: [&str; 8] = [MANIFEST, NAMES, PAIRS, VECTORS, WEIGHTS, EVALUATED, SETTINGS, REPORT];
const PARTS: [&str; 4] = ["train", "validation", "test", "disliked"];

#[derive(Serialize, Deserialize)]
struct Manifest {
    #[serde(flatten)]
    summary: Summary,
    supplied_test: bool,
    checksums: BTreeMap<String, String>,
}

/// Refuses a folder in which saving would replace something.
pub(super) fn refuse_taken(folder: &Folder, ways_out: &str) -> Result<()> {
    let path = folder.path.display();
    match FILES.into_iter().find(|name| folder.has(name)) {
        Some(MANIFEST) => Err(Error::run(format!("{path} already holds a run; {ways_out}"))),
        Some(name) => Err(Error::run(format!("{path} already has a file named {name}; {ways_out}"))),
        None => Ok(()),
    }
}

impl Run {
    /// Saves it in a folder, which must not hold a run already unless `overwrite` is set.
    pub fn save(&self, path: impl AsRef<Path>, overwrite: bool) -> Result<()> {
        let folder = Folder::lock(path.as_ref())?;
        if !overwrite {
            let ways_out = "choose another folder, or allow overwriting";
            checkpoint::refuse_unfinished(&folder, ways_out)?;
            refuse_taken(&folder, ways_out)?;
        }
        self.write(&folder)
    }

    pub(super) fn write(&self, folder: &Folder) -> Result<()> {
        // A run being saved over its own folder must be read first.
        let (weights, evaluated) = (self.weights.all()?, self.evaluated.as_ref().map(Deferred::all).transpose()?);
        let (settings, report) = (self.summary.config.to_toml()?, self.report()?);
        let Served { vectors, messages, facts, consistency } = &self.served;
        let flat = || {
            (0..).zip(facts).flat_map(|(item, own)| own.iter().map(move |&(fact, attention)| (item, fact, attention)))
        };
        let rows: Vec<u32> =
            flat().flat_map(|(item, fact, _)| [item, fact.relation, fact.inverse.into(), fact.node]).collect();
        let attention: Vec<f32> = flat().map(|(_, _, attention)| attention).collect();
        let served = vec![
            Array::real("vectors", vectors.width, &vectors.values),
            Array::real("messages", messages.width, &messages.values),
            Array::whole("facts", 4, &rows),
            Array::real("attention", 1, &attention),
            Array::real("consistency", 1, consistency),
        ];
        let parts = PARTS.iter().zip([&self.split.train, &self.split.validation, &self.split.test, &self.disliked]);
        let pairs = parts.flat_map(|(name, pairs)| {
            [("offsets", pairs.offsets()), ("items", pairs.items())]
                .map(|(kind, all)| Array::whole(&format!("{name}.{kind}"), 1, all))
        });
        let triples = Array::whole("triples", 3, bytemuck::cast_slice(&self.names.graph.triples));
        let mut files =
            vec![(PAIRS, pairs.chain([triples]).collect()), (VECTORS, served), (WEIGHTS, Array::all("", weights))];
        files.extend(evaluated.map(|tensors| (EVALUATED, Array::all("", tensors))));

        let mut checksums = BTreeMap::new();
        folder.together(|| {
            checksums.insert(NAMES.into(), folder.write(NAMES, |out| Ok(serde_json::to_writer(out, &self.names)?))?);
            for (name, arrays) in &files {
                checksums.insert(name.to_string(), folder.write_arrays(name, arrays)?);
            }
            folder.write_text(SETTINGS, &settings)?;
            folder.write_text(REPORT, &report)?;
            let (summary, supplied_test) = (self.summary.clone(), self.split.supplied_test);
            folder.write_sealed(MANIFEST, &Manifest { summary, supplied_test, checksums })
        })?;
        if evaluated.is_none() {
            folder.remove(EVALUATED)?;
        }
        checkpoint::remove(folder)
    }

    /// Opens a saved run. Every file is checked against its checksum, and every index against its table.
    pub fn open(path: impl AsRef<Path>) -> Result<Run> {
        let folder = path.as_ref();
        if !folder.join(MANIFEST).exists() {
            return Err(not_a_run(folder));
        }
        let Manifest { summary, supplied_test, checksums } = read_sealed(&folder.join(MANIFEST))?;
        let checksum = |name: &str| checksums.get(name).map_or("", String::as_str);
        let arrays = |name: &str| Arrays::read(&folder.join(name), checksum(name));
        let deferred = |name: &str| Deferred::open(&folder.join(name), checksum(name));

        let rest = || -> Result<_> {
            let path = folder.join(NAMES);
            let mut names: Names =
                serde_json::from_slice(&read_checked(&path, checksum(NAMES))?).map_err(|e| damaged(&path, e))?;
            if names.users.is_empty() || names.items.is_empty() || ![0, names.items.len()].contains(&names.titles.len())
            {
                return Err(damaged(&path, "its lists do not fit each other"));
            }
            let stored = arrays(PAIRS)?;
            let triples = stored.whole("triples")?;
            let triples = bytemuck::try_cast_slice::<_, Triple>(&triples).ok();
            let known = |triple: &Triple| names.knows(triple.relation, triple.head.max(triple.tail));
            names.graph.triples =
                triples.filter(|all| all.iter().all(known)).ok_or_else(|| stored.invalid("triples"))?.to_vec();
            let [train, validation, test, disliked] = PARTS.map(|part| {
                let (offsets, items) =
                    (stored.whole(&format!("{part}.offsets"))?, stored.whole(&format!("{part}.items"))?);
                let pairs = Pairs::from_parts(offsets, items, names.items.len());
                pairs.filter(|pairs| pairs.users() == names.users.len()).ok_or_else(|| stored.invalid(part))
            });
            let split = Split {
                train: train?,
                validation: validation?,
                test: test?,
                supplied_test,
                by: crate::data::SplitBy::Random,
                moments: None,
                notes: Vec::new(),
            };
            let evaluated = checksums.contains_key(EVALUATED).then(|| deferred(EVALUATED)).transpose()?;
            Ok((names, split, disliked?, deferred(WEIGHTS)?, evaluated))
        };
        let largest = || arrays(VECTORS).and_then(|stored| Ok((stored.real("vectors")?, stored)));
        let (largest, rest) = rayon::join(largest, rest);
        let ((vectors, stored), (names, split, disliked, weights, evaluated)) = (largest?, rest?);

        let (items, width) = (names.items.len(), vectors.width);
        let (messages, consistency) = (stored.real("messages")?, stored.real("consistency")?.values);
        let nodes = names.users.len() + items;
        if !width.is_multiple_of(8)
            || width > 512
            || (vectors.rows(), messages.rows(), messages.width) != (nodes, items, width)
        {
            return Err(stored.invalid("vectors"));
        }
        let facts = read_facts(&stored, &names, consistency.len())?;
        let served = Served { vectors, messages, facts, consistency };
        Ok(Run { summary, names, split, disliked, served, weights, evaluated })
    }
}

impl Names {
    fn knows(&self, relation: u32, node: u32) -> bool {
        (relation as usize) < self.graph.relations.len()
            && (node as usize) < self.items.len() + self.graph.entities.len()
    }
}

/// Each item's facts. A model with a knowledge graph has `described` = all of its items, and one without has none.
fn read_facts(stored: &Arrays, names: &Names, described: usize) -> Result<Vec<Vec<(Fact, f32)>>> {
    let (rows, attention) = (stored.whole("facts")?, stored.real("attention")?.values);
    if ![0, names.items.len()].contains(&described) || rows.len() != 4 * attention.len() {
        return Err(stored.invalid("facts"));
    }
    let mut facts = vec![Vec::new(); described];
    for (&[item, relation, inverse, node], attention) in rows.as_chunks().0.iter().zip(attention) {
        let own =
            facts.get_mut(item as usize).filter(|own| names.knows(relation, node) && own.len() < Facts::MOST_PER_ITEM);
        own.ok_or_else(|| stored.invalid("facts"))?.push((Fact { relation, inverse: inverse != 0, node }, attention));
    }
    Ok(facts)
}

fn not_a_run(folder: &Path) -> Error {
    let mut inner = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let path = folder.display();
    Error::run(if folder.join(checkpoint::RECORD).exists() {
        format!("{path} holds an unfinished training; finish it with `recgraph train … --resume`")
    } else if let Some(run) = inner.find(|inner| inner.join(MANIFEST).exists()) {
        format!("{path} is not a run, but holds some; name one, such as {}", run.display())
    } else {
        format!("{path} is not a run: there is no {MANIFEST} in it. Make one with `recgraph train DATA --out {path}`")
    })
}
