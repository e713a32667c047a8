//! Rows from a Parquet file.

use chrono::NaiveDate;
use parquet::basic::{ConvertedType, LogicalType};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{AsBytes, DataType};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::file::File;
use super::row::{LIST_SEPARATOR, scan_columns};
use super::{Column, Flow, Row};
use crate::Result;

/// Rows decoded at a time.
const BATCH: usize = 1 << 14;

type Decoded<T> = Result<T, ParquetError>;

/// Runs the Parquet library, which panics on some damaged files.
fn guarded<T>(file: &File, call: impl FnOnce() -> Decoded<T>) -> Result<T> {
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(call));
    let outcome = outcome.unwrap_or_else(|_| Err(ParquetError::General("the file is damaged".into())));
    outcome.map_err(|error| file.error(format!("{error}; write the file again")))
}

fn open(file: &File) -> Result<SerializedFileReader<std::fs::File>> {
    guarded(file, || SerializedFileReader::new(file.handle()?))
}

/// The columns' names. A list is named as a whole, and a struct's field by its path.
pub(super) fn names(file: &File) -> Result<Vec<String>> {
    let name = |column: &ColumnDescriptor| match column.path().parts() {
        [list, _] | [list, _, _] if column.max_rep_level() > 0 => list.trim().to_owned(),
        parts => parts.join(".").trim().to_owned(),
    };
    Ok(open(file)?.metadata().file_metadata().schema_descr().columns().iter().map(|column| name(column)).collect())
}

/// Visits the rows, decoding only the `wanted` columns.
pub(super) fn scan(file: &File, wanted: &[usize], visit: &mut impl FnMut(&Row) -> Flow) -> Result<()> {
    let reader = open(file)?;
    let schema = reader.metadata().file_metadata().schema_descr().columns();
    let mut before = 0;
    for group in 0..reader.num_row_groups() {
        let mut readers: Vec<Option<ColumnReader>> = guarded(file, || {
            let group = reader.get_row_group(group)?;
            (0..schema.len()).map(|at| wanted.contains(&at).then(|| group.get_column_reader(at)).transpose()).collect()
        })?;
        loop {
            let batch: Vec<Option<Column>> = guarded(file, || {
                let columns = readers.iter_mut().zip(schema);
                columns
                    .map(|(reader, column)| reader.as_mut().map(|reader| decode(reader, column)).transpose())
                    .collect()
            })?;
            let rows = batch.iter().flatten().map(Column::len).max().unwrap_or(0);
            if batch.iter().flatten().any(|column| column.len() != rows) {
                return Err(file.error("its columns differ in length; write the file again"));
            } else if rows == 0 {
                break;
            }
            let columns: Vec<_> = batch.iter().map(Option::as_ref).collect();
            if scan_columns(&file.name, &columns, before, visit)?.is_break() {
                return Ok(());
            }
            before += rows;
        }
    }
    Ok(())
}

/// The next batch of one column.
fn decode(reader: &mut ColumnReader, column: &ColumnDescriptor) -> Decoded<Column> {
    let kind = column.converted_type();
    let is_decimal = kind == ConvertedType::DECIMAL;
    let decimal = |unscaled: i128| unscaled as f64 / 10f64.powi(column.type_scale());
    let bytes = |bytes: &[u8]| match str::from_utf8(bytes) {
        _ if is_decimal => {
            let sign = -i128::from(bytes.first().is_some_and(|&byte| byte >= 0x80));
            let unscaled = bytes.iter().fold(sign, |number, &byte| number << 8 | i128::from(byte));
            if column.type_scale() == 0 { unscaled.to_string() } else { decimal(unscaled).to_string() }
        }
        _ if column.logical_type_ref() == Some(&LogicalType::Uuid) && bytes.len() == 16 => {
            [&bytes[..4], &bytes[4..6], &bytes[6..8], &bytes[8..10], &bytes[10..]].map(hex).join("-")
        }
        Ok(text) => text.to_owned(),
        Err(_) => hex(bytes),
    };
    let scaled = is_decimal && column.type_scale() != 0;
    match reader {
        ColumnReader::BoolColumnReader(reader) => batch(reader, column, |&value| i64::from(value)),
        ColumnReader::Int32ColumnReader(reader) if scaled => batch(reader, column, |&value| decimal(value.into())),
        ColumnReader::Int32ColumnReader(reader) if kind == ConvertedType::DATE => {
            batch(reader, column, |&days| NaiveDate::from_epoch_days(days).map_or_default(|day| day.to_string()))
        }
        ColumnReader::Int32ColumnReader(reader) if kind == ConvertedType::UINT_32 => {
            batch(reader, column, |&value| i64::from(value as u32))
        }
        ColumnReader::Int32ColumnReader(reader) => batch(reader, column, |&value| i64::from(value)),
        ColumnReader::Int64ColumnReader(reader) if scaled => batch(reader, column, |&value| decimal(value.into())),
        ColumnReader::Int64ColumnReader(reader) if kind == ConvertedType::UINT_64 => {
            batch(reader, column, |&value| (value as u64).to_string())
        }
        ColumnReader::Int64ColumnReader(reader) => batch(reader, column, |&value| value),
        ColumnReader::Int96ColumnReader(reader) => batch(reader, column, |value| value.to_micros()),
        ColumnReader::FloatColumnReader(reader) => batch(reader, column, |&value| widen(value)),
        ColumnReader::DoubleColumnReader(reader) => batch(reader, column, |&value| value),
        ColumnReader::ByteArrayColumnReader(reader) => batch(reader, column, |value| bytes(value.as_bytes())),
        // This is refused wherever a number is needed, and harms no table that does not use it.
        ColumnReader::FixedLenByteArrayColumnReader(reader)
            if column.logical_type_ref() == Some(&LogicalType::Float16) =>
        {
            batch(reader, column, |_| "a 16-bit float".to_owned())
        }
        ColumnReader::FixedLenByteArrayColumnReader(reader) => batch(reader, column, |value| bytes(value.as_bytes())),
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The number that `value` prints as, so that a rating of 4.1 is not below `--min-rating 4.1`.
fn widen(value: f32) -> f64 {
    if (value * 2.0).fract() == 0.0 { value.into() } else { value.to_string().parse().unwrap_or(f64::NAN) }
}

/// A type that a [`Column`] holds.
trait Value: ToString + Sized {
    fn column(values: impl Iterator<Item = Option<Self>>) -> Column;
}

impl Value for i64 {
    fn column(values: impl Iterator<Item = Option<i64>>) -> Column {
        Column::Int(values.map(|value| value.unwrap_or(Column::MISSING)).collect())
    }
}

impl Value for f64 {
    fn column(values: impl Iterator<Item = Option<f64>>) -> Column {
        Column::Float(values.map(|value| value.unwrap_or(f64::NAN)).collect())
    }
}

impl Value for String {
    fn column(values: impl Iterator<Item = Option<String>>) -> Column {
        Column::Text(values.map(Option::unwrap_or_default).collect())
    }
}

/// Reads a batch, puts its nulls in place, and puts each list in one cell.
fn batch<T: DataType, V: Value>(
    reader: &mut ColumnReaderImpl<T>,
    column: &ColumnDescriptor,
    convert: impl Fn(&T::T) -> V,
) -> Decoded<Column> {
    let (mut defined, mut repeated, mut values) = (Vec::new(), Vec::new(), Vec::new());
    let (_, _, slots) = reader.read_records(BATCH, Some(&mut defined), Some(&mut repeated), &mut values)?;
    let mut values = values.iter().map(convert);
    let is_present = |slot: usize| defined.get(slot).is_none_or(|&level| level == column.max_def_level());
    let slots = (0..slots).map(|slot| if is_present(slot) { values.next() } else { None });
    if column.max_rep_level() == 0 {
        return Ok(V::column(slots));
    }
    let mut lists: Vec<String> = Vec::new();
    for (value, level) in slots.zip(repeated) {
        let text = value.map(|value| value.to_string()).unwrap_or_default();
        match lists.last_mut().filter(|_| level > 0) {
            Some(list) => list.extend([LIST_SEPARATOR].into_iter().chain(text.chars())),
            None => lists.push(text),
        }
    }
    Ok(Column::Text(lists))
}
