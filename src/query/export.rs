//! Vectors, ids and the rest of a scorer, for NumPy, SciPy, faiss or a vector store.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use npyz::WriterBuilder;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::data::{History, Ids, Pairs};
use crate::run::folder::{Change, Folder};
use crate::run::{Run, sealed};
use crate::score::{Array, Ask, Scorer, Subject, Vectors};
use crate::train::Exam;
use crate::{Error, Message, Result, Tensor, option, option_as};

/// Lists what an export wrote, so that a later one replaces nothing else.
const RECORD: &str = "export.json";
const IDS: [&str; 2] = ["user_ids.json", "item_ids.json"];
/// With the evaluated model: the pairs that it was tested on, and those that its lists hid.
const PAIRS: [&str; 2] = ["test.csv", "seen.csv"];
/// Users on whom the vectors alone are compared with the whole scorer.
const COMPARED_USERS: usize = 3000;

/// What to export.
#[derive(Clone, Copy, Debug, Default)]
pub struct Export {
    /// Export the evaluated model with the pairs that it was tested on, in place of the served model.
    pub test_split: bool,
    /// Replace an earlier export.
    pub overwrite: bool,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    checksums: BTreeMap<String, String>,
}

impl Run {
    /// The width of a vector.
    pub fn dim(&self) -> usize {
        self.item_vectors().len() / self.items().len()
    }

    /// The users' vectors, row by row; zeros for someone with no history. For a learned model alone, a score is the
    /// dot product of a user's and an item's. Paths add sparse terms to that.
    pub fn user_vectors(&self) -> &[f32] {
        let vector = |user| self.served.scorer.user_vector(&self.served.request(user, Vec::new()).subject());
        self.dense[0].get_or_init(|| (0..self.users().len() as u32).into_par_iter().flat_map_iter(vector).collect())
    }

    /// The items' vectors, row by row.
    pub fn item_vectors(&self) -> &[f32] {
        self.dense[1].get_or_init(|| self.served.scorer.item_vectors().into_owned().values)
    }

    /// Writes all that is needed to recompute the scores; `docs/runs.md` lists the files. Only files that an earlier
    /// export wrote are ever replaced. Returns what the user should be told.
    pub fn export(&self, path: impl AsRef<Path>, options: Export) -> Result<Vec<Message>> {
        let recommender = if options.test_split { self.evaluated()? } else { &self.served };
        let arrays = recommender.scorer.exported(&recommender.log).into_iter();
        let arrays: BTreeMap<_, _> = arrays.map(|(name, array)| (format!("{name}.npy"), array)).collect();
        let pairs = PAIRS.into_iter().filter(|_| options.test_split);
        let names: Vec<_> = arrays.keys().map(String::as_str).chain(IDS).chain(pairs).collect();

        let folder = Folder::lock(path.as_ref())?;
        let own = claim(&folder, &names, options.overwrite)?;
        let obsolete: Vec<_> = own.iter().map(String::as_str).filter(|name| !names.contains(name)).collect();
        folder.change(&obsolete, |change| {
            let mut checksums = BTreeMap::new();
            for (name, array) in &arrays {
                checksums.insert(name.clone(), change.write(name, |out| write_array(out, array))?);
            }
            let counts = [recommender.log.likes.pairs.users(), recommender.log.items];
            for ((name, ids), count) in IDS.into_iter().zip([self.users(), self.items()]).zip(counts) {
                checksums.insert(name.into(), change.write_json(name, &ids.iter().take(count).collect::<Vec<_>>())?);
            }
            if options.test_split {
                checksums.extend(self.write_test_pairs(change)?);
            }
            change.write_sealed(RECORD, &Record { checksums })
        })?;
        Ok(self.summary.paths.is_some().then(|| self.vectors_alone()).transpose()?.into_iter().collect())
    }

    fn write_test_pairs(&self, change: &Change) -> Result<Vec<(String, String)>> {
        let seen = self.evaluated()?.log.likes.pairs.union(&self.split.validation);
        let write = |(name, pairs): (&str, &Pairs)| {
            Ok((name.into(), change.write(name, |out| write_pairs(out, pairs, self.users(), self.items()))?))
        };
        PAIRS.into_iter().zip([&self.split.test, &seen]).map(write).collect()
    }

    /// Says what a vector store would achieve, which has the vectors but not the sparse terms.
    fn vectors_alone(&self) -> Result<Message> {
        let (whole, cutoffs) = (self.evaluated()?, &self.summary.config.cutoffs[..1]);
        let exam = Exam::of_at_most(COMPARED_USERS, &self.split, whole.log.items, cutoffs)?;
        let requests: Vec<_> =
            exam.users.iter().map(|&user| whole.request(user, exam.known.of(user).to_vec())).collect();

        let items = whole.scorer.item_vectors().into_owned();
        let users = requests.par_iter().flat_map_iter(|request| whole.scorer.user_vector(&request.subject()));
        let users = Tensor { width: items.width, values: users.collect() };
        let messages = Tensor { width: items.width, values: vec![0.0; items.values.len()] };
        let history = History::default();
        let subject = |row| Subject { user: Some(row), history: &history };
        let asks: Vec<_> =
            (0..).zip(&requests).map(|(row, it)| Ask { subject: subject(row), hidden: &it.hidden }).collect();
        let alone = Scorer::of_vectors(Vectors { users, items, messages }).top_many(&asks, exam.k, None);
        let together = whole.lists(&requests, exam.k, None).into_iter().map(|(_, list)| list).collect();

        let recall = |mut lists: Vec<_>| -> Result<f64> {
            let grades = exam.grade(&exam.users, &mut |users| Ok(lists.drain(..users.len()).collect()))?;
            Ok(exam.metrics(&grades).0.first().map_or(0.0, |(_, recall)| *recall))
        };
        Ok(format!(
            "users.npy and items.npy alone give a test recall@{} of {:.4}, and with the other arrays {:.4}, on {} users",
            exam.k,
            recall(alone)?,
            recall(together)?,
            exam.users.len()
        )
        .into())
    }
}

/// The files of an earlier export that are still as it wrote them. Fails if writing `names` would replace any other.
fn claim(folder: &Folder, names: &[&str], overwrite: bool) -> Result<Vec<String>> {
    let has_export = folder.has_sealed(RECORD);
    if has_export && !overwrite {
        let (path, out, overwrite) = (folder.path.display(), option("out"), option_as("overwrite", true));
        return Err(Error::run(format!("{path} already holds an export; choose another {out}, or pass {overwrite}")));
    }
    let record: Record = if has_export { sealed::read(&folder.path, RECORD)? } else { Record::default() };
    let unchanged = record.checksums.into_iter().filter(|(name, written)| folder.has_unchanged(name, written));
    let own: Vec<_> = unchanged.map(|(name, _)| name).collect();
    let record = [RECORD].into_iter().filter(|_| !has_export);
    folder.refuse_foreign(names.iter().copied().filter(|name| !own.iter().any(|it| it == name)).chain(record))?;
    Ok(own)
}

fn write_array(out: &mut impl Write, array: &Array) -> io::Result<()> {
    fn write<T: npyz::AutoSerialize + Copy>(out: &mut impl Write, width: usize, values: &[T]) -> io::Result<()> {
        let shape = [values.len() / width.max(1), width].map(|size| size as u64);
        let mut array = npyz::WriteOptions::new().default_dtype().shape(&shape).writer(out).begin_nd()?;
        array.extend(values.iter().copied())?;
        array.finish()
    }
    match array {
        Array::Real { width, values } => write(out, *width, values),
        Array::Whole { width, values } => write(out, *width, values),
    }
}

/// These files are for programs, so their ids are exactly those of the JSON lists.
fn write_pairs(out: &mut dyn Write, pairs: &Pairs, users: &Ids, items: &Ids) -> io::Result<()> {
    let mut table = csv::Writer::from_writer(out);
    table.write_record(["user", "item"])?;
    pairs.iter().try_for_each(|(user, item)| table.write_record([users.name(user), items.name(item)]))?;
    table.flush()
}
