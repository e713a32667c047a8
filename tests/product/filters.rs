//! Histories, strangers, filters, diversity and formats.

use std::collections::HashSet;
use std::io::Write;
use std::process::Stdio;
use std::sync::LazyLock;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::RowAccessor;
use recgraph::run::{ListSource, Person, Query, Run};

use crate::support::{PLANTED, Shell, assert_says, orders, paths, rows, small, train};

static RUN: LazyLock<Run> = LazyLock::new(|| train(&PLANTED, &paths()));

fn number(id: &str) -> u32 {
    id[1..].parse().unwrap()
}

fn saved() -> Shell {
    let shell = Shell::new();
    RUN.save(shell.path("run"), false).unwrap();
    shell
}

#[test]
fn a_click_moves_a_known_users_list_and_unknown_items_are_reported() {
    for run in [&*RUN, &train(&PLANTED, &small("lightgcn", 10))] {
        let history = ["i5", "i15", "i25", "i35", "i45", "i55", "nothing"].map(String::from);
        let list = |history| run.list(&Person { user: Some("u3"), history }, &Query::top(200)).unwrap();
        let (before, after) = (list(&[]), list(&history));
        assert_eq!(after.skipped, ["nothing"]);
        assert!(after.items.iter().all(|entry| !history.iter().any(|id| id == entry.item)));
        let mean_rank = |list: &recgraph::run::List| {
            let alike = list.items.iter().filter(|it| number(it.item) % 10 == 5 && number(it.item) > 55);
            alike.map(|it| it.rank).sum::<usize>() / 14
        };
        assert!(mean_rank(&after) + 30 < mean_rank(&before), "{} from {}", mean_rank(&after), mean_rank(&before));
        assert_eq!(number(after.items[0].item) % 10, 3, "the user's own taste still counts");
    }
}

#[test]
fn a_stranger_gets_what_is_popular_now() {
    let shell = Shell::new();
    let craze: String = (0..40).map(|user| format!("u{user},craze,2024-02-23\n")).collect();
    let old: String = (0..120).map(|user| format!("u{user},old-favourite,2024-01-01\n")).collect();
    shell.write("orders.csv", &(orders(0..50) + &craze + &old));
    shell.run("train orders.csv --model paths --out run");
    shell.refuses("recommend run --user nobody", &["unknown user `nobody`", "--fallback"]);
    let lists = shell.csv("recommend run --user nobody --user u1 --fallback -k 1");
    assert_eq!(lists[0], ["user", "rank", "item", "score", "source"]);
    assert_eq!([&lists[1][2], &lists[1][4], &lists[2][4]], ["craze", "popular", "personal"]);

    // Without a fallback the others still get their lists.
    let output = shell.command("recommend run --user nobody --user u1 -k 1 --format csv").output().unwrap();
    assert_eq!((output.status.code(), &*rows(&output.stdout)[1][0]), (Some(1), "u1"));
}

#[test]
fn a_filtered_list_is_the_whole_list_less_what_does_not_qualify() {
    let whole = RUN.recommend("u3", &Query::top(200)).unwrap();
    let conditions = vec!["colour=colour2|colour3".into(), "kind!=kind3".into()];
    let query = Query { conditions, fallback: true, ..Query::top(15) };
    let qualifies = |id: &str| [2, 3].contains(&(number(id) % 7)) && number(id) % 10 != 3;
    let expected: Vec<_> = whole.iter().map(|entry| entry.item).filter(|id| qualifies(id)).take(15).collect();
    assert_eq!(RUN.recommend("u3", &query).unwrap().iter().map(|entry| entry.item).collect::<Vec<_>>(), expected);
    assert_eq!(expected.len(), 15);

    let popular = RUN.list(&Person::default(), &query).unwrap();
    assert_eq!((popular.source, popular.items.len()), (ListSource::Popular, 15));
    assert!(popular.items.iter().chain(&RUN.similar("i3", &query).unwrap()).all(|entry| qualifies(entry.item)));
    let unknown = Query { conditions: vec!["size=9".into()], ..Query::top(1) };
    assert_says(RUN.recommend("u3", &unknown).unwrap_err(), &["size", "colour"]);
}

#[test]
fn allow_and_deny_lists_come_inline_or_through_a_pipe() {
    let shell = saved();
    let items = |rows: Vec<Vec<String>>| rows[1..].iter().map(|row| row[2].clone()).collect::<HashSet<_>>();
    assert_eq!(
        items(shell.csv("recommend run --user u3 --allow i1,i2,i4 --deny i2")),
        ["i1".into(), "i4".into()].into()
    );
    shell.refuses("recommend run --user u3 --deny missing.txt", &["missing.txt"]);
    assert_eq!(shell.run("recommend run --user u3 --deny gone"), shell.run("recommend run --user u3"));

    let mut command = shell.command("recommend run --user u3 --allow - --format csv");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"i1\r\ni2\r\n").unwrap();
    assert_eq!(items(rows(&child.wait_with_output().unwrap().stdout)), ["i1".into(), "i2".into()].into());
}

#[test]
fn diversity_spreads_a_list_and_its_cost_can_be_measured() {
    let kinds = |diversity| {
        let list = RUN.recommend("u3", &Query { diversity, ..Query::top(6) }).unwrap();
        assert_eq!((list.len(), number(list[0].item) % 10), (6, 3));
        list.iter().map(|entry| number(entry.item) % 10).collect::<HashSet<_>>().len()
    };
    assert!(kinds(0.0) == 1 && kinds(0.9) > 3);
    let [plain, spread] =
        [0.0, 0.9].map(|it| RUN.evaluate_with(&[10], it, None).unwrap().test.get("recall@10").unwrap());
    assert!(spread < plain, "{spread} against {plain}");
    assert_says(RUN.recommend("u3", &Query { diversity: f32::NAN, ..Query::top(6) }).unwrap_err(), &["from 0 to 1"]);
}

#[test]
fn parquet_holds_the_rows_that_csv_does() {
    let shell = saved();
    for line in ["recommend run --all -k 3", "similar run --all -k 3"] {
        let bytes = shell.command(&format!("{line} --format parquet")).output().unwrap().stdout;
        std::fs::write(shell.path("lists.parquet"), bytes).unwrap();
        let file = SerializedFileReader::new(std::fs::File::open(shell.path("lists.parquet")).unwrap()).unwrap();
        let text = |row: parquet::record::Row| {
            let [whose, item] = [0, 2].map(|column| row.get_string(column).unwrap().clone());
            vec![whose, row.get_int(1).unwrap().to_string(), item, row.get_float(3).unwrap().to_string()]
        };
        let found: Vec<_> = file.get_row_iter(None).unwrap().map(|row| text(row.unwrap())).collect();
        assert!(found.len() >= 600 && found == shell.csv(line)[1..]);
    }
}
