//! Files to read, and readable forms of what was read.

use std::io::Write;
use std::path::PathBuf;

use clap::Parser;
use proptest::test_runner::{Config, RngSeed};
use recgraph::data::{DataOptions, Dataset, Pairs};
use recgraph::{Message, Result, Spelling};

/// A temporary folder.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        for (name, text) in files {
            folder.write(name, text);
        }
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
        self.path(name)
    }

    /// Loads `name`, or the folder for `""`. In `flags`, `@file` is a file of this folder.
    pub fn load(&self, name: &str, flags: &str) -> Result<Dataset> {
        #[derive(Parser)]
        struct Command {
            #[command(flatten)]
            options: DataOptions,
        }
        let words = flags.split_whitespace().map(|word| word.strip_prefix('@').map_or(word.into(), |f| self.path(f)));
        Dataset::load(self.path(name), &Command::parse_from([PathBuf::from("test")].into_iter().chain(words)).options)
    }
}

/// Loads `text` as the file `data.csv`.
pub fn load(text: impl AsRef<[u8]>, flags: &str) -> Result<Dataset> {
    let folder = Folder::new(&[]);
    folder.write("data.csv", text);
    folder.load("data.csv", flags)
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// `pairs` as `user:item user:item …`.
pub fn named(data: &Dataset, pairs: &Pairs) -> String {
    let names = pairs.iter().map(|(user, item)| format!("{}:{}", data.users.name(user), data.items.name(item)));
    names.collect::<Vec<_>>().join(" ")
}

/// The training pairs.
#[track_caller]
pub fn train(data: Result<Dataset>) -> String {
    let data = data.unwrap();
    named(&data, &data.train)
}

/// A node: an item as its id, and an entity in brackets.
pub fn node(data: &Dataset, node: u32) -> String {
    match node.checked_sub(data.items.len() as u32) {
        Some(entity) => format!("[{}]", data.knowledge.entities.name(entity)),
        None => data.items.name(node).into(),
    }
}

/// The triples as `head relation tail, …`.
pub fn triples(data: &Dataset) -> String {
    let relation = |relation| data.knowledge.relations.name(relation);
    let all = data.knowledge.triples.iter();
    all.map(|t| format!("{} {} {}", node(data, t.head), relation(t.relation), node(data, t.tail)))
        .collect::<Vec<_>>()
        .join(", ")
}

/// The entities that `item` has, in order of their names.
pub fn facts(data: &Dataset, item: &str) -> String {
    let own = data.knowledge.triples.iter().filter(|triple| Some(triple.head) == data.items.index(item));
    let mut names: Vec<&str> =
        own.map(|triple| data.knowledge.entities.name(triple.tail - data.items.len() as u32)).collect();
    names.sort_unstable();
    names.join(", ")
}

/// The items that meet `condition`.
pub fn matching(data: &Dataset, condition: &str) -> String {
    let matches = data.attributes.matching(condition, data.items.len()).unwrap();
    data.items.iter().zip(matches).filter_map(|(item, matches)| matches.then_some(item)).collect::<Vec<_>>().join(" ")
}

/// Asserts a refusal whose message has all of `parts`.
#[track_caller]
pub fn refused<T>(outcome: Result<T>, parts: &[&str]) {
    let message = outcome.err().expect("should be refused").message().spell(Spelling::Flags);
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} should have {parts:?}");
}

/// Asserts a note that has `part`.
#[track_caller]
pub fn noted(notes: &[Message], part: &str) {
    assert!(notes.iter().any(|note| note.spell(Spelling::Flags).contains(part)), "{notes:?} should have {part:?}");
}

/// The same few cases in every run.
pub fn seeded() -> Config {
    Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
