//! Which ratings and quantities count as likes.

use super::columns::{plain, quoted};
use super::numbers::{is_missing, number, plain_number, truth};
use crate::data::table::{Cell, Row, Separator, Sheet};
use crate::data::{DataOptions, Decimal};
use crate::{Result, option, option_as};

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
    zeros: usize,
}

impl<'a> Ratings<'a> {
    pub fn new(sheet: &'a Sheet, column: usize, least: Option<f64>, options: &DataOptions) -> Ratings<'a> {
        let decimal = options.decimal;
        let doubts_points =
            decimal.map_or(sheet.separator() == Some(Separator::Char(b';')), |mark| mark == Decimal::Comma);
        Ratings {
            sheet,
            column,
            least,
            decimal,
            doubts_points,
            range: (f64::INFINITY, f64::NEG_INFINITY),
            missing: 0,
            zeros: 0,
        }
    }

    /// The verdict on `row`, and its rating if it has one.
    #[inline]
    pub fn judge(&mut self, row: &Row) -> Result<(Verdict, Option<f64>)> {
        let rating = match row.cell(self.column) {
            Cell::Int(number) => number as f64,
            Cell::Float(number) => number,
            Cell::Text(text) => match plain_number(text).filter(|_| !(self.doubts_points && text.contains('.'))) {
                Some(number) => number,
                None if is_missing(text) => {
                    self.missing += 1;
                    return Ok((if self.least.is_some() { Verdict::Unrated } else { Verdict::Like }, None));
                }
                None => self.parse(text, row)?,
            },
        };
        let verdict = self.verdict(rating);
        if verdict == Verdict::Like {
            self.range = (self.range.0.min(rating), self.range.1.max(rating));
        }
        self.zeros += usize::from(rating == 0.0);
        Ok((verdict, Some(rating)))
    }

    /// Whether the column counts units that were sold, which nobody takes for ratings.
    pub fn is_quantity(&self) -> bool {
        ["quantity", "qty", "units"].iter().any(|ending| plain(&self.sheet.columns[self.column]).ends_with(ending))
    }

    /// Refuses a scale on which a fifth of the `rows` are 0, since many sites write that for a row without a rating.
    pub fn check_zeros(&self, rows: usize) -> Result<()> {
        let (zeros, (low, high)) = (self.zeros, self.range);
        if self.least.is_some() || high <= 1.0 || zeros < 2 || 5 * zeros < rows {
            return Ok(());
        }
        let column = quoted(&self.sheet.columns[self.column]);
        let (unrated, disliked) = (option_as("rating_column", "none"), option_as("min_rating", low));
        Err(self.sheet.error(format!(
            "{zeros} of the {rows} ratings in {column} are 0; pass {unrated} if 0 means unrated and every row is a like, \
             or {disliked} if it means disliked"
        )))
    }

    /// What a user who set no threshold must hear. Blanks matter only if `all_are_rated` that could be.
    pub fn notes(&self, all_are_rated: bool) -> impl Iterator<Item = String> {
        let (column, (low, high)) = (quoted(&self.sheet.columns[self.column]), self.range);
        let rated = (low < high || (low == high && low != 1.0)).then(|| {
            let flag = option("min_rating");
            format!("all ratings in {column} ({low} to {high}) count as likes; {flag} keeps only the high ones")
        });
        let unrated = all_are_rated && self.missing > 0;
        let unrated = unrated.then(|| format!("rows without a rating count as likes: {}", self.missing));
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
                format!("could be {one} or {other}; pass {} or comma", option_as("decimal", "point"))
            }
            (one, other) => match one.or(other).or_else(|| truth(text)) {
                Some(rating) => return Ok(rating),
                None => format!(
                    "is not a number; correct it, or pass {} with another column or none",
                    option("rating_column")
                ),
            },
        };
        Err(row.error(format!("the rating {} in {} {why}", quoted(text), quoted(&self.sheet.columns[self.column]))))
    }
}
