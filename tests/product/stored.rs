//! Run folders: old ones open, and damaged ones do not.

use std::path::Path;

use recgraph::run::{FORMAT, Query, Run};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use crate::support::{Shell, assert_near, assert_says};

/// Written by release 0.1.0, and never to be changed: every later release must open it.
const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/run-format-1");
const CHECKED: [&str; 6] = [
    "run.json",
    "names.json",
    "pairs.safetensors",
    "vectors.safetensors",
    "weights.safetensors",
    "evaluated.safetensors",
];

fn copy() -> Shell {
    let shell = Shell::new();
    shell.copy_folder(Path::new(FORMAT_1), "run");
    shell
}

#[test]
fn a_format_1_run_opens_whole() {
    let run = Run::open(FORMAT_1).unwrap();
    let list = run.recommend("ada", &Query::top(2)).unwrap();
    assert_eq!((list[0].item, list[0].title), ("B392", "The Restless Seance"));
    assert_near(list[0].score, 0.064725, 1e-6);
    assert_eq!(run.explain("ada", list[0].item).unwrap().facts.len(), 2);
    assert_eq!(run.weights().unwrap().keys().collect::<Vec<_>>(), ["entities", "items", "relations", "users", "w"]);
    assert_near(run.evaluate(&[20]).unwrap().test.get("recall@20").unwrap(), 0.118421, 1e-6);

    let shell = copy();
    shell.write("new.csv", "item,title,genre\nN1,Sequel,Travel\n");
    assert_eq!(shell.csv("recommend run --user ada --new-items new.csv")[1][4], "Sequel");
    shell.run("train example --config run/settings.toml --epochs 1 --out again");
}

#[test]
fn a_format_2_run_opens_whole_and_takes_an_update() {
    // Written by release 0.3.0, and never to be changed. It is a blend with times, views, returns and attributes.
    let shell = Shell::new();
    shell.copy_folder(&Path::new(FORMAT_1).with_file_name("run-format-2"), "run");
    let expected = std::fs::read(Path::new(FORMAT_1).with_file_name("run-format-2.csv")).unwrap();
    let found = shell.csv("recommend run --all -k 2 --where price<30");
    assert_eq!(found.len(), crate::support::rows(&expected).len());
    for (found, expected) in found.iter().zip(crate::support::rows(&expected)).skip(1) {
        assert_eq!((&found[..3], &found[4]), (&expected[..3], &expected[4]));
        assert_near(found[3].parse::<f64>().unwrap(), expected[3].parse::<f64>().unwrap(), 1e-4);
    }
    let run = Run::open(shell.path("run")).unwrap();
    let recall = |outcome: &recgraph::run::Outcome| outcome.test.get("recall@5").unwrap();
    assert_near(recall(&run.evaluate(&[5]).unwrap()), recall(&run.summary.outcome), 1e-9);
    assert_eq!(run.weights().unwrap().len(), 5);

    shell.write("more.csv", "user,item,event,quantity,date\nnewcomer,p1,purchase,1,2024-03-01\n");
    assert_eq!(shell.json("update run more.csv --json")[0]["users"], 1);
}

#[test]
fn a_truncated_altered_or_missing_file_is_refused() {
    for name in CHECKED {
        let shell = copy();
        let (path, whole) = (shell.path(&format!("run/{name}")), shell.read(&format!("run/{name}")));
        let mut altered = whole.clone();
        let digit = (whole.len() / 8..).find(|&at| whole[at].is_ascii_digit() || !name.ends_with("json")).unwrap();
        altered[digit] ^= 1;
        for bytes in [&whole[..whole.len() / 2], &altered, &[]] {
            std::fs::write(&path, bytes).unwrap();
            shell.refuses("recommend run --user ada", &[name, "damaged"]);
        }
        std::fs::remove_file(&path).unwrap();
        shell.refuses("evaluate run", &[name]);
    }
}

#[test]
fn a_newer_format_is_refused() {
    let shell = copy();
    shell.write("run/run.json", &format!(r#"{{"format": {}, "anything": 1}}"#, FORMAT + 1));
    shell.refuses("evaluate run", &["newer format", "upgrade recgraph"]);
}

#[test]
fn indices_are_checked_even_under_valid_checksums() {
    for (name, array, word) in [
        ("pairs.safetensors", "train.items", 0),
        ("pairs.safetensors", "test.offsets", 1),
        ("vectors.safetensors", "facts", 3),
    ] {
        let shell = copy();
        let mut bytes = shell.read(&format!("run/{name}"));
        let (header, tensors) = safetensors::SafeTensors::read_metadata(&bytes).unwrap();
        let at = 8 + header + tensors.info(array).unwrap().data_offsets.0 + 4 * word;
        bytes[at..at + 4].copy_from_slice(&4_000_000_000u32.to_le_bytes());
        std::fs::write(shell.path(&format!("run/{name}")), &bytes).unwrap();

        let hash = |bytes: &[u8]| Value::from(format!("{:016x}", xxh3_64(bytes)));
        let mut manifest: Value = serde_json::from_slice(&shell.read("run/run.json")).unwrap();
        manifest["content"]["checksums"][name] = hash(&bytes);
        manifest["checksum"] = hash(manifest["content"].to_string().as_bytes());
        shell.write("run/run.json", &manifest.to_string());
        assert_says(Run::open(shell.path("run")).err().unwrap(), &[name, "invalid"]);
    }
}

#[test]
fn only_stored_settings_of_format_1_bring_its_split_back() {
    let shell = copy();
    shell.write("orders.csv", &crate::support::orders(0..50));
    let split = |flags| {
        shell.json(&format!("train orders.csv {flags} --out new --overwrite --json")).pop().unwrap()["split"].take()
    };
    assert_eq!(split("--config run/settings.toml --epochs 1"), "time");
    assert_eq!(split("--model paths --resplit --no-kg"), "moment");
}

/// A folder of unfinished work on the example, as release 0.1.0 left it. Its defaults had three layers; today's have four.
fn unfinished(name: &str) -> Shell {
    let shell = Shell::new();
    shell.copy_folder(&Path::new(FORMAT_1).with_file_name(name), "run");
    shell
}

#[test]
fn the_command_that_began_a_training_in_an_earlier_release_finishes_it() {
    let (shell, command) =
        (unfinished("checkpoint-format-1"), "train example --model lightgcn --epochs 30 --set dim=8");
    shell.refuses(&format!("{command} --set layers=4 --out run --resume"), &["`layers` has changed from 3 to 4"]);
    shell.refuses("train example --model sgl --out run --resume", &["has changed"]);

    let events = shell.json(&format!("{command} --out run --resume --json"));
    let epochs: Vec<_> = events.iter().filter(|event| event["event"] == "epoch").map(|event| &event["epoch"]).collect();
    assert!(*epochs[0] != 1 && *epochs[epochs.len() - 1] == 30, "{epochs:?}");
    assert_eq!(Run::open(shell.path("run")).unwrap().summary.config.settings["layers"].number(), 3.0);
    assert_eq!(shell.json(&format!("{command} --out run --resume --json")).last(), events.last());

    // Whatever a command leaves out comes from the stored settings, but it may not contradict them.
    shell.run(&format!("{command} --set layers=3 --seed 2 --out new"));
    assert_eq!(shell.json("train example --out new --resume --json").last(), shell.json("evaluate new --json").last());
    shell.refuses("train example --seed 0 --out new --resume", &["`seed` has changed from 2 to 0"]);
}

#[test]
fn a_search_from_an_earlier_release_continues_with_its_own_settings_and_space() {
    let (shell, command) = (unfinished("search-format-1"), "tune example --model lightgcn --epochs 2 --set dim=8");
    shell.write("space.toml", "lr = [0.1, 0.2]");
    shell.refuses(&format!("{command} --space space.toml --out run --resume"), &["the space has changed"]);

    let stored = || serde_json::from_slice::<Value>(&shell.read("run/trials.json")).unwrap()["content"].take();
    let before = stored();
    shell.run(&format!("{command} --trials 3 --out run --resume"));
    let after = stored();
    let mut settings = before["config"].as_object().unwrap().iter().filter(|(key, _)| *key != "data");
    assert!(settings.all(|(key, value)| after["config"][key] == *value) && after["space"] == before["space"]);
    let trials = [&before, &after].map(|record| record["trials"].as_array().unwrap());
    assert_eq!((trials[0].as_slice(), trials[1].len()), (&trials[1][..2], 3));
}
