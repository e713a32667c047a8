//! The rows of an item table: which column has the ids, and what a variant inherits from its product.

use std::borrow::Cow;

use foldhash::HashMap;

use super::columns::{self, Role, plain, position};
use super::interactions::Reading;
use super::names::{FAMILY, ID, ITEM, TITLE};
use super::placeholders::as_in;
use super::sample::Sample;
use super::titles::tidy;
use super::values::is_short;
use crate::Result;
use crate::data::table::{Evidence, NEXT, Row, Sheet};
use crate::data::{Ids, ItemRecipe, limits};

/// An item table, with its columns of ids and titles.
pub(super) struct ItemTable<'a> {
    pub sheet: Sheet<'a>,
    pub sample: Sample,
    pub id: usize,
    pub title: Option<usize>,
    /// The column that ties the rows of one product together, such as Shopify's `Handle`.
    pub family: Option<usize>,
    /// Whether an id such as `17.0` stays as it is.
    exact_ids: bool,
}

/// One row of an item table.
pub(super) struct ItemRow<'a> {
    row: &'a Row<'a>,
    /// The first values of its product's rows.
    product: Option<&'a Vec<String>>,
}

impl ItemRow<'_> {
    /// The row's own value, or else its product's.
    pub fn text(&self, column: usize) -> Cow<'_, str> {
        let own = self.row.text(column);
        self.product.filter(|_| own.is_empty()).map_or(own, |product| product[column].as_str().into())
    }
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
    /// The first item table of a data set, whose interactions have been read. Unless the user names the column of ids,
    /// the usual one gives way to one with an id's name that has more of their items.
    pub fn against(sheet: Sheet<'a>, reading: &Reading) -> Result<ItemTable<'a>> {
        let options = reading.options;
        let sample = checked_sample(&sheet)?;
        let id = match &options.id_column {
            Some(name) => columns::named(&sheet, ID.flag, name)?,
            None => {
                let items = &reading.ledger.items;
                let matches = |column: usize| {
                    let known = sample.cells(column).filter_map(|id| items.index(&as_in(items, id.into())));
                    known.collect::<foldhash::HashSet<u32>>().len()
                };
                let usual = usual_id(&sheet, reading.recipe.columns.get(ITEM.what).map(String::as_str));
                let best = id_like(&sheet).into_iter().rev().max_by_key(|&column| matches(column));
                let to_beat = usual.as_ref().map_or(0, |&column| 2 * matches(column));
                best.filter(|&column| matches(column) > to_beat).map_or(usual, Ok)?
            }
        };
        ItemTable::new(sheet, sample, id, options.title_column.as_deref(), options.exact_ids)
    }

    /// A further table, with the columns of the first where it has them.
    pub fn like_first(sheet: Sheet<'a>, recipe: &ItemRecipe) -> Result<ItemTable<'a>> {
        let sample = checked_sample(&sheet)?;
        let id = usual_id(&sheet, recipe.id_column.as_deref())?;
        let title = recipe.title_column.as_deref().filter(|name| position(&sheet.columns, name).is_some());
        ItemTable::new(sheet, sample, id, title, false)
    }

    fn new(sheet: Sheet<'a>, sample: Sample, id: usize, title: Option<&str>, exact_ids: bool) -> Result<ItemTable<'a>> {
        let by_position = (!sheet.has_header && id == 0).then_some(1);
        let described = position(&sheet.columns, "description").filter(|&at| at != id && sample.always(at, is_short));
        let title = TITLE.find(&sheet, title, &[id])?.or(by_position.or(described).filter(|_| title.is_none()));
        let family = FAMILY.ranked(&sheet.columns).into_iter().flatten().find(|&column| column != id);
        Ok(ItemTable { sheet, sample, id, title, family, exact_ids })
    }

    /// The columns besides the id and the title.
    pub fn others(&self) -> Vec<usize> {
        (0..self.sheet.columns.len()).filter(|&at| at != self.id && Some(at) != self.title).collect()
    }

    /// The id in `row`, as `items` have it.
    pub fn id_in<'r>(&self, row: &Row<'r>, items: &Ids) -> Cow<'r, str> {
        if self.exact_ids { row.text(self.id) } else { as_in(items, row.text(self.id)) }
    }

    /// Visits each row with its id, as `items` have it, and its title on one line, and counts them. The `attributes`
    /// are filled too.
    pub fn read(
        &self,
        attributes: &[usize],
        items: &Ids,
        mut visit: impl FnMut(&ItemRow, &str, String) -> Result<()>,
    ) -> Result<usize> {
        let shared: Vec<usize> = attributes.iter().copied().chain(self.title).collect();
        let products = self.products(&shared)?;
        let wanted: Vec<usize> = shared.into_iter().chain([self.id]).chain(self.family).collect();
        self.sheet.read(&wanted, None, |row| {
            let product = self.family.and_then(|family| products.get(row.text(family).trim_start_matches("id:")));
            let item_row = ItemRow { row, product };
            let title = self.title.map(|at| tidy(&item_row.text(at))).unwrap_or_default();
            visit(&item_row, &self.id_in(row, items), title)
        })
    }

    /// For each product that has several rows, the first value of each of the `shared` columns. Variants either have
    /// one value in the family's column, or name there the id or SKU of a row that has none, as in WooCommerce.
    fn products(&self, shared: &[usize]) -> Result<HashMap<String, Vec<String>>> {
        let mut products = HashMap::<String, Vec<String>>::default();
        let has_gaps = |&column: &usize| self.sample.cells(column).any(str::is_empty);
        let shared: Vec<usize> = shared.iter().copied().filter(has_gaps).collect();
        let Some(family) = self.family.filter(|_| !shared.is_empty()) else { return Ok(products) };
        let names_parent = plain(&self.sheet.columns[family]) == "parent";
        let keys = if names_parent { id_like(&self.sheet) } else { vec![family] };
        self.sheet.scan(&[&shared[..], &keys, &[family]].concat(), |row| {
            let is_product = !names_parent || row.text(family).is_empty();
            for key in keys.iter().map(|&column| row.text(column)).filter(|key| is_product && !key.is_empty()) {
                let product =
                    products.entry(key.into()).or_insert_with(|| vec![String::new(); self.sheet.columns.len()]);
                for &column in &shared {
                    if product[column].is_empty() {
                        product[column] = row.text(column).into();
                    }
                }
            }
            limits::check_nodes(&self.sheet.name, products.len()).and(NEXT)
        })?;
        Ok(products)
    }
}

fn checked_sample(sheet: &Sheet) -> Result<Sample> {
    if sheet.columns.len() < 2 {
        return Err(sheet.error("an item table needs a column of ids, and others of titles or attributes"));
    }
    limits::check(&sheet.name, "columns", sheet.columns.len(), limits::MAX_COLUMNS)?;
    Sample::of(sheet)
}

/// The columns whose names say that they could identify an item.
fn id_like(sheet: &Sheet) -> Vec<usize> {
    [ITEM, ID, TITLE].iter().flat_map(|role| role.ranked(&sheet.columns)).flatten().collect()
}

/// The column called `likely`, or else the one with a usual name for ids, or else the first.
fn usual_id(sheet: &Sheet, likely: Option<&str>) -> Result<usize> {
    if let Some(column) =
        likely.filter(|name| !name.starts_with("column ")).and_then(|name| position(&sheet.columns, name))
    {
        return Ok(column);
    }
    // Beside a column `id`, one called `product` or `movie_title` holds titles.
    let is_title = |&at: &usize| !plain(&sheet.columns[at]).ends_with("id") && ID.is_in(&sheet.columns, None);
    match (Role { flag: ID.flag, ..ITEM }).find(sheet, None, &[])?.filter(|at| !is_title(at)) {
        Some(column) => Ok(column),
        None => Ok(ID.find(sheet, None, &[])?.or(sheet.columns.iter().position(|name| !name.is_empty())).unwrap_or(0)),
    }
}
