//! Only what recgraph wrote is ever replaced, and a loaded run outlives its files.

use std::collections::HashSet;

use recgraph::run::{Query, Run};

use crate::support::{QUICK, Shell, rows};

#[test]
fn training_leaves_other_peoples_files_alone() {
    let shell = Shell::new();
    for name in ["checkpoint.json", "checkpoint-a.safetensors", "run.json", "settings.toml", "names.json"] {
        let mine = r#"{"format": "mine"}"#;
        shell.write(&format!("{name}.d/{name}"), mine);
        for flag in ["", "--overwrite", "--resume"] {
            shell.refuses(&format!("train example --model paths --out {name}.d {flag}"), &[name, "did not write"]);
        }
        assert_eq!(shell.read(&format!("{name}.d/{name}")), mine.as_bytes());
    }
    shell.write("search/best.toml", "mine");
    shell.refuses("tune example --model paths --out search --overwrite", &["best.toml", "did not write"]);

    let kept = ["run/.partial/draft.txt", "run/vectors.safetensors", "run/notes.txt"];
    kept.iter().for_each(|name| shell.write(name, "mine"));
    shell.run(&format!("train example {QUICK} --out run"));
    shell.run("train example --model paths --out run --overwrite");
    assert!(kept.iter().all(|name| shell.read(name) == b"mine"));
}

#[test]
fn edited_settings_survive_an_update_and_stop_an_overwrite() {
    let shell = Shell::new();
    shell.run("train example --model paths --out run");
    shell.write("run/settings.toml", "mine");
    shell.write("more.csv", "user,item\nnewcomer,B001\n");
    shell.run("update run more.csv");
    shell.refuses("train example --model paths --out run --overwrite", &["settings.toml", "changed since"]);
    assert_eq!(shell.read("run/settings.toml"), b"mine");
}

#[test]
fn an_export_replaces_only_an_export() {
    let shell = Shell::new();
    shell.run("train example --model paths --out run");
    shell.write("mine/test.csv", "mine");
    shell.refuses("export run --split test --out mine --overwrite", &["test.csv", "did not write"]);
    shell.run("export run --out mine");
    shell.run("export run --out mine --overwrite");
    assert_eq!(shell.read("mine/test.csv"), b"mine");

    // Test pairs never stay beside a model that was trained on them.
    shell.run("export run --split test --out ours");
    shell.run("export run --out ours --overwrite");
    assert!(!shell.path("ours/test.csv").exists());
    shell.write("ours/items.npy", "edited");
    shell.refuses("export run --out ours --overwrite", &["items.npy", "changed since"]);
}

#[test]
fn an_exports_files_agree_on_ids() {
    let shell = Shell::new();
    let pairs = (0..400).map(|at| format!("-user{},\"={},\"\"x\"\n", at % 20, at * 7 % 31));
    shell.write("pairs.csv", &format!("user,item\n{}", pairs.collect::<String>()));
    shell.run("train pairs.csv --model paths --out run");
    shell.run("export run --split test --out export");
    let [users, items] = ["user", "item"].map(|side| {
        serde_json::from_slice::<HashSet<String>>(&shell.read(&format!("export/{side}_ids.json"))).unwrap()
    });
    let pairs = rows(&shell.read("export/test.csv"));
    assert!(pairs.len() > 20 && users.contains("-user0") && items.contains("=0,\"x"));
    assert!(pairs[1..].iter().all(|row| users.contains(&row[0]) && items.contains(&row[1])));
}

#[test]
fn a_loaded_run_is_shared_between_threads_and_outlives_a_retraining() {
    let shell = Shell::new();
    shell.run(&format!("train example {QUICK} --out run"));
    let [run, reference] = [(); 2].map(|()| Run::open(shell.path("run")).unwrap());
    let weights = reference.weights().unwrap();
    shell.run("train example --model paths --seed 1 --out run --overwrite");
    std::thread::scope(|threads| {
        threads.spawn(|| assert_eq!(run.evaluate(&[20]).unwrap(), run.summary.outcome));
        threads.spawn(|| assert!(run.weights().unwrap() == weights));
        threads.spawn(|| assert_eq!(run.recommend("ada", &Query::top(3)).unwrap().len(), 3));
    });
    run.save(shell.path("copy"), false).unwrap();
    assert_eq!(Run::open(shell.path("copy")).unwrap().evaluate(&[20]).unwrap(), run.summary.outcome);
}

#[test]
fn a_change_that_was_cut_short_has_happened_wholly_or_not_at_all() {
    let shell = Shell::new();
    let [old, new] = [("run", 0), ("new", 1)].map(|(folder, seed)| {
        shell.json(&format!("train example --model paths --seed {seed} --out {folder} --json")).pop()
    });
    assert_ne!(old, new);
    shell.copy_folder(&shell.path("new"), "run/.recgraph-staging");
    assert_eq!(shell.json("evaluate run --json -k 20").pop(), old);

    // The journal is written, and one file has been moved.
    shell.write("run/.recgraph-staging/.journal", "");
    std::fs::rename(shell.path("run/.recgraph-staging/pairs.safetensors"), shell.path("run/pairs.safetensors"))
        .unwrap();
    std::fs::remove_file(shell.path("run/.recgraph-staging/.lock")).unwrap();
    assert_eq!(shell.json("evaluate run --json -k 20").pop(), new);
    assert_eq!(shell.json("train example --out run --resume --json").pop(), new);
    assert!(!shell.path("run/.recgraph-staging").exists() && shell.read("run/run.json") == shell.read("new/run.json"));
}
