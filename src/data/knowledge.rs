//! The knowledge graph.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{DateOrder, Decimal, Ids, KgIds, Layout, TimeUnit};

/// One edge of the graph. `head` and `tail` are nodes: below the item count an item, otherwise the item count plus
/// an entity's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Triple {
    /// The node that the fact is about.
    pub head: u32,
    /// An index into [`Knowledge::relations`].
    pub relation: u32,
    /// The fact's value.
    pub tail: u32,
}

/// A triple as one of its ends sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fact {
    /// An index into [`Knowledge::relations`].
    pub relation: u32,
    /// Whether `node` is the triple's head, and not its tail.
    pub inverse: bool,
    /// The other end.
    pub node: u32,
}

/// What is known about items besides who chose them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Knowledge {
    /// The nodes that are not items. A value from an item table is named `column=value`.
    pub entities: Ids,
    /// The kinds of edge.
    pub relations: Ids,
    /// Sorted and distinct; empty if there is no graph.
    pub triples: Vec<Triple>,
}

impl Knowledge {
    /// The name of `node` as it reads after `relation`: an item's id, or `Comedy` for the entity `genre=Comedy`.
    pub fn node_name<'a>(&'a self, items: &'a Ids, relation: u32, node: u32) -> &'a str {
        let Some(entity) = node.checked_sub(items.len() as u32) else { return items.name(node) };
        let name = self.entities.name(entity);
        name.strip_prefix(&scoped(self.relations.name(relation), "")).unwrap_or(name)
    }
}

/// The name of an entity whose `value` means something only within `scope`, such as a column.
pub(super) fn scoped(scope: &str, value: &str) -> String {
    format!("{scope}={value}")
}

/// How a data set was read, so that more rows and new items can be read the same way.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ItemRecipe {
    /// The item table's column of ids.
    pub id_column: Option<String>,
    /// The item table's column of titles.
    pub title_column: Option<String>,
    /// The item table's columns that were split at spaces.
    pub word_lists: Vec<String>,
    /// The item table's columns that were split at commas and semicolons.
    pub comma_lists: Vec<String>,
    /// Whether its category paths and printed lists were taken apart.
    pub nested_values: bool,
    /// How each of its columns of prices was read.
    pub prices: BTreeMap<String, Prices>,
    /// Whether the words of titles became facts.
    pub title_words: bool,
    /// The id spaces of the table of triples, if there was one.
    pub kg_ids: Option<KgIds>,
    /// The items behind each name in the table of triples, if a link file gave them.
    pub links: BTreeMap<String, Vec<String>>,
    /// What the times count.
    pub time_unit: TimeUnit,
    /// The order of day and month, if a date showed it.
    pub date_order: Option<DateOrder>,
    /// What a row of interactions holds.
    pub layout: Option<Layout>,
    /// The interactions' header, for further rows that come without it. Empty if they had none.
    pub header: Vec<String>,
    /// The name of the interactions' column for each role, such as `user`.
    pub columns: BTreeMap<String, String>,
    /// The kinds of event that count as likes, if there are kinds.
    pub goal: Vec<String>,
    /// The numbers that stand for guests among the users.
    pub guests: Vec<String>,
    /// The encoding of text files, if it is not UTF-8.
    pub encoding: Option<String>,
}

/// How a column of prices was read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    /// The mark before the cents.
    pub decimal: Decimal,
    /// Where each band but the first begins, ascending. Empty if the column has no bands.
    pub edges: Vec<f64>,
}
