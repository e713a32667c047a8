//! Killing the real binary, and carrying on.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::support::{QUICK, Shell};

/// All three phases, with TransE, views and dropout.
const TRAIN: &str = "train example --model kgcl --epochs 4 --set dim=8 --set batch=2048 --refit --json";
const RESULTS: [&str; 3] = ["weights.safetensors", "scorer.safetensors", "evaluated.safetensors"];

/// Starts a command, and returns once it has printed this many lines, or has ended.
fn started(shell: &Shell, line: &str, lines: usize) -> Child {
    let mut child = shell.command(line).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).lines().take(lines).for_each(drop);
    child
}

/// Says whether the kill found it still running.
fn kill(mut child: Child) -> bool {
    child.kill().unwrap();
    !child.wait().unwrap().success()
}

/// Kills it as soon as it has begun to write this file, and says whether it was caught in the middle.
fn kill_while_writing(shell: &Shell, mut child: Child, folder: &str, name: &str) -> bool {
    let staged = shell.path(&format!("{folder}/.recgraph-staging/{name}"));
    while !staged.exists() && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    kill(child) && staged.exists()
}

#[test]
fn a_run_killed_at_any_moment_resumes_bit_for_bit() {
    let shell = Shell::new();
    let result = shell.json(&format!("{TRAIN} --out whole")).pop();
    let resume = |folder: &str| format!("{TRAIN} --out {folder} --resume");

    // Before the first checkpoint, and then in every epoch of every phase, sooner or later in it.
    assert!(kill(started(&shell, &resume("epochs"), 0)) && kill(started(&shell, &resume("epochs"), 1)));
    let landed = (0..10).filter(|attempt| {
        let child = started(&shell, &resume("epochs"), 2);
        std::thread::sleep(Duration::from_millis(attempt % 4 * 5));
        kill(child)
    });
    assert!(landed.count() >= 3, "too few kills found it running");
    // In the middle of checkpoints, and of the final save. A write can end before the kill, so each is tried again.
    let mut folders = vec!["epochs".to_owned()];
    for name in ["checkpoint-a.safetensors", "scorer.safetensors"] {
        let caught = (0..20).map(|attempt| format!("{name}-{attempt}"));
        let mut caught = caught.filter(|it| kill_while_writing(&shell, started(&shell, &resume(it), 1), it, name));
        folders.push(caught.next().expect("no kill landed in the middle of the write"));
    }

    for folder in &folders {
        assert_eq!(shell.json(&resume(folder)).pop(), result);
        assert!(
            RESULTS.iter().all(|name| shell.read(&format!("{folder}/{name}")) == shell.read(&format!("whole/{name}")))
        );
        assert!(!shell.path(&format!("{folder}/checkpoint.json")).exists());
    }
}

#[test]
fn a_killed_blend_leaves_a_usable_run_and_resumes() {
    let shell = Shell::new();
    let train = "train example --model lightgcn --blend --epochs 40 --set patience=40 --set dim=8 --json";
    assert!(kill(started(&shell, &format!("{train} --out run"), 2)));
    assert_eq!(shell.json("evaluate run --json")[0]["best_epoch"], 0);
    assert_eq!(shell.csv("recommend run --user ada").len(), 11);

    let resumed = shell.json(&format!("{train} --out run --resume"));
    assert!(resumed[1]["epoch"].as_u64().unwrap() > 1);
    assert_eq!(shell.json(&format!("{train} --out whole")).last(), resumed.last());
    assert!(shell.read("run/scorer.safetensors") == shell.read("whole/scorer.safetensors"));

    // A finished run stays until its successor is finished too.
    assert!(kill(started(&shell, &format!("{train} --seed 1 --out run --overwrite"), 2)));
    assert!(shell.json("evaluate run --json").last() == resumed.last());
}

#[test]
fn a_run_that_the_clock_cut_short_is_resumed_by_the_same_command() {
    let shell = Shell::new();
    let train = "train example --model bpr --set dim=8 --validation 0 --epochs 1000000 --minutes 0.01 --out run --json";
    assert_eq!(shell.json(train).pop(), shell.json(&format!("{train} --resume")).pop());
}

#[test]
fn a_folder_in_use_or_of_other_work_is_refused() {
    let shell = Shell::new();
    let pairs: String = (0..200).map(|at| format!("u{},i{}\n", at % 20, at * 7 % 31)).collect();
    shell.write("pairs.csv", &format!("user,item\n{pairs}"));
    let endless = "train pairs.csv --model lightgcn --set dim=8 --validation 0 --epochs 1000000 --json --out run";
    let child = started(&shell, endless, 2);
    shell.refuses(&format!("train pairs.csv {QUICK} --out run --overwrite"), &["another recgraph is writing"]);
    kill(child);

    shell.refuses(endless, &["unfinished training", "--resume"]);
    shell.refuses("evaluate run", &["unfinished training"]);
    shell.refuses(&format!("{endless} --resume --set lr=0.5"), &["the setting `lr` has changed"]);
    shell.refuses(&format!("{endless} --resume --seed 1"), &["the setting `seed` has changed from 0 to 1"]);
    shell.write("pairs.csv", &format!("user,item\n{pairs}u0,new\n"));
    shell.refuses(&format!("{endless} --resume"), &["the data has changed"]);
}

#[test]
#[cfg(unix)]
fn ctrl_c_stops_cleanly_and_resumes() {
    let shell = Shell::new();
    let train = "train example --model lightgcn --set dim=8 --validation 0 --epochs 150 --no-refit --json";
    let child = started(&shell, &format!("{train} --out run"), 2);
    assert!(std::process::Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap().success());
    assert_eq!(child.wait_with_output().unwrap().status.code(), Some(130));

    let resumed = shell.json(&format!("{train} --out run --resume"));
    assert!(resumed[1]["epoch"].as_u64().unwrap() > 1);
    shell.run(&format!("{train} --out whole"));
    assert!(shell.read("run/weights.safetensors") == shell.read("whole/weights.safetensors"));
}
