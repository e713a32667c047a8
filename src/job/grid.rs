//! The configs of a results table: the product of some models and settings, for each of some variants.

use crate::train::{Config, scorers};
use crate::{Error, Result};

/// The key of a table of variants, each with the keys that it changes.
const VARIANTS: &str = "variants";
/// The key of the number of seeds.
const SEEDS: &str = "seeds";
/// The most rows in a grid.
const MOST_CELLS: usize = 1000;

/// One row of a results table.
#[derive(Clone, Debug)]
pub struct Cell {
    /// What sets it apart, such as `kgcl,lr=0.01`. It is safe as a folder's name.
    pub name: String,
    /// What to train.
    pub config: Config,
}

/// The rows of a results table.
#[derive(Clone, Debug)]
pub struct Grid {
    /// The rows, in the order in which they were written.
    pub cells: Vec<Cell>,
    /// How many seeds each is trained with.
    pub seeds: usize,
}

/// A row in the making: the parts of its name, and its keys.
#[derive(Clone)]
struct Row {
    name: Vec<String>,
    keys: toml::Table,
}

impl Grid {
    /// Reads a config in which any model or setting may be a list, and which may have `seeds` and `[variants.NAME]`.
    /// Where rows have different models, each takes only the settings that its model has.
    pub fn from_table(mut table: toml::Table) -> Result<Grid> {
        let seeds = table.remove(SEEDS).map_or(Some(1), |seeds| seeds.as_integer()).filter(|&seeds| seeds > 0);
        let seeds = seeds.ok_or_else(|| Error::setting("seeds must be a whole number above 0"))? as usize;
        let variants = table.remove(VARIANTS).map(toml::Value::try_into::<toml::Table>).transpose();
        let malformed = || Error::setting("each variant must be a table, such as [variants.without-graph]");
        let mut rows = Vec::new();
        for (name, keys) in variants.map_err(|_| malformed())?.unwrap_or_default() {
            let keys = keys.try_into::<toml::Table>().map_err(|_| malformed())?;
            rows.push(Row { name: vec![name], keys: table.clone().into_iter().chain(keys).collect() });
        }
        if rows.is_empty() {
            rows.push(Row { name: Vec::new(), keys: table });
        }

        let rows = expand(rows, |key| ["model", "blend"].contains(&key))?;
        let is_mixed = rows.iter().any(|row| row.keys.get("model") != rows[0].keys.get("model"));
        let given: Vec<_> = rows.iter().flat_map(|row| row.keys.keys().cloned()).collect();
        let rows: Vec<_> = rows.into_iter().map(|row| if is_mixed { own_settings(row) } else { row }).collect();
        if let Some(key) = given.iter().find(|key| rows.iter().all(|row| !row.keys.contains_key(*key))) {
            return Err(Error::setting(format!("no model of this grid has the setting `{key}`")));
        }
        let mut cells: Vec<Cell> = Vec::new();
        for Row { name, keys } in expand(rows, |key| key != "cutoffs")? {
            let config = Config::from_table(keys)?;
            if cells.first().is_some_and(|first| first.config.data != config.data) {
                return Err(Error::setting("a grid reads its data once, so a variant cannot change [data]"));
            }
            let name = if name.is_empty() { config.name() } else { name.join(",") };
            let name =
                name.replace(|c: char| !c.is_alphanumeric() && !"=,.+-_".contains(c), "_").trim_matches('.').to_owned();
            // Windows and macOS take names that differ only in case for the same folder.
            if name.is_empty() || cells.iter().any(|cell| cell.name.to_lowercase() == name.to_lowercase()) {
                return Err(Error::setting(format!("each row of a grid needs a name of its own, but one is `{name}`")));
            }
            cells.push(Cell { name, config });
        }
        Ok(Grid { cells, seeds })
    }
}

/// Replaces each row by one for every combination of the lists under its keys that are axes.
fn expand(mut rows: Vec<Row>, is_axis: impl Fn(&str) -> bool) -> Result<Vec<Row>> {
    let axis = |row: &Row| row.keys.iter().find(|(key, value)| value.is_array() && is_axis(key)).map(|it| it.0.clone());
    while let Some((at, key)) = rows.iter().enumerate().find_map(|(at, row)| Some((at, axis(row)?))) {
        let values = rows[at].keys[&key].as_array().cloned().unwrap_or_default();
        if values.is_empty() || rows.len() + values.len() > MOST_CELLS + 1 {
            return Err(Error::setting(format!("a grid has from 1 to {MOST_CELLS} rows; see the list for `{key}`")));
        }
        let with = |value: toml::Value| {
            let mut row = rows[at].clone();
            let text = value.as_str().map_or(value.to_string(), String::from);
            row.name.push(if key == "model" { text } else { format!("{key}={text}") });
            row.keys.insert(key.clone(), value);
            row
        };
        let more: Vec<_> = values.into_iter().map(with).collect();
        rows.splice(at..=at, more);
    }
    Ok(rows)
}

/// Drops the settings that belong only to other scorers than this row's.
fn own_settings(mut row: Row) -> Row {
    let model = row.keys.get("model").and_then(toml::Value::as_str).map(str::to_lowercase);
    let blends = row.keys.get("blend").and_then(toml::Value::as_bool) == Some(true);
    let is_used =
        |name: &str| model.as_deref().is_none_or(|model| model == name) || (blends && name == crate::train::PATHS);
    row.keys.retain(|key, _| {
        let owners: Vec<_> = scorers().filter(|(_, settings)| settings.get(key).is_some()).collect();
        owners.is_empty() || owners.iter().any(|(name, _)| is_used(name))
    });
    row
}
