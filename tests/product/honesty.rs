//! The figures that a run reports are the ones that a site would get.

use rand::RngExt;
use recgraph::data::rng;
use serde_json::Value;

use crate::support::{QUICK, Shell, assert_near, assert_says, orders};

fn recall(metrics: &Value) -> f64 {
    metrics["recall@20"].as_f64().unwrap()
}

/// Each reader comes on a few days and reads some of that day's stories, whatever they are.
fn news() -> String {
    let mut rng = rng(3, &[]);
    let mut rows = String::from("user,item,time\n");
    for day in 0..40 {
        for user in (0..600).filter(|_| rng.random_bool(0.04)).collect::<Vec<_>>() {
            for story in (0..20).filter(|_| rng.random_bool(0.6)).collect::<Vec<_>>() {
                rows +=
                    &format!("u{user},s{day}-{story},{}\n", 1_700_000_000 + 86_400 * day + rng.random_range(0..3600));
            }
        }
    }
    rows
}

#[test]
fn a_log_without_taste_does_not_score_by_seeing_the_future() {
    let shell = Shell::new();
    shell.write("news.csv", &news());
    let result = |flags: &str| shell.json(&format!("train news.csv --model paths {flags} --json")).pop().unwrap();
    let (honest, leaky) = (result("--out honest"), result("--split-by time --out leaky"));
    assert_eq!((&honest["split"], &leaky["split"]), (&"moment".into(), &"time".into()));
    assert!(recall(&honest["test"]) < 0.3 && recall(&leaky["test"]) > 0.8, "{honest} {leaky}");
    assert_says(shell.run("evaluate honest"), &["from one moment on", "users with a history", "trending", "±"]);
    assert_says(String::from_utf8(shell.read("leaky/report.html")).unwrap(), &["later pairs are trained on"]);
}

#[test]
fn users_without_a_history_are_reported_apart_and_get_the_popular_list() {
    let shell = Shell::new();
    shell.write("orders.csv", &orders(0..50));
    for flags in [QUICK, "--model paths"] {
        let result = shell.json(&format!("train orders.csv {flags} --out run --overwrite --json")).pop().unwrap();
        assert!(result["users"]["new"].as_u64().unwrap() > 3 && result["users"]["test"].as_u64().unwrap() > 50);
        assert_eq!(result["test_new_users"], result["trending_new_users"]);
        assert!(result["interval"]["recall@20"].as_f64().unwrap() > 0.0 && result["trending"].is_object());
    }
}

#[test]
fn a_user_of_the_test_file_alone_gets_the_popular_list() {
    let shell = Shell::new();
    shell.write("data/train.txt", "0 0 1\n1 0 1 2\n2 0 3\n3 0 4 1 5");
    shell.write("data/test.txt", "0 2\n9 0 1");
    shell.run(&format!("train data {QUICK} --validation 0 --out run"));
    let list = shell.json("recommend run --user 9 -k 2 --format json").remove(0);
    assert_eq!([&list["source"], &list["items"][0]["item"], &list["items"][1]["item"]], ["popular", "0", "1"]);
}

#[test]
fn the_interval_and_the_extra_metrics_follow_their_definitions() {
    let shell = Shell::new();
    let result = shell.json("train example --model paths --out run --json").pop().unwrap();
    shell.run("evaluate run --per-user users.csv");
    shell.refuses("evaluate run --per-user users.csv", &["users.csv"]);
    let rows = crate::support::rows(&shell.read("users.csv"));
    let values: Vec<f64> = rows[1..].iter().map(|row| row[1].parse().unwrap()).collect();
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0);
    assert_near(recall(&result["test"]), mean, 1e-12);
    assert_near(recall(&result["interval"]), 1.96 * (variance / count).sqrt(), 1e-12);

    let run = recgraph::run::Run::open(shell.path("run")).unwrap();
    let degrees = run.split().train.union(&run.split().validation).item_degrees(run.items().len());
    let lists = shell.csv("recommend run --all --split test -k 20");
    let listed: Vec<_> = lists[1..].iter().map(|row| run.items().index(&row[2]).unwrap() as usize).collect();
    let surprise = |&item: &usize| ((run.users().len() as f64 + 1.0) / (f64::from(degrees[item]) + 1.0)).log2();
    let distinct = listed.iter().collect::<std::collections::HashSet<_>>().len();
    assert_near(result["test"]["coverage@20"].as_f64().unwrap(), distinct as f64 / degrees.len() as f64, 1e-12);
    let novelty = listed.iter().map(surprise).sum::<f64>() / listed.len() as f64;
    assert_near(result["test"]["novelty@20"].as_f64().unwrap(), novelty, 1e-9);
}
