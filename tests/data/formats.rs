//! Folders of parts, JSON lines, workbooks, pipes and encodings.

use crate::support::*;

#[test]
fn a_folder_of_parts_is_one_table() {
    let folder = Folder::new(&[
        ("2024-01-01.csv", "user,item,date\na,x,01/02/2024\n"),
        ("2024-01-02.csv", "date;item;user\n13/02/2024;y;a\n"),
        ("2024-01-03.csv", ""),
        ("2024-01-04.csv", "user,item,date\n"),
        ("_SUCCESS", ""),
        (".2024-01-01.csv.crc", "junk"),
    ]);
    folder.write("2024-01-05.csv.gz", gzip(b"user,item,date\nb,x,14/02/2024\n"));
    let data = folder.load("", "").unwrap();
    assert_eq!(named(&data, &data.train), "a:x a:y b:x");
    assert_eq!(data.describe_time(data.times.as_ref().unwrap().train[0]), "2024-02-01");
    folder.write("2024-01-06.csv", "user,item,date\nb,x,soon\n");
    refused(folder.load("", ""), &["2024-01-06.csv, line 2"]);
    folder.write("2024-01-06.csv", "user,item\nb,x\n");
    refused(folder.load("", ""), &["2024-01-06.csv", "not parts of one table"]);
}

#[test]
fn shards_and_partitions_are_found() {
    let (one, other) = ("user,item\na,x\n", "user,item\na,y\n");
    for names in [
        ["000000000000", "000000000001"],
        ["orders.csv", "orders (1).csv"],
        ["train-0-of-2.csv", "train-1-of-2.csv"],
        ["orders/a.csv", "orders/b.csv"],
    ] {
        assert_eq!(train(Folder::new(&[(names[0], one), (names[1], other)]).load("", "")), "a:x a:y", "{names:?}");
    }
    let partitions = [("day=2024-01-01/event=buy/part-0.csv", one), ("day=2024-01-02/event=view/part-0.csv", other)];
    let data = Folder::new(&partitions).load("", "").unwrap();
    assert_eq!((&*named(&data, &data.train), data.evidence.len()), ("a:x", 1));
    assert_eq!(data.describe_time(data.times.as_ref().unwrap().train[0]), "2024-01-01");
}

#[test]
fn json_lines_are_flattened() {
    let text = r#"{"user": {"id": 9007199254740993}, "items": [{"item_id": "y", "quantity": -1}, {"item_id": "x"}]}

{"items": [{"item_id": "a|b", "quantity": 2}], "user": {"id": "b"}}
{"user": {"id": null}, "items": [{"item_id": "x"}]}
{"user": {"id": "c"}, "items": []}
"#;
    assert_eq!(train(load(text, "")), "9007199254740993:x b:a|b");
    let parts = [("0.json", r#"{"user":"a","item":"x"}"#), ("1.json", r#"{"item":"y","user":"a","rating":0}"#)];
    assert_eq!(train(Folder::new(&parts).load("", "")), "a:x");
    refused(load("{\"user\":1,\"item\":2}\n{\"user\":1,\n", ""), &["line 2", "JSON"]);
    refused(load("[{\"user\":1,\"item\":2}]", ""), &["line 1", "one whole object on each line"]);
}

/// A zip archive that stores `files` without compression.
fn zip(files: &[(String, String)]) -> Vec<u8> {
    let (mut body, mut directory) = (Vec::new(), Vec::new());
    for (name, text) in files {
        let mut crc = flate2::Crc::new();
        crc.update(text.as_bytes());
        let sizes = [crc.sum(), text.len() as u32, text.len() as u32, name.len() as u32].map(u32::to_le_bytes);
        let fields = [&[20, 0, 0, 0, 0, 0, 0, 0, 33, 0], sizes.as_flattened()].concat();
        let offset = (body.len() as u32).to_le_bytes();
        directory.extend([&b"PK\x01\x02\x14\0"[..], &fields, &[0; 10], &offset, name.as_bytes()].concat());
        body.extend([&b"PK\x03\x04"[..], &fields, name.as_bytes(), text.as_bytes()].concat());
    }
    let count = files.len() as u32;
    let end = [0, count << 16 | count, directory.len() as u32, body.len() as u32].map(u32::to_le_bytes);
    [&body[..], &directory, b"PK\x05\x06", end.as_flattened(), &[0, 0]].concat()
}

/// A workbook of these sheets, each written as CSV. A cell such as `@45292` is a date.
fn workbook(sheets: &[&str]) -> Vec<u8> {
    let cell = |row: usize, (text, column): (&str, char)| match text.strip_prefix('@') {
        _ if text.is_empty() => String::new(),
        Some(days) => format!(r#"<c r="{column}{row}" s="1"><v>{days}</v></c>"#),
        None if text.parse::<f64>().is_ok() => format!(r#"<c r="{column}{row}"><v>{text}</v></c>"#),
        None => format!(r#"<c r="{column}{row}" t="inlineStr"><is><t>{text}</t></is></c>"#),
    };
    let row = |(line, row): (&str, usize)| {
        format!(r#"<row r="{row}">{}</row>"#, line.split(',').zip('A'..).map(|it| cell(row, it)).collect::<String>())
    };
    let kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |id: usize, to: &str, target: &str| {
        format!(r#"<Relationship Id="r{id}" Type="{kind}/{to}" Target="{target}"/>"#)
    };
    let (mut files, mut names, mut links) = (Vec::new(), String::new(), String::new());
    for (at, sheet) in sheets.iter().enumerate() {
        let rows: String = sheet.lines().zip(1..).map(row).collect();
        files
            .push((format!("xl/worksheets/{at}.xml"), format!("<worksheet><sheetData>{rows}</sheetData></worksheet>")));
        names += &format!(r#"<sheet name="S{at}" sheetId="{at}" r:id="r{at}"/>"#);
        links += &link(at, "worksheet", &format!("worksheets/{at}.xml"));
    }
    let styles = r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>"#;
    files.extend([
        (
            "_rels/.rels".into(),
            format!("<Relationships>{}</Relationships>", link(0, "officeDocument", "xl/workbook.xml")),
        ),
        ("xl/workbook.xml".into(), format!(r#"<workbook xmlns:r="{kind}"><sheets>{names}</sheets></workbook>"#)),
        ("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{links}</Relationships>")),
        ("xl/styles.xml".into(), styles.into()),
    ]);
    zip(&files)
}

#[test]
fn the_sheets_of_a_workbook_are_parts() {
    let folder = Folder::new(&[]);
    let january = "Sales report\n\n,user,item,date,qty\n,17,7\" disc,@45292.5,1\n,17,y,@45293,\n";
    folder.write("a.xlsx", workbook(&["Read me first", january, "", "user,item,date,qty,\n18,y,@45323,1"]));
    let data = folder.load("a.xlsx", "").unwrap();
    assert_eq!(named(&data, &data.train), "17:7\" disc 17:y 18:y");
    assert_eq!(data.describe_time(data.times.as_ref().unwrap().train[0]), "2024-01-01 12:00:00");
    folder.write("a.xlsx", workbook(&["user,item,qty\n\n1,x,many", "Notes"]));
    refused(folder.load("a.xlsx", ""), &["sheet \"S0\", line 3", "many"]);
}

#[test]
fn an_encoding_is_named_and_never_guessed() {
    let text = b"user,item\nann,caf\xe9\n";
    refused(load(text, ""), &["line 2", "--encoding"]);
    assert_eq!(train(load(text, "--encoding latin-1")), "ann:café");
    assert_eq!(train(load("\u{feff}user,item\nann,café\n", "--encoding latin1")), "ann:café");
    refused(load(text, "--encoding klingon"), &["--encoding klingon"]);
}

#[cfg(unix)]
#[test]
fn a_pipe_is_read_whatever_it_holds() {
    use std::io::Write;
    use std::os::fd::AsRawFd;

    use recgraph::data::{DataOptions, Dataset, read_id_list};

    let piped = |bytes: &[u8]| {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(bytes).unwrap();
        (format!("/dev/fd/{}", reader.as_raw_fd()), reader)
    };
    let text = "user,item,date\na,x,01/02/2024\na,y,13/02/2024\n";
    for bytes in [text.into(), gzip(text.as_bytes()), workbook(&[text])] {
        let (path, _reader) = piped(&bytes);
        assert_eq!(train(Dataset::load(path, &DataOptions::default())), "a:x a:y");
    }
    let (path, _reader) = piped(b"item_id\nx\ny\n");
    assert_eq!(read_id_list(path.as_ref()).unwrap(), ["x", "y"]);
}
