//! The default: paths, blended with what the adapter can afford.

use rand::RngExt;
use recgraph::data::{Dataset, Source, example, generate, rng};
use recgraph::gpu::{Fault, Gpu, GpuOptions};
use recgraph::run::{Control, Event, Query, Run, Trainer};
use recgraph::train::Config;

use crate::support::{GPU, PLANTED, Shell, assert_says, gpu_options, paths, small, train};

/// Trains, and also returns everything that was said on the way.
fn narrated(gpu: &Gpu, data: &Dataset, config: &Config) -> (Run, String) {
    let mut said = String::new();
    let run = Trainer::new(data, config.plan(data).unwrap()).run(gpu, |event| {
        if let Event::Info { message } | Event::Note { message } = event {
            said += &format!("{message}\n");
        }
        Control::Continue
    });
    (run.unwrap(), said)
}

#[test]
fn the_default_keeps_a_learned_model_only_if_validation_prefers_it_and_its_settings_repeat_it() {
    let shell = Shell::new();
    let result = |line: &str| shell.json(&format!("train example {line} --json")).pop().unwrap();
    let (alone, default) = (result("--model paths --out alone"), result("--set dim=8 --epochs 6 --out default"));
    let recall = |result: &serde_json::Value| result["validation"]["recall@20"].as_f64().unwrap();
    assert_eq!(default["best_epoch"] != 0, recall(&default) > recall(&alone));
    assert!(recall(&default) >= recall(&alone));

    assert_eq!(result("--config default/settings.toml --out again"), default);
    assert!(shell.read("again/scorer.safetensors") == shell.read("default/scorer.safetensors"));
}

#[test]
fn a_budget_that_buys_no_model_gives_paths_and_says_what_would() {
    let data = generate(3000, 1500, 40_000, 0, 1);
    let (run, said) = narrated(&GPU, &data, &Config { minutes: Some(1e-5), ..Config::default() });
    assert_eq!(run.summary.config.name(), "paths");
    assert_says(said, &["`minutes = ", "would afford"]);
}

#[test]
fn a_contrastive_model_needs_more_steps_than_lightgcn_to_be_chosen() {
    // Weighing each epoch alone leaves this budget 64 epochs of 4 steps, on any adapter.
    let config = Config { minutes: Some(0.4), ..Config::default() }.set("patience", 1);
    assert_says(narrated(&GPU, &generate(3000, 1500, 40_000, 0, 1), &config).1, &["would afford cgcl at width 64"]);
}

#[test]
fn a_deadline_ends_learning_and_the_stored_settings_repeat_the_result() {
    // Only the clock can end this, however fast the machine is.
    let endless = Config { minutes: Some(0.03), ..small("lightgcn", 1_000_000).set("patience", 1_000_000) };
    let cut = train(&PLANTED, &endless);
    assert!(cut.weights().unwrap() == train(&PLANTED, &cut.summary.config).weights().unwrap());

    let (run, said) = narrated(&GPU, &PLANTED, &Config { blend: true, minutes: Some(1e-5), ..endless });
    assert_eq!(run.summary.config.name(), "paths");
    assert_says(said, &["ran out", "paths alone are kept"]);
}

#[test]
fn the_default_survives_a_lost_device() {
    let gpu = Gpu::open(&GpuOptions { fault: Some(Fault::LoseDevice(20)), ..gpu_options() }).unwrap();
    let (run, said) = narrated(&gpu, &example(), &Config::default().set("dim", 8));
    assert_says(said, &["failed", "Paths alone are kept"]);
    assert_eq!(run.recommend("ada", &Query::top(3)).unwrap().len(), 3);
}

#[test]
fn an_item_that_nobody_has_bought_is_in_the_same_list_as_the_rest() {
    // Each user has a few items of one kind, so the facts say more than the pairs. One item of each kind is new.
    let mut rng = rng(5, &[]);
    let pair = |user: u32| format!("u{user},i{}\n", 20 * rng.random_range(1..25) + user % 20);
    let pairs: String = (0..600).flat_map(|user| [user; 4]).map(pair).collect();
    let facts: String = (0..500).map(|item| format!("i{item},kind{}\n", item % 20)).collect();
    let table = |head: &str, rows| Source::Text { name: "shop.csv".into(), text: format!("{head}\n{rows}").into() };
    let (pairs, items) = (table("user,item", pairs), table("item,kind", facts));
    let data = Dataset::from_tables(pairs, None, None, None, Some(items), &Default::default()).unwrap();
    for config in [paths(), Config { blend: true, ..small("kgcl", 3) }] {
        let run = train(&data, &config);
        let why = run.explain("u7", "i7").unwrap();
        assert!(why.rank.unwrap() <= 25, "{why:?}");
        assert!(why.facts[0].entity == "kind7" && why.facts[0].shared_with > 0 && why.facts[0].score > 0.0);
        assert_says(run.report().unwrap(), &["What each kind of term contributes", "What each relation contributes"]);
    }
}
