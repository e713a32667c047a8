//! Which ratings and quantities count as likes.

use super::columns::quoted;
use super::numbers::{is_missing, number, plain_number, truth};
use crate::Result;
use crate::data::table::{Cell, Row, Separator, Sheet};
use crate::data::{DataOptions, Decimal};

/// What a rating makes of its row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Like,
    Unrated,
    Low,
    NotPositive,
}

/// Judges the rows by one column of ratings or quantities.
pub(super) struct Ratings<'a> {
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
    pub fn new(sheet: &'a Sheet, column: usize, least: Option<f64>, options: &DataOptions) -> Ratings<'a> {
        let decimal = options.decimal;
        let doubts_points =
            decimal.map_or(sheet.separator() == Some(Separator::Char(b';')), |mark| mark == Decimal::Comma);
        Ratings { sheet, column, least, decimal, doubts_points, range: (f64::INFINITY, f64::NEG_INFINITY), missing: 0 }
    }

    #[inline]
    pub fn judge(&mut self, row: &Row) -> Result<Verdict> {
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

    /// What a user who set no threshold must hear. A `label` that is always the same is no rating.
    pub fn notes(&self, is_label: bool) -> impl Iterator<Item = String> {
        let (column, (low, high)) = (quoted(&self.sheet.columns[self.column]), self.range);
        let rated = (low < high || (low == high && !is_label)).then(|| {
            format!("all ratings in {column} ({low} to {high}) count as likes; --min-rating keeps only the high ones")
        });
        let unrated = (self.missing > 0).then(|| format!("rows without a rating count as likes: {}", self.missing));
        [rated, unrated].into_iter().flatten().filter(|_| self.least.is_none())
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
