//! Parquet files.

use std::sync::Arc;

use parquet::data_type::{ByteArray, ByteArrayType, DataType, FloatType, Int32Type, Int64Type};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};

use crate::support::*;

type Group<'a, 'b> = SerializedRowGroupWriter<'a, &'b mut Vec<u8>>;

/// A file of `groups` row groups, each written by `fill`.
fn file(fields: &str, groups: i64, fill: impl Fn(&mut Group, i64)) -> Vec<u8> {
    let schema = parquet::schema::parser::parse_message_type(&format!("message table {{ {fields} }}")).unwrap();
    let mut bytes = Vec::new();
    let mut writer = SerializedFileWriter::new(&mut bytes, Arc::new(schema), Arc::default()).unwrap();
    for index in 0..groups {
        let mut group = writer.next_row_group().unwrap();
        fill(&mut group, index);
        group.close().unwrap();
    }
    writer.close().unwrap();
    bytes
}

fn column<T: DataType>(group: &mut Group, values: &[T::T], defined: Option<&[i16]>, repeated: Option<&[i16]>) {
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, defined, repeated).unwrap();
    column.close().unwrap();
}

fn ratings() -> Vec<u8> {
    let fields = "optional int64 user_id; required binary item_id (UTF8); required float rating; \
        required int32 qty (DECIMAL(5, 2)); required int64 timestamp (TIMESTAMP_MICROS);";
    file(fields, 2, |group, index| {
        column::<Int64Type>(group, &[(1 << 60) + index; 2], Some(&[1, 0, 1]), None);
        column::<ByteArrayType>(group, &["x", "y", "z"].map(ByteArray::from), None, None);
        column::<FloatType>(group, &[4.1, 5.0, 4.0 + index as f32], None, None);
        column::<Int32Type>(group, &[150; 3], None, None);
        column::<Int64Type>(group, &[30, 20, 10], None, None);
    })
}

#[test]
fn nulls_wide_ids_and_lists_are_kept_exactly() {
    let folder = Folder::new(&[]);
    folder.write("ratings.parquet", ratings());
    let fields = "required binary item_id (UTF8); \
        optional group tags (LIST) { repeated group list { optional binary element (UTF8); } }";
    let items = file(fields, 1, |group, _| {
        column::<ByteArrayType>(group, &["y", "x", "z"].map(ByteArray::from), None, None);
        column::<ByteArrayType>(group, &["a", "b", "a"].map(ByteArray::from), Some(&[0, 3, 3, 3]), Some(&[0, 0, 1, 0]));
    });
    folder.write("items.parquet", items);
    let data = folder.load("", "--min-rating 4.1").unwrap();
    assert_eq!(named(&data, &data.train), "1152921504606846976:x 1152921504606846977:x 1152921504606846977:z");
    assert_eq!(triples(&data), "x tags [tags=a], x tags [tags=b], z tags [tags=a]");
    assert_eq!(data.times.unwrap().train, [30.0, 30.0, 10.0]);
    noted(&folder.load("", "--rating-column qty").unwrap().notes, "(1.5 to 1.5)");
}

#[test]
fn a_damaged_file_is_read_or_refused() {
    let (folder, whole) = (Folder::new(&[]), ratings());
    folder.write("a.parquet", &whole[..whole.len() / 2]);
    refused(folder.load("a.parquet", ""), &["a.parquet"]);
    for at in 0..whole.len() {
        let mut bytes = whole.clone();
        bytes[at] ^= 1 << (at % 8);
        folder.write("a.parquet", bytes);
        let _ = folder.load("a.parquet", "");
    }
}
