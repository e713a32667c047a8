//! Rows from JSON lines. A nested key is the column `outer.inner`, and an array is a list in one cell.

use std::fmt::{self, Display, Write};

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::file::File;
use super::row::LIST_SEPARATOR;
use super::{FileName, Flow, NEXT, Row, STOP, Separator, text};
use crate::Result;
use crate::data::{Ids, limits};

/// Whether `file` holds JSON, by its name or its first line.
pub(super) fn is_json(file: &File) -> bool {
    let mut starts_so = false;
    // A fault is reported when the file is read as a table.
    let _ = text::scan(file, Separator::Lines, |row| {
        let start: String = row.text(0).chars().filter(|c| !c.is_whitespace()).take(2).collect();
        starts_so = start == "{\"" || start == "[{";
        STOP
    });
    starts_so || ["json", "jsonl", "ndjson"].contains(&&*FileName::of(&file.name).extension)
}

/// Every key of any line, since exports leave out those whose value is null.
pub(super) fn names(file: &File) -> Result<Vec<String>> {
    let mut cells = Cells::default();
    text::scan(file, Separator::Lines, |line| cells.read(line).and(NEXT))?;
    Ok(cells.names.iter().map(String::from).collect())
}

/// Visits the rows, which have the columns `names`.
pub(super) fn scan(file: &File, names: &[String], visit: &mut impl FnMut(&Row) -> Flow) -> Result<()> {
    let mut cells = Cells { names: names.iter().collect(), ..Cells::default() };
    cells.texts.resize(names.len(), String::new());
    cells.lengths.resize(names.len(), 0);
    text::scan(file, Separator::Lines, |line| {
        cells.read(line)?;
        visit(&line.with_texts(&cells.texts))
    })
}

/// One line's values.
#[derive(Default)]
struct Cells {
    names: Ids,
    texts: Vec<String>,
    /// How many places of its list each cell has filled.
    lengths: Vec<usize>,
    /// The keys that lead to the value being read.
    path: String,
}

impl Cells {
    fn read(&mut self, line: &Row) -> Result<()> {
        self.texts.iter_mut().for_each(String::clear);
        self.lengths.fill(0);
        let text = line.text(0);
        let mut parser = serde_json::Deserializer::from_str(&text);
        let outcome = parser.deserialize_map(Value { cells: self, place: 0 }).and_then(|()| parser.end());
        let way_out = "JSON is read with one whole object on each line, as `jq -c '.[]'` makes from an array";
        outcome.map_err(|error| line.error(format!("invalid JSON at character {}; {way_out}", error.column())))?;
        limits::check(line.table(), "columns", self.names.len(), limits::MAX_COLUMNS)
    }
}

/// Puts a value in its cell, at this `place` of the list, so that the fields of an array's objects stay side by side.
struct Value<'a> {
    cells: &'a mut Cells,
    place: usize,
}

impl Value<'_> {
    fn put<E>(self, value: impl Display) -> Result<(), E> {
        let Cells { names, texts, lengths, path } = self.cells;
        let column = names.insert(path) as usize;
        if column == texts.len() {
            texts.push(String::new());
            lengths.push(0);
        }
        let place = self.place.max(lengths[column]);
        let separators = place - lengths[column].saturating_sub(1);
        texts[column].extend(std::iter::repeat_n(LIST_SEPARATOR, separators));
        lengths[column] = place + 1;
        write!(texts[column], "{value}").expect("a string takes any text");
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Value<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Value<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.put("")
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.put(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.put(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.put(value)
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.put(value)
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.put(value)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<(), A::Error> {
        let mut place = self.place;
        while array.next_element_seed(Value { cells: self.cells, place })?.is_some() {
            place += 1;
        }
        // A field that the last objects lack must still be a list, or its value would pass for that of them all.
        let Cells { names, texts, lengths, path } = self.cells;
        for ((name, text), length) in names.iter().zip(texts).zip(lengths) {
            if (1..place).contains(length) && name.strip_prefix(&**path).is_some_and(|rest| rest.starts_with('.')) {
                text.extend(std::iter::repeat_n(LIST_SEPARATOR, place - *length));
                *length = place;
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let outer = self.cells.path.len();
        while let Some(key) = object.next_key::<String>()? {
            self.cells.path.extend([if outer == 0 { "" } else { "." }, key.trim()]);
            object.next_value_seed(Value { cells: self.cells, place: self.place })?;
            self.cells.path.truncate(outer);
        }
        Ok(())
    }
}
