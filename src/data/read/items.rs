//! Reading an item table: titles, and attribute columns that become relations.

use super::columns::{self, ID, ITEM, Role, TITLE, bare, plain, position, quoted};
use super::graph::Graph;
use super::numbers::{any_number, is_missing};
use crate::Result;
use crate::data::knowledge::scoped;
use crate::data::table::{Evidence, Header, NEXT, Row, STOP, Sheet};
use crate::data::{DataOptions, Dataset, Ids, Source, limits};

/// How many rows decide whether a column is an attribute.
const SAMPLE: usize = 100_000;
/// Among fewer values than this, that all differ says nothing.
const FEW: usize = 20;
/// Values of more words than this, on average, are prose.
const MOST_WORDS: usize = 6;

/// An item table, with its columns of ids and titles.
pub(super) struct ItemTable<'a> {
    pub sheet: Sheet<'a>,
    pub id: usize,
    pub title: Option<usize>,
}

/// How much `names` look like the header of an item table whose ids may be in the column `id`.
pub(super) fn evidence(names: &[String], id: Option<&str>) -> Evidence {
    let is_given = id.is_some_and(|id| position(names, id).is_some());
    let usual = [ITEM.candidates(names), ID.candidates(names)].concat();
    match (is_given || !usual.is_empty(), TITLE.is_in(names, None)) {
        (true, true) => Evidence::Plain,
        (false, false) => Evidence::None,
        _ if is_given || usual.iter().any(|&at| plain(&names[at]).ends_with("id")) => Evidence::Plain,
        _ => Evidence::Some,
    }
}

impl<'a> ItemTable<'a> {
    /// Finds the `id` and `title` columns that the user named, or else the `likely_id` or those with usual names.
    pub fn new(sheet: Sheet<'a>, id: Option<&str>, likely_id: Option<&str>, title: Option<&str>) -> Result<Self> {
        if sheet.columns.len() < 2 {
            return Err(sheet.error("an item table needs a column of ids, and others of titles or attributes"));
        }
        limits::check(&sheet.name, "columns", sheet.columns.len(), limits::MAX_COLUMNS)?;
        let likely = likely_id.and_then(|name| position(&sheet.columns, name));
        // Beside a column `id`, one called `product` or `movie_title` holds titles.
        let is_title = |&at: &usize| !plain(&sheet.columns[at]).ends_with("id") && ID.is_in(&sheet.columns, None);
        let id = match (id, likely) {
            (Some(name), _) => columns::named(&sheet, ID.flag, name)?,
            (None, Some(likely)) => likely,
            (None, None) => {
                match (Role { flag: ID.flag, ..ITEM }).find(&sheet, None, &[])?.filter(|at| !is_title(at)) {
                    Some(column) => column,
                    None => ID
                        .find(&sheet, None, &[])?
                        .or(sheet.columns.iter().position(|name| !name.is_empty()))
                        .unwrap_or(0),
                }
            }
        };
        let by_position = (!sheet.has_header && title.is_none() && id == 0).then_some(1);
        let title = TITLE.find(&sheet, title, &[Some(id)])?.or(by_position);
        Ok(ItemTable { sheet, id, title })
    }

    /// The columns besides the id and the title.
    pub fn others(&self) -> Vec<usize> {
        (0..self.sheet.columns.len()).filter(|&at| at != self.id && Some(at) != self.title).collect()
    }

    /// Visits each row with its id and its title on one line, and counts them. The `attributes` are filled too.
    pub fn read(&self, attributes: &[usize], mut visit: impl FnMut(&Row, &str, String) -> Result<()>) -> Result<usize> {
        let wanted: Vec<usize> = attributes.iter().copied().chain([self.id]).chain(self.title).collect();
        self.sheet.read(&wanted, None, |row| {
            let title = self.title.map(|at| row.text(at)).unwrap_or_default();
            let words = title.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
            visit(row, &row.text(self.id), words.collect::<Vec<_>>().join(" "))
        })
    }

    /// Whether RecBole's type for `column` says that spaces part its values.
    pub fn is_word_list(&self, column: usize) -> bool {
        self.sheet.columns[column].ends_with(":token_seq")
    }

    /// For each of `columns`, why it is no attribute, if it is none.
    fn objections(&self, columns: &[usize]) -> Result<Vec<Option<&'static str>>> {
        let mut profiles = vec![Profile::default(); columns.len()];
        let mut rows = 0;
        self.sheet.scan(columns, |row| {
            for (profile, &column) in profiles.iter_mut().zip(columns) {
                profile.add(&row.text(column), self.is_word_list(column));
            }
            rows += 1;
            if rows < SAMPLE { NEXT } else { STOP }
        })?;
        Ok(profiles.iter().zip(columns).map(|(profile, &at)| profile.objection(&self.sheet.columns[at])).collect())
    }
}

/// The values in a cell: parted by `|`, or by spaces in a word list. `1995.0`, as data frames write it, is `1995`.
pub(super) fn values(cell: &str, is_word_list: bool) -> impl Iterator<Item = &str> {
    let parts = cell.split(move |c: char| c == '|' || (is_word_list && c == ' ')).map(str::trim);
    parts.filter(|value| !is_missing(value)).map(|value| {
        let whole = value.strip_suffix(".0").or(value.strip_suffix(",0"));
        whole.filter(|digits| digits.parse::<i64>().is_ok()).unwrap_or(value)
    })
}

/// What kind of values a column holds.
#[derive(Clone, Default)]
struct Profile {
    distinct: foldhash::HashSet<u64>,
    values: usize,
    words: usize,
    numbers: usize,
    fractions: usize,
    links: usize,
}

impl Profile {
    fn add(&mut self, cell: &str, is_word_list: bool) {
        for value in values(cell, is_word_list) {
            let number = any_number(value);
            self.distinct.insert(xxhash_rust::xxh3::xxh3_64(value.as_bytes()));
            self.values += 1;
            self.words += value.split_whitespace().count();
            self.numbers += usize::from(number.is_some());
            self.fractions += usize::from(number.is_some() && value.contains(['.', ',']));
            self.links += usize::from(value.contains("://"));
        }
    }

    /// Why a column of this `name` and these values would tie no items together, if it would not.
    fn objection(&self, name: &str) -> Option<&'static str> {
        let plain = plain(name);
        let ends_in = |endings: &str| endings.split('|').any(|ending| plain.ends_with(ending));
        let is_unique = 20 * self.distinct.len() > 19 * self.values;
        let is_prose =
            ends_in("description|desc|summary|synopsis|overview|plot|blurb|abstract|comment|comments|notes|title");
        let is_code = ends_in("id|sku|isbn|isbn13|asin|ean|upc|gtin|code|slug|index");
        Some(if self.values == 0 {
            "empty"
        } else if plain.is_empty() || plain == "unnamed0" {
            "no name"
        } else if is_prose || plain == "text" || self.words > MOST_WORDS * self.values {
            "free text"
        } else if 2 * self.links > self.values || ends_in("url") {
            "links"
        } else if name.ends_with(":float_seq")
            || ends_in("price")
            || (self.numbers == self.values && 10 * self.fractions > self.values)
        {
            "measurements"
        } else if is_unique && (is_code || self.values >= FEW) {
            "nearly every item has its own value"
        } else {
            return None;
        })
    }
}

/// Reads titles into `data`, and attributes into `graph` if there is one. `item_column` is the interactions' own.
pub(super) fn read(
    source: &Source,
    item_column: Option<String>,
    options: &DataOptions,
    mut graph: Option<&mut Graph>,
    data: &mut Dataset,
) -> Result<()> {
    let (id, likely_id) = (options.id_column.as_deref(), item_column.as_deref());
    let sheet = Sheet::open(source, &Header { present: None, evidence: &|names| evidence(names, id.or(likely_id)) })?;
    let table = ItemTable::new(sheet, id, likely_id, options.title_column.as_deref())?;
    let sheet = &table.sheet;
    let mut uses = sheet.uses(&[(Some(table.id), "item"), (table.title, "title")]);
    let attributes = match &options.attributes {
        _ if graph.is_none() => Vec::new(),
        Some(names) => names.iter().map(|name| columns::named(sheet, "--attributes", name)).collect::<Result<_>>()?,
        None => choose_attributes(&table, &mut uses, &mut data.notes)?,
    };
    attributes.iter().for_each(|&column| uses[column] = "relation".into());

    let (mut titles, mut is_listed) = (vec![String::new(); data.items.len()], vec![false; data.items.len()]);
    let mut strangers = (0, Ids::default());
    let rows = table.read(&attributes, |row, id, title| {
        let Some(item) = data.items.index(id) else {
            strangers.0 += 1;
            if strangers.1.len() < 3 {
                strangers.1.insert(id);
            }
            return Ok(());
        };
        is_listed[item as usize] = true;
        if titles[item as usize].is_empty() {
            titles[item as usize] = title;
        }
        let Some(graph) = graph.as_deref_mut() else { return Ok(()) };
        for &column in &attributes {
            let relation = bare(&sheet.columns[column]);
            for value in values(&row.text(column), table.is_word_list(column)) {
                let tail = graph.entity(&scoped(relation, value));
                graph.add(&sheet.name, item, relation, tail)?;
            }
        }
        Ok(())
    })?;
    if rows == 0 {
        return Err(sheet.error("the item table has no rows"));
    } else if strangers.0 == rows {
        return Err(sheet.error(format!(
            "the table matches none of the items: {} holds {}, and the items have ids such as {}; name the column of \
             their ids with --id-column",
            quoted(&sheet.columns[table.id]),
            columns::list(strangers.1.iter()),
            quoted(data.items.name(0))
        )));
    }

    let unlisted = is_listed.iter().filter(|&&is| !is).count();
    if unlisted > 0 {
        data.notes.push(format!("{}: no row for {unlisted} of the {} items", sheet.name, is_listed.len()).into());
    }
    if !sheet.has_header {
        data.notes.push(sheet.positions_note(&uses));
    }
    let mut summary = sheet.summary("item table", rows, uses);
    summary.leave_out(strangers.0, "rows of items without a pair");
    data.files.push(summary);
    data.titles = if titles.iter().all(String::is_empty) { Vec::new() } else { titles };
    let name = |column: usize| bare(&sheet.columns[column]).to_owned();
    (data.recipe.id_column, data.recipe.title_column) = (Some(name(table.id)), table.title.map(name));
    data.recipe.word_lists = attributes.into_iter().filter(|&column| table.is_word_list(column)).map(name).collect();
    Ok(())
}

/// The columns whose values tie items together. Says in `uses` and `notes` why the others do not.
fn choose_attributes(table: &ItemTable, uses: &mut [String], notes: &mut Vec<crate::Message>) -> Result<Vec<usize>> {
    let others = table.others();
    let (mut chosen, mut passed_over) = (Vec::new(), Vec::new());
    for (&column, objection) in others.iter().zip(table.objections(&others)?) {
        match objection {
            None => chosen.push(column),
            Some(why) => {
                uses[column] = format!("not used: {why}");
                passed_over.extend(Some(&table.sheet.columns[column]).filter(|name| !name.is_empty()));
            }
        }
    }
    if !passed_over.is_empty() {
        let (name, columns) = (&table.sheet.name, columns::list(passed_over));
        notes.push(format!("{name}: no facts are made from {columns}; --attributes chooses the columns").into());
    }
    Ok(chosen)
}
