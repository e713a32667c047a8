//! Reading an item table: its items, their titles, and columns that become relations and attributes.

use super::columns::{self, bare, plain, position, quoted};
use super::graph::Graph;
use super::item_table::ItemTable;
use super::ledger::Ledger;
use super::placeholders::is_nothing;
use super::profile::{Profile, Use};
use super::values::{Cutter, has_comma_lists};
use crate::data::knowledge::{Prices, scoped};
use crate::data::table::{NEXT, STOP};
use crate::data::{DataOptions, Dataset, Ids, ItemRecipe, limits};
use crate::{Result, option, option_as};

/// How many rows decide what a column is good for.
const SAMPLE: usize = 100_000;

/// A column that is read.
struct Attribute {
    column: usize,
    name: String,
    makes_facts: bool,
}

impl ItemTable<'_> {
    /// Refuses a table that has none of the `items`.
    pub fn check_match(&self, items: &Ids) -> Result<()> {
        let (mut strangers, mut rows, mut matches) = (Ids::default(), 0, items.is_empty());
        self.sheet.scan(&[self.id], |row| {
            let id = self.id_in(row, items);
            rows += 1;
            matches |= items.index(&id).is_some();
            if strangers.len() < 3 {
                strangers.insert(&id);
            }
            if matches { STOP } else { NEXT }
        })?;
        match (rows, matches) {
            (0, _) => Err(self.sheet.error("the item table has no rows")),
            (_, true) => Ok(()),
            (_, false) => Err(self.sheet.error(format!(
                "the table matches none of the items: {} holds {}, and the items have ids such as {}; name the column of \
                 their ids with {}",
                quoted(&self.sheet.columns[self.id]),
                columns::list(strangers.iter()),
                quoted(items.name(0)),
                option("id_column")
            ))),
        }
    }

    /// Enters the table's items in the `ledger`, and gives their indices there.
    pub fn list(&self, ledger: &mut Ledger) -> Result<Vec<u32>> {
        let mut listed = Vec::new();
        let place = format!("{} (without {})", self.sheet.name, option_as("no_unbought", true));
        self.sheet.scan(&[self.id], |row| {
            let id = self.id_in(row, &ledger.items);
            // A remark or a sum below a table is no item.
            let is_remark = self.sheet.separator().is_some() && row.texts().filter(|text| !text.is_empty()).count() < 2;
            let is_sum = ["total", "totals", "subtotal", "grandtotal", "sum"].contains(&&*plain(&id));
            if !(id.is_empty() || is_remark || is_sum || is_nothing(&id) || id.contains(char::is_control)) {
                listed.push(ledger.items.insert(&id));
            }
            limits::check_nodes(&place, ledger.users.len() + ledger.items.len()).and(NEXT)
        })?;
        Ok(listed)
    }

    /// Reads a data set's first item table, and writes in its recipe how. It gives facts only if it `has_facts`.
    pub fn read_first(
        &self,
        options: &DataOptions,
        has_facts: bool,
        graph: &mut Graph,
        data: &mut Dataset,
    ) -> Result<()> {
        let sheet = &self.sheet;
        let named = options.attributes.iter().flatten().map(|name| columns::named(sheet, "attributes", name));
        let named: Vec<usize> = named.collect::<Result<_>>()?;
        let mut candidates = self.others();
        candidates.extend(named.iter().filter(|&&column| column == self.id || Some(column) == self.title));
        self.write_recipe(&candidates, &named, options, &mut data.recipe);

        let mut uses = self.uses();
        let (mut attributes, mut passed_over) = (Vec::new(), Vec::new());
        for (&column, verdict) in candidates.iter().zip(self.verdicts(&candidates, &data.recipe)?) {
            let is_chosen = if options.attributes.is_some() { named.contains(&column) } else { verdict == Use::Facts };
            let makes_facts = has_facts && is_chosen;
            uses[column] = match verdict {
                _ if makes_facts => "relation".into(),
                Use::Facts => "filter".into(),
                Use::Filter(why) => format!("filter: {why}"),
                Use::Nothing(why) => format!("not used: {why}"),
            };
            if is_chosen || !matches!(verdict, Use::Nothing(_)) {
                attributes.push(Attribute { column, name: self.name(column), makes_facts });
            }
            if has_facts && options.attributes.is_none() && !is_chosen && !sheet.columns[column].is_empty() {
                passed_over.push(&sheet.columns[column]);
            }
        }
        if !passed_over.is_empty() {
            let (name, columns, flag) = (&sheet.name, columns::list(passed_over), option("attributes"));
            data.notes.push(format!("{name}: no facts are made from {columns}; {flag} chooses the columns").into());
        }
        if !sheet.has_header {
            data.notes.push(sheet.positions_note(&uses));
        }
        let unlisted = self.read_rows(&attributes, uses, graph, data)?.into_iter().filter(|&is| !is).count();
        if unlisted > 0 {
            data.notes.push(format!("{}: no row for {unlisted} of the {} items", sheet.name, data.items.len()).into());
        }
        Ok(())
    }

    /// Reads a further table into the relations and attributes that the data set has.
    pub fn read_more(&self, graph: &mut Graph, data: &mut Dataset) -> Result<()> {
        let names: Vec<String> =
            data.attributes.names().chain(graph.knowledge().relations.iter()).map(String::from).collect();
        let attribute = |column: usize| {
            let name = names[position(&names, bare(&self.sheet.columns[column]))?].clone();
            Some(Attribute { column, makes_facts: graph.knowledge().relations.index(&name).is_some(), name })
        };
        let attributes: Vec<Attribute> = self.others().into_iter().filter_map(attribute).collect();
        let mut uses = self.uses();
        for Attribute { column, makes_facts, .. } in &attributes {
            uses[*column] = if *makes_facts { "relation" } else { "filter" }.into();
        }
        self.read_rows(&attributes, uses, graph, data).map(drop)
    }

    fn name(&self, column: usize) -> String {
        bare(&self.sheet.columns[column]).to_owned()
    }

    fn uses(&self) -> Vec<String> {
        self.sheet.uses([(self.id, "item")].into_iter().chain(self.title.map(|title| (title, "title"))))
    }

    /// Records how the cells of each of the `columns` are taken apart. Those that the user `named` become facts.
    fn write_recipe(&self, columns: &[usize], named: &[usize], options: &DataOptions, recipe: &mut ItemRecipe) {
        recipe.id_column = Some(self.name(self.id));
        recipe.title_column = self.title.map(|title| self.name(title));
        recipe.nested_values = !options.whole_values;
        for &column in columns {
            let (name, cells) = (self.name(column), self.sample.values(column));
            // Of several prices, the first stands for the item's.
            let is_first = recipe.prices.values().all(|prices| prices.edges.is_empty());
            let has_bands = !options.no_price_bands && (named.contains(&column) || (named.is_empty() && is_first));
            let is_price = plain(&name).contains("price") && (has_bands || !named.contains(&column));
            if let Some(prices) = is_price.then(|| Prices::of(cells.clone(), options.decimal, has_bands)).flatten() {
                recipe.prices.insert(name, prices);
            } else if self.sheet.columns[column].ends_with(":token_seq") {
                recipe.word_lists.push(name);
            } else if recipe.nested_values && has_comma_lists(&name, cells) {
                recipe.comma_lists.push(name);
            }
        }
    }

    /// What each of the `columns` is good for.
    fn verdicts(&self, columns: &[usize], recipe: &ItemRecipe) -> Result<Vec<Use>> {
        let cutters: Vec<Cutter> =
            columns.iter().map(|&column| Cutter::new(recipe, &self.sheet.columns[column])).collect();
        let mut profiles = vec![Profile::default(); columns.len()];
        let mut rows = 0;
        self.sheet.scan(&[columns, &[self.id]].concat(), |row| {
            if self.family.is_none()
                || !row.text(self.id).is_empty()
                || self.title.is_some_and(|at| !row.text(at).is_empty())
            {
                for ((profile, cutter), &column) in profiles.iter_mut().zip(&cutters).zip(columns) {
                    profile.add(&row.text(column), cutter);
                }
            }
            rows += 1;
            if rows < SAMPLE { NEXT } else { STOP }
        })?;
        let verdict = |(profile, &column): (&Profile, &usize)| match recipe.prices.get(&self.name(column)) {
            _ if self.family == Some(column) => Use::Nothing("ties variants to their product"),
            Some(prices) if prices.edges.is_empty() => Use::Filter("measurements"),
            Some(_) => Use::Facts,
            None => profile.verdict(&self.sheet.columns[column]),
        };
        Ok(profiles.iter().zip(columns).map(verdict).collect())
    }

    /// Reads the rows, and says which items have one. Their titles and attributes replace any earlier ones. Facts
    /// have been learned from, so an item gains them only for a relation in which it had none.
    fn read_rows(
        &self,
        attributes: &[Attribute],
        uses: Vec<String>,
        graph: &mut Graph,
        data: &mut Dataset,
    ) -> Result<Vec<bool>> {
        let columns: Vec<usize> = attributes.iter().map(|attribute| attribute.column).collect();
        let cutters: Vec<Cutter> =
            columns.iter().map(|&at| Cutter::new(&data.recipe, &self.sheet.columns[at])).collect();
        let items = data.items.len();
        let (mut is_listed, mut has_title) = (vec![false; items], vec![false; items]);
        let (mut found, mut strangers) = (crate::data::Attributes::default(), 0);
        data.titles.resize(items, String::new());
        let rows = self.read(&columns, &data.items, |row, id, title| {
            let Some(item) = data.items.index(id) else {
                strangers += 1;
                return Ok(());
            };
            is_listed[item as usize] = true;
            if !title.is_empty() && !std::mem::replace(&mut has_title[item as usize], true) {
                data.titles[item as usize] = title;
            }
            for (Attribute { column, name, makes_facts }, cutter) in attributes.iter().zip(&cutters) {
                let makes_facts = *makes_facts && !graph.had(item, name);
                for value in cutter.values(&row.text(*column)) {
                    found.add(name, &value, [item]);
                    if makes_facts {
                        let tail = graph.entity(&scoped(name, &cutter.fact(&value)));
                        graph.add(&self.sheet.name, item, name, tail)?;
                    }
                }
            }
            Ok(())
        })?;
        data.attributes.replace(attributes.iter().map(|attribute| &*attribute.name), &is_listed, found);
        let mut summary = self.sheet.summary("item table", rows, uses);
        summary.leave_out(strangers, "rows without an id, or of items without a pair");
        data.files.push(summary);
        Ok(is_listed)
    }
}
