//! Reading who did what.

use super::columns::{Role, list, quoted};
use super::finder::Finder;
use super::kinds::{Kinds, Meaning};
use super::layout::{self, NAME_LAYOUT};
use super::ledger::{Act, Deed, EVERY_UNIT, Entry, Ledger};
use super::names::{EVENT, ITEM, LABEL, QUANTITY, RATING, USER};
use super::pair_columns::PairColumns;
use super::placeholders::{guest_numbers, is_nobody, is_nothing, whole};
use super::rows::RowReader;
use super::sample::Sample;
use crate::data::table::{NEXT, Separator, Sheet};
use crate::data::{DataOptions, Dataset, FileSummary, Ids, ItemRecipe, Layout, Source, TimeUnit};
use crate::{Error, Message, Result, option, option_as};

const INCOMPLETE: &str = "rows without a user or an item";

/// What one table gave.
#[derive(Default)]
pub(super) struct Part {
    pub entries: Vec<Entry>,
    /// What its times count, if it has any.
    pub time_unit: Option<TimeUnit>,
    pub summary: FileSummary,
}

/// The tables of interactions as they were read.
pub(super) struct Reading<'a> {
    /// The data set that the tables are added to; empty at first.
    pub base: &'a Dataset,
    pub options: &'a DataOptions,
    pub ledger: Ledger,
    pub kinds: Kinds,
    /// Train, validation and test.
    pub parts: [Option<Part>; 3],
    pub recipe: ItemRecipe,
    pub notes: Vec<Message>,
    /// Whether a table can have returns, so that the units of each pair are worth keeping.
    pub counts_units: bool,
}

/// Refuses a table in which nearly every row is marked as returned, as the loans of a library are.
fn check_returns(sheet: &Sheet, entries: &[Entry]) -> Result<()> {
    let undone = entries.iter().filter(|entry| matches!(entry.deed.act, Act::Void | Act::Return)).count();
    if entries.len() < 20 || 5 * undone <= 4 * entries.len() {
        return Ok(());
    }
    let (rows, flag) = (entries.len(), option_as("no_returns", true));
    Err(sheet.error(format!("{undone} of the {rows} rows are returns or refunds; if that undoes no like, pass {flag}")))
}

/// Whether rows may lack their last values, since the user has said that they are pairs.
fn may_be_ragged(sheet: &Sheet, options: &DataOptions) -> bool {
    !sheet.has_header && options.layout == Some(Layout::Pairs)
}

impl<'a> Reading<'a> {
    /// Reads the training, validation and test tables. `title_column` is the one that the user named among them.
    pub fn of(
        base: &'a Dataset,
        tables: [&[Source]; 3],
        title_column: Option<&str>,
        options: &'a DataOptions,
    ) -> Result<Reading<'a>> {
        let mut reading = Reading {
            base,
            options,
            ledger: Ledger::starting_with(base.users.clone(), base.items.clone()),
            kinds: Kinds::starting_with(base.evidence.iter().map(|evidence| &evidence.kind).collect()),
            parts: Default::default(),
            recipe: base.recipe.clone(),
            notes: Vec::new(),
            counts_units: false,
        };
        let first_role =
            if tables.iter().filter(|table| !table.is_empty()).count() > 1 { "train" } else { "interactions" };
        for (at, (sources, role)) in tables.into_iter().zip([first_role, "validation", "test"]).enumerate() {
            if !sources.is_empty() {
                let mut sheet = layout::open(sources, options)?;
                reading.lend_header(&mut sheet)?;
                if may_be_ragged(&sheet, options) {
                    sheet.widen()?;
                }
                let is_first = at == 0 && base.users.is_empty();
                reading.parts[at] = Some(reading.read(&sheet, role, is_first, title_column)?);
            }
        }
        if !options.exact_ids {
            let entries = reading.parts.iter_mut().flatten().map(|part| &mut part.entries[..]);
            reading.ledger.drop_fractions([base.users.len(), base.items.len()], entries);
        }
        Ok(reading)
    }

    /// Gives a further table that has no header the first table's, since its columns need not start with the ids.
    fn lend_header(&self, sheet: &mut Sheet) -> Result<()> {
        let ItemRecipe { header, columns, .. } = &self.recipe;
        if sheet.has_header || sheet.columns.is_empty() || header.is_empty() {
            return Ok(());
        }
        let starts_with_ids = [USER, ITEM].iter().zip(header).all(|(role, name)| columns.get(role.what) == Some(name));
        if sheet.columns.len() == header.len() {
            sheet.columns.clone_from(header);
            sheet.has_header = true;
        } else if !starts_with_ids {
            let names = list(header);
            return Err(sheet.error(format!("it has no header, nor the columns of the first file: {names}; add one")));
        }
        Ok(())
    }

    /// Refuses an update that lacks a column by which the first table's rows were no likes.
    fn check_like_first(&self, sheet: &Sheet, found: &PairColumns) -> Result<()> {
        let first = |role: &Role| self.recipe.columns.get(role.what);
        let kinds = first(&EVENT).filter(|_| found.event.is_none() && !self.base.evidence.is_empty());
        let measure = first(&RATING).or(first(&QUANTITY)).filter(|_| self.options.min_rating.is_some());
        let measure = measure.or(first(&LABEL)).filter(|_| found.measure().is_none());
        match kinds.or(measure).map(|name| quoted(name)) {
            Some(name) => Err(sheet.error(format!("the first files had {name}, which tells the likes; add it"))),
            None => Ok(()),
        }
    }

    /// Reads one table. The first of all settles the recipe.
    fn read(&mut self, sheet: &Sheet, role: &str, is_first: bool, title_column: Option<&str>) -> Result<Part> {
        let options = self.options;
        let layout = layout::detect(sheet, self.recipe.layout, options, &mut self.notes)?;
        let mut columns = None;
        let mut part = if layout == Layout::Pairs && !sheet.columns.is_empty() {
            let sample = Sample::of(sheet)?;
            let mut finder =
                Finder { sheet, sample: &sample, options, earlier: &self.recipe.columns, notes: &mut self.notes };
            let mut found = finder.find()?;
            found.title = finder.title(title_column, &found)?;
            if is_first {
                self.remember(sheet, &found);
            } else if !self.base.users.is_empty() {
                self.check_like_first(sheet, &found)?;
            }
            self.read_pairs(sheet, &sample, columns.insert(found), role, is_first)?
        } else {
            self.read_lists(sheet, role)?
        };
        if is_first {
            self.recipe.layout = Some(layout);
            let has_ratings = sheet.columns.is_empty() || columns.as_ref().and_then(PairColumns::measure).is_some();
            if options.min_rating.is_some() && !has_ratings {
                let (least, flag) = (option("min_rating"), option(RATING.flag));
                return Err(Error::setting(format!(
                    "{}: {least} needs ratings; name their column with {flag}",
                    sheet.name
                )));
            }
        }
        if !options.exact_ids {
            let user_column =
                columns.filter(|_| is_first && sheet.has_header).map(|columns| &sheet.columns[columns.user]);
            self.drop_placeholders(&mut part, user_column);
        }
        self.count(&mut part);
        Ok(part)
    }

    /// Notes what the first table's `columns` mean for the rest.
    fn remember(&mut self, sheet: &Sheet, columns: &PairColumns) {
        let names = columns.roles().into_iter().map(|(column, role)| (role.to_owned(), sheet.columns[column].clone()));
        self.recipe.columns = names.collect();
        if sheet.has_header {
            self.recipe.header.clone_from(&sheet.columns);
        } else if sheet.separator() != Some(Separator::Spaces) {
            self.notes.push(sheet.positions_note(&sheet.uses(columns.roles())));
        }
    }

    fn read_lists(&mut self, sheet: &Sheet, role: &str) -> Result<Part> {
        let (mut listed, mut rows, mut incomplete) = (Ids::default(), 0, 0);
        let is_assumed = self.options.layout.is_none() && self.base.users.is_empty();
        let (entries, ()) = self.ledger.record(&sheet.name, |entries| {
            sheet.scan(&Vec::from_iter(0..sheet.columns.len()), |row| {
                let (user, known) = (row.text(0), listed.len());
                let mut items = row.texts().skip(1).filter(|item| !item.is_empty()).peekable();
                rows += 1;
                if user.is_empty() || items.peek().is_none() {
                    incomplete += 1;
                    return NEXT;
                }
                if is_assumed && (listed.insert(&user) as usize) < known {
                    let fault = format!("the user {} has a second row, but rows differ in width", quoted(&user));
                    return Err(row.error(format!("{fault}; {}", *NAME_LAYOUT)));
                }
                items.try_for_each(|item| entries.add(row, [&user, &item, ""], Deed::LIKE)).and(NEXT)
            })
        })?;
        let mut summary = sheet.summary(role, rows, []);
        summary.format += ", a user and their items in each row";
        summary.leave_out(incomplete, INCOMPLETE);
        Ok(Part { entries, time_unit: None, summary })
    }

    fn read_pairs(
        &mut self,
        sheet: &Sheet,
        sample: &Sample,
        columns: &PairColumns,
        role: &str,
        is_first: bool,
    ) -> Result<Part> {
        let options = self.options;
        let mut reader =
            RowReader::new(sheet, sample, columns, options.date_order.or(self.recipe.date_order), options)?;
        let needed = [columns.rating, columns.quantity, columns.label, columns.time, columns.event];
        let last = needed.into_iter().flatten().fold(columns.user.max(columns.item), usize::max);
        let last = if may_be_ragged(sheet, options) { columns.user.max(columns.item) } else { last };
        let has_spaces = sheet.separator() == Some(Separator::Spaces);
        let could_be_lists = (has_spaces || !sheet.has_header) && options.layout.is_none();
        let as_lists = format!("pass {} if rows are `user item item …`", option_as("layout", "lists"));
        let way_out = could_be_lists.then_some(&*as_lists);
        let (entries, rows) = self.ledger.record(&sheet.name, |entries| {
            sheet.read(&columns.wanted(), way_out, |row| {
                if row.len() <= last && !(has_spaces && row.len() == 1) {
                    return Err(sheet.wrong_width(row, way_out));
                }
                reader.read(row, &mut self.kinds, entries)
            })
        })?;
        let mut part =
            Part { entries, time_unit: None, summary: sheet.summary(role, rows, sheet.uses(columns.roles())) };
        part.summary.warn(reader.incomplete, INCOMPLETE, &mut self.notes);
        self.counts_units |= columns.quantity.or(columns.event).is_some() || !columns.statuses.is_empty();

        if let Some(column) = columns.event {
            if is_first {
                self.recipe.goal = self.kinds.goal(sheet, column, options)?;
            }
            self.sort_kinds(&mut part);
        } else if is_first {
            reader.rating.iter().try_for_each(|ratings| ratings.check_zeros(rows))?;
            check_returns(sheet, &part.entries)?;
        }
        // Where the quantity is blank, one unit was bought, and every unit came back.
        for Entry { deed, .. } in part.entries.iter_mut().filter(|entry| entry.deed.units == 0.0) {
            deed.units = if deed.act == Act::Like { 1.0 } else { EVERY_UNIT };
        }
        let is_named = options.rating_column.is_some();
        let measure = reader.rating.as_ref().or(reader.quantity.as_ref().filter(|it| is_named || !it.is_quantity()));
        let measure = measure.or(reader.label.as_ref()).filter(|_| is_first);
        let notes = measure.into_iter().flat_map(|ratings| ratings.notes(columns.event.is_none()));
        self.notes.extend(notes.map(|note| format!("{}: {note}", sheet.name).into()));
        if let Some(times) = reader.times {
            self.recipe.date_order = self.recipe.date_order.or(times.shown_order.filter(|_| is_first));
            self.finish_times(&mut part, times.has_dates == Some(true));
        }
        Ok(part)
    }

    /// Turns the rows whose kind is not the goal into returns and evidence.
    fn sort_kinds(&mut self, part: &mut Part) {
        let meanings = self.kinds.meanings(&self.recipe.goal, self.options);
        let (blank, before) = (self.kinds.names.index(""), part.entries.len());
        part.entries.retain(|entry| Some(entry.deed.kind.into()) != blank);
        part.summary.warn(before - part.entries.len(), "rows without a kind of event", &mut self.notes);
        for Entry { deed, .. } in part.entries.iter_mut().filter(|entry| entry.deed.act != Act::Absent) {
            match meanings[usize::from(deed.kind)] {
                Meaning::Goal => {}
                Meaning::Evidence => deed.act = Act::Evidence,
                Meaning::Return if self.options.no_returns => deed.act = Act::NotPositive,
                Meaning::Return => deed.act = Act::Return,
            }
        }
        let kinds = self.kinds.names.iter().zip(meanings);
        let mut others: Vec<_> =
            kinds.filter(|&(kind, it)| it == Meaning::Evidence && !kind.is_empty()).map(|it| it.0).collect();
        others.sort_unstable();
        if !others.is_empty() && self.parts[0].is_none() && self.base.users.is_empty() {
            let (name, goal, others, flag) =
                (&part.summary.name, list(&self.recipe.goal), list(others), option("goal"));
            self.notes.push(format!("{name}: predicting {goal}, with {others} as evidence; {flag} chooses").into());
        }
    }

    /// Finds the unit of a table's times. A like without a time is the oldest, and a return without one the latest.
    fn finish_times(&mut self, part: &mut Part, has_dates: bool) {
        let latest = part.entries.iter().map(|entry| entry.deed.time).fold(f64::NEG_INFINITY, f64::max);
        let mut untimed = 0;
        for Entry { deed, .. } in part.entries.iter_mut().filter(|entry| entry.deed.time == f64::NEG_INFINITY) {
            untimed += usize::from(deed.act == Act::Like);
            deed.time = if deed.act == Act::Return { latest } else { deed.time };
        }
        if untimed > 0 && self.base.users.is_empty() {
            self.notes.push(format!("{}: rows without a time count as oldest: {untimed}", part.summary.name).into());
        }
        part.time_unit =
            latest.is_finite().then(|| if has_dates { TimeUnit::Dates } else { TimeUnit::of_number(latest) });
        if let Some(TimeUnit::Unix(per_second)) = part.time_unit.filter(|_| TimeUnit::of_recent(latest).is_some()) {
            // A log may have changed from seconds to milliseconds on its way.
            for Entry { deed, .. } in part.entries.iter_mut().filter(|entry| entry.deed.time < latest / 100.0) {
                if let Some(own) = TimeUnit::of_recent(deed.time).and_then(TimeUnit::per_second) {
                    deed.time *= f64::from(per_second) / own;
                }
            }
        }
    }

    /// Leaves out the rows of guests and of ids such as `NA`. Only the first table's `user_column` shows whether a
    /// number stands for guests.
    fn drop_placeholders(&mut self, part: &mut Part, user_column: Option<&String>) {
        let Ledger { users, items, .. } = &self.ledger;
        let mut rows = vec![0; users.len()];
        part.entries.iter().for_each(|entry| rows[entry.user as usize] += 1);
        if let Some(name) = user_column {
            self.recipe.guests = guest_numbers(users, &rows, name);
        }
        let is_guest = |id: &str| is_nobody(id) || self.recipe.guests.iter().any(|guest| guest == whole(id));
        let nobody: Vec<bool> = users.iter().map(is_guest).collect();
        let nothing: Vec<bool> = items.iter().map(is_nothing).collect();
        if !nobody.contains(&true) && !nothing.contains(&true) {
            return;
        }
        let (mut found, before) = (Ids::default(), part.entries.len());
        part.entries.retain(|entry| {
            let user = nobody[entry.user as usize].then(|| users.name(entry.user));
            let id = user.or_else(|| nothing[entry.item as usize].then(|| items.name(entry.item)));
            id.map(|id| found.insert(id)).is_none()
        });
        let count = before - part.entries.len();
        if count > 0 {
            let reason = format!(
                "rows of guests or missing ids ({})",
                list(found.order(0).into_iter().map(|at| found.name(at)))
            );
            let (name, flag) = (&part.summary.name, option_as("exact_ids", true));
            self.notes.push(format!("{name}: left out {reason}: {count}; {flag} keeps them").into());
            part.summary.leave_out(count, reason);
        }
    }

    /// Reports the rows that are no likes.
    fn count(&mut self, Part { entries, summary, .. }: &mut Part) {
        let mut counts = [0; Act::Evidence as usize + 1];
        entries.iter().for_each(|entry| counts[entry.deed.act as usize] += 1);
        let count = |act: Act| counts[act as usize];
        let not_positive = count(Act::NotPositive) + count(Act::Absent);
        summary.warn(not_positive, "rows with a rating or quantity of 0 or less", &mut self.notes);
        summary.warn(count(Act::Unrated), "rows without a rating", &mut self.notes);
        summary.leave_out(count(Act::Low), format!("rows rated below {}", self.options.min_rating.unwrap_or(0.0)));
        summary.warn(count(Act::Void), "rows of refunded or cancelled orders", &mut self.notes);
        summary.leave_out(count(Act::Return), "returns, which are set against purchases");
        summary.leave_out(count(Act::Evidence), "rows of other kinds, which are evidence");
    }
}
