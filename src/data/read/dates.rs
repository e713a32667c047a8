//! A column of times, as numbers that sort the same way.

use chrono::format::{Item, Parsed, StrftimeItems, parse, parse_and_remainder};
use chrono::{Datelike, NaiveDate, NaiveTime, Timelike};

use super::columns::quoted;
use super::numbers::{any_number, is_missing, plain_number};
use crate::data::table::{Cell, NEXT, Row, STOP, Sheet};
use crate::data::{DateOrder, TimeUnit};
use crate::{Error, Result, option_as};

/// Dates that read only one way. `%B` also takes a month's short name, and nobody puts the month first between dots.
const DATES: &str = "%Y-%m-%d|%Y/%m/%d|%Y.%m.%d|%d %B %Y|%d-%B-%Y|%d/%B/%Y|%B %d, %Y|%B %d %Y|%a, %d %B %Y|%d-%B-%y|\
    %d.%m.%Y|%d.%m.%y";
const DAY_FIRST: &str = "%d/%m/%Y|%d-%m-%Y|%d/%m/%y";
const MONTH_FIRST: &str = "%m/%d/%Y|%m-%d-%Y|%m/%d/%y";
const CLOCKS: &str =
    "%H:%M:%S%.f|%H:%M:%S%.f %#z|%H:%M:%S%.f UTC|%H:%M:%S%.f GMT|%H:%M|%H:%M %#z|%I:%M:%S%.f %p|%I:%M %p";

/// No rating or quantity is this large, and no Unix time since 1973 is smaller.
const LEAST_TIMESTAMP: f64 = 1e8;

/// Formats to try. The last to succeed moves to the front, since a column rarely has two.
struct Formats(Vec<Vec<Item<'static>>>);

impl Formats {
    fn new(lists: &[&'static str]) -> Formats {
        Formats(lists.iter().flat_map(|list| list.split('|')).map(|text| StrftimeItems::new(text).collect()).collect())
    }

    fn find<T>(&mut self, attempt: impl Fn(&[Item]) -> Option<T>) -> Option<T> {
        let (at, found) = self.0.iter().enumerate().find_map(|(at, format)| Some((at, attempt(format)?)))?;
        self.0.swap(0, at);
        Some(found)
    }

    /// The date that starts `text`, and the rest.
    fn date<'a>(&mut self, text: &'a str) -> Option<(NaiveDate, &'a str)> {
        self.find(|format| {
            let mut parsed = Parsed::new();
            let rest = parse_and_remainder(&mut parsed, text, format.iter()).ok()?;
            let date = parsed.to_naive_date().ok()?;
            (date.year() >= 1000 && !rest.starts_with(|c: char| c.is_ascii_digit())).then_some((date, rest))
        })
    }

    /// The Unix time on `date` of the time of day in `rest`, or of midnight if that is empty.
    fn on(&mut self, date: NaiveDate, rest: &str) -> Option<f64> {
        let rest = rest.trim_start_matches(['T', ',', ' ']);
        Some(midnight(date) + if rest.is_empty() { 0.0 } else { self.clock(rest)? })
    }

    /// Seconds from midnight in UTC to the time of day in `text`.
    fn clock(&mut self, text: &str) -> Option<f64> {
        self.find(|format| {
            let mut parsed = Parsed::new();
            parse(&mut parsed, text, format.iter()).ok()?;
            let since_midnight = parsed.to_naive_time().ok()? - NaiveTime::MIN;
            Some(since_midnight.as_seconds_f64() - f64::from(parsed.offset().unwrap_or(0)))
        })
    }
}

/// Reads the times in one column.
pub(super) struct TimeColumn<'a> {
    sheet: &'a Sheet<'a>,
    column: usize,
    order: Option<DateOrder>,
    /// The order that one of the dates showed.
    pub shown_order: Option<DateOrder>,
    dates: Formats,
    clocks: Formats,
    /// Whether the values so far were dates or bare numbers, which have no unit in common.
    pub has_dates: Option<bool>,
}

impl<'a> TimeColumn<'a> {
    pub fn new(sheet: &'a Sheet, column: usize, order: Option<DateOrder>) -> TimeColumn<'a> {
        TimeColumn {
            sheet,
            column,
            order,
            dates: date_formats(order),
            clocks: Formats::new(&[CLOCKS]),
            has_dates: None,
            shown_order: None,
        }
    }

    /// The time of `row`, if it has one.
    #[inline]
    pub fn read(&mut self, row: &Row) -> Result<Option<f64>> {
        let (time, is_date) = match row.cell(self.column) {
            Cell::Int(number) => (number as f64, false),
            Cell::Float(number) => (number, false),
            Cell::Text(text) => match iso(text).map(|time| (time, true)).or_else(|| Some((plain_number(text)?, false)))
            {
                Some(found) => found,
                // MySQL writes a missing date with zeros.
                None if is_missing(text) || text.starts_with("0000-00-00") => return Ok(None),
                None => self.parse(text, row)?,
            },
        };
        if *self.has_dates.get_or_insert(is_date) != is_date {
            return Err(self.refuse(row, "mixes dates with bare numbers; write them all one way"));
        }
        Ok(Some(time))
    }

    fn parse(&mut self, text: &str, row: &Row) -> Result<(f64, bool)> {
        if let Some((date, rest)) = self.dates.date(text) {
            if let Some(seconds) = self.clocks.on(date, rest) {
                return Ok((seconds, true));
            }
        } else if let Some(number) = any_number(text) {
            return Ok((number, false));
        } else if self.order.is_none() && Formats::new(&[DAY_FIRST, MONTH_FIRST]).date(text).is_some() {
            let flag = option_as("date_order", "day-first");
            let unclear = format!("could have the day or the month first; pass {flag} or month-first");
            let (shown, matters) = self.find_order()?;
            self.order =
                Some(shown.or((!matters).then_some(DateOrder::DayFirst)).ok_or_else(|| self.refuse(row, &unclear))?);
            self.shown_order = shown;
            self.dates = date_formats(self.order);
            return self.parse(text, row);
        }
        Err(self.refuse(row, "is not a date or a number like the others; write it as 2024-01-31 14:30:00"))
    }

    /// The order shown by the first date that reads only one way, and whether the order changes any date before it.
    fn find_order(&self) -> Result<(Option<DateOrder>, bool)> {
        let (mut day_first, mut month_first) = (Formats::new(&[DAY_FIRST]), Formats::new(&[MONTH_FIRST]));
        let (mut order, mut matters) = (None, false);
        self.sheet.scan(&[self.column], |row| {
            let text = row.text(self.column);
            match (day_first.date(&text), month_first.date(&text)) {
                (Some(_), None) => order = Some(DateOrder::DayFirst),
                (None, Some(_)) => order = Some(DateOrder::MonthFirst),
                (one, other) => matters |= one != other,
            }
            if order.is_some() { STOP } else { NEXT }
        })?;
        Ok((order, matters))
    }

    fn refuse(&self, row: &Row, why: &str) -> crate::Error {
        let (value, column) = (quoted(&row.text(self.column)), quoted(&self.sheet.columns[self.column]));
        row.error(format!("the time {value} in {column} {why}, or pass {}", option_as("time_column", "none")))
    }
}

/// A test of whether a text is a date, with the day and the month in either order.
pub(super) fn recogniser() -> impl FnMut(&str) -> bool {
    let (mut dates, mut clocks) = (Formats::new(&[DATES, DAY_FIRST, MONTH_FIRST]), Formats::new(&[CLOCKS]));
    move |text| text.len() <= 40 && dates.date(text).is_some_and(|(date, rest)| clocks.on(date, rest).is_some())
}

/// Whether `text` is a date such as `20240131`, which is read as a number and sorts as the date does.
pub(super) fn is_compact(text: &str) -> bool {
    text.len() == 8 && NaiveDate::parse_from_str(text, "%Y%m%d").is_ok_and(|date| (1900..2100).contains(&date.year()))
}

/// Whether `text` is a Unix time, or has the digits and marks of a date.
pub(super) fn is_time(text: &str) -> bool {
    match any_number(text) {
        Some(number) => number >= LEAST_TIMESTAMP,
        None => text.starts_with(|c: char| c.is_ascii_digit()) && text.matches(['-', '/', '.', ' ']).count() >= 2,
    }
}

/// The time that a user means by `text`, in the `unit` of the data's times.
pub(in crate::data) fn parse_moment(text: &str, unit: TimeUnit) -> Result<f64> {
    let text = text.trim();
    let seconds = date_formats(None).date(text).and_then(|(date, rest)| Formats::new(&[CLOCKS]).on(date, rest));
    let moment = seconds.zip(unit.per_second()).map(|(seconds, per_second)| seconds * per_second);
    moment.or_else(|| plain_number(text)).ok_or_else(|| {
        let form =
            if unit == TimeUnit::Numbers { "a number, as the data's times are" } else { "written as 2024-01-31" };
        Error::setting(format!("{} must be {form}", option_as("split_at", text)))
    })
}

fn date_formats(order: Option<DateOrder>) -> Formats {
    match order {
        None => Formats::new(&[DATES]),
        Some(DateOrder::DayFirst) => Formats::new(&[DATES, DAY_FIRST]),
        Some(DateOrder::MonthFirst) => Formats::new(&[DATES, MONTH_FIRST]),
    }
}

fn midnight(date: NaiveDate) -> f64 {
    f64::from(date.to_epoch_days()) * 86_400.0
}

/// `2024-01-31 14:30:00`, perhaps with `T`, a fraction, and `Z` or ` UTC`. Large exports are written so, and the general parser
/// would double the time that they take to load.
fn iso(text: &str) -> Option<f64> {
    let &[_, _, _, _, b'-', _, _, b'-', _, _, b' ' | b'T', _, _, b':', _, _, b':', _, _, ..] = text.as_bytes() else {
        return None;
    };
    let field = |at: usize, digits: usize| text.get(at..at + digits)?.parse::<u32>().ok();
    let date = NaiveDate::from_ymd_opt(field(0, 4)? as i32, field(5, 2)?, field(8, 2)?)?;
    let clock = NaiveTime::from_hms_opt(field(11, 2)?, field(14, 2)?, field(17, 2)?)?;
    let fraction = match text.get(19..)?.trim_end_matches('Z').trim_end_matches(" UTC") {
        "" => 0.0,
        rest => plain_number(rest).filter(|_| rest.starts_with('.'))?,
    };
    Some(midnight(date) + (f64::from(clock.num_seconds_from_midnight()) + fraction))
}
