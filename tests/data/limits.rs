//! Input past a limit is refused by name.

use recgraph::data::limits::{MAX_COLUMNS, MAX_LINE_BYTES, MAX_NODES, MAX_RELATIONS};
use recgraph::data::{Column, DataOptions, Dataset, Table};

use crate::support::*;

#[test]
fn too_many_ids() {
    let ids = || Column::Int((0..=MAX_NODES as i64 / 2).collect());
    let table = Table::new("frame", [("user", ids()), ("item", ids())]);
    refused(Dataset::from_tables(table.into(), None, None, None, None, &DataOptions::default()), &["frame", "4000000"]);
}

#[test]
fn too_many_relations_or_columns() {
    let kg: String = (0..=MAX_RELATIONS).map(|relation| format!("0 {relation} {relation}\n")).collect();
    refused(Folder::new(&[("train.txt", "0 0\n"), ("kg.txt", &kg)]).load("", ""), &["kg.txt", "10000 relations"]);
    refused(load(format!("user,item{}\n", ",x".repeat(MAX_COLUMNS)), ""), &["10000 columns"]);
}

#[test]
fn too_long_a_line_or_too_much_from_a_gzip() {
    let (folder, mebibyte) = (Folder::new(&[]), 1 << 20);
    let packed = |filler: &str, count| [gzip(b"user,item\na,x\n"), gzip(filler.as_bytes()).repeat(count)].concat();
    folder.write("long.csv.gz", packed(&"x".repeat(mebibyte), MAX_LINE_BYTES / mebibyte + 1));
    refused(folder.load("long.csv.gz", ""), &["line 3", "32 MiB"]);
    folder.write("much.csv.gz", packed(&format!("a,{}\n", "x".repeat(mebibyte)), 1000));
    refused(folder.load("much.csv.gz", ""), &["much.csv.gz", "200 times"]);
}

#[test]
fn a_hub_is_within_the_limits() {
    let items: String = (0..100_000).map(|item| format!(" {item}")).collect();
    assert_eq!(load(format!("0{items}\n1 5\n"), "").unwrap().train.of(0).len(), 100_000);
}
