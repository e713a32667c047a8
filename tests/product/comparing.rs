//! `compare`, `grid`, outside lists and curves. `python/tests` checks their figures against SciPy and TensorBoard.

use recgraph::report::{holm, paired_t_test};

use crate::support::{QUICK, Shell, assert_near, assert_says, rows};

#[test]
fn the_statistics_give_textbook_values() {
    // Differences of 1, 2 and 3 give t = 2√3 with two degrees of freedom, where p = 1 − t / √(t² + 2).
    assert_near(paired_t_test(&[0.0; 3], &[1.0, 2.0, 3.0]), 1.0 - (12.0f64 / 14.0).sqrt(), 1e-12);
    assert_eq!([paired_t_test(&[1.0, 2.0], &[1.0, 2.0]), paired_t_test(&[1.0], &[2.0])], [1.0, 1.0]);
    assert_eq!(paired_t_test(&[1.0, 2.0], &[2.0, 3.0]), 0.0);
    assert_eq!(holm(&[0.25, 0.0625, 0.75, 0.078125]), [0.5, 0.25, 0.75, 0.25]);
}

#[test]
fn a_runs_own_lists_score_what_it_scored_and_can_be_compared() {
    let shell = Shell::new();
    let result = shell.json("train example --model paths --out paths --json").pop().unwrap();
    shell.run(&format!("train example {QUICK} --no-refit --out weak"));
    let lists = shell.run("recommend paths --all --split test -k 20 --format csv");
    let (head, body) = lists.split_once('\n').unwrap();
    shell.write("lists.csv", &[head].into_iter().chain(body.lines().rev()).collect::<Vec<_>>().join("\n"));
    assert_eq!(shell.json("evaluate weak --lists lists.csv --json")[0]["test"], result["test"]);

    let table = shell.json("compare paths weak lists.csv --format json");
    assert!(
        table[0]["p_value"].is_null() && table[1]["p_value"].as_f64().unwrap() < 0.01 && table[2]["p_value"] == 1.0
    );
    assert_eq!(table[0]["mean"], result["test"]);
    assert_says(shell.run("compare paths weak --format markdown"), &["| run | seeds | recall@20 | p |", "|---|"]);
    assert_says(shell.run("compare paths weak --format latex"), &["\\mathbf{", "^{*}$", "\\end{tabular}"]);
    assert_eq!(rows(shell.run("compare paths weak --format csv --metrics mrr@5").as_bytes())[0][2], "mrr@5");

    shell.run("train example --model paths --seed 1 --out other");
    shell.refuses("compare paths other", &["not tested on the same pairs"]);
    shell.refuses("compare paths weak --metrics auc", &["cannot compare by `auc`"]);
    shell.write("strangers.csv", "user,rank,item\nnobody,1,B001\n");
    shell.refuses("evaluate paths --lists strangers.csv", &["no list for any tested user"]);
}

#[test]
fn a_grid_trains_the_product_resumes_and_ends_with_the_table() {
    let shell = Shell::new();
    let grid = "grid example --model paths,bpr --set lr=0.01,0.03 --set dim=8 --epochs 2 --no-refit --out grid --json";
    shell.run(grid);
    shell.refuses(grid, &["already holds a run"]);
    let lines = shell.json(&format!("{grid} --seeds 2 --resume"));
    assert_eq!(lines.iter().filter(|line| line["event"] == "epoch").count(), 4, "only the second seeds are new");
    let table: Vec<_> = lines.iter().filter(|line| line["event"] == "comparison").collect();
    assert_eq!(table.iter().map(|row| &row["run"]).collect::<Vec<_>>(), ["paths", "bpr,lr=0.01", "bpr,lr=0.03"]);
    assert!(table.iter().all(|row| row["seeds"] == 2 && row["std"]["recall@20"].as_f64() > Some(0.0)));

    shell.write("variants.toml", "model = 'paths'\n[variants.full]\n[variants.'../few']\npaths_neighbors = 2\n");
    assert_says(shell.run("grid example --config variants.toml --out variants"), &["full", "_few"]);
    assert!(shell.path("variants/_few/seed-0/run.json").exists());
}

#[test]
fn every_shipped_config_is_valid() {
    let configs = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/configs")).unwrap();
    let paths: Vec<_> =
        configs.map(|entry| entry.unwrap().path()).filter(|it| it.extension().unwrap() == "toml").collect();
    assert!(paths.len() >= 3);
    for path in paths {
        let grid = recgraph::job::Grid::from_table(recgraph::train::Config::read_table(&path).unwrap());
        assert!(grid.is_ok(), "{}: {grid:?}", path.display());
    }
}

#[test]
fn each_loss_term_is_reported_and_drawn() {
    let shell = Shell::new();
    let lines = shell.json("train example --model cgcl --set dim=8 --epochs 2 --no-refit --out run --json");
    let terms = lines[1]["losses"].as_object().unwrap();
    assert_near(
        terms.values().map(|term| term.as_f64().unwrap()).sum::<f64>(),
        lines[1]["loss"].as_f64().unwrap(),
        1e-5,
    );
    let names: Vec<_> = terms.keys().map(|name| format!(">{name}</text>")).collect();
    assert!(names.len() >= 4);
    assert_says(
        String::from_utf8(shell.read("run/report.html")).unwrap(),
        &names.iter().map(String::as_str).collect::<Vec<_>>(),
    );
}
