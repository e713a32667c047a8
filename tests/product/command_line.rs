//! The commands, their output and their errors.

use std::collections::{HashMap, HashSet};

use recgraph::gpu::{AdapterInfo, AdapterKind};
use serde_json::json;

use crate::support::{QUICK, Shell, assert_near, assert_says, rows};

fn folder(shell: &Shell) {
    shell.write("data/train.txt", "0 0 1 2\n1 1 2 3\n2 0 3\n3 4 1");
    shell.write("data/test.txt", "0 3\n1 0 4\n2\n");
    shell.write("data/kg.txt", "0 0 0\n1 0 0\n2 1 1\n");
}

#[test]
fn json_lines_follow_the_contract() {
    let shell = Shell::new();
    folder(&shell);
    let lines = shell
        .json("train data --model kgcl --preset paper --validation 0 --epochs 2 --set dim=8 -k 20,1 --out run --json");
    let data = json!({"event": "data", "users": 4, "items": 5, "train": 10, "validation": 0, "test": 3, "triples": 3});
    assert_eq!(lines[0], data);
    assert_eq!(
        lines.iter().map(|line| line["event"].as_str().unwrap()).collect::<Vec<_>>(),
        ["data", "epoch", "epoch", "result"]
    );
    assert!(lines[2]["epoch"] == 2 && lines[2]["loss"].is_f64() && lines[2]["train_s"].is_f64());
    assert_eq!((&lines[3]["best_epoch"], &lines[3]["test"]["recall@20"]), (&json!(2), &json!(1.0)));
    assert_eq!(shell.json("evaluate run --json"), lines[3..]);
    assert_eq!(shell.json("evaluate run --json -k 20,1"), lines[3..]);
    let inspected = shell.json("inspect data --json").remove(0);
    assert!(data.as_object().unwrap().iter().all(|(key, value)| inspected[key] == *value));
}

#[test]
fn listed_and_exported_numbers_are_the_evaluated_ones() {
    let shell = Shell::new();
    let result = shell.json(&format!("train example {QUICK} --out run --json")).pop().unwrap();
    shell.run("export run --out export");
    shell.run("export run --split test --out tested");
    shell.refuses("export run --out export", &["--overwrite"]);

    let mut held_out: HashMap<_, HashSet<_>> = HashMap::new();
    for row in &rows(&shell.read("tested/test.csv"))[1..] {
        held_out.entry(row[0].clone()).or_default().insert(row[1].clone());
    }
    let lists = shell.csv("recommend run --all --split test -k 20");
    assert_eq!(lists[0], ["user", "rank", "item", "score", "title"]);
    let hits = lists[1..].iter().filter(|row| held_out[&row[0]].contains(&row[2]));
    let recall = hits.map(|row| 1.0 / held_out[&row[0]].len() as f64).sum::<f64>() / held_out.len() as f64;
    assert_near(recall, result["test"]["recall@20"].as_f64().unwrap(), 1e-12);

    let vector = |side: &str, id: &str| {
        let ids: Vec<String> = serde_json::from_slice(&shell.read(&format!("export/{side}_ids.json"))).unwrap();
        let values: Vec<f32> =
            npyz::NpyFile::new(&shell.read(&format!("export/{side}s.npy"))[..]).unwrap().into_vec().unwrap();
        values[8 * ids.iter().position(|own| own == id).unwrap()..][..8].to_vec()
    };
    let list = shell.csv("recommend run --user ada");
    assert_eq!(list.len(), 11);
    for row in &list[1..] {
        assert_eq!(
            recgraph::rank::dot(&vector("user", "ada"), &vector("item", &row[2])),
            row[3].parse::<f32>().unwrap()
        );
    }
    shell.write("deny.txt", &format!("{}\r\nnot-an-item\r\n", list[1][2]));
    assert_eq!(
        shell.json("recommend run --user ada --deny deny.txt --format json")[0]["items"][0]["item"],
        *list[2][2]
    );
    assert_says(shell.run(&format!("explain run --user ada --item {}", list[1][2])), &[&list[1][4], "own vector"]);
    assert_eq!(shell.csv("recommend run --history B001,B002 -k 3").len(), 4);
    assert_eq!(shell.csv("similar run --item B001 -k 2").len(), 3);
    shell.refuses("recommend run --user ada --user nobody", &["unknown user `nobody`"]);
    shell.refuses("recommend run --history B8,B9", &["unknown item `B8`"]);
}

#[test]
fn a_runs_settings_repeat_it() {
    let shell = Shell::new();
    shell.copy_folder(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/example").as_ref(), "shop");
    shell.run("train shop/purchases.csv --items shop/books.csv --min-count 2 --model kgcl --epochs 1 --set dim=8 --seed 5 --no-refit --out a");
    shell.run("train shop/purchases.csv --config a/settings.toml --out b");
    assert!(shell.read("a/weights.safetensors") == shell.read("b/weights.safetensors"));
}

#[test]
fn seeds_report_their_mean_and_spread() {
    let shell = Shell::new();
    let lines = shell.json(&format!("train example {QUICK} --seeds 2 --seed 3 --no-refit --out runs --json"));
    let [a, b] = [3, 4]
        .map(|seed| shell.json(&format!("evaluate runs/seed-{seed} --json"))[0]["test"]["ndcg@20"].as_f64().unwrap());
    let summary = lines.last().unwrap();
    assert_near(summary["mean"]["ndcg@20"].as_f64().unwrap(), (a + b) / 2.0, 1e-12);
    assert_near(summary["std"]["ndcg@20"].as_f64().unwrap(), (a - b).abs() / 2f64.sqrt(), 1e-12);
    shell.refuses("evaluate runs", &["holds some", "seed-"]);
}

#[test]
fn mistakes_get_one_clear_message() {
    let shell = Shell::new();
    for (flags, parts) in [
        ("--set layer=2", &["unknown setting `layer`", "did you mean `layers`"][..]),
        ("--set dim=12", &["dim must be a multiple of 8"]),
        ("--set lr=fast", &["lr must be a number"]),
        ("--set lr=nan", &["lr must be a number"]),
        ("--set batch", &["KEY=VALUE"]),
        ("--epochs 0", &["epochs must be"]),
        ("--validation 1.5", &["validation"]),
        ("--model kgl", &["did you mean `kgcl`"]),
        ("--model transformer", &["unknown model `transformer`", "The choices are paths"]),
        ("--model paths --set dim=8", &["paths has no setting `dim`"]),
        ("--model paths --blend", &["a blend needs a learned model", "--model kgcl"]),
        ("--minutes 0", &["--minutes must be a positive number"]),
        ("--model lightgcn --set tau=0.1", &["lightgcn has no setting `tau`"]),
        ("--model cgcl --set layers=1", &["at least 2"]),
        ("--device 99", &["no adapter matches", "0 = "]),
        ("--model lightgcn --set lr=1e30", &["diverged", "lower the learning rate"]),
        ("--model lightgcn --set dim=512 --max-memory 4", &["4 MiB are available", "training needs", "lower `dim`"]),
    ] {
        shell.refuses(&format!("train example --out run {flags}"), parts);
    }
    shell.refuses("train missing.csv --out run", &["missing.csv"]);
    shell.refuses("recommend nowhere --all", &["nowhere is not a run"]);

    shell.run(&format!("train example {QUICK} --out run"));
    shell.refuses(&format!("train example {QUICK} --out run"), &["already holds a run", "--overwrite"]);
    shell.run(&format!("train example {QUICK} --out run --overwrite"));
    shell.write("mine/report.html", "my own page");
    shell.refuses(&format!("train example {QUICK} --out mine"), &["report.html"]);
}

#[test]
#[cfg(target_os = "linux")]
fn without_an_adapter_training_says_so_and_queries_work() {
    let shell = Shell::new();
    shell.run(&format!("train example {QUICK} --out run"));
    let blind =
        |line| shell.command(line).env("VK_DRIVER_FILES", "none").env("VK_ICD_FILENAMES", "none").output().unwrap();
    assert_says(
        String::from_utf8_lossy(&blind("train example --model kgcl --out other").stderr),
        &["no GPU adapter", "lavapipe"],
    );
    for line in ["train example --model paths --out paths", "train example --out default"] {
        assert!(blind(line).status.success());
    }
    assert!(shell.read("paths/scorer.safetensors") == shell.read("default/scorer.safetensors"));
    for line in ["recommend run --all", "recommend run --all --split test", "evaluate run -k 5"] {
        assert_eq!(String::from_utf8(blind(line).stdout).unwrap(), shell.run(line));
    }
}

#[test]
fn users_text_stays_text() {
    let shell = Shell::new();
    let items = ["=1+1", "@a", "-5", "007", "<b>"];
    let pairs = (0..40).map(|at| format!("+user{},{}\n", at / 2, items[(at + at / 10) % 5]));
    shell.write("pairs.csv", &format!("user,item\n{}", pairs.collect::<String>()));
    shell.write(
        "items.csv",
        &format!("item,title\n{}", items.map(|id| format!("{id},=<script>\x1b[2J{id}\n")).concat()),
    );
    shell.run(&format!("train pairs.csv --items items.csv {QUICK} --out run"));

    let list = shell.csv("recommend run --user +user0 --include-seen");
    let listed: HashSet<_> = list[1..].iter().map(|row| &*row[2]).collect();
    assert_eq!(listed, HashSet::from(["'=1+1", "'@a", "-5", "007", "<b>"]));
    assert!(list[1..].iter().all(|row| row[0] == "'+user0" && row[4].starts_with("'=")));
    assert!(!shell.run("recommend run --user +user0").contains('\x1b'));
    let page = String::from_utf8(shell.read("run/report.html")).unwrap();
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script") && !page.contains("http"));
}

#[test]
fn devices_bench_and_completions_answer() {
    let shell = Shell::new();
    assert!(shell.json("devices --json")[0]["kernels"].as_str().unwrap().contains("InfoNCE"));
    let lines = shell.json("bench --generate 200,100,2000 --model sgl --set dim=16 --epochs 2 --json");
    assert_eq!((&lines[0]["users"], &lines[1]["model"]), (&json!(200), &json!("sgl")));
    let kernels = lines[1]["by_kernel"].as_array().unwrap();
    let has = |name: &str| kernels.iter().any(|time| time["kernel"] == name);
    // A software adapter leaves ranking to the host.
    assert_eq!([has("propagate.forward"), has("top_k.select")], [true, lines[0]["adapter"]["kind"] != "software"]);
    assert_says(shell.run("completions bash"), &["--min-rating"]);
}

#[test]
fn the_manual_lists_every_setting() {
    let manual = include_str!("../../docs/settings.md");
    for (_, settings) in recgraph::train::scorers() {
        settings
            .iter()
            .for_each(|(setting, _)| assert!(manual.contains(&format!("`{}`", setting.key)), "{}", setting.key));
    }
}

#[test]
fn a_log_gets_an_estimate_and_no_line_for_each_epoch() {
    let train = "train example --model lightgcn --set dim=8 --validation 0 --no-refit --epochs 60 --out run";
    let started = std::time::Instant::now();
    let log = String::from_utf8(Shell::new().command(train).output().unwrap().stderr).unwrap();
    assert_says(&log, &["an epoch; up to 60 epochs, so at most"]);
    let lines = log.lines().filter(|line| line.starts_with("epoch ")).count();
    assert!(lines as u64 <= started.elapsed().as_secs() / 5, "{log}");
}

#[test]
fn schedulers_gpu_numbers_follow_pci_order() {
    let adapters = [
        (AdapterKind::Discrete, "vulkan", "0000:81:00.0", "RTX 4090"),
        (AdapterKind::Discrete, "vulkan", "0000:3b:00.0", "RTX 3080"),
        (AdapterKind::Discrete, "dx12", "0000:3b:00.0", "RTX 3080"),
        (AdapterKind::Integrated, "vulkan", "0000:00:02.0", "UHD"),
        (AdapterKind::Software, "vulkan", "", "llvmpipe"),
    ];
    let info = |(index, (kind, backend, pci, name)): (usize, (_, &str, &str, &str))| AdapterInfo {
        index,
        kind,
        backend: backend.into(),
        pci: pci.into(),
        name: name.into(),
        driver: String::new(),
    };
    let all: Vec<_> = adapters.into_iter().enumerate().map(info).collect();
    let chosen = |all, wanted| AdapterInfo::choose(all, wanted).ok().map(|info| info.index);
    let found = ["gpu:0", "gpu:1", "gpu:2", "0000:3B:00.0", "4090", "4", "LLVM"].map(|wanted| chosen(&all, wanted));
    assert_eq!(found, [Some(1), Some(0), None, Some(1), Some(0), Some(4), Some(4)]);
    assert_eq!(chosen(&all[4..], "gpu:0"), None);
}
