//! `update`.

use std::process::Stdio;

use recgraph::run::{Query, Run};

use crate::support::{QUICK, Shell, assert_says, orders};

fn shop(flags: &str) -> Shell {
    let shell = Shell::new();
    shell.write("orders.csv", &orders(0..50));
    shell.write(
        "more.csv",
        &(orders(50..51) + "newcomer,i1,2024-02-23\nnewcomer,i7,2024-02-23\nu1,novelty,2024-02-23\n"),
    );
    shell.run(&format!("train orders.csv {flags} --out run"));
    shell
}

#[test]
fn an_update_adds_pairs_users_and_items_once() {
    for flags in ["--model paths", "--model lightgcn --epochs 20 --set dim=16", &format!("{QUICK} --blend")] {
        let shell = shop(flags);
        let tested = shell.json("evaluate run --json");
        let added = shell.json("update run more.csv --json").remove(0);
        assert!(
            added["pairs"].as_u64() > Some(20)
                && added["users"].as_u64() > Some(0)
                && added["items"].as_u64() > Some(0)
        );

        let run = Run::open(shell.path("run")).unwrap();
        let list = run.recommend("newcomer", &Query::top(5)).unwrap();
        let in_aisle =
            list.iter().filter(|it| it.item.strip_prefix('i').is_some_and(|n| n.parse::<u32>().unwrap() % 6 == 1));
        assert!(in_aisle.count() >= 3, "{flags}: {list:?}");
        assert!(
            run.explain("u1", "novelty").unwrap().rank.is_none()
                && run.explain("u2", "novelty").unwrap().rank.is_some()
        );
        assert_eq!(shell.json("evaluate run --json -k 20"), tested);
        assert_says(
            String::from_utf8_lossy(&shell.command("evaluate run").output().unwrap().stderr),
            &["predate an update"],
        );

        let before = shell.read("run/run.json");
        for again in ["more.csv", "orders.csv"] {
            assert_eq!(shell.json(&format!("update run {again} --json"))[0]["pairs"], 0);
            assert!(shell.read("run/run.json") == before, "{again}");
        }
    }
}

#[test]
fn what_an_update_brings_for_the_first_time_counts() {
    let shell = shop("--model paths --set paths_dim=16");
    let abroad = (0..2400).map(|at| format!("far{},x{},2024-02-23,purchase\n", at / 8, at % 8 * 5 + at / 8 % 5));
    let views = "viewer,i1,2024-02-23,view\nviewer,i7,2024-02-23,view\n";
    shell.write("more.csv", &format!("user,item,date,event\n{}{views}", abroad.collect::<String>()));
    shell.run("update run more.csv");
    let run = Run::open(shell.path("run")).unwrap();
    let list = run.recommend("viewer", &Query::top(5)).unwrap();
    assert!(
        list.iter().all(|it| it.item.strip_prefix('i').is_some_and(|n| n.parse::<u32>().unwrap() % 6 == 1)),
        "{list:?}"
    );
    let why = run.explain("far0", "x5").unwrap();
    assert!(why.kinds.iter().any(|kind| kind.kind == "spectrum" && kind.score != 0.0), "{why:?}");
}

#[test]
fn a_format_1_run_can_be_updated_and_keeps_its_test() {
    let shell = Shell::new();
    shell.copy_folder(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/run-format-1").as_ref(), "run");
    let tested = shell.json("evaluate run --json -k 20");
    shell.write("more.csv", "user,item\nnewcomer,B392\nada,N1\n");
    shell.run("update run more.csv");
    assert_eq!(shell.csv("recommend run --user newcomer").len(), 11);
    assert_eq!(shell.json("evaluate run --json -k 20"), tested);
    assert!(!shell.path("run/vectors.safetensors").exists());
}

#[test]
fn a_bad_update_loses_nothing() {
    let shell = shop("--model paths");
    let before = shell.read("run/run.json");
    shell.write("bad.csv", "user,item,date\nu1,i1,2024-02-23,extra\n");
    shell.refuses("update run bad.csv", &["bad.csv"]);
    shell.refuses("update nowhere more.csv", &["nowhere is not a run"]);
    assert!(shell.read("run/run.json") == before && !shell.path("nowhere").exists());
}

#[test]
fn an_update_killed_at_any_moment_leaves_a_run_that_answers() {
    let shell = shop("--model paths");
    let lists = |folder: &str| shell.run(&format!("recommend {folder} --all -k 3"));
    shell.copy_folder(&shell.path("run"), "whole");
    shell.run("update whole more.csv");
    let (old, new) = (lists("run"), lists("whole"));
    let mut caught = 0;
    for (attempt, name) in ["names.json", "scorer.safetensors", "run.json", ".journal"].repeat(3).iter().enumerate() {
        let folder = format!("try{attempt}");
        shell.copy_folder(&shell.path("run"), &folder);
        let mut child = shell
            .command(&format!("update {folder} more.csv"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let staged = shell.path(&format!("{folder}/.recgraph-staging/{name}"));
        while !staged.exists() && child.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        child.kill().unwrap();
        caught += usize::from(!child.wait().unwrap().success());
        assert!([&old, &new].contains(&&lists(&folder)));
        shell.run(&format!("update {folder} more.csv"));
        assert_eq!(lists(&folder), new);
    }
    assert!(caught > 0, "no kill landed");
}
