//! What each column of an item table is good for.

use super::columns::plain;
use super::numbers::{any_number, truth};
use super::values::Cutter;
use crate::data::attributes::PATH_STEP;

/// Among fewer values than this, that all differ or all agree says nothing.
const FEW: usize = 20;
/// Values of more words than this, on average, are prose.
const MOST_WORDS: usize = 6;
/// Parts of the names of columns that a shop keeps for its own running, and that say nothing of taste.
const HOUSEKEEPING: &str = "stock|inventory|quantity|qty|position|grams|taxable|taxcode|taxclass|taxstatus|shipping|\
    fulfillment|backorder|visibility|giftcard|weightunit|compareat|costper|soldindividually|allowcustomerreviews";

/// What a column is good for. Each kind but the first says why it makes no facts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    Facts,
    /// Lists can be filtered by it, but it ties no items together.
    Filter(&'static str),
    Nothing(&'static str),
}

/// What kind of values a column holds.
#[derive(Clone, Default)]
pub(super) struct Profile {
    distinct: foldhash::HashSet<u64>,
    values: usize,
    words: usize,
    numbers: usize,
    fractions: usize,
    links: usize,
    /// Values such as `true` and `active`, with which shops say whether an item is on sale.
    switches: usize,
    rows: usize,
}

impl Profile {
    pub fn add(&mut self, cell: &str, cutter: &Cutter) {
        self.rows += 1;
        for value in cutter.values(cell) {
            let number = any_number(&value);
            self.distinct.insert(xxhash_rust::xxh3::xxh3_64(value.as_bytes()));
            self.values += 1;
            self.words += value.rsplit(PATH_STEP).next().map_or(0, |step| step.split_whitespace().count());
            self.numbers += usize::from(number.is_some());
            self.fractions += usize::from(number.is_some() && value.contains(['.', ',']));
            self.links += usize::from(value.contains("://"));
            let is_state = ["active", "draft", "archived", "publish", "private", "1", "0", "-1"].contains(&&*value);
            self.switches += usize::from(is_state || truth(&value).is_some());
        }
    }

    /// The use of a column of this `name` and these values, which are not prices in bands.
    pub fn verdict(&self, name: &str) -> Use {
        let plain = plain(name);
        let ends_in = |endings: &str| endings.split('|').any(|ending| plain.ends_with(ending));
        let is_unique = 20 * self.distinct.len() > 19 * self.values;
        let is_prose =
            ends_in("description|desc|summary|synopsis|overview|plot|blurb|abstract|comment|comments|notes|title|html");
        let is_code = ends_in("id|sku|isbn|isbn13|asin|ean|upc|gtin|code|slug|index");
        let is_numeric = self.numbers == self.values;
        let is_switch = ends_in("published|status|active|enabled|visible|available") && self.switches == self.values;
        let names_option = (plain.starts_with("option") || plain.starts_with("attribute")) && ends_in("name|global");
        match () {
            () if self.values == 0 => Use::Nothing("empty"),
            () if plain.is_empty() || plain == "unnamed0" => Use::Nothing("no name"),
            () if is_prose || plain == "text" || self.words > MOST_WORDS * self.values => Use::Nothing("free text"),
            () if 2 * self.links > self.values || ends_in("url|src|alttext") => Use::Nothing("links"),
            () if name.ends_with(":float_seq") || (is_numeric && self.values > MOST_WORDS * self.rows) => {
                Use::Nothing("vectors")
            }
            () if ends_in("price") || (is_numeric && 10 * self.fractions > self.values) => Use::Filter("measurements"),
            () if is_switch || names_option || HOUSEKEEPING.split('|').any(|part| plain.contains(part)) => {
                Use::Filter("housekeeping")
            }
            () if is_unique && is_numeric && !is_code && self.values >= FEW => {
                Use::Filter("nearly every item has its own value")
            }
            () if is_unique && (is_code || self.values >= FEW) => Use::Nothing("nearly every item has its own value"),
            () if self.distinct.len() == 1 && self.values >= FEW.max(self.rows) => {
                Use::Filter("every item has the same value")
            }
            () => Use::Facts,
        }
    }
}
