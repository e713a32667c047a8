//! What each row of a table of pairs says.

use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::columns::plain;
use super::dates::TimeColumn;
use super::kinds::{self, Kinds};
use super::ledger::{Act, Deed, EVERY_UNIT, Entries};
use super::numbers::{any_number, truth};
use super::pair_columns::PairColumns;
use super::ratings::{Ratings, Verdict};
use super::sample::Sample;
use super::values::listed;
use crate::Result;
use crate::data::table::{LIST_SEPARATOR, NEXT, Row, Sheet};
use crate::data::{DataOptions, DateOrder, Ids};

/// Reads the rows of one table.
pub(super) struct RowReader<'a> {
    columns: &'a PairColumns,
    pub rating: Option<Ratings<'a>>,
    pub quantity: Option<Ratings<'a>>,
    pub label: Option<Ratings<'a>>,
    pub times: Option<TimeColumn<'a>>,
    /// Rows without a user or an item.
    pub incomplete: usize,
    statuses: Statuses,
    /// Orders that did not stand, if only one line of an order has its status.
    void_orders: HashSet<u64>,
    /// Whether the item column is named in the plural, so that `a|b` and `a, b` are lists.
    has_lists: bool,
    no_returns: bool,
}

/// Whether each status so far is that of an order that did not stand.
#[derive(Default)]
struct Statuses {
    names: Ids,
    are_void: Vec<bool>,
}

impl Statuses {
    fn is_void(&mut self, status: &str) -> bool {
        let at = self.names.insert(status) as usize;
        if at == self.are_void.len() {
            self.are_void.push(kinds::is_void(status));
        }
        self.are_void[at]
    }
}

/// Whether a column such as `returned` holds a yes, an amount or a date. MySQL writes a missing date with zeros.
fn is_set(text: &str) -> bool {
    truth(text) == Some(1.0) || text.contains(|c| ('1'..='9').contains(&c)) || kinds::is_void(text)
}

impl<'a> RowReader<'a> {
    pub fn new(
        sheet: &'a Sheet,
        sample: &Sample,
        columns: &'a PairColumns,
        date_order: Option<DateOrder>,
        options: &DataOptions,
    ) -> Result<RowReader<'a>> {
        let least = |column| options.min_rating.filter(|_| columns.measure() == Some(column));
        let ratings = |column| Ratings::new(sheet, column, least(column), options);
        let mut reader = RowReader {
            columns,
            rating: columns.rating.map(ratings),
            quantity: columns.quantity.map(ratings),
            label: columns.label.map(ratings),
            times: columns.time.map(|column| TimeColumn::new(sheet, column, date_order)),
            incomplete: 0,
            statuses: Statuses::default(),
            void_orders: HashSet::default(),
            has_lists: super::names::LISTS.is_in(&sheet.columns[columns.item..=columns.item], None),
            no_returns: options.no_returns,
        };
        let is_of_line =
            |column: usize| ["line", "item", "return"].iter().any(|part| plain(&sheet.columns[column]).contains(part));
        let has_gaps = |&column: &usize| !is_of_line(column) && sample.cells(column).any(str::is_empty);
        let of_orders: Vec<usize> = columns.statuses.iter().copied().filter(has_gaps).collect();
        if let Some(order) = columns.order.filter(|_| !of_orders.is_empty()) {
            // Lines are returned one by one, but an order is cancelled whole.
            let is_cancellation = |&column: &usize| plain(&sheet.columns[column]).contains("cancel");
            let cancellations: Vec<usize> = columns.returned.iter().copied().filter(is_cancellation).collect();
            sheet.scan(&[&of_orders[..], &cancellations, &[order]].concat(), |row| {
                let is_cancelled = cancellations.iter().any(|&column| is_set(&row.text(column)));
                if is_cancelled || of_orders.iter().any(|&column| reader.statuses.is_void(&row.text(column))) {
                    reader.void_orders.extend(reader.order(row));
                }
                NEXT
            })?;
        }
        Ok(reader)
    }

    /// Enters the pair of `row`, or each of its pairs if its item is a list. Other lists in it run beside that one.
    #[inline]
    pub fn read(&mut self, row: &Row, kinds: &mut Kinds, entries: &mut Entries) -> Result<()> {
        let cell = row.text(self.columns.item);
        let items = listed(&cell).or_else(|| self.has_lists.then(|| cell.split(['|', ',', ';']).collect()));
        let Some(items) = items else { return self.read_pair(row, &cell, kinds, entries) };
        let cells: Vec<_> = row.texts().collect();
        let mut lists: Vec<_> = cells.iter().map(|cell| cell.split(LIST_SEPARATOR)).collect();
        let are_lists: Vec<bool> = cells.iter().map(|cell| cell.contains(LIST_SEPARATOR)).collect();
        let mut texts: Vec<String> = cells.iter().map(|cell| cell.to_string()).collect();
        for item in items {
            for at in (0..texts.len()).filter(|&at| are_lists[at]) {
                lists[at].next().unwrap_or_default().clone_into(&mut texts[at]);
            }
            self.read_pair(&row.with_texts(&texts), item.trim(), kinds, entries)?;
        }
        Ok(())
    }

    #[inline]
    fn read_pair(&mut self, row: &Row, item: &str, kinds: &mut Kinds, entries: &mut Entries) -> Result<()> {
        let columns = self.columns;
        let user = row.text(columns.user);
        if user.is_empty() || item.is_empty() {
            self.incomplete += 1;
            return Ok(());
        }
        let mut deed = self.judge(row)?;
        if !columns.statuses.is_empty() || !columns.returned.is_empty() {
            self.check_status(row, &mut deed);
        }
        deed.kind = columns.event.map_or(Ok(0), |column| kinds.read(row, column))?;
        if let Some(times) = self.times.as_mut().filter(|_| columns.event.is_some() || deed.act <= Act::Return) {
            deed.time = times.read(row)?.unwrap_or(f64::NEG_INFINITY);
        }
        let title = columns.title.map(|column| row.text(column)).unwrap_or_default();
        let returned = columns.returned_units.and_then(|column| any_number(&row.text(column)));
        if let Some(units) = returned.filter(|&units| units != 0.0 && deed.act == Act::Like) {
            let units = (units.abs() as f32).min(EVERY_UNIT);
            entries.add(row, [&user, item, ""], Deed { act: Act::Return, units, ..deed })?;
        }
        entries.add(row, [&user, item, &title], deed)
    }

    /// What the rating, the quantity and the label make of `row`.
    #[inline]
    fn judge(&mut self, row: &Row) -> Result<Deed> {
        let mut deed = Deed::LIKE;
        let act_of = |verdict, not_positive| match verdict {
            Verdict::Like => Act::Like,
            Verdict::Unrated => Act::Unrated,
            Verdict::Low => Act::Low,
            Verdict::NotPositive => not_positive,
        };
        if let Some(ratings) = &mut self.rating {
            deed.act = act_of(ratings.judge(row)?.0, Act::NotPositive);
        }
        if let Some(quantities) = &mut self.quantity {
            let (verdict, quantity) = quantities.judge(row)?;
            match quantity {
                Some(quantity) if quantity < 0.0 && !self.no_returns => deed.act = Act::Return,
                // Logs of events write 0 for whatever is not a purchase.
                Some(0.0) if self.columns.event.is_some() => {}
                _ => deed.act = deed.act.max(act_of(verdict, Act::NotPositive)),
            }
            deed.units = quantity.map_or(0.0, |quantity| (quantity.abs() as f32).min(EVERY_UNIT));
        }
        if let Some(labels) = &mut self.label {
            deed.act = deed.act.max(act_of(labels.judge(row)?.0, Act::Absent));
        }
        Ok(deed)
    }

    /// A refunded row undoes its own order. Where orders have no ids, it undoes what was bought up to then.
    fn check_status(&mut self, row: &Row, deed: &mut Deed) {
        let order = self.order(row);
        deed.order = order.map_or(0, |hash| (hash as u16).max(1));
        let is_void = self.columns.statuses.iter().any(|&column| self.statuses.is_void(&row.text(column)))
            || self.columns.returned.iter().any(|&column| is_set(&row.text(column)))
            || order.is_some_and(|order| self.void_orders.contains(&order));
        if is_void && deed.act == Act::Like {
            deed.act = if order.is_some() { Act::Void } else { Act::Return };
        }
    }

    /// A hash of the row's order.
    fn order(&self, row: &Row) -> Option<u64> {
        let order = row.text(self.columns.order?);
        (!order.is_empty()).then(|| xxh3_64(order.as_bytes()))
    }
}
