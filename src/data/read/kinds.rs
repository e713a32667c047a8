//! Which kinds of event are the goal, which undo it, and which are only evidence.

use super::columns::{list, plain, quoted};
use crate::data::table::{Row, Sheet};
use crate::data::{DataOptions, Ids};
use crate::{Error, Result, option, option_as};

/// A column with more distinct values than this holds something else than kinds of event.
const MOST_KINDS: usize = 200;

const PURCHASES: &str = "purchase|purchased|purchases|buy|bought|order|ordered|transaction|sale|sold|ordercompleted|\
    ordercomplete|orderpaid|placedorder|placeorder|orderplaced|purchasecompleted|purchasecomplete|checkoutcompleted|\
    checkoutcomplete|ecommercepurchase|inapppurchase";
const RETURNS: &str = "return|returned|returns|refund|refunded|cancel|cancelled|canceled|cancellation|chargeback|void|\
    voided";
const OTHERS: &str = "view|viewed|pv|pageview|click|clicked|impression|cart|addtocart|wishlist|addtowishlist|fav|\
    favorite|favourite|like|play|watch";
/// What the name of a kind may have before or after its verb, as in `item_returned` and `view_product`.
const SUBJECTS: [&str; 4] = ["item", "product", "order", "purchase"];

fn is_among(words: &str, text: &str) -> bool {
    let text = plain(text);
    let verb = SUBJECTS.iter().find_map(|subject| text.strip_prefix(subject).or(text.strip_suffix(subject)));
    words.split('|').any(|word| word == text || Some(word) == verb)
}

/// Whether `text` is a usual name for a kind of event.
pub(super) fn is_known(text: &str) -> bool {
    [PURCHASES, RETURNS, OTHERS].iter().any(|words| is_among(words, text))
}

/// Whether an order with this `status` did not stand. WooCommerce puts `wc-` before its own.
pub(super) fn is_void(status: &str) -> bool {
    // Most rows have a blank, a digit or a short no, and are spared the comparisons.
    let status = status.trim_start_matches("wc-");
    status.len() > 3 && (is_among(RETURNS, status) || is_among("failed|fullyrefunded", status))
}

/// What the rows of one kind are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meaning {
    Goal,
    Return,
    Evidence,
}

/// The kinds of event in all files, in lower case.
#[derive(Default)]
pub(super) struct Kinds {
    pub names: Ids,
    /// Each spelling so far, and its index in `names`.
    spellings: Ids,
    indices: Vec<u8>,
}

impl Kinds {
    pub fn starting_with(names: Ids) -> Kinds {
        Kinds { names, ..Kinds::default() }
    }

    /// The kind that `row` has in `column`.
    #[inline]
    pub fn read(&mut self, row: &Row, column: usize) -> Result<u8> {
        let text = row.text(column);
        let spelling = self.spellings.insert(&text) as usize;
        if spelling == self.indices.len() {
            self.indices.push(self.names.insert(&text.to_lowercase()) as u8);
            if self.spellings.len().max(self.names.len()) > MOST_KINDS {
                let (column, none) = (option("event_column"), option_as("event_column", "none"));
                let fault = format!("more than {MOST_KINDS} kinds of event, which is the limit");
                return Err(row.error(format!("{fault}; name their column with {column}, or pass {none}")));
            }
        }
        Ok(self.indices[spelling])
    }

    /// The goal of the first table: what the user says, or else purchases, or else the only kind that there is.
    pub fn goal(&self, sheet: &Sheet, column: usize, options: &DataOptions) -> Result<Vec<String>> {
        let kinds: Vec<&str> = self.names.iter().filter(|kind| !kind.is_empty()).collect();
        if let Some(goal) = &options.goal {
            let goal: Vec<String> = goal.iter().map(|kind| kind.trim().to_lowercase()).collect();
            return match goal.iter().find(|kind| !kinds.contains(&kind.as_str())) {
                Some(unknown) => Err(crate::settings::unknown("kind of event", unknown, &kinds)),
                None => Ok(goal),
            };
        }
        let mut goal: Vec<&str> = kinds.iter().copied().filter(|kind| !is_among(RETURNS, kind)).collect();
        if goal.iter().any(|kind| is_among(PURCHASES, kind)) {
            goal.retain(|kind| is_among(PURCHASES, kind));
        } else if goal.len() > 1 {
            return Err(Error::data(format!(
                "{}: {} has the kinds {}, and none is a purchase; name those to predict with {}, or pass {} to count \
                 every row",
                sheet.name,
                quoted(&sheet.columns[column]),
                list(&kinds),
                option("goal"),
                option_as("event_column", "none")
            )));
        }
        Ok(goal.into_iter().map(String::from).collect())
    }

    /// The meaning of each kind. A return undoes a purchase, so it is mere evidence where purchases are.
    pub fn meanings(&self, goal: &[String], options: &DataOptions) -> Vec<Meaning> {
        let is_goal =
            |kind: &str| goal.iter().any(|goal| goal == kind) || (options.goal.is_none() && is_among(PURCHASES, kind));
        let purchases = || self.names.iter().filter(|kind| is_among(PURCHASES, kind));
        let undoes_goal = purchases().next().is_none() || purchases().any(is_goal);
        let meaning = |kind| match kind {
            _ if is_goal(kind) => Meaning::Goal,
            _ if undoes_goal && is_among(RETURNS, kind) => Meaning::Return,
            _ => Meaning::Evidence,
        };
        self.names.iter().map(meaning).collect()
    }
}
