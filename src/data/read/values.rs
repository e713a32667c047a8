//! The values in one cell of an item table: lists, category paths and prices.

use std::borrow::Cow;

use super::columns::{bare, plain};
use super::numbers::{any_number, is_missing, number};
use super::placeholders::whole;
use crate::data::attributes::PATH_STEP;
use crate::data::knowledge::Prices;
use crate::data::table::LIST_SEPARATOR;
use crate::data::{Decimal, ItemRecipe};

/// How many bands the prices of a column fall into, each with about as many items.
const BANDS: usize = 5;
/// Text of more words than this is no title.
const TITLE_WORDS: usize = 16;
/// A path of more steps than this is something else.
const MOST_STEPS: usize = 12;

/// Whether `text` is short enough for a title.
pub(super) fn is_short(text: &str) -> bool {
    text.split_whitespace().nth(TITLE_WORDS).is_none()
}

/// The values of a list that Parquet or JSON holds, or that a program printed, as in `['a', 'b']` or `[1, 2]`.
#[inline]
pub(super) fn listed(cell: &str) -> Option<Vec<&str>> {
    if cell.as_bytes().contains(&(LIST_SEPARATOR as u8)) {
        return Some(cell.split(LIST_SEPARATOR).collect());
    }
    let mut rest = cell.strip_circumfix('[', ']')?.trim();
    let mut values = Vec::new();
    while let Some(first) = rest.chars().next() {
        let (value, after) = match first {
            '\'' | '"' => rest[1..].split_once(first)?,
            _ => Some(rest.split_at(rest.find([',', ' ']).unwrap_or(rest.len())))
                .filter(|it| any_number(it.0).is_some())?,
        };
        values.push(value);
        rest = after.trim_start_matches([',', ' ', '\n']);
    }
    Some(values)
}

/// Whether the `cells` of the column `name` are lists parted by commas. `Drama, Romance` is one, and `Acme, Inc.` and
/// `Tolkien, John` are not: unless the name says so, most parts must turn up both first and later.
pub(super) fn has_comma_lists<'a>(name: &str, cells: impl Iterator<Item = &'a str>) -> bool {
    let endings = "tags|tag|genres|categories|keywords|labels|collections|topics|themes";
    if endings.split('|').any(|ending| plain(name).ends_with(ending)) {
        return true;
    }
    // For each part, how often it comes first and how often later.
    let mut places = foldhash::HashMap::<&str, [usize; 2]>::default();
    for cell in cells.filter(|cell| cell.contains([',', ';']) && any_number(cell).is_none()) {
        for (at, part) in cell.split([',', ';']).enumerate() {
            places.entry(part.trim()).or_default()[at.min(1)] += 1;
        }
    }
    let count = |counts: &[usize; 2]| counts[0] + counts[1];
    let moving: usize = places.values().filter(|counts| !counts.contains(&0)).map(count).sum();
    let is_genre = plain(name).ends_with("genre") && !places.is_empty();
    is_genre || (moving > 0 && 2 * moving >= places.values().map(count).sum())
}

/// `text` without its currency.
fn amount(text: &str) -> &str {
    text.trim_matches(|c: char| !c.is_ascii_digit() && c != '-' && c != '.').trim_end_matches('.')
}

impl Prices {
    /// How to read the `cells` of a column of prices, if most are numbers. The decimal mark is a comma if it is
    /// `given` so, or if more of them can be read with one.
    pub(super) fn of<'a>(
        cells: impl Iterator<Item = &'a str> + Clone,
        given: Option<Decimal>,
        has_bands: bool,
    ) -> Option<Prices> {
        let read = |mark| cells.clone().filter_map(|cell| number(amount(cell), mark)).collect::<Vec<f64>>();
        let more_with_comma = || read(Decimal::Comma).len() > read(Decimal::Point).len();
        let decimal = given.unwrap_or_else(|| if more_with_comma() { Decimal::Comma } else { Decimal::Point });
        let mut prices = read(decimal);
        if 2 * prices.len() <= cells.count() {
            return None;
        }
        prices.sort_unstable_by(f64::total_cmp);
        let mut edges: Vec<f64> = (1..BANDS).map(|band| prices[band * prices.len() / BANDS]).collect();
        edges.retain(|&edge| has_bands && edge > prices[0]);
        edges.dedup();
        Some(Prices { decimal, edges })
    }

    /// The band of a price, such as `5 to 9.99`; the price itself if there are no bands.
    fn band(&self, price: f64) -> String {
        let above = self.edges.partition_point(|&edge| edge <= price);
        match (above.checked_sub(1).map(|below| self.edges[below]), self.edges.get(above)) {
            (Some(low), Some(high)) => format!("{low} to {high}"),
            (Some(low), None) => format!("{low} or more"),
            (None, Some(high)) => format!("under {high}"),
            (None, None) => price.to_string(),
        }
    }
}

/// How the cells of one column are read.
pub(super) struct Cutter<'a> {
    marks: Vec<char>,
    /// Whether printed lists and category paths are taken apart.
    nests: bool,
    prices: Option<&'a Prices>,
}

impl<'a> Cutter<'a> {
    /// For the column `name`. Lists are parted by `|`, and also by spaces or commas where the `recipe` says so.
    pub fn new(recipe: &'a ItemRecipe, name: &str) -> Cutter<'a> {
        let is_it = |other: &String| plain(other) == plain(name);
        let mut marks = vec!['|', LIST_SEPARATOR];
        if name != bare(name) && name.ends_with(":token_seq") || recipe.word_lists.iter().any(is_it) {
            marks.push(' ');
        } else if recipe.comma_lists.iter().any(is_it) {
            marks.extend([',', ';']);
        }
        let prices = recipe.prices.iter().find(|(other, _)| is_it(other)).map(|(_, prices)| prices);
        Cutter { marks, nests: recipe.nested_values, prices }
    }

    /// The values in `cell`. A path gives each of its beginnings, and `1995.0`, as data frames write it, is `1995`.
    pub fn values<'c>(&self, cell: &'c str) -> Vec<Cow<'c, str>> {
        if let Some(prices) = self.prices {
            return number(amount(cell), prices.decimal).map(|price| price.to_string().into()).into_iter().collect();
        }
        let parts = self.nests.then(|| listed(cell)).flatten().unwrap_or_else(|| vec![cell]);
        let marks = if parts.len() == 1 && parts[0].len() == cell.len() { &self.marks[..] } else { &['|'] };
        let mut values = Vec::new();
        for value in parts.into_iter().flat_map(|part| part.split(marks)).map(str::trim).filter(|it| !is_missing(it)) {
            let steps: Vec<&str> = value.split('>').map(str::trim).collect();
            let is_path = (2..=MOST_STEPS).contains(&steps.len()) && !value.contains('<') && !steps.contains(&"");
            if self.nests && is_path {
                values.extend((1..=steps.len()).map(|length| steps[..length].join(PATH_STEP).into()));
            } else {
                let with_comma = value.strip_suffix(",0").filter(|digits| digits.parse::<i64>().is_ok());
                values.push(with_comma.unwrap_or(whole(value)).into());
            }
        }
        values
    }

    /// The fact that one of the [`values`](Self::values) stands for.
    pub fn fact<'c>(&self, value: &'c str) -> Cow<'c, str> {
        self.prices.zip(value.parse().ok()).map_or(value.into(), |(prices, price)| prices.band(price).into())
    }
}
