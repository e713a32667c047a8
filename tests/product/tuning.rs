//! `tune`.

use serde_json::Value;

use crate::support::Shell;

const TUNE: &str = "tune example --model lightgcn --set dim=8 --epochs 18 --space space.toml --json";

fn trials(lines: &[Value]) -> Vec<&Value> {
    lines.iter().filter(|line| line["event"] == "trial").collect()
}

#[test]
fn a_search_drops_poor_trials_resumes_and_writes_the_best() {
    let shell = Shell::new();
    shell.write("space.toml", "lr = [1e-7, 0.03, 1e30]\nlayers = { min = 1, max = 3 }\n");
    let whole = shell.json(&format!("{TUNE} --trials 12 --out whole"));
    let all = trials(&whole);
    assert_eq!(all.len(), 10, "the start, and each of the nine points once");
    for ending in ["finished", "dropped", "diverged"] {
        assert!(all.iter().any(|trial| trial["ending"] == ending), "{ending}");
    }
    assert!(all.iter().all(|trial| trial["ending"] != "dropped" || trial["scores"].as_array().unwrap().len() == 16));
    let best = &whole.last().unwrap()["best"];
    assert!(all.iter().all(|trial| trial["score"].as_f64() <= best["score"].as_f64()));
    let trained = shell.json("train example --config whole/best.toml --no-refit --out run --json").pop().unwrap();
    assert_eq!(trained["validation"]["recall@20"], best["score"]);

    shell.run(&format!("{TUNE} --trials 2 --out parts"));
    shell.refuses(&format!("{TUNE} --trials 4 --out parts"), &["--resume"]);
    shell.refuses(&format!("{TUNE} --trials 4 --out parts --resume --seed 1"), &["`seed` has changed"]);
    assert_eq!(trials(&shell.json(&format!("{TUNE} --trials 4 --out parts --resume"))), all[2..4]);
}

#[test]
fn the_built_in_space_spares_fixed_settings_and_a_budget_ends_it() {
    let shell = Shell::new();
    let lines = shell.json("tune example --model lightgcn --set dim=8 --minutes 0 --out search --json");
    assert_eq!(lines[0]["settings"].as_object().unwrap().keys().collect::<Vec<_>>(), ["l2", "layers", "lr"]);
    assert!(trials(&lines).len() == 1 && lines[0]["ending"] == "out_of_time");
}

#[test]
fn a_trial_that_cannot_run_is_recorded_and_skipped() {
    let shell = Shell::new();
    shell.write("space.toml", "layers = [1, 2]");
    let lines = shell.json("tune example --model cgcl --set dim=8 --epochs 1 --space space.toml --out search --json");
    let failed: Vec<_> = trials(&lines).into_iter().filter(|trial| trial["ending"] == "failed").collect();
    assert_eq!((trials(&lines).len(), failed.len(), &failed[0]["settings"]["layers"]), (3, 1, &1.into()));
    assert!(failed[0]["error"].as_str().unwrap().contains("at least 2"));
}

#[test]
fn paths_and_blends_are_tuned_too() {
    let shell = Shell::new();
    for (flags, folder) in [("--model paths", "paths"), ("--model lightgcn --blend --set dim=8 --epochs 2", "blend")] {
        let lines = shell.json(&format!("tune example {flags} --trials 3 --out {folder} --json"));
        assert_eq!(trials(&lines).len(), 3);
        let trained = shell.json(&format!("train example --config {folder}/best.toml --out {folder}-run --json"));
        assert_eq!(trained.last().unwrap()["validation"]["recall@20"], lines.last().unwrap()["best"]["score"]);
    }
}

#[test]
fn a_bad_search_is_refused_before_it_starts() {
    let shell = Shell::new();
    for (space, says) in [
        ("lrr = [0.1]", "did you mean `lr`"),
        ("dim = [12]", "multiple of 8"),
        ("lr = []", "empty"),
        ("lr = 3", "space.toml"),
    ] {
        shell.write("space.toml", space);
        shell.refuses(&format!("{TUNE} --out search"), &[says]);
    }
    shell.refuses("tune example --model lightgcn --validation 0 --out search", &["needs validation pairs"]);
}
