//! Which file of a folder is which.

use std::path::{Path, PathBuf};

use crate::data::table::FileName;
use crate::data::{DataOptions, FileSummary, Source};
use crate::{Error, Result};

/// The tables of one data set.
pub(super) struct Files {
    pub train: Source,
    pub validation: Option<Source>,
    pub test: Option<Source>,
    pub kg: Option<Source>,
    pub link: Option<Source>,
    pub items: Option<Source>,
    /// Whether `items` gives no facts if there is a `kg`: RecBole's graph models do not read `.item` files.
    pub titles_only: bool,
    /// The folder's other tables.
    pub unread: Vec<FileSummary>,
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

/// What a table's name makes it, and its rank among rivals for that role: the lowest wins. `None` for other files.
fn role(path: &Path) -> Option<(Role, u8)> {
    let name = FileName::of(path);
    let part = |word: &str| match word {
        "train" => Some((Role::Train, 0)),
        "valid" | "validation" | "val" | "dev" => Some((Role::Validation, 0)),
        "test" => Some((Role::Test, 0)),
        _ => None,
    };
    let is_table = name.is_parquet() || ["txt", "csv", "tsv", "dat"].contains(&&*name.extension);
    Some(match (&*name.stem, &*name.extension) {
        (stem, _) if stem.starts_with('.') || stem == "readme" || stem == "license" => return None,
        (stem, "inter") => stem.rsplit('.').next().and_then(part).unwrap_or((Role::Train, 1)),
        (_, "kg") => (Role::Graph, 0),
        (_, "link") => (Role::Link, 0),
        (_, "item") if name.stem != "u" => (Role::Items, 0),
        _ if !is_table => return None,
        ("ratings_final", _) => (Role::Train, 1),
        ("ratings" | "interactions" | "purchases" | "orders" | "transactions" | "events", _) => (Role::Train, 2),
        ("kg_final", _) => (Role::Graph, 0),
        ("kg" | "triples", _) => (Role::Graph, 1),
        ("items" | "products" | "movies" | "books" | "catalog" | "catalogue", _) => (Role::Items, 1),
        (stem, _) => part(stem).unwrap_or((Role::Unknown, 0)),
    })
}

impl Files {
    pub fn new(train: Source) -> Files {
        let unread = Vec::new();
        Files { train, validation: None, test: None, kg: None, link: None, items: None, titles_only: false, unread }
    }

    /// Adds the files that `options` name.
    pub fn take_named(&mut self, options: &DataOptions) {
        for (file, named) in
            [(&mut self.kg, &options.kg), (&mut self.link, &options.link), (&mut self.items, &options.items)]
        {
            *file = named.as_ref().map(Source::from).or(file.take());
        }
    }

    /// Finds the files that `options` do not name.
    pub fn in_folder(folder: &Path, options: &DataOptions) -> Result<Files> {
        let mut tables = Vec::new();
        for entry in folder.read_dir().map_err(Error::io(folder))? {
            let path = entry.map_err(Error::io(folder))?.path();
            tables.extend(role(&path).filter(|_| !path.is_dir()).map(|(role, rank)| (role, rank, path)));
        }
        tables.sort_by(|a, b| (a.1, &a.2).cmp(&(b.1, &b.2)));
        let named = [&options.kg, &options.link, &options.items].map(|path| path.as_ref()?.canonicalize().ok());
        tables.retain(|(_, _, path)| path.canonicalize().map_or(true, |path| !named.contains(&Some(path))));
        let all = list(tables.iter().map(|(_, _, path)| path));
        let mut take = |role: Role, wanted: bool, way_out: &str| -> Result<Option<PathBuf>> {
            let Some(at) = tables.iter().position(|table| wanted && table.0 == role) else { return Ok(None) };
            let rivals: Vec<_> = tables.iter().filter(|table| (table.0, table.1) == (role, tables[at].1)).collect();
            if rivals.len() > 1 {
                let names = list(rivals.iter().map(|(_, _, path)| path));
                return Err(Error::data(format!("{}: cannot choose among {names}; {way_out}", folder.display())));
            }
            Ok(Some(tables.remove(at).2))
        };

        let pass_file =
            "pass the file of interactions itself, with --items FILE or --kg FILE for what describes the items";
        let (validation, test) = (take(Role::Validation, true, "keep one")?, take(Role::Test, true, "keep one")?);
        let is_split = validation.is_some() || test.is_some();
        let train = match take(Role::Train, true, pass_file)? {
            Some(train) => Some(train),
            None => take(Role::Unknown, !is_split, pass_file)?,
        };
        let train = train.ok_or_else(|| {
            let found = if all.is_empty() { "no tables".into() } else { format!("only {all}") };
            let expected = "train.txt, NAME.inter or ratings.csv";
            Error::data(format!("{}: expected a file such as {expected}, found {found}; {pass_file}", folder.display()))
        })?;
        let kg = take(Role::Graph, options.kg.is_none() && !options.no_kg, "name one with --kg")?;
        let named_kg_is_recbole = options.kg.as_ref().is_some_and(|path| FileName::of(path).extension == "kg");
        let link =
            take(Role::Link, options.link.is_none() && (kg.is_some() || named_kg_is_recbole), "name one with --link")?;
        let items = take(Role::Items, options.items.is_none(), "name one with --items")?;
        let unread = tables.iter().map(|(_, _, path)| FileSummary {
            name: path.display().to_string(),
            role: "not read".into(),
            ..FileSummary::default()
        });
        let titles_only = items.as_ref().is_some_and(|path| FileName::of(path).extension == "item");
        let [validation, test, kg, link, items] =
            [validation, test, kg, link, items].map(|path| path.map(Source::Path));
        Ok(Files { train: train.into(), validation, test, kg, link, items, titles_only, unread: unread.collect() })
    }
}

fn list<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> String {
    super::columns::list(paths.map(|path| path.file_name().unwrap_or_default().to_string_lossy()))
}
