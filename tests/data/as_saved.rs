//! A file as people save it gives the result of a clean one, or a message that names the cause.

use proptest::prelude::*;
use recgraph::data::{Dataset, read_id_list};

use crate::support::*;

const CLEAN: &str = "user,item,rating,date
ann,tea,4.5,2024-03-15
ann,jam,5,2024-02-01
ann,oil,2.5,2024-01-20
bob,jam,4,2024-01-02
bob,tea,4.5,2024-02-01
";

fn each_line(change: impl Fn(&str) -> String) -> String {
    CLEAN.lines().map(|line| change(line) + "\n").collect()
}

fn outcome(data: Dataset) -> (String, String, String) {
    (data.fingerprint(), named(&data, &data.train), named(&data, &data.disliked))
}

#[test]
fn every_way_of_saving_gives_the_same_data() {
    let clean = outcome(load(CLEAN, "--min-rating 4").unwrap());
    assert_eq!((&*clean.1, &*clean.2), ("ann:jam ann:tea bob:jam bob:tea", ""));
    let body = CLEAN.split_once('\n').unwrap().1;
    let variants = [
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', "::"),
        CLEAN.replace(',', "  "),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n  \n,,,\n"),
        CLEAN.replace("4.5", "\"4,5\""),
        CLEAN.replace("4.5", "4.5e0"),
        CLEAN.replace("user,item,rating,date", "Customer ID,PRODUCT_ID,Stars,Order Date"),
        CLEAN.trim_end().into(),
        format!("\u{feff}{CLEAN}"),
        format!("Ratings by user and item\n\n{CLEAN}"),
        format!("sep=,\nExported,2024-05-01\nCustomer,Acme\n{CLEAN}"),
        format!("{CLEAN}\u{feff}{CLEAN}"),
        format!("{CLEAN}cy,,,\nTotal,,20.5,\n"),
        body.into(),
        format!("# ratings\n{body}"),
        each_line(|line| format!("{line},")),
        each_line(|line| format!("\"{}\"", line.replace(',', "\",\""))),
        each_line(|line| format!("\"{}\"", line.replace(',', "\", \""))),
        each_line(|line| format!("{line}, \"a, b\"")),
        each_line(|line| format!("{line},\"two\nlines\"")),
        each_line(|line| line.rsplit(',').collect::<Vec<_>>().join(",")),
    ];
    for text in &variants {
        let data = load(text, "--min-rating 4").unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!(outcome(data), clean, "{text:?}");
    }
    let folder = Folder::new(&[]);
    folder.write("a.CSV.gz", gzip(CLEAN.as_bytes()));
    folder.write("b.txt", format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for name in ["a.CSV.gz", "b.txt"] {
        assert_eq!(outcome(folder.load(name, "--min-rating 4").unwrap()), clean);
    }
}

/// The times of one user's items, in the order given.
fn times(values: &[&str], flags: &str) -> recgraph::Result<Vec<f64>> {
    let rows: String = values.iter().enumerate().map(|(item, time)| format!("ann,{item},\"{time}\"\n")).collect();
    load(format!("user,item,time\n{rows}"), flags).map(|data| data.times.unwrap().train)
}

#[test]
fn dates_are_read_in_any_usual_spelling() {
    let (day, afternoon) = (1_706_659_200.0, 14.5 * 3600.0);
    let dates = "2024-01-31|2024/1/31|31/01/2024|1/31/2024|1/31/24|31.01.2024|31-01-2024|31 Jan 2024\
        |31-Jan-24|January 31, 2024";
    let clocks = " 14:30|T14:30:00| 14:30:00.000|T14:30:00Z|T16:30:00+02:00| 09:30:00 -0500\
        | 14:30:00+00| 14:30:00 UTC| 2:30 PM";
    for date in dates.split('|') {
        assert_eq!(times(&[date], "").unwrap(), [day], "{date}");
        for clock in clocks.split('|') {
            assert_eq!(times(&[&format!("{date}{clock}")], "").unwrap(), [day + afternoon], "{date}{clock}");
        }
    }
    assert_eq!(times(&["2024-01-31T00:00:00.25Z"], "").unwrap(), [day + 0.25]);
    assert_eq!(times(&["45322,5", "", "45323"], "").unwrap(), [45322.5, f64::NEG_INFINITY, 45323.0]);
}

#[test]
fn one_plain_date_settles_day_or_month_first() {
    let ascends = |values: &[&str], flags| times(values, flags).unwrap()[..2].is_sorted();
    assert!(ascends(&["02/01/2024", "01/02/2024", "13/02/2024"], ""));
    assert!(!ascends(&["02/01/2024", "01/02/2024", "02/13/2024"], ""));
    assert!(ascends(&["02/01/2024", "01/02/2024"], "--date-order day-first"));
    refused(times(&["02/01/2024", "01/02/2024"], ""), &["line 2", "02/01/2024", "--date-order"]);
    refused(times(&["13/01/2024", "01/13/2024"], ""), &["line 3", "01/13/2024"]);
    refused(times(&["2024-01-31", "45322"], ""), &["line 3", "mixes"]);
    refused(times(&["2024-02-30 10:00:00"], ""), &["line 2", "--time-column none"]);
}

#[test]
fn a_number_with_two_readings_is_refused_only_where_it_matters() {
    let text = "user;item;plays\nann;tea;1.234\nann;jam;2 000,5\n";
    assert_eq!(train(load(text, "")), "ann:jam ann:tea");
    refused(load(text, "--min-rating 10"), &["line 2", "1.234 or 1234", "--decimal"]);
    assert_eq!(train(load(text, "--min-rating 10 --decimal comma")), "ann:jam ann:tea");
    refused(load(text, "--min-rating 10 --decimal point"), &["line 3", "not a number"]);
}

#[test]
fn faults_name_the_line_that_an_editor_shows() {
    for end in ["\n", "\r\n", "\r"] {
        let with = |row: &str| {
            load(format!("user,item,rating,memo\n\nann,tea,4,\"a\nb\"\n\n{row}\nbob,jam,3,\n").replace('\n', end), "")
        };
        refused(with("ann,jam,good,\"c\nd\""), &["data.csv, line 6:", "\"good\"", "--rating-column"]);
        refused(with("ann,jam"), &["line 6:", "width is 2"]);
        refused(with("ann,jam,4,a,b"), &["line 6:", "width is 5"]);
        refused(with("ann,jam,4,\"open"), &["line 6:", "never closes"]);
        refused(with("ann,\"j\nam\",4,"), &["line 6:", "line break"]);
    }
    refused(load(b"user,item\nann,tea\nbob,caf\xe9\n", ""), &["line 3", "UTF-8"]);
}

#[test]
fn other_formats_are_refused_by_name() {
    let folder = Folder::new(&[("a.xlsx", "PK"), ("a.xls", "")]);
    refused(folder.load("a.xls", ""), &[".xls files", "CSV"]);
    refused(folder.load("a.xlsx", ""), &["a.xlsx", "CSV"]);
    refused(folder.load("absent.csv", ""), &["absent.csv"]);
    let packed = gzip(CLEAN.as_bytes());
    folder.write("cut.csv.gz", &packed[..packed.len() - 12]);
    refused(folder.load("cut.csv.gz", ""), &["cut.csv.gz"]);
}

#[test]
fn lists_of_ids_are_read_as_saved() {
    let folder = Folder::new(&[]);
    let read = |text: &str| read_id_list(&folder.write("ids.txt", text));
    for text in ["007\nHeat, The\n", "\u{feff}item_id\r\n007 \r\n\r\n\"Heat, The\"\r\n007", "007,\nHeat, The,\n"] {
        assert_eq!(read(text).unwrap(), ["007", "Heat, The"], "{text:?}");
    }
    assert_eq!(read("book\ngame\n").unwrap(), ["book", "game"]);
    refused(read("item_id,title\n1,Heat\n"), &["line 1", "one id"]);
    refused(read("1\n2\tHeat\n"), &["line 2", "one id"]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_ids_survive_a_csv_writer(
        pairs in prop::collection::vec(["[0-9a-zé\"#]([ -~é]{0,10}[0-9a-z,;\"])?"; 2], 1..20),
        separator in prop::sample::select(&b",;\t|"[..]),
    ) {
        let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
        writer.write_record(["user", "item"]).unwrap();
        pairs.iter().for_each(|pair| writer.write_record(pair).unwrap());
        let expected = Dataset::from_pairs(pairs.iter().map(|[user, item]| (user, item)));
        prop_assert_eq!(train(load(writer.into_inner().unwrap(), "")), train(expected));
    }
}
