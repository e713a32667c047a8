//! Which file of a folder is which.

use std::path::{Path, PathBuf};

use crate::data::table::{FileName, entries, is_partition};
use crate::data::{DataOptions, FileSummary, Source};
use crate::{Error, Message, Result, option};

/// The tables of one data set, each as its parts. One that is not there has none.
#[derive(Default)]
pub(super) struct Files {
    pub train: Vec<Source>,
    pub validation: Vec<Source>,
    pub test: Vec<Source>,
    pub kg: Vec<Source>,
    pub link: Vec<Source>,
    pub items: Vec<Source>,
    /// Whether `items` gives only titles if there is a `kg`: RecBole's graph models do not read `.item` files.
    pub titles_only: bool,
    /// The folder's other tables.
    pub unread: Vec<FileSummary>,
    pub notes: Vec<Message>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Train,
    Validation,
    Test,
    Graph,
    Link,
    Items,
    Unknown,
}

/// A file or a folder that holds a table, or a part of one.
struct Found {
    path: PathBuf,
    role: Role,
    /// Among rivals for a role, the lowest wins.
    rank: u8,
    /// What its name shares with those of the table's other parts.
    family: String,
}

/// What puts a table behind one whose name is exact, and behind one in CSV or Parquet.
const NUMBERED: u8 = 4;
const UNUSUAL: u8 = 8;

/// `stem` without the numbers of a part: `orders` for `orders_export_1`, and `train` for `train-00000-of-00002`.
fn family(stem: &str) -> String {
    let words = stem.split(|c: char| !c.is_alphabetic());
    words.filter(|word| !["", "of", "part", "export", "snappy", "zstd"].contains(word)).collect::<Vec<_>>().join("_")
}

/// What a table's name makes it. `None` for other files.
fn found(path: PathBuf) -> Option<Found> {
    let name = FileName::of(&path);
    let split = |word: &str| match word {
        "train" => Some(Role::Train),
        "valid" | "validation" | "val" | "dev" => Some(Role::Validation),
        "test" => Some(Role::Test),
        _ => None,
    };
    let family = family(&name.stem);
    let numbered = if family == name.stem { 0 } else { NUMBERED };
    let (role, rank) = match (&*family, &*name.extension) {
        (_, "inter") => name.stem.rsplit('.').next().and_then(split).map_or((Role::Train, 1), |role| (role, 0)),
        (_, "kg") => (Role::Graph, 0),
        (_, "link") => (Role::Link, 0),
        (_, "item") if name.stem != "u" => (Role::Items, 0),
        ("ratings_final", _) => (Role::Train, 1 + numbered),
        ("ratings" | "interactions" | "purchases" | "orders" | "transactions" | "events", _) => (Role::Train, 2),
        ("kg_final", _) => (Role::Graph, numbered),
        ("kg" | "triples", _) => (Role::Graph, 1 + numbered),
        ("items" | "products" | "movies" | "books" | "catalog" | "catalogue", _) => (Role::Items, 1),
        (word, _) => split(word).map_or((Role::Unknown, 0), |role| (role, numbered)),
    };
    let is_usual = name.is_plain_table()
        || ["inter", "kg", "link"].contains(&&*name.extension)
        || (role, rank) == (Role::Items, 0);
    let is_table = match path.is_dir() {
        true => role != Role::Unknown || is_partition(&path) || name.is_plain_table(),
        // A file such as `items.json` is more often one document than lines.
        false => {
            is_usual || (name.is_table() && (name.extension != "json" || matches!(role, Role::Train | Role::Unknown)))
        }
    };
    let rank = if path.is_dir() {
        rank + 2 * UNUSUAL
    } else if is_usual {
        rank
    } else {
        rank + UNUSUAL
    };
    is_table.then_some(Found { path, role, rank, family })
}

impl Found {
    /// Whether this is one more of the numbered files `parts`, and no copy of one in another format.
    fn continues(&self, parts: &[Found]) -> bool {
        let stem = |table: &Found| FileName::of(&table.path).stem;
        let is_numbered = |table: &Found| table.path.is_file() && stem(table).contains(|c: char| c.is_ascii_digit());
        is_numbered(self)
            && parts.iter().any(|part| (part.role, &part.family) == (self.role, &self.family) && is_numbered(part))
            && parts.iter().all(|part| stem(part) != stem(self))
    }
}

impl Files {
    /// The tables of `source`, which is the interactions or a folder, and those that `options` name.
    pub fn of(source: Source, options: &DataOptions) -> Result<Files> {
        let mut files = match source {
            Source::Path(path) if path.is_dir() => Files::in_folder(&path, options)?,
            table => Files { train: vec![table], ..Files::default() },
        };
        for (table, named) in
            [(&mut files.kg, &options.kg), (&mut files.link, &options.link), (&mut files.items, &options.items)]
        {
            if let Some(path) = named {
                *table = vec![path.into()];
            }
        }
        Ok(files)
    }

    /// Finds the files that `options` do not name.
    fn in_folder(folder: &Path, options: &DataOptions) -> Result<Files> {
        let mut tables: Vec<Found> = entries(folder)?.into_iter().filter_map(found).collect();
        tables.sort_by_key(|table| table.rank);
        let named = [&options.kg, &options.link, &options.items].map(|path| path.as_ref()?.canonicalize().ok());
        tables.retain(|table| table.path.canonicalize().map_or(true, |path| !named.contains(&Some(path))));
        let all = list(&tables);
        let mut notes = Vec::new();
        let mut take = |role: Role, wanted: bool, way_out: &str| -> Result<Vec<Source>> {
            let Some(rank) = tables.iter().find(|table| wanted && table.role == role).map(|table| table.rank) else {
                return Ok(Vec::new());
            };
            let mut parts: Vec<Found> =
                tables.extract_if(.., |table| (table.role, table.rank) == (role, rank)).collect();
            let in_other_formats: Vec<Found> = tables.extract_if(.., |table| table.continues(&parts)).collect();
            parts.extend(in_other_formats);
            let stems: foldhash::HashSet<String> = parts.iter().map(|part| FileName::of(&part.path).stem).collect();
            let is_family = parts.iter().all(|part| part.family == parts[0].family);
            let names = list(&parts);
            // One name in two formats is one table twice.
            if (stems.len() < parts.len() && !parts[0].path.is_dir()) || (!is_family && role != Role::Unknown) {
                return Err(Error::data(format!("{}: cannot choose among {names}; {way_out}", folder.display())));
            } else if !is_family && !stems.iter().all(|stem| stem.contains(|c: char| c.is_ascii_digit())) {
                notes.push(format!("{}: {names} are read as the parts of one table", folder.display()).into());
            }
            Ok(parts.into_iter().map(|part| Source::Path(part.path)).collect())
        };

        let (items_flag, kg_flag) = (option("items"), option("kg"));
        let pass_file = format!(
            "pass the file of interactions itself, with {items_flag} or {kg_flag} for what describes the items"
        );
        let (validation, test) = (take(Role::Validation, true, "keep one")?, take(Role::Test, true, "keep one")?);
        let mut train = take(Role::Train, true, &pass_file)?;
        if train.is_empty() {
            train = take(Role::Unknown, validation.is_empty() && test.is_empty(), &pass_file)?;
        }
        if train.is_empty() {
            let found = if all.is_empty() { "no tables".into() } else { format!("only {all}") };
            let (folder, expected) = (folder.display(), "train.txt, NAME.inter or ratings.csv");
            return Err(Error::data(format!(
                "{folder}: expected a file such as {expected}, found {found}; {pass_file}"
            )));
        }
        let name_one = |flag: &str| format!("name one with {flag}");
        let kg = take(Role::Graph, options.kg.is_none() && !options.no_kg, &name_one(&kg_flag))?;
        let named_kg_is_recbole = options.kg.as_ref().is_some_and(|path| FileName::of(path).extension == "kg");
        let wants_link = options.link.is_none() && (!kg.is_empty() || named_kg_is_recbole);
        let link = take(Role::Link, wants_link, &name_one(&option("link")))?;
        let items = take(Role::Items, options.items.is_none(), &name_one(&items_flag))?;
        let titles_only = items.iter().any(|source| FileName::of(source.name()).extension == "item");

        let own_family = family(&FileName::of(train[0].name()).stem);
        let could_be_part = |table: &&Found| {
            let is_akin = table.family.split('_').any(|word| [&*own_family, "returns", "refunds"].contains(&word));
            table.role == Role::Train || table.family.is_empty() || is_akin
        };
        let doubtful = list(tables.iter().filter(could_be_part));
        if !doubtful.is_empty() {
            notes.push(format!("{}: not read: {doubtful}", folder.display()).into());
        }
        let unread = |table: &Found| FileSummary {
            name: table.path.display().to_string(),
            role: "not read".into(),
            ..FileSummary::default()
        };
        let unread = tables.iter().map(unread).collect();
        Ok(Files { train, validation, test, kg, link, items, titles_only, unread, notes })
    }
}

fn list<'a>(tables: impl IntoIterator<Item = &'a Found>) -> String {
    super::columns::list(tables.into_iter().map(|table| table.path.file_name().unwrap_or_default().to_string_lossy()))
}
