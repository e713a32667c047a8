//! Reading who chose what.

use super::columns::quoted;
use super::dates::TimeColumn;
use super::layout::{self, NAME_LAYOUT, PairColumns};
use super::ledger::{Event, Ledger, Opinion};
use super::ratings::{Ratings, Verdict};
use crate::data::table::{NEXT, Separator, Sheet};
use crate::data::{DataOptions, FileSummary, Ids, Layout, Source};
use crate::{Error, Result};

const INCOMPLETE: &str = "rows without a user or an item";

/// What one file gave.
pub(super) struct Part {
    pub events: Vec<Event>,
    pub has_times: bool,
    pub summary: FileSummary,
}

/// The files of interactions as they were read.
#[derive(Default)]
pub(super) struct Log {
    pub ledger: Ledger,
    /// Train, validation and test.
    pub parts: [Option<Part>; 3],
    pub notes: Vec<crate::Message>,
    /// The name of the training file's item column, which an item table probably shares.
    pub item_column: Option<String>,
    pub has_dates: bool,
}

impl Log {
    /// Reads the training, validation and test files.
    pub fn read(sources: [Option<&Source>; 3], options: &DataOptions) -> Result<Log> {
        let (mut log, mut train_layout) = (Log::default(), None);
        let first_role = if sources.iter().flatten().count() > 1 { "train" } else { "interactions" };
        for (at, (source, role)) in sources.into_iter().zip([first_role, "validation", "test"]).enumerate() {
            let Some(source) = source else { continue };
            let sheet = layout::open(source, options)?;
            let layout = layout::detect(&sheet, train_layout, options, &mut log.notes)?;
            train_layout.get_or_insert(layout);
            let is_table = layout == Layout::Pairs && !sheet.columns.is_empty();
            let columns = is_table.then(|| PairColumns::find(&sheet, options, &mut log.notes)).transpose()?;
            if at == 0 {
                log.describe(&sheet, columns.as_ref(), options)?;
            }
            log.parts[at] = Some(match columns {
                Some(columns) => log.read_pairs(&sheet, &columns, role, at == 0, options)?,
                None => log.read_lists(&sheet, role, options)?,
            });
        }
        Ok(log)
    }

    /// Notes what the training file's `columns` mean for the rest.
    fn describe(&mut self, sheet: &Sheet, columns: Option<&PairColumns>, options: &DataOptions) -> Result<()> {
        if options.min_rating.is_some() && !sheet.columns.is_empty() && columns.and_then(|at| at.rating).is_none() {
            let way_out = "name their column with --rating-column";
            return Err(Error::setting(format!("{}: --min-rating needs ratings; {way_out}", sheet.name)));
        }
        match columns {
            Some(columns) if sheet.has_header => self.item_column = Some(sheet.columns[columns.item].clone()),
            Some(columns) if sheet.separator() != Some(Separator::Spaces) => {
                self.notes.push(sheet.positions_note(&sheet.uses(&columns.roles())));
            }
            _ => {}
        }
        Ok(())
    }

    fn read_lists(&mut self, sheet: &Sheet, role: &str, options: &DataOptions) -> Result<Part> {
        let (mut listed, mut rows, mut incomplete) = (Ids::default(), 0, 0);
        let (events, ()) = self.ledger.record(&sheet.name, |entries| {
            sheet.scan(&Vec::from_iter(0..sheet.columns.len()), |row| {
                let (user, known) = (row.text(0), listed.len());
                let mut items = row.texts().skip(1).filter(|item| !item.is_empty()).peekable();
                rows += 1;
                if user.is_empty() || items.peek().is_none() {
                    incomplete += 1;
                    return NEXT;
                }
                if options.layout.is_none() && (listed.insert(&user) as usize) < known {
                    let fault = format!("the user {} has a second row, but rows differ in width", quoted(&user));
                    return Err(row.error(format!("{fault}; {NAME_LAYOUT}")));
                }
                items.try_for_each(|item| entries.add(row, &user, &item, Opinion::Liked(None))).and(NEXT)
            })
        })?;
        let mut summary = sheet.summary(role, rows, []);
        summary.format += ", a user and their items in each row";
        summary.leave_out(incomplete, INCOMPLETE);
        Ok(Part { events, has_times: false, summary })
    }

    fn read_pairs(
        &mut self,
        sheet: &Sheet,
        columns: &PairColumns,
        role: &str,
        is_train: bool,
        options: &DataOptions,
    ) -> Result<Part> {
        let mut ratings = columns.rating.map(|column| Ratings::new(sheet, column, options.min_rating, options));
        let mut quantities = columns.quantity.map(|column| Ratings::new(sheet, column, None, options));
        let mut times = columns.time.map(|column| TimeColumn::new(sheet, column, options.date_order));
        let wanted = columns.wanted();
        let last = wanted.iter().copied().max().unwrap_or(0);
        let has_spaces = sheet.separator() == Some(Separator::Spaces);
        let could_be_lists = (has_spaces || !sheet.has_header) && options.layout.is_none();
        let way_out = could_be_lists.then_some("pass --layout lists if rows are `user item item …`");
        let (mut verdicts, mut incomplete, mut untimed) = ([0; 4], 0, 0);
        let (events, rows) = self.ledger.record(&sheet.name, |entries| {
            sheet.read(&wanted, way_out, |row| {
                if row.len() <= last && !(has_spaces && row.len() == 1) {
                    return Err(sheet.wrong_width(row, way_out));
                }
                let (user, item) = (row.text(columns.user), row.text(columns.item));
                if user.is_empty() || item.is_empty() {
                    incomplete += 1;
                    return Ok(());
                }
                let mut verdict = Verdict::Like;
                for column in [&mut ratings, &mut quantities].into_iter().flatten() {
                    verdict = verdict.max(column.judge(row)?);
                }
                verdicts[verdict as usize] += 1;
                let opinion = match verdict {
                    Verdict::Like => Opinion::Liked(times.as_mut().map_or(Ok(None), |times| times.read(row))?),
                    Verdict::NotPositive if columns.is_label => Opinion::None,
                    _ => Opinion::Disliked,
                };
                untimed += usize::from(matches!(opinion, Opinion::Liked(None)));
                entries.add(row, &user, &item, opinion)
            })
        })?;

        self.has_dates |= times.as_ref().is_some_and(|times| times.has_dates == Some(true));
        let [_, unrated, low, not_positive] = verdicts;
        let mut summary = sheet.summary(role, rows, sheet.uses(&columns.roles()));
        summary.warn(incomplete, INCOMPLETE, &mut self.notes);
        summary.warn(not_positive, "rows with a rating or quantity of 0 or less", &mut self.notes);
        summary.warn(unrated, "rows without a rating", &mut self.notes);
        summary.leave_out(low, format!("rows rated below {}", options.min_rating.unwrap_or(0.0)));
        let on_times = times.filter(|_| untimed > 0).map(|_| format!("rows without a time count as oldest: {untimed}"));
        let on_ratings = ratings.iter().filter(|_| is_train).flat_map(|ratings| ratings.notes(columns.is_label));
        self.notes.extend(on_ratings.chain(on_times).map(|note| format!("{}: {note}", sheet.name).into()));
        Ok(Part { has_times: untimed < events.len(), events, summary })
    }
}
