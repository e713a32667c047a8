//! What the catalogue says about each item, kept for filtering lists.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::read::{any_number, list, position};
use crate::{Error, Result};

/// What parts the steps of a category path, as in `Books > Travel`.
pub(super) const PATH_STEP: &str = " > ";

/// For each attribute and each of its values, the items that have that value, ascending.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Attributes(BTreeMap<String, BTreeMap<String, Vec<u32>>>);

impl Attributes {
    /// The attributes that a condition can name.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Whether each of the first `items` items meets `condition`: `genres=Comedy`, `genres=Comedy|Drama` for either,
    /// `brand!=Acme`, or `price<20` with `<`, `<=`, `>` or `>=`. Case does not matter, and the last step of a category
    /// path stands for the path. An item without the attribute meets only `!=`.
    pub fn matching(&self, condition: &str, items: usize) -> Result<Vec<bool>> {
        let refuse = |why: String| Error::setting(format!("the condition {condition:?} {why}"));
        let malformed =
            || refuse("must be written as genre=Comedy, genre=Comedy|Drama, brand!=Acme or price<20".into());
        let operator_at = |(at, _): (usize, char)| {
            let operator =
                ["!=", "<=", ">=", "==", "=", "<", ">"].into_iter().find(|o| condition[at..].starts_with(o))?;
            Some((condition[..at].trim(), operator, condition[at + operator.len()..].trim()))
        };
        let (name, operator, wanted) = condition.char_indices().find_map(operator_at).ok_or_else(malformed)?;
        if name.is_empty() || wanted.is_empty() {
            return Err(malformed());
        }
        let names: Vec<String> = self.names().map(String::from).collect();
        let values = match position(&names, name) {
            Some(at) => &self.0[&names[at]],
            None if names.is_empty() => return Err(refuse("needs an item table, but the data had none".into())),
            None => return Err(refuse(format!("names no attribute; the choices are {}", list(&names)))),
        };

        let meets: Box<dyn Fn(&str) -> bool> = if operator.starts_with(['<', '>']) {
            let bound = any_number(wanted).ok_or_else(|| refuse(format!("needs a number after {operator}")))?;
            if !values.keys().any(|value| any_number(value).is_some()) {
                return Err(refuse(format!("compares numbers, but {name:?} holds {}", list(values.keys()))));
            }
            Box::new(move |value| {
                any_number(value).is_some_and(|number| match operator {
                    "<" => number < bound,
                    "<=" => number <= bound,
                    ">" => number > bound,
                    _ => number >= bound,
                })
            })
        } else {
            Box::new(move |value| wanted.split('|').any(|choice| is_same(value, choice.trim())))
        };
        let is_negated = operator == "!=";
        let mut matching = vec![is_negated; items];
        for &item in values.iter().filter(|(value, _)| meets(value)).flat_map(|(_, items)| items) {
            if let Some(matches) = matching.get_mut(item as usize) {
                *matches = !is_negated;
            }
        }
        Ok(matching)
    }

    /// Records that `items` have `value`. Call [`sort`](Self::sort) after the last.
    pub(super) fn add(&mut self, name: &str, value: &str, items: impl IntoIterator<Item = u32>) {
        entry(entry(&mut self.0, name), value).extend(items);
    }

    /// Gives the items that are `listed` the values in `new`, in place of those that they had for these `names`.
    pub(super) fn replace<'a>(&mut self, names: impl Iterator<Item = &'a str>, listed: &[bool], new: Attributes) {
        for name in names {
            let values = entry(&mut self.0, name);
            values.values_mut().for_each(|items| items.retain(|&item| listed.get(item as usize) != Some(&true)));
            values.retain(|_, items| !items.is_empty());
        }
        for (name, values) in new.0 {
            values.into_iter().for_each(|(value, items)| self.add(&name, &value, items));
        }
    }

    /// Puts each value's items in order, once each.
    pub(super) fn sort(&mut self) {
        for items in self.0.values_mut().flat_map(BTreeMap::values_mut) {
            items.sort_unstable();
            items.dedup();
        }
    }
}

/// The value under `key`, which is copied only if it is new.
fn entry<'a, T: Default>(map: &'a mut BTreeMap<String, T>, key: &str) -> &'a mut T {
    if !map.contains_key(key) {
        map.insert(key.to_owned(), T::default());
    }
    map.get_mut(key).expect("it is there now")
}

/// Whether a user who wrote `choice` meant `value`. `9.50` is `9.5`, but the code `007` is not `7`.
fn is_same(value: &str, choice: &str) -> bool {
    let is_choice =
        |text: &str| text.chars().flat_map(char::to_lowercase).eq(choice.chars().flat_map(char::to_lowercase));
    let has_fraction = value.contains('.') || choice.contains('.');
    is_choice(value)
        || value.rsplit_once(PATH_STEP).is_some_and(|(_, last)| is_choice(last))
        || (has_fraction && any_number(value).is_some_and(|number| any_number(choice) == Some(number)))
}
