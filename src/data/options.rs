//! What a user can say about their data.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// How to read a data set. The defaults read what the files make plain, and refuse the rest.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::Args))]
#[serde(default, deny_unknown_fields)]
pub struct DataOptions {
    /// Knowledge graph: a table of head, relation, tail
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE", help_heading = DATA))]
    pub kg: Option<PathBuf>,
    /// Item table: titles, and attribute columns that become the knowledge graph
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE", help_heading = DATA))]
    pub items: Option<PathBuf>,
    /// Read no knowledge graph, even if the folder or the item table has one
    #[cfg_attr(feature = "cli", arg(long, conflicts_with = "kg", help_heading = DATA))]
    pub no_kg: bool,
    /// Count only ratings of at least this as likes
    #[cfg_attr(feature = "cli", arg(long, value_name = "RATING", allow_negative_numbers = true, help_heading = DATA))]
    pub min_rating: Option<f64>,
    /// Keep only users and items with at least this many pairs among those kept (the k-core)
    #[cfg_attr(feature = "cli", arg(long, value_name = "K", help_heading = DATA))]
    pub min_count: Option<u32>,
    /// Kinds of event to predict, test on and hide; the others are evidence [default: purchases]
    #[cfg_attr(feature = "cli", arg(long, value_name = "KIND,…", value_delimiter = ',', help_heading = DATA))]
    pub goal: Option<Vec<String>>,
    /// Encoding of text files that are not UTF-8, such as windows-1252
    #[cfg_attr(feature = "cli", arg(long, value_name = "NAME", help_heading = DATA))]
    pub encoding: Option<String>,

    /// Column of user ids: its name, or its number from 1
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN", help_heading = UNCLEAR))]
    pub user_column: Option<String>,
    /// Column of item ids
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN", help_heading = UNCLEAR))]
    pub item_column: Option<String>,
    /// Column of ratings or quantities, or `none`
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN", help_heading = UNCLEAR))]
    pub rating_column: Option<String>,
    /// Column of dates or timestamps, or `none`
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN", help_heading = UNCLEAR))]
    pub time_column: Option<String>,
    /// Column of event kinds, such as view and purchase, or `none`
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN", help_heading = UNCLEAR))]
    pub event_column: Option<String>,
    /// Column of titles in the item table (without one, in the interactions), or `none`
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN", help_heading = UNCLEAR))]
    pub title_column: Option<String>,
    /// Column of item ids in the item table
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN", help_heading = UNCLEAR))]
    pub id_column: Option<String>,
    /// Exactly these columns of the item table become relations
    #[cfg_attr(feature = "cli", arg(long, value_name = "COLUMN,…", value_delimiter = ',', help_heading = UNCLEAR))]
    pub attributes: Option<Vec<String>>,
    /// What a row of interactions holds
    #[cfg_attr(feature = "cli", arg(long, help_heading = UNCLEAR))]
    pub layout: Option<Layout>,
    /// Whether the interactions start with a row of column names
    #[cfg_attr(feature = "cli", arg(long, value_name = "BOOL", help_heading = UNCLEAR))]
    pub header: Option<bool>,
    /// Whether the graph's tails can be items
    #[cfg_attr(feature = "cli", arg(long, help_heading = UNCLEAR))]
    pub kg_ids: Option<KgIds>,
    /// Table of item, entity: the name that each item has in the graph
    #[cfg_attr(feature = "cli", arg(long, value_name = "FILE", help_heading = UNCLEAR))]
    pub link: Option<PathBuf>,
    /// How to read a date such as 01/02/2024
    #[cfg_attr(feature = "cli", arg(long, help_heading = UNCLEAR))]
    pub date_order: Option<DateOrder>,
    /// The decimal mark in a rating such as 1,234
    #[cfg_attr(feature = "cli", arg(long, help_heading = UNCLEAR))]
    pub decimal: Option<Decimal>,

    /// Leave out the items of the item table that nobody has chosen
    #[cfg_attr(feature = "cli", arg(long, help_heading = PLAIN))]
    pub no_unbought: bool,
    /// Make no facts from the words of titles
    #[cfg_attr(feature = "cli", arg(long, help_heading = PLAIN))]
    pub no_title_words: bool,
    /// Make no facts from bands of prices
    #[cfg_attr(feature = "cli", arg(long, help_heading = PLAIN))]
    pub no_price_bands: bool,
    /// Split the item table's cells only at `|`: no comma lists and no category paths
    #[cfg_attr(feature = "cli", arg(long, help_heading = PLAIN))]
    pub whole_values: bool,
    /// Let no return or refund cancel a purchase
    #[cfg_attr(feature = "cli", arg(long, help_heading = PLAIN))]
    pub no_returns: bool,
    /// Keep ids such as NA, guest and 17.0 as they are written
    #[cfg_attr(feature = "cli", arg(long, help_heading = PLAIN))]
    pub exact_ids: bool,
}

impl DataOptions {
    /// These options, with those that `given` sets in their place.
    pub(crate) fn overridden_by(&self, given: &DataOptions) -> DataOptions {
        let [mut own, given_keys, defaults] = [self, given, &DataOptions::default()].map(|it| serde_json::json!(it));
        for (key, value) in given_keys.as_object().into_iter().flatten().filter(|(key, value)| defaults[key] != **value)
        {
            own[key] = value.clone();
        }
        serde_json::from_value(own).expect("each value came from a field of the same name")
    }

    /// These options with every switch for plainer reading on, which is how data was read for runs in format 1.
    pub(crate) fn plain(self) -> DataOptions {
        DataOptions {
            no_unbought: true,
            no_title_words: true,
            no_price_bands: true,
            whole_values: true,
            no_returns: true,
            exact_ids: true,
            event_column: self.event_column.or(Some("none".into())),
            ..self
        }
    }
}

#[cfg(feature = "cli")]
const DATA: &str = "Data";
#[cfg(feature = "cli")]
const UNCLEAR: &str = "Data, where the files leave it open";
#[cfg(feature = "cli")]
const PLAIN: &str = "Data, read more plainly";

/// What a row of interactions holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Layout {
    /// user item item …
    Lists,
    /// user item, then perhaps a weight and a time
    Pairs,
}

/// How the ids in a table of triples relate to item ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum KgIds {
    /// One id space: a head or tail with an item's id is that item
    Shared,
    /// Heads are items, and tails are entities with ids of their own
    Separate,
}

/// Which comes first in a date that ends with the year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    /// 31/01/2024
    DayFirst,
    /// 01/31/2024
    MonthFirst,
}

/// The mark before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}
