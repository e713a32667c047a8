//! Finding which column of a table of pairs is which, by names and by content.

use std::collections::BTreeMap;

use super::columns::{self, Role, bare, list, plain, position, quoted};
use super::dates::{self, is_time};
use super::kinds;
use super::layout::{NAME_LAYOUT, names_columns};
use super::names::{
    ACTION, EVENT, ITEM, LABEL, LINE_TITLE, OPINION, ORDER, OUTCOME, QUANTITY, RATING, RETURNED, RETURNED_UNITS, STATE,
    STATUS, TIME, TYPE, USER,
};
use super::numbers::{any_number, is_binary, truth};
use super::pair_columns::PairColumns;
use super::sample::Sample;
use super::values::is_short;
use crate::data::table::{Separator, Sheet};
use crate::data::{DataOptions, TimeUnit};
use crate::{Error, Message, Result, option, option_as};

/// Parts of the names of dates that belong to a user or an item, and not to an event.
const OTHER_DATES: &str = "birth|dob|release|publish|publication|signup|regist|join|expir|launch|since|premiere";
/// Parts of the names of long numbers that may look like Unix times.
const CODES: &str = "id|code|no|nr|num|key|ean|upc|gtin|isbn|sku|ref|phone|order|invoice|session|account|hash|token";
/// A column such as `action` holds kinds of event, even unusual ones, if it has no more values than this.
const FEW_KINDS: usize = 10;

/// Finds the columns of one table.
pub(super) struct Finder<'a> {
    pub sheet: &'a Sheet<'a>,
    pub sample: &'a Sample,
    pub options: &'a DataOptions,
    /// The name that each role's column had in the first table.
    pub earlier: &'a BTreeMap<String, String>,
    pub notes: &'a mut Vec<Message>,
}

impl Finder<'_> {
    pub fn find(&mut self) -> Result<PairColumns> {
        let (sheet, options) = (self.sheet, self.options);
        let given_item =
            options.item_column.as_deref().map(|name| columns::named(sheet, ITEM.flag, name)).transpose()?;
        let user = self.ids(&USER, options.user_column.as_deref(), 0, given_item)?;
        let item = self.ids(&ITEM, options.item_column.as_deref(), 1, Some(user))?;
        if user == item {
            return Err(sheet.error(format!("{} and {} name the same column", option(USER.flag), option(ITEM.flag))));
        }
        let mut found = PairColumns { user, item, ..PairColumns::default() };
        found.time = self.by_name(&TIME, options.time_column.as_deref(), &found)?;
        found.event = self.event(&found)?;
        if sheet.has_header {
            self.measures(&mut found)?;
            found.time = found.time.map_or_else(|| self.dates(&found), |time| Ok(Some(time)))?;
            self.returns(&mut found);
        } else {
            self.by_content(&mut found)?;
        }
        Ok(found)
    }

    fn note(&mut self, note: String) {
        self.notes.push(format!("{}: {note}", self.sheet.name).into());
    }

    fn name(&self, column: usize) -> String {
        quoted(&self.sheet.columns[column])
    }

    /// The column that had this role in the first table.
    fn as_before(&self, role: &str) -> Option<usize> {
        position(&self.sheet.columns, self.earlier.get(role)?)
    }

    /// The `given` column, or else the first table's, or else one with a usual name that has no role yet.
    fn by_name(&self, role: &Role, given: Option<&str>, found: &PairColumns) -> Result<Option<usize>> {
        match self.as_before(role.what).filter(|at| given.is_none() && !found.wanted().contains(at)) {
            Some(column) => Ok(Some(column)),
            None => role.find(self.sheet, given, &found.wanted()),
        }
    }

    /// The columns that have no role yet.
    fn unused(&self, found: &PairColumns) -> impl Iterator<Item = usize> + use<> {
        let wanted = found.wanted();
        (0..self.sheet.columns.len()).filter(move |column| !wanted.contains(column))
    }

    /// The columns with one of a role's names that have no role yet, the most telling first.
    fn free(&self, role: &Role, found: &PairColumns) -> Vec<usize> {
        let wanted = found.wanted();
        role.ranked(&self.sheet.columns).into_iter().flatten().filter(|column| !wanted.contains(column)).collect()
    }

    /// The column of user or item ids. Of those with a usual name, one that is mostly empty gives way to a fuller one.
    fn ids(&mut self, role: &Role, given: Option<&str>, default: usize, taken: Option<usize>) -> Result<usize> {
        let sheet = self.sheet;
        let found = match (given, self.as_before(role.what)) {
            (Some(name), _) => Some(columns::named(sheet, role.flag, name)?),
            (None, Some(column)) => Some(column),
            (None, None) if !sheet.has_header => Some(if taken == Some(default) { 1 - default } else { default }),
            (None, None) => {
                let named = role.ranked(&sheet.columns).into_iter().flatten().filter(|&at| Some(at) != taken);
                let filled: Vec<_> = named.map(|at| (at, self.sample.values(at).count())).collect();
                let most = filled.iter().map(|&(_, count)| count).max().unwrap_or(0);
                let sparse = filled.iter().filter(|&&(_, count)| 2 * count < most).map(|&(at, _)| at);
                let found = role.find(sheet, None, &sparse.chain(taken).collect::<Vec<_>>())?;
                if let Some((found, &(first, _))) = found.zip(filled.first()).filter(|(found, first)| *found != first.0)
                {
                    let (first, found, flag) = (self.name(first), self.name(found), option(role.flag));
                    self.note(format!(
                        "{first} is mostly empty, so {found} is the {}; {flag} names another",
                        role.what
                    ));
                }
                found
            }
        };
        let way_out = format!("name the columns with {} and {}", option(USER.flag), option(ITEM.flag));
        let column = found.filter(|&at| at < sheet.columns.len()).ok_or_else(|| {
            let could_be_data = sheet.has_header && sheet.separator().is_some();
            let hint = format!(", or pass {} if that row is data", option_as("header", false));
            let hint = if could_be_data { &hint } else { "" };
            sheet.error(format!("no {} column among {}; {way_out}{hint}", role.what, list(&sheet.columns)))
        })?;
        if given.is_none() && self.holds_times(column) {
            let (name, example) = (self.name(column), list(self.sample.values(column).take(1)));
            return Err(sheet.error(format!("{name} holds times such as {example}, not {} ids; {way_out}", role.what)));
        }
        Ok(column)
    }

    /// Whether a column of ids holds dates or, without a header, recent Unix times while another could be the ids.
    fn holds_times(&self, column: usize) -> bool {
        let others = || (0..self.sheet.columns.len()).filter(|&other| other != column);
        let could_be_ids =
            |other| self.sample.values(other).any(|text| any_number(text).is_none_or(|number| number > 10.0));
        self.sample.mostly(column, dates::recogniser())
            || (!self.sheet.has_header
                && self.sample.always(column, is_recent)
                && others().skip(1).any(could_be_ids)
                && !others().any(|other| self.sample.mostly(other, is_time)))
    }

    /// The column of event kinds. The vaguer its name is, the more its values must look like kinds.
    fn event(&self, found: &PairColumns) -> Result<Option<usize>> {
        let given = self.options.event_column.as_deref();
        let named = self.by_name(&EVENT, given, found)?;
        let (sample, is_open) = (self.sample, given.is_none());
        let rating =
            self.options.rating_column.as_ref().and_then(|name| columns::named(self.sheet, RATING.flag, name).ok());
        let has_a_kind = |&column: &usize| {
            // Only the first table can settle the goal among unusual kinds.
            let is_few = self.earlier.is_empty() && (2..=FEW_KINDS).contains(&sample.distinct(column).len());
            is_open && Some(column) != rating && (is_few || sample.values(column).any(kinds::is_known))
        };
        let has_mostly_kinds = |&column: &usize| {
            // A status that is only ever `paid` or `refunded` is no kind of event.
            let is_status = STATUS.is_in(&self.sheet.columns[column..=column], None);
            is_open && sample.mostly(column, |text| kinds::is_known(text) && !(is_status && kinds::is_void(text)))
        };
        let column = named.or_else(|| self.free(&ACTION, found).into_iter().find(has_a_kind));
        let column = column.or_else(|| self.free(&TYPE, found).into_iter().find(has_mostly_kinds));
        let has_two_kinds = |&column: &usize| {
            has_mostly_kinds(&column)
                && sample.distinct(column).into_iter().filter(|it| kinds::is_known(it)).count() > 1
        };
        let column = column.or_else(|| self.unused(found).find(has_two_kinds));
        if column.is_none() && self.options.goal.is_some() && self.earlier.is_empty() {
            let (goal, flag) = (option("goal"), option(EVENT.flag));
            return Err(Error::setting(format!(
                "{}: {goal} needs kinds; name their column with {flag}",
                self.sheet.name
            )));
        }
        Ok(column)
    }

    /// Finds the rating, the quantity and the label. A column that the user names is one of those by its own name.
    fn measures(&mut self, found: &mut PairColumns) -> Result<()> {
        let given = self.options.rating_column.as_deref();
        if given.is_some_and(columns::is_none) {
            return Ok(());
        }
        let named = self.by_name(&RATING, given, found)?;
        let is = |role: &Role| named.is_some_and(|at| role.is_in(&self.sheet.columns[at..=at], None));
        let (is_label, is_quantity) = (is(&LABEL) || is(&OUTCOME), is(&QUANTITY));
        match named {
            _ if is_label => found.label = named,
            _ if is_quantity => found.quantity = named,
            _ => found.rating = named,
        }
        found.quantity = match given {
            None => self.by_name(&QUANTITY, None, found)?,
            Some(_) => found.quantity.or(self.free(&QUANTITY, found).first().copied()),
        };
        if named.is_some() {
            return Ok(());
        }
        let is_yes_or_no = |&column: &usize| self.sample.always(column, is_binary);
        found.rating = self.free(&OPINION, found).into_iter().find(is_yes_or_no);
        let label = if found.quantity.is_none() { self.by_name(&LABEL, None, found)? } else { None };
        let outcomes = [&LABEL, &OUTCOME].into_iter().flat_map(|role| self.free(role, found));
        found.label = label.or(outcomes.into_iter().find(is_yes_or_no));
        let is_truth = |&column: &usize| self.sample.always(column, is_worded_truth);
        let has_measure = found.rating.or(found.quantity).or(found.label).or(found.event).is_some();
        let returned = self.free(&RETURNED, found);
        if let Some(column) = self.unused(found).filter(|at| !has_measure && !returned.contains(at)).find(is_truth) {
            let (name, flag) = (self.name(column), option(RATING.flag));
            self.note(format!("{name} is not used; if its false rows are no likes, name it with {flag}"));
        }
        Ok(())
    }

    /// The time, where no column has a usual name: the one that holds dates, or else Unix times.
    fn dates(&mut self, found: &PairColumns) -> Result<Option<usize>> {
        if self.options.time_column.is_some() {
            return Ok(None);
        }
        let names = &self.sheet.columns;
        let sounds_timely = |column: usize| {
            let name = names[column].to_lowercase();
            ["date", "time", "epoch"].iter().any(|word| name.contains(word))
                || names[column].ends_with("At")
                || ["_at", "_ts", "_dt", "_on", " at"].iter().any(|ending| bare(&name).ends_with(ending))
        };
        let is_unix =
            |text: &str| any_number(text).is_some_and(|number| TimeUnit::of_number(number) != TimeUnit::Numbers);
        let holds_times = |&column: &usize| {
            self.sample.mostly(column, dates::recogniser())
                || (sounds_timely(column)
                    && self.sample.mostly(column, |text| is_unix(text) || dates::is_compact(text)))
        };
        let is_of_event = |&column: &usize| !OTHER_DATES.split('|').any(|part| plain(&names[column]).contains(part));
        let is_filled = |&column: &usize| 2 * self.sample.values(column).count() > self.sample.rows;
        let possible = || self.unused(found).filter(is_of_event).filter(is_filled);
        let mut times: Vec<usize> = possible().filter(holds_times).collect();
        if times.is_empty() {
            // The timestamps of Parquet and of data frames arrive as numbers, under any name.
            let is_code = |column: usize| CODES.split('|').any(|part| plain(&names[column]).contains(part));
            times.extend(possible().filter(|&column| !is_code(column) && self.sample.always(column, is_recent)));
        }
        let (flag, none) = (option(TIME.flag), option_as(TIME.flag, "none"));
        match times[..] {
            [] => {
                if let Some(column) = self.unused(found).find(|at| sounds_timely(*at) || holds_times(at)) {
                    self.note(format!("{} is not used; to split by it, pass {flag}", self.name(column)));
                }
                Ok(None)
            }
            [only] => {
                self.note(format!("{} is read as the time; {flag} names another column, or none", self.name(only)));
                Ok(Some(only))
            }
            _ => {
                let names = list(times.iter().map(|&at| &names[at]));
                Err(self
                    .sheet
                    .error(format!("each of {names} could be the time; name one with {flag}, or pass {none}")))
            }
        }
    }

    /// Finds the columns that say that a purchase did not stand.
    fn returns(&self, found: &mut PairColumns) {
        if self.options.no_returns {
            return;
        }
        found.statuses = self.free(&STATUS, found);
        let has_voids = |&column: &usize| self.sample.values(column).any(kinds::is_void);
        found.statuses.extend(self.free(&STATE, found).into_iter().filter(has_voids));
        found.returned = self.free(&RETURNED, found);
        found.returned_units = self.free(&RETURNED_UNITS, found).first().copied().filter(|_| found.quantity.is_some());
        if !found.statuses.is_empty() || !found.returned.is_empty() {
            // Shopify calls its order numbers `Name`.
            let is_number = |&column: &usize| {
                plain(&self.sheet.columns[column]) != "name"
                    || self.sample.mostly(column, |text| text.contains(|c: char| c.is_ascii_digit()))
            };
            found.order = self.free(&ORDER, found).into_iter().find(is_number);
        }
    }

    /// The column of titles: the user's, or one with a usual name whose text is short and stays the same for an item.
    pub fn title(&self, given: Option<&str>, found: &PairColumns) -> Result<Option<usize>> {
        if given.is_some() {
            return LINE_TITLE.find(self.sheet, given, &[]);
        }
        let is_title = |&column: &usize| {
            let mut first = foldhash::HashMap::default();
            let (mut repeats, mut agreeing) = (0, 0);
            let rows = self.sample.cells(found.item).zip(self.sample.cells(column));
            for (item, title) in rows.filter(|(item, title)| !item.is_empty() && !title.is_empty()) {
                let earlier = first.insert(item, title);
                repeats += usize::from(earlier.is_some());
                agreeing += usize::from(earlier == Some(title));
            }
            let is_shown = repeats > 0 || plain(&self.sheet.columns[column]) != "name";
            is_shown && 3 * agreeing >= 2 * repeats && self.sample.mostly(column, is_short)
        };
        Ok(self.as_before(LINE_TITLE.what).or_else(|| self.free(&LINE_TITLE, found).into_iter().find(is_title)))
    }

    /// Without names, a column of usual kinds is the event, the first of times is the time, and the first other of
    /// numbers or of true and false is the rating.
    fn by_content(&mut self, found: &mut PairColumns) -> Result<()> {
        let (sheet, options) = (self.sheet, self.options);
        let first_of =
            |test: fn(&str) -> bool, found: &PairColumns| self.unused(found).find(|&at| self.sample.mostly(at, test));
        let is_measure = |text: &str| !is_time(text) && (any_number(text).is_some() || is_worded_truth(text));
        found.rating = RATING.find(sheet, options.rating_column.as_deref(), &found.wanted())?;
        if options.event_column.is_none() {
            found.event = found.event.or(first_of(kinds::is_known, found));
        }
        if options.time_column.is_none() {
            found.time = found.time.or(first_of(is_time, found));
        }
        if options.rating_column.is_none() {
            found.rating = first_of(is_measure, found);
        }
        let unexplained =
            self.unused(found).any(|at| at == 2 && self.sample.mostly(at, |text| !is_time(text) && !is_measure(text)));
        if unexplained && options.layout.is_none() && options.rating_column.is_none() && !names_columns(options) {
            return Err(
                sheet.error(format!("users repeat, but the third value is no weight or time; {}", *NAME_LAYOUT))
            );
        }
        // The benchmark files that hold sampled negatives have spaces or tabs, and no times.
        if found.time.is_none() && matches!(sheet.separator(), Some(Separator::Spaces | Separator::Char(b'\t'))) {
            found.label = found.rating.take();
        }
        Ok(())
    }
}

fn is_recent(text: &str) -> bool {
    any_number(text).and_then(TimeUnit::of_recent).is_some()
}

/// Whether `text` is true or false. A lone letter is too little to tell a column by.
fn is_worded_truth(text: &str) -> bool {
    text.len() > 1 && truth(text).is_some()
}
