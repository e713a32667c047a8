//! Saving a run. `docs/runs.md` describes the files.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::arrays::View;
use super::folder::{Change, Folder};
use super::{Run, Summary, sealed};
use crate::train::Recommender;
use crate::{Error, Result};

pub(crate) const MANIFEST: &str = "run.json";
pub(super) const NAMES: &str = "names.json";
pub(super) const PAIRS: &str = "pairs.safetensors";
pub(super) const SCORER: &str = "scorer.safetensors";
pub(super) const WEIGHTS: &str = "weights.safetensors";
pub(super) const EVALUATED: &str = "evaluated.safetensors";
pub(super) const TALLIES: &str = "tallies.json";
/// Format 1 has this in place of [`SCORER`].
pub(super) const VECTORS: &str = "vectors.safetensors";
const SETTINGS: &str = "settings.toml";
const REPORT: &str = "report.html";
/// Every file that saving may write.
const FILES: [&str; 9] = [MANIFEST, NAMES, PAIRS, SCORER, WEIGHTS, EVALUATED, TALLIES, SETTINGS, REPORT];
/// The sets of pairs in [`PAIRS`].
pub(super) const PARTS: [&str; 4] = ["train", "validation", "test", "disliked"];

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    #[serde(flatten)]
    pub summary: Summary,
    pub supplied_test: bool,
    /// Where validation and test begin, in a split by moment.
    #[serde(default)]
    pub moments: Option<[f64; 2]>,
    pub checksums: BTreeMap<String, String>,
}

/// The files of the run in `folder`, if it has one: those that its manifest vouches for.
fn own_files(folder: &Folder) -> Vec<&'static str> {
    if !folder.has_sealed(MANIFEST) {
        return Vec::new();
    }
    let Ok(Manifest { checksums, .. }) = sealed::read(&folder.path, MANIFEST) else { return FILES.to_vec() };
    // People may edit the settings and the report. Format 1 has no checksum to tell that by.
    let is_own = |name: &&str| match *name {
        SETTINGS | REPORT => checksums.get(*name).is_none_or(|written| folder.has_unchanged(name, written)),
        _ => *name == MANIFEST || checksums.contains_key(*name),
    };
    FILES.into_iter().chain([VECTORS]).filter(is_own).collect()
}

/// Refuses a folder in which saving would replace a file that is not a run's. With `ways_out`, it also refuses a run.
pub(crate) fn refuse_taken(folder: &Folder, ways_out: Option<&str>) -> Result<()> {
    let own = own_files(folder);
    folder.refuse_foreign(FILES.into_iter().filter(|name| !own.contains(name)))?;
    match ways_out.filter(|_| !own.is_empty()) {
        Some(ways_out) => Err(Error::run(format!("{} already holds a run; {ways_out}", folder.path.display()))),
        None => Ok(()),
    }
}

/// Writes a scorer and its log, with any other arrays.
fn write_recommender(change: &Change, name: &str, recommender: &Recommender, others: Vec<View>) -> Result<String> {
    let Recommender { scorer, log, .. } = recommender;
    let arrays = scorer.arrays();
    let evidence = log.evidence.iter().enumerate().flat_map(|(kind, it)| View::events(&format!("evidence.{kind}"), it));
    let views = View::arrays("scorer.", &arrays).into_iter().chain(View::events("likes", &log.likes));
    change.write_arrays(name, &views.chain(evidence).chain(others).collect::<Vec<_>>())
}

impl Run {
    /// Replaces any run in `folder` with this one and its `report`, and removes `also`, all at once.
    pub(crate) fn write(&self, folder: &Folder, report: &str, also: &[&str]) -> Result<()> {
        let settings = self.summary.config.to_toml()?;
        let checksum = sealed::hex(xxh3_64(settings.as_bytes()));
        // An update keeps the settings, and so leaves their file alone even if it has been edited.
        let earlier = sealed::read::<Manifest>(&folder.path, MANIFEST).ok();
        let keeps_settings =
            folder.has(SETTINGS) && earlier.is_some_and(|it| it.checksums.get(SETTINGS) == Some(&checksum));
        let mut obsolete = own_files(folder);
        let is_kept = |name| obsolete.contains(&name) || (keeps_settings && name == SETTINGS);
        folder.refuse_foreign(FILES.into_iter().filter(|&name| !is_kept(name)))?;
        let mut names = vec![NAMES, PAIRS, SCORER, WEIGHTS, TALLIES];
        names.extend(self.evaluated.as_ref().map(|_| EVALUATED));
        obsolete.retain(|name| [EVALUATED, VECTORS].contains(name) && !names.contains(name));
        obsolete.extend(also);

        folder.change(&obsolete, |change| {
            let written = names.par_iter().map(|&name| Ok((name.into(), self.write_part(change, name)?)));
            let mut checksums: BTreeMap<_, _> = written.collect::<Result<_>>()?;
            (!keeps_settings).then(|| change.write_text(SETTINGS, &settings)).transpose()?;
            checksums.extend([(SETTINGS.into(), checksum), (REPORT.into(), change.write_text(REPORT, report)?)]);
            let (supplied_test, moments) = (self.split.supplied_test, self.split.moments);
            change
                .write_sealed(MANIFEST, &Manifest { summary: self.summary.clone(), supplied_test, moments, checksums })
        })
    }

    fn write_part(&self, change: &Change, name: &str) -> Result<String> {
        match (name, &self.evaluated) {
            (NAMES, _) => change.write_json(name, &self.names),
            (TALLIES, _) => self.tallies.save(change, name, |tallies| change.write_json(name, tallies)),
            (WEIGHTS, _) => self.weights.save(change, name, |it| change.write_arrays(name, &View::tensors("", it))),
            (EVALUATED, Some(own)) => own.save(change, name, |it| write_recommender(change, name, it, Vec::new())),
            (PAIRS, _) => {
                let parts = [&self.split.train, &self.split.validation, &self.split.test, &self.disliked];
                let pairs = PARTS.iter().zip(parts).flat_map(|(name, pairs)| View::pairs(name, pairs));
                let triples = View::whole("triples", 3, bytemuck::cast_slice(&self.names.graph.triples));
                change.write_arrays(name, &pairs.chain([triples]).collect::<Vec<_>>())
            }
            _ => {
                let facts =
                    (0..).zip(&self.attention.facts).flat_map(|(item, own)| own.iter().map(move |it| (item, it)));
                let (rows, shares): (Vec<[u32; 4]>, Vec<f32>) = facts
                    .map(|(item, &(fact, share))| ([item, fact.relation, fact.inverse.into(), fact.node], share))
                    .unzip();
                let attention = vec![
                    View::whole("facts", 4, rows.as_flattened()),
                    View::real("attention", 1, &shares),
                    View::real("consistency", 1, &self.attention.consistency),
                ];
                write_recommender(change, name, &self.served, attention)
            }
        }
    }
}
