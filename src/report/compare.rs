//! Comparing runs, folders of seeds and other systems' lists on the same test pairs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::statistics::{holm, paired_t_test};
use crate::query::PerUser;
use crate::rank::{Metrics, UserScore};
use crate::run::{Run, Spread, holds_run};
use crate::train::{Config, mean};
use crate::{Error, Message, Result};

/// One row of a comparison.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Row {
    /// The name of its entry.
    pub run: String,
    /// Its number of runs, and each metric's mean and standard deviation over them.
    #[serde(flatten)]
    pub spread: Spread,
    /// The p-value of the first metric; the first row has none.
    pub p_value: Option<f64>,
    /// For each compared metric, the two-sided p-value of a paired t-test over users against the first row, with Holm's
    /// correction for the number of rows.
    pub p_values: Metrics,
    /// The same, before that correction.
    pub uncorrected_p_values: Metrics,
}

/// A results table.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// The compared metrics.
    pub metrics: Vec<String>,
    /// A row for each thing that was compared.
    pub rows: Vec<Row>,
    /// How many users the tests are over.
    pub users: usize,
    /// What a reader should be warned of.
    pub notes: Vec<Message>,
}

/// One row's runs, graded.
#[derive(Default)]
struct Graded {
    /// The test pairs of each run, hashed.
    tests: BTreeSet<u64>,
    runs: Vec<PerUser>,
}

/// A hash of the test pairs by their ids, whatever their indices.
fn hash_test(run: &Run) -> u64 {
    let hash =
        |(user, item)| xxh3_64_with_seed(run.items().name(item).as_bytes(), xxh3_64(run.users().name(user).as_bytes()));
    run.split().test.iter().map(hash).fold(0, u64::wrapping_add)
}

/// The folder itself if it is a run, and otherwise the seeds in it.
fn runs_in(folder: &Path) -> Vec<PathBuf> {
    let inner = folder.read_dir().into_iter().flatten().flatten();
    let mut seeds: Vec<_> =
        inner.filter(|it| it.file_name().to_string_lossy().starts_with("seed-")).map(|it| it.path()).collect();
    seeds.sort();
    if holds_run(folder) || seeds.is_empty() { vec![folder.into()] } else { seeds }
}

impl Graded {
    /// Each user's value of `metric`, averaged over the runs that tested them.
    fn by_user(&self, metric: &str) -> BTreeMap<&str, f64> {
        let mut all: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
        for run in &self.runs {
            let values = run.values.iter().filter(|(name, _)| name == metric).flat_map(|(_, values)| values);
            run.users.iter().zip(values).for_each(|(user, &value)| all.entry(user).or_default().push(value));
        }
        all.into_iter().map(|(user, values)| (user, mean(&values))).collect()
    }
}

/// The cut-off in a metric's name, such as 20 in `ndcg@20`.
fn cutoff(metric: &str) -> Result<usize> {
    let known = metric.split_once('@').filter(|(name, _)| UserScore::NAMES.contains(name));
    known.and_then(|(_, k)| k.parse().ok().filter(|parsed: &usize| parsed.to_string() == k)).ok_or_else(|| {
        let names = UserScore::NAMES.join(", ");
        Error::setting(format!("cannot compare by `{metric}`; name one of {names} with a cut-off, such as ndcg@10"))
    })
}

/// The cut-offs that these metrics need, if they can be compared.
pub fn cutoffs_of(metrics: &[String]) -> Result<Vec<usize>> {
    Ok(metrics.iter().map(|metric| cutoff(metric)).collect::<Result<BTreeSet<_>>>()?.into_iter().collect())
}

/// One row of a table: its name, and its runs or its one file of another system's lists.
pub struct Entry {
    /// What the table calls it.
    pub name: String,
    /// Its folders, or its file.
    pub paths: Vec<PathBuf>,
}

impl Entry {
    /// A run, a folder of seeds, or a file of lists.
    pub fn at(path: impl AsRef<Path>) -> Entry {
        Entry { name: path.as_ref().display().to_string(), paths: runs_in(path.as_ref()) }
    }

    /// Grades each of its runs, or its lists on the test pairs of `reference`.
    fn grade(&self, reference: &Run, cutoffs: &[usize], notes: &mut Vec<Message>) -> Result<Graded> {
        let mut graded = Graded::default();
        let mut configs = BTreeSet::new();
        for path in &self.paths {
            let lists = path.is_file().then(|| reference.read_lists(path, cutoffs)).transpose()?;
            let own = lists.is_none().then(|| Run::open(path)).transpose()?;
            let run = own.as_ref().unwrap_or(reference);
            graded.tests.insert(hash_test(run));
            graded.runs.push(run.per_user(cutoffs, 0.0, lists.as_ref())?);
            configs.insert(Config { seed: 0, ..run.summary.config.clone() }.to_toml()?);
            notes.extend(lists.into_iter().flat_map(|lists| lists.notes));
        }
        if configs.len() > 1 {
            notes.push(format!("{}: its seeds were not all trained with the same settings", self.name).into());
        }
        Ok(graded)
    }
}

/// Compares each of `entries` with the first. With no `metrics`, it compares recall and NDCG at the first run's first
/// cut-off.
pub fn compare(entries: &[Entry], metrics: &[String]) -> Result<Comparison> {
    let first_folder = entries.iter().flat_map(|entry| &entry.paths).find(|path| !path.is_file());
    let reference = Run::open(
        first_folder.ok_or_else(|| Error::setting("a comparison needs a run, to say what the test pairs are"))?,
    )?;
    let usual = ["recall", "ndcg"].map(|name| format!("{name}@{}", reference.summary.config.cutoffs[0]));
    let metrics = if metrics.is_empty() { &usual[..] } else { metrics };
    let cutoffs = cutoffs_of(metrics)?;

    let mut notes = Vec::new();
    let mut all: Vec<Graded> = Vec::new();
    for entry in entries {
        let graded = entry.grade(&reference, &cutoffs, &mut notes)?;
        let same_users = |first: &Graded| first.by_user(&metrics[0]).keys().eq(graded.by_user(&metrics[0]).keys());
        if all.first().is_some_and(|first| first.tests != graded.tests || !same_users(first)) {
            return Err(Error::data(format!(
                "{} and {} were not tested on the same pairs, so they cannot be compared; train them on the same data, \
                 split and seeds, or name one seed's folder",
                entries[0].name, entry.name
            )));
        }
        all.push(graded);
    }

    let row = |(entry, graded): (&Entry, &Graded)| Row {
        run: entry.name.clone(),
        spread: Spread::of(&graded.runs.iter().map(|run| run.metrics.clone()).collect::<Vec<_>>()),
        p_value: None,
        p_values: Metrics::default(),
        uncorrected_p_values: Metrics::default(),
    };
    let mut rows: Vec<_> = entries.iter().zip(&all).map(row).collect();
    for metric in metrics {
        let values: Vec<Vec<f64>> = all.iter().map(|graded| graded.by_user(metric).into_values().collect()).collect();
        let uncorrected: Vec<_> = values[1..].iter().map(|other| paired_t_test(&values[0], other)).collect();
        for ((row, &raw), corrected) in rows[1..].iter_mut().zip(&uncorrected).zip(holm(&uncorrected)) {
            row.p_value = row.p_value.or(Some(corrected));
            row.p_values.0.push((metric.clone(), corrected));
            row.uncorrected_p_values.0.push((metric.clone(), raw));
        }
    }
    Ok(Comparison { metrics: metrics.to_vec(), rows, users: all[0].by_user(&metrics[0]).len(), notes })
}
