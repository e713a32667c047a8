//! What the tests share.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rand::RngExt;
use recgraph::Result;
use recgraph::data::{Dataset, Source, rng};
use recgraph::gpu::{Gpu, GpuOptions};
use recgraph::run::{Control, Run, Trainer};
use recgraph::train::Config;
use serde_json::Value;

/// Ten clusters of equally popular items, which the graph names. Each user has about half of one cluster.
pub static PLANTED: LazyLock<Dataset> = LazyLock::new(|| {
    let mut rng = rng(7, &[]);
    let pairs = (0..300).flat_map(|user| (user % 10..200).step_by(10).map(move |item| format!("u{user},i{item}\n")));
    let pairs: String = pairs.filter(|_| rng.random_bool(0.6)).collect();
    let facts: String = (0..200).map(|item| format!("i{item},kind{},colour{}\n", item % 10, item % 7)).collect();
    let table = |head: &str, rows| Source::Text { name: "planted.csv".into(), text: format!("{head}\n{rows}").into() };
    let (pairs, items) = (table("user,item", pairs), table("item,kind,colour", facts));
    Dataset::from_tables(pairs, None, None, None, Some(items), &Default::default()).unwrap()
});
pub static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::open(&gpu_options()).unwrap());
/// Flags for a training that takes a moment.
pub const QUICK: &str = "--model lightgcn --epochs 3 --set dim=8";

/// `RECGRAPH_TEST_PORTABLE=1` runs the whole suite as `--portable` would.
pub fn gpu_options() -> GpuOptions {
    GpuOptions { portable: std::env::var_os("RECGRAPH_TEST_PORTABLE").is_some(), ..GpuOptions::default() }
}

/// A small model that is not retrained for serving.
pub fn small(model: &str, epochs: u32) -> Config {
    Config { refit: Some(false), ..Config::model(model) }
        .set("dim", 16)
        .set("batch", 1024)
        .set("lr", 0.03)
        .set("epochs", epochs)
}

/// Every kind of scorer, small: each learned model alone, paths, and a blend.
pub fn every_scorer(epochs: u32) -> Vec<Config> {
    let alone = recgraph::models::MODELS.iter().map(|model| small(model.name, epochs));
    alone.chain([paths(), Config { blend: true, ..small("kgcl", epochs) }]).collect()
}

/// Paths alone, not recounted for serving.
pub fn paths() -> Config {
    Config { refit: Some(false), ..Config::model("paths") }
}

/// A shop's orders from the day `days.start` on, as CSV. Each shopper buys mostly from one of six aisles.
pub fn orders(days: std::ops::Range<u32>) -> String {
    let mut rows = String::from("user,item,date\n");
    for day in days {
        let mut rng = rng(11, &[day.into()]);
        for _ in 0..60 {
            // The shop keeps gaining shoppers and items.
            let user = rng.random_range(0..150 + 4 * day);
            let aisle = if rng.random_bool(0.9) { user % 6 } else { rng.random_range(0..6) };
            let item = 6 * rng.random_range(0..20 + day / 4) + aisle;
            rows += &format!("u{user},i{item},2024-{:02}-{:02}\n", 1 + day / 28, 1 + day % 28);
        }
    }
    rows
}

pub fn train_on(gpu: &Gpu, data: &Dataset, config: &Config) -> Result<Run> {
    Trainer::new(data, config.plan(data)?).run(gpu, |_| Control::Continue)
}

pub fn train(data: &Dataset, config: &Config) -> Run {
    train_on(&GPU, data, config).unwrap()
}

#[track_caller]
pub fn assert_says(message: impl Display, parts: &[&str]) {
    let message = message.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "expected {parts:?} in: {message}");
}

/// Fails on NaN, too.
#[track_caller]
pub fn assert_near(found: impl Into<f64>, expected: impl Into<f64>, tolerance: f64) {
    let (found, expected) = (found.into(), expected.into());
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}

/// A scratch folder in which the binary runs.
pub struct Shell(tempfile::TempDir);

impl Shell {
    pub fn new() -> Shell {
        Shell(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn copy_folder(&self, from: &Path, to: &str) {
        std::fs::create_dir_all(self.path(to)).unwrap();
        for entry in from.read_dir().unwrap().map(|entry| entry.unwrap()) {
            std::fs::copy(entry.path(), self.path(to).join(entry.file_name())).unwrap();
        }
    }

    /// `recgraph` with these words as its arguments.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_recgraph"));
        command.current_dir(self.0.path()).args(line.split_whitespace());
        if gpu_options().portable
            && ["train", "grid", "tune", "bench", "recommend"].iter().any(|verb| line.starts_with(verb))
        {
            command.arg("--portable");
        }
        command
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Vec<Value> {
        self.run(line).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn csv(&self, line: &str) -> Vec<Vec<String>> {
        rows(self.run(&format!("{line} --format csv")).as_bytes())
    }

    /// Asserts that a command fails with one message, which has all these parts.
    #[track_caller]
    pub fn refuses(&self, line: &str, parts: &[&str]) {
        let output = self.command(line).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), errors.matches("error: ").count()), (Some(1), 1), "{line}: {errors}");
        assert_says(errors.split_once("error: ").unwrap().1, parts);
    }
}

/// A CSV file's rows, with its header.
pub fn rows(bytes: &[u8]) -> Vec<Vec<String>> {
    csv::ReaderBuilder::new().has_headers(false).from_reader(bytes).deserialize().map(|row| row.unwrap()).collect()
}
