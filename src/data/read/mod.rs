//! Reading a data set: which file is which, and what its columns mean.

mod assemble;
mod catalogue;
mod columns;
mod dates;
mod extend;
mod finder;
mod folder;
mod graph;
mod id_list;
mod interactions;
mod item_table;
mod kinds;
mod layout;
mod ledger;
mod look_alikes;
mod names;
mod new_items;
mod numbers;
mod pair_columns;
mod placeholders;
mod profile;
mod ranked_lists;
mod ratings;
mod rows;
mod sample;
mod settle;
mod titles;
mod triples;
mod values;

use std::path::Path;

pub(super) use columns::{list, position};
pub(super) use dates::parse_moment;
pub use id_list::read_id_list;
pub use new_items::{NewItems, read_new_items};
pub(super) use numbers::any_number;
pub(crate) use ranked_lists::read_ranked_lists;

use self::folder::Files;
use self::graph::Graph;
use self::interactions::Reading;
use self::item_table::ItemTable;
use super::table::{Header, Sheet};
use super::{Column, DataOptions, Dataset, Source, Table};
use crate::{Error, Result, option};

impl Dataset {
    /// Reads a file or a pipe of interactions, `-` for standard input, or a folder in any known layout.
    pub fn load(path: impl AsRef<Path>, options: &DataOptions) -> Result<Dataset> {
        Dataset::from_tables(path.into(), None, None, None, None, options)
    }

    /// [`example`], which refuses any `options` that would read it differently.
    pub fn example(options: &DataOptions) -> Result<Dataset> {
        let plain = options.clone().plain() == DataOptions::default().plain();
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
        let mut files = Files::of(interactions, options)?;
        let Files { validation: own_validation, test: own_test, kg: own_kg, items: own_items, .. } = &mut files;
        for (own, given) in [(own_validation, validation), (own_test, test), (own_kg, kg), (own_items, items)] {
            if let Some(given) = given {
                *own = vec![given];
            }
        }
        read(files, options)
    }

    /// A data set of (user, item) pairs alone, whose ids are taken exactly as they are.
    pub fn from_pairs(pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Result<Dataset> {
        let owned = pairs.into_iter().map(|(user, item)| (user.as_ref().to_owned(), item.as_ref().to_owned()));
        let (users, items) = owned.unzip();
        let table = Table::new("pairs", [("user", Column::Text(users)), ("item", Column::Text(items))]);
        Dataset::from_tables(
            table.into(),
            None,
            None,
            None,
            None,
            &DataOptions { exact_ids: true, ..DataOptions::default() },
        )
    }
}

/// The bundled example: a generated bookshop, whose item table becomes a knowledge graph.
pub fn example() -> Dataset {
    let file = |name, text: &'static str| Source::Text { name: format!("assets/example/{name}"), text: text.into() };
    let purchases = file("purchases.csv", include_str!("../../../assets/example/purchases.csv"));
    let books = file("books.csv", include_str!("../../../assets/example/books.csv"));
    // Its titles are drawn at random, so their words say nothing.
    let options = DataOptions { no_title_words: true, ..DataOptions::default() };
    Dataset::from_tables(purchases, None, None, None, Some(books), &options).expect("the bundled example is valid")
}

fn read(files: Files, options: &DataOptions) -> Result<Dataset> {
    check(&files, options)?;
    let has_triples = !files.kg.is_empty() && !options.no_kg;
    let titles_only = files.titles_only && has_triples && options.attributes.is_none();

    let empty = Dataset::default();
    let title_column = options.title_column.as_deref().filter(|name| files.items.is_empty() || columns::is_none(name));
    let mut reading = Reading::of(&empty, [&files.train, &files.validation, &files.test], title_column, options)?;
    reading.recipe.encoding.clone_from(&options.encoding);
    reading.recipe.title_words =
        !(options.no_title_words || options.no_kg || has_triples || options.attributes.is_some());
    let line_titles = reading.ledger.titles();
    let catalogue = (!files.items.is_empty()).then(|| open_items(&files.items, &reading)).transpose()?;
    let keeps_unbought = !options.no_unbought && !titles_only;
    let listed =
        catalogue.as_ref().filter(|_| keeps_unbought).map(|table| table.list(&mut reading.ledger)).transpose()?;
    let (mut data, unfiltered) = assemble::assemble(reading, &listed.unwrap_or_default(), options.min_count)?;

    let mut graph = Graph::extending(&empty, &data);
    if has_triples {
        triples::read(&triples::open(&files.kg, options)?, &files.link, &unfiltered, options, &mut graph, &mut data)?;
        graph.describe(&mut data);
    }
    if let Some(table) = catalogue {
        table.read_first(options, !options.no_kg && !titles_only, &mut graph, &mut data)?;
    }
    titles::finish(line_titles, &mut graph, &mut data)?;
    data.attributes.sort();
    data.knowledge = graph.finish();

    let (covered, items) = (data.items_with_facts(), data.items.len());
    if covered > 0 && 2 * covered < items {
        data.notes.push(format!("the knowledge graph has facts on only {covered} of {items} items").into());
    }
    data.notes.extend(look_alikes::notes(&data).into_iter().map(Into::into).chain(files.notes));
    data.files.extend(files.unread);
    Ok(data)
}

/// Refuses options that cannot apply to these `files`.
fn check(files: &Files, options: &DataOptions) -> Result<()> {
    let fault = if options.min_rating.is_some_and(|rating| !rating.is_finite()) {
        format!("{} must be a finite number", option("min_rating"))
    } else if options.link.is_some() && files.kg.is_empty() && !options.no_kg {
        format!("{} ties items to a graph, but there is none; pass it with {}", option("link"), option("kg"))
    } else if files.items.is_empty() && (options.attributes.is_some() || options.id_column.is_some()) {
        let (attributes, id) = (option("attributes"), option("id_column"));
        format!("{attributes} and {id} need an item table; pass it with {}", option("items"))
    } else {
        return Ok(());
    };
    Err(Error::setting(fault))
}

/// Opens the item table of the interactions that were read.
fn open_items<'a>(sources: &'a [Source], reading: &Reading) -> Result<ItemTable<'a>> {
    let options = reading.options;
    let id = options.id_column.as_deref().or(reading.recipe.columns.get(names::ITEM.what).map(String::as_str));
    let header = Header { present: None, evidence: &|names| item_table::evidence(names, id) };
    let table = ItemTable::against(Sheet::open(sources, &header, options.encoding.as_deref())?, reading)?;
    table.check_match(&reading.ledger.items)?;
    Ok(table)
}
