//! Reading the facts of items that a run was not trained on.

use std::path::Path;

use super::columns::{bare, list, position};
use super::item_table::{self, ItemTable};
use super::titles::{WORD, words};
use super::triples;
use super::values::Cutter;
use crate::data::knowledge::scoped;
use crate::data::table::{Evidence, Header, STOP, Sheet};
use crate::data::{Fact, Ids, ItemRecipe, Knowledge, Source, limits};
use crate::{Error, Message, Result};

/// Items that are not in a run, each with at least one fact that the run knows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NewItems {
    /// Their ids, in the file's order.
    pub ids: Ids,
    /// Empty, or one for each item (`""` where unknown).
    pub titles: Vec<String>,
    /// Each item's facts, sorted and distinct.
    pub facts: Vec<Vec<Fact>>,
    /// What was left out.
    pub notes: Vec<Message>,
}

/// Reads an item table or a table of triples against the `items` and `knowledge` of a run. Values that the run does
/// not know, items that it has, and items left without a fact are left out, and counted in the notes.
pub fn read_new_items(path: &Path, recipe: &ItemRecipe, items: &Ids, knowledge: &Knowledge) -> Result<NewItems> {
    let source = Source::from(path);
    if knowledge.triples.is_empty() {
        return Err(Error::data("new items are placed by their facts, but this run has no knowledge graph"));
    }
    let sources = [source];
    let (sheet, holds_triples) = open(&sources, recipe, knowledge, recipe.encoding.as_deref())?;
    let mut reader = Reader { recipe, items, knowledge, found: NewItems::default(), unknown: 0, trained: 0 };
    if holds_triples { reader.read_triples(&sheet) } else { reader.read_table(sheet) }?;
    reader.finish(&sources[0].name())
}

/// Opens a further table about items, and says whether it holds triples.
pub(super) fn open<'a>(
    sources: &'a [Source],
    recipe: &ItemRecipe,
    knowledge: &Knowledge,
    encoding: Option<&str>,
) -> Result<(Sheet<'a>, bool)> {
    let evidence =
        |names: &[String]| triples::evidence(names).max(item_table::evidence(names, recipe.id_column.as_deref()));
    let sheet = Sheet::open(sources, &Header { present: None, evidence: &evidence }, encoding)?;
    let mut holds_triples = triples::evidence(&sheet.columns) > Evidence::None;
    if !sheet.has_header {
        sheet.scan(&[], |row| {
            holds_triples = recipe.id_column.is_none() || knowledge.relations.index(&row.text(1)).is_some();
            STOP
        })?;
    }
    Ok((sheet, holds_triples))
}

struct Reader<'a> {
    recipe: &'a ItemRecipe,
    items: &'a Ids,
    knowledge: &'a Knowledge,
    /// Every new item so far, with or without facts.
    found: NewItems,
    /// Facts with a relation or a value that the run does not know.
    unknown: usize,
    /// Rows about nothing new.
    trained: usize,
}

impl Reader<'_> {
    /// The position of the new item `id`.
    fn item(&mut self, place: &str, id: &str) -> Result<usize> {
        let item = self.found.ids.insert(id) as usize;
        self.found.facts.resize(self.found.ids.len(), Vec::new());
        self.found.titles.resize(self.found.ids.len(), String::new());
        limits::check_nodes(place, self.found.ids.len()).and(Ok(item))
    }

    fn add(&mut self, item: usize, relation: Option<u32>, inverse: bool, node: Option<u32>) {
        match relation.zip(node) {
            Some((relation, node)) => self.found.facts[item].push(Fact { relation, inverse, node }),
            None => self.unknown += 1,
        }
    }

    /// The item with a row that `name` stands for at one end of a triple.
    fn trained_item(&self, name: &str, is_tail: bool) -> Option<u32> {
        self.recipe.kg_ids?;
        self.recipe.item_ids(name, is_tail).find_map(|id| self.items.index(id))
    }

    /// The run's node for `name` at one end of `relation`, whether it came from an item table or from triples.
    fn node(&self, relation: &str, name: &str, is_tail: bool) -> Option<u32> {
        let entity = |name: &str| Some(self.items.len() as u32 + self.knowledge.entities.index(name)?);
        entity(&scoped(relation, name)).or_else(|| self.trained_item(name, is_tail)).or_else(|| entity(name))
    }

    fn read_table(&mut self, sheet: Sheet) -> Result<()> {
        let (recipe, relations) = (self.recipe, &self.knowledge.relations);
        let table = ItemTable::like_first(sheet, recipe)?;
        let word = relations.index(WORD).filter(|_| recipe.title_words && table.title.is_some());
        let names: Vec<String> = relations.iter().map(String::from).collect();
        let relation = |column: usize| Some((column, position(&names, bare(&table.sheet.columns[column]))?));
        let (columns, relations): (Vec<usize>, Vec<usize>) = table.others().into_iter().filter_map(relation).unzip();
        if columns.is_empty() && word.is_none() {
            let (found, known) = (list(&table.sheet.columns), list(&names));
            return Err(table.sheet.error(format!("none of the columns {found} is a relation of the run: {known}")));
        }
        let cutters: Vec<_> = columns.iter().map(|&at| Cutter::new(recipe, &table.sheet.columns[at])).collect();
        table.read(&columns, self.items, |row, id, title| {
            if id.is_empty() || self.items.index(id).is_some() {
                self.trained += 1;
                return Ok(());
            }
            let item = self.item(&table.sheet.name, id)?;
            if self.found.titles[item].is_empty() {
                for text in words(&title).iter().filter(|_| word.is_some()) {
                    if let Some(entity) = self.knowledge.entities.index(&scoped(WORD, text)) {
                        self.add(item, word, false, Some(self.items.len() as u32 + entity));
                    }
                }
                self.found.titles[item] = title;
            }
            for ((&column, &relation), cutter) in columns.iter().zip(&relations).zip(&cutters) {
                for value in cutter.values(&row.text(column)) {
                    self.add(
                        item,
                        Some(relation as u32),
                        false,
                        self.node(&names[relation], &cutter.fact(&value), true),
                    );
                }
            }
            Ok(())
        })?;
        Ok(())
    }

    /// An end of a triple is a new item if it has no row, and the run has items at that end of the relation.
    fn read_triples(&mut self, sheet: &Sheet) -> Result<()> {
        let mut takes_items = vec![[false; 2]; self.knowledge.relations.len()];
        for triple in &self.knowledge.triples {
            let takes = &mut takes_items[triple.relation as usize];
            takes[0] |= (triple.head as usize) < self.items.len();
            takes[1] |= (triple.tail as usize) < self.items.len();
        }
        let (recipe, mut notes) = (self.recipe, Vec::new());
        triples::for_each(sheet, &mut notes, |_, [head, name, tail]| {
            let relation = self.knowledge.relations.index(name);
            let takes = relation.map_or([true, false], |relation| takes_items[relation as usize]);
            let is_new = |end: &str, is_tail: bool| {
                let has_row = self.trained_item(end, is_tail).is_some()
                    || (recipe.links.is_empty() && self.items.index(end).is_some());
                takes[usize::from(is_tail)] && !has_row
            };
            let (new, other, inverse) = match (is_new(head, false), is_new(tail, true)) {
                (true, true) if self.node(name, head, false).is_some() && self.node(name, tail, true).is_none() => {
                    (tail, head, true)
                }
                (true, _) => (head, tail, false),
                (false, true) => (tail, head, true),
                (false, false) => {
                    self.trained += 1;
                    return Ok(());
                }
            };
            let item = self.item(&sheet.name, recipe.item_ids(new, inverse).next().unwrap_or(new))?;
            self.add(item, relation, inverse, self.node(name, other, !inverse));
            Ok(())
        })?;
        self.found.notes = notes;
        Ok(())
    }

    fn finish(self, place: &str) -> Result<NewItems> {
        let NewItems { ids, titles, facts, notes } = self.found;
        let (mut new, mut bare_items) = (NewItems { notes, ..NewItems::default() }, Vec::new());
        for ((id, title), mut facts) in ids.iter().zip(titles).zip(facts) {
            facts.sort_unstable();
            facts.dedup();
            if facts.is_empty() || self.items.index(id).is_some() {
                bare_items.push(id);
            } else {
                new.ids.insert(id);
                new.titles.push(title);
                new.facts.push(facts);
            }
        }
        if new.titles.iter().all(String::is_empty) {
            new.titles.clear();
        }
        let losses = [
            (self.trained, "rows about no new item".into()),
            (self.unknown, "facts whose relation or value the run does not know".into()),
            (bare_items.len(), format!("items without a known fact ({})", list(&bare_items))),
        ];
        let losses =
            losses.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("left out {what}: {count}"));
        if new.ids.is_empty() {
            let losses: String = losses.map(|loss| format!("; {loss}")).collect();
            return Err(Error::data(format!("{place}: no new item has a fact that the run knows{losses}")));
        }
        new.notes.extend(losses.map(|loss| format!("{place}: {loss}").into()));
        Ok(new)
    }
}
