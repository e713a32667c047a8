//! Reading a data set: which file is which, and what its columns mean.

mod columns;
mod dates;
mod filter;
mod folder;
mod graph;
mod id_list;
mod interactions;
mod items;
mod layout;
mod ledger;
mod look_alikes;
mod new_items;
mod numbers;
mod ratings;
mod triples;

use std::path::Path;

pub(super) use columns::{list, position};
pub(super) use dates::parse_moment;
pub use id_list::read_id_list;
pub use new_items::{NewItems, read_new_items};
pub(super) use numbers::any_number;

use self::folder::Files;
use self::graph::Graph;
use self::interactions::Log;
use super::{Column, DataOptions, Dataset, Source, Table};
use crate::{Error, Result};

impl Dataset {
    /// Reads a file of interactions, or a folder in any known layout.
    pub fn load(path: impl AsRef<Path>, options: &DataOptions) -> Result<Dataset> {
        Dataset::from_tables(path.into(), None, None, None, None, options)
    }

    /// [`example`], which refuses any `options` but the defaults.
    pub fn example(options: &DataOptions) -> Result<Dataset> {
        let plain = *options == DataOptions::default();
        plain.then(example).ok_or_else(|| Error::setting("the built-in example takes no data options"))
    }

    /// Reads tables from files or from memory. They take the place of those in `options` and, if `interactions` is a
    /// folder, of its own.
    pub fn from_tables(
        interactions: Source,
        validation: Option<Source>,
        test: Option<Source>,
        kg: Option<Source>,
        items: Option<Source>,
        options: &DataOptions,
    ) -> Result<Dataset> {
        let mut files = match interactions {
            Source::Path(path) if path.is_dir() => Files::in_folder(&path, options)?,
            table => Files::new(table),
        };
        files.take_named(options);
        let (validation, test) = (validation.or(files.validation), test.or(files.test));
        read(&Files { validation, test, kg: kg.or(files.kg), items: items.or(files.items), ..files }, options)
    }

    /// A data set of (user, item) pairs alone.
    pub fn from_pairs(pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Result<Dataset> {
        let owned = pairs.into_iter().map(|(user, item)| (user.as_ref().to_owned(), item.as_ref().to_owned()));
        let (users, items) = owned.unzip();
        let table = Table::new("pairs", [("user", Column::Text(users)), ("item", Column::Text(items))]);
        read(&Files::new(table.into()), &DataOptions::default())
    }
}

/// The bundled example: a generated bookshop, whose item table becomes a knowledge graph.
pub fn example() -> Dataset {
    let file = |name, text: &'static str| Source::Text { name: format!("assets/example/{name}"), text: text.into() };
    let purchases = file("purchases.csv", include_str!("../../../assets/example/purchases.csv"));
    let books = file("books.csv", include_str!("../../../assets/example/books.csv"));
    Dataset::from_tables(purchases, None, None, None, Some(books), &DataOptions::default())
        .expect("the bundled example is valid")
}

fn read(files: &Files, options: &DataOptions) -> Result<Dataset> {
    if options.min_rating.is_some_and(|rating| !rating.is_finite()) {
        return Err(Error::setting("--min-rating must be a finite number"));
    }
    let mut log = Log::read([Some(&files.train), files.validation.as_ref(), files.test.as_ref()], options)?;
    let item_column = log.item_column.take();
    let (mut data, unfiltered) = filter::keep(log, options)?;

    let mut graph = Graph::new(&data);
    let kg = files.kg.as_ref().filter(|_| !options.no_kg);
    match (kg, &files.link) {
        (Some(kg), link) => triples::read(kg, link.as_ref(), &unfiltered, options, &mut graph, &mut data)?,
        (None, Some(_)) if options.link.is_some() && !options.no_kg => {
            return Err(Error::setting("--link ties items to a graph, but there is none; pass it with --kg"));
        }
        (None, _) => {}
    }
    let wants_facts = !options.no_kg && (options.attributes.is_some() || !(files.titles_only && kg.is_some()));
    match &files.items {
        Some(table) => items::read(table, item_column, options, wants_facts.then_some(&mut graph), &mut data)?,
        None if options.attributes.is_some() || options.id_column.is_some() => {
            return Err(Error::setting("--attributes and --id-column need an item table; pass it with --items"));
        }
        None if options.title_column.as_deref().is_some_and(|name| !columns::is_none(name)) => {
            items::read(&files.train, item_column, options, None, &mut data)?;
        }
        None => {}
    }
    data.knowledge = graph.finish();
    for triple in data.knowledge.triples.iter().filter(|triple| (triple.head as usize) < data.items.len()) {
        let value = data.knowledge.node_name(&data.items, triple.relation, triple.tail);
        data.attributes.add(data.knowledge.relations.name(triple.relation), value, triple.head);
    }
    data.attributes.sort();
    let (covered, items) = (data.items_with_facts(), data.items.len());
    if covered > 0 && 2 * covered < items {
        data.notes.push(format!("the knowledge graph has facts on only {covered} of {items} items").into());
    }
    data.notes.extend(look_alikes::notes(&data).into_iter().map(Into::into));
    data.files.extend(files.unread.iter().cloned());
    Ok(data)
}
