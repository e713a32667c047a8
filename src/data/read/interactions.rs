//! Reading who chose what.

use super::columns::quoted;
use super::dates::TimeColumn;
use super::layout::{self, NAME_LAYOUT, PairColumns};
use super::numbers::{is_missing, number, plain_number, truth};
use crate::data::table::{Cell, NEXT, Row, Separator, Sheet};
use crate::data::{DataOptions, Decimal, FileSummary, Ids, Layout, Source, limits};
use crate::{Error, Result};

/// One row that counts as a like.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub user: u32,
    pub item: u32,
    /// −∞ if unknown.
    pub time: f64,
}

/// What one file gave.
pub(super) struct Part {
    pub events: Vec<Event>,
    pub has_times: bool,
    pub summary: FileSummary,
}

/// The files of interactions as they were read, with ids numbered as they appeared.
#[derive(Default)]
pub(super) struct Log {
    pub users: Ids,
    pub items: Ids,
    /// Train, validation and test.
    pub parts: [Option<Part>; 3],
    pub disliked: Vec<(u32, u32)>,
    pub notes: Vec<String>,
    /// The name of the training file's item column, which an item table probably shares.
    pub item_column: Option<String>,
    layout: Option<Layout>,
    pairs: usize,
}

impl Log {
    /// Reads `source` as one of the `parts`, or as the only file unless `is_split`.
    pub fn read(&mut self, source: &Source, part: usize, is_split: bool, options: &DataOptions) -> Result<()> {
        let role = if is_split { ["train", "validation", "test"][part] } else { "interactions" };
        let sheet = layout::open(source, options)?;
        let layout = layout::detect(&sheet, self.layout, options, &mut self.notes)?;
        self.layout.get_or_insert(layout);
        self.parts[part] = Some(match layout {
            Layout::Pairs if !sheet.columns.is_empty() => self.read_pairs(&sheet, role, part == 0, options)?,
            _ if part == 0 && options.min_rating.is_some() && !sheet.columns.is_empty() => {
                return Err(no_ratings(&sheet));
            }
            _ => self.read_lists(&sheet, role, options)?,
        });
        Ok(())
    }

    /// The indices of a pair, within the limits.
    #[inline]
    fn pair(&mut self, sheet: &Sheet, row: &Row, user: &str, item: &str) -> Result<(u32, u32)> {
        let known = self.users.len() + self.items.len();
        let pair = (self.users.insert(user), self.items.insert(item));
        if self.users.len() + self.items.len() > known {
            limits::check_nodes(&sheet.name, self.users.len() + self.items.len())?;
            if let Some(id) = [user, item].into_iter().find(|id| id.contains(['\n', '\0'])) {
                return Err(row.error(format!("the id {} holds a line break or a NUL; is a quote open?", quoted(id))));
            }
        }
        self.pairs += 1;
        limits::check(&sheet.name, "pairs", self.pairs, limits::MAX_PAIRS)?;
        Ok(pair)
    }

    fn read_lists(&mut self, sheet: &Sheet, role: &str, options: &DataOptions) -> Result<Part> {
        let (mut events, mut listed, mut rows, mut empty) = (Vec::new(), Ids::default(), 0, 0);
        sheet.scan(&Vec::from_iter(0..sheet.columns.len()), |row| {
            let (user, before, known) = (row.text(0), events.len(), listed.len());
            for item in row.texts().skip(1).filter(|item| !item.is_empty() && !user.is_empty()) {
                let (user, item) = self.pair(sheet, row, &user, &item)?;
                events.push(Event { user, item, time: f64::NEG_INFINITY });
            }
            rows += 1;
            if events.len() == before {
                empty += 1;
            } else if options.layout.is_none() && (listed.insert(&user) as usize) < known {
                let user = quoted(&user);
                return Err(
                    row.error(format!("the user {user} has a second row, but rows differ in width; {NAME_LAYOUT}"))
                );
            }
            NEXT
        })?;
        let mut summary = sheet.summary(role, rows, []);
        summary.format += ", a user and their items in each row";
        summary.leave_out(empty, "rows without a user or an item");
        Ok(Part { events, has_times: false, summary })
    }

    fn read_pairs(&mut self, sheet: &Sheet, role: &str, is_train: bool, options: &DataOptions) -> Result<Part> {
        let columns = PairColumns::find(sheet, options, &mut self.notes)?;
        if is_train && options.min_rating.is_some() && columns.rating.is_none() {
            return Err(no_ratings(sheet));
        }
        let mut ratings = columns.rating.map(|column| Ratings::new(sheet, column, options.min_rating, options));
        let mut quantities = columns.quantity.map(|column| Ratings::new(sheet, column, None, options));
        let mut times = columns.time.map(|column| TimeColumn::new(sheet, column, options.date_order));
        let wanted = columns.wanted();
        let last = wanted.iter().copied().max().unwrap_or(0);
        let could_be_lists = !sheet.has_header && options.layout.is_none();
        let way_out = could_be_lists.then_some("pass --layout lists if rows are `user item item …`");
        let (mut events, mut verdicts, mut incomplete, mut untimed) = (Vec::new(), [0; 4], 0, 0);
        let rows = sheet.read(&wanted, way_out, |row| {
            let is_lone_user = row.len() == 1 && sheet.separator() == Some(Separator::Spaces);
            if row.len() <= last && !is_lone_user {
                return Err(sheet.wrong_width(row, way_out));
            }
            let (user, item) = (row.text(columns.user), row.text(columns.item));
            if user.is_empty() || item.is_empty() {
                incomplete += 1;
                return Ok(());
            }
            let (user, item) = self.pair(sheet, row, &user, &item)?;
            let mut verdict = Verdict::Like;
            for column in [&mut ratings, &mut quantities].into_iter().flatten() {
                verdict = verdict.max(column.judge(row)?);
            }
            verdicts[verdict as usize] += 1;
            match verdict {
                Verdict::Like => {
                    let time = times.as_mut().map(|times| times.read(row)).transpose()?.flatten();
                    untimed += usize::from(time.is_none());
                    events.push(Event { user, item, time: time.unwrap_or(f64::NEG_INFINITY) });
                }
                Verdict::NotPositive if columns.is_label => {}
                _ => self.disliked.push((user, item)),
            }
            Ok(())
        })?;

        let mut summary = sheet.summary(role, rows, sheet.uses(&columns.roles()));
        summary.warn(incomplete, "rows without a user or an item", &mut self.notes);
        summary.warn(
            verdicts[Verdict::NotPositive as usize],
            "rows with a rating or quantity of 0 or less",
            &mut self.notes,
        );
        summary.warn(verdicts[Verdict::Unrated as usize], "rows without a rating", &mut self.notes);
        summary.leave_out(
            verdicts[Verdict::Low as usize],
            format!("rows rated below {}", options.min_rating.unwrap_or(0.0)),
        );
        let has_times = untimed < events.len();
        let mut note = |text: String| self.notes.push(format!("{}: {text}", sheet.name));
        if times.is_some() && untimed > 0 {
            note(format!("rows without a time count as the oldest: {untimed}"));
        }
        if let Some(ratings) = ratings.filter(|ratings| is_train && ratings.least.is_none()) {
            let (column, (low, high)) = (quoted(&sheet.columns[ratings.column]), ratings.range);
            if low < high || (low == high && !columns.is_label) {
                note(format!(
                    "all ratings in {column} ({low} to {high}) count as likes; --min-rating keeps only the high ones"
                ));
            }
            if ratings.missing > 0 {
                note(format!("rows without a rating count as likes: {}", ratings.missing));
            }
        }
        if is_train && !sheet.has_header && sheet.separator() != Some(Separator::Spaces) {
            let order: Vec<_> = summary.columns.iter().map(|column| &*column.used_as).collect();
            note(format!("no header, so the columns are read as: {}", order.join(", ")));
        }
        if is_train {
            self.item_column = Some(sheet.columns[columns.item].clone()).filter(|_| sheet.has_header);
        }
        Ok(Part { events, has_times, summary })
    }
}

fn no_ratings(sheet: &Sheet) -> Error {
    Error::Setting(format!("{}: --min-rating needs ratings; name their column with --rating-column", sheet.name))
}

/// What a rating makes of its row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Like,
    Unrated,
    Low,
    NotPositive,
}

/// Judges the rows by one column of ratings or quantities.
struct Ratings<'a> {
    sheet: &'a Sheet<'a>,
    column: usize,
    least: Option<f64>,
    decimal: Option<Decimal>,
    /// Whether a point may part thousands, as it does in the countries that save CSV with semicolons.
    doubts_points: bool,
    /// The lowest and highest rating that counted as a like.
    range: (f64, f64),
    missing: usize,
}

impl<'a> Ratings<'a> {
    fn new(sheet: &'a Sheet, column: usize, least: Option<f64>, options: &DataOptions) -> Ratings<'a> {
        let decimal = options.decimal;
        let doubts_points =
            decimal.map_or(sheet.separator() == Some(Separator::Char(b';')), |mark| mark == Decimal::Comma);
        Ratings { sheet, column, least, decimal, doubts_points, range: (f64::INFINITY, f64::NEG_INFINITY), missing: 0 }
    }

    #[inline]
    fn judge(&mut self, row: &Row) -> Result<Verdict> {
        let rating = match row.cell(self.column) {
            Cell::Int(number) => number as f64,
            Cell::Float(number) => number,
            Cell::Text(text) => match plain_number(text).filter(|_| !(self.doubts_points && text.contains('.'))) {
                Some(number) => number,
                None if is_missing(text) => {
                    self.missing += 1;
                    return Ok(if self.least.is_some() { Verdict::Unrated } else { Verdict::Like });
                }
                None => self.parse(text, row)?,
            },
        };
        let verdict = self.verdict(rating);
        if verdict == Verdict::Like {
            self.range = (self.range.0.min(rating), self.range.1.max(rating));
        }
        Ok(verdict)
    }

    fn verdict(&self, rating: f64) -> Verdict {
        match self.least {
            _ if rating <= 0.0 => Verdict::NotPositive,
            Some(least) if rating < least => Verdict::Low,
            _ => Verdict::Like,
        }
    }

    /// `1,234` has two readings, which is a fault only if they fall on different sides of the threshold.
    fn parse(&self, text: &str, row: &Row) -> Result<f64> {
        let reading = |mark| number(text, mark).filter(|_| self.decimal.is_none_or(|given| given == mark));
        let why = match (reading(Decimal::Point), reading(Decimal::Comma)) {
            (Some(one), Some(other)) if self.verdict(one) != self.verdict(other) => {
                format!("could be {one} or {other}; pass --decimal point or --decimal comma")
            }
            (one, other) => match one.or(other).or_else(|| truth(text)) {
                Some(rating) => return Ok(rating),
                None => "is not a number; correct it, or pass --rating-column with another column or none".into(),
            },
        };
        Err(row.error(format!("the rating {} in {} {why}", quoted(text), quoted(&self.sheet.columns[self.column]))))
    }
}
