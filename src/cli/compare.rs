//! `evaluate`, `compare` and `grid`.

use std::fs::File;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use recgraph::job::{Cell, Grid as Cells};
use recgraph::query::{PerUser, spreadsheet_safe};
use recgraph::report::{Comparison, Entry, Row, compare, cutoffs_of};
use recgraph::run::Run;
use recgraph::train::Config;
use recgraph::{Error, Result};

use super::output;
use super::progress::print_outcome;
use super::train::{TrainFlags, seed_folder};

/// Below this, a corrected p-value gets a mark in LaTeX.
const LEVEL: f64 = 0.05;

#[derive(Args)]
pub struct Evaluate {
    /// A run's folder
    run: PathBuf,
    /// Rank afresh, and take the metrics at these list lengths
    #[arg(short = 'k', long, value_name = "K,…", value_delimiter = ',')]
    cutoffs: Option<Vec<usize>>,
    /// Score another system's lists on this run's test pairs: a table of user, rank and item
    #[arg(long, value_name = "FILE")]
    lists: Option<PathBuf>,
    /// Score lists made with this diversity
    #[arg(long, conflicts_with = "lists", allow_negative_numbers = true)]
    diversity: Option<f32>,
    /// Also write each tested user's metrics to this new CSV file
    #[arg(long, value_name = "FILE")]
    per_user: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Evaluate {
    pub fn run(self) -> Result<()> {
        let run = Run::open(&self.run)?;
        let cutoffs = self.cutoffs.as_ref().unwrap_or(&run.summary.config.cutoffs);
        let lists = self.lists.as_ref().map(|path| run.read_lists(path, cutoffs)).transpose()?;
        lists.iter().flat_map(|lists| &lists.notes).for_each(output::message);
        run.summary.notes.iter().cloned().chain(run.summary.staleness()).for_each(output::note);
        let diversity = self.diversity.unwrap_or(0.0);
        if let Some(path) = &self.per_user {
            write_per_user(path, &run.per_user(cutoffs, diversity, lists.as_ref())?).map_err(Error::io(path))?;
        }
        if self.cutoffs.is_none() && lists.is_none() && self.diversity.is_none() {
            return print_outcome(&run.summary.outcome, self.json);
        }
        print_outcome(&run.evaluate_with(cutoffs, diversity, lists.as_ref())?, self.json)
    }
}

fn write_per_user(path: &Path, all: &PerUser) -> std::io::Result<()> {
    let mut table = csv::Writer::from_writer(File::create_new(path)?);
    table.write_record(["user"].into_iter().chain(all.values.iter().map(|(name, _)| name.as_str())))?;
    for (at, user) in all.users.iter().enumerate() {
        let values = all.values.iter().map(|(_, values)| values[at].to_string());
        table.write_record([spreadsheet_safe(user).into_owned()].into_iter().chain(values))?;
    }
    table.flush()
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Markdown,
    Csv,
    Latex,
    /// A line for each run
    Json,
}

#[derive(Args)]
#[command(about = None, long_about = None)]
struct TableFlags {
    /// How to print the table
    #[arg(long, default_value = "table")]
    format: Format,
    /// The metrics to compare, such as recall@20,ndcg@10 [default: recall and NDCG at the first cut-off]
    #[arg(long, value_name = "NAME@K,…", value_delimiter = ',')]
    metrics: Vec<String>,
}

#[derive(Args)]
pub struct Compare {
    /// Runs, folders of seeds, or files of other systems' lists. Each is tested against the first
    #[arg(required = true)]
    runs: Vec<PathBuf>,
    #[command(flatten)]
    table: TableFlags,
}

impl Compare {
    pub fn run(self) -> Result<()> {
        print(&compare(&self.runs.iter().map(Entry::at).collect::<Vec<_>>(), &self.table.metrics)?, self.table.format)
    }
}

#[derive(Args)]
#[command(
    after_help = "--model and --set take lists, as in --model bpr,lightgcn --set lr=0.003,0.01. A config file may \
                        hold lists too, `seeds`, and [variants.NAME] tables."
)]
pub struct Grid {
    #[command(flatten)]
    flags: TrainFlags,
    #[command(flatten)]
    table: TableFlags,
}

impl Grid {
    pub fn run(self) -> Result<()> {
        let mut table = self.flags.table()?;
        table.extend(self.flags.seeds.map(|seeds| ("seeds".into(), seeds.into())));
        let Cells { cells, seeds } = Cells::from_table(split_lists(table))?;
        cutoffs_of(&self.table.metrics)?;
        let folder = |cell: &Cell, seed| seed_folder(&self.flags.out.out.join(&cell.name), seed);

        // A row that names a learned model needs the adapter most.
        let neediest = cells.iter().max_by_key(|cell| (cell.config.may_learn(), cell.config.model.is_some()));
        let mut shared = neediest.expect("a grid has a row").config.clone();
        let mut workshop =
            self.flags.open(&mut shared, &folder(&cells[0], cells[0].config.seed), cells.len() * seeds)?;
        let mut entries = Vec::new();
        for cell in &cells {
            let seeds = (cell.config.seed..).take(seeds);
            for seed in seeds.clone() {
                output::note(format!("== {}, seed {seed}", cell.name));
                let config = Config { seed, data: shared.data.clone(), ..cell.config.clone() };
                let outcome = workshop.train(&config, &folder(cell, seed))?;
                self.flags.out.json.then(|| print_outcome(&outcome, true)).transpose()?;
            }
            entries.push(Entry { name: cell.name.clone(), paths: seeds.map(|seed| folder(cell, seed)).collect() });
        }
        print(
            &compare(&entries, &self.table.metrics)?,
            if self.flags.out.json { Format::Json } else { self.table.format },
        )
    }
}

/// Turns each `a,b` that a flag gave into a list.
fn split_lists(table: toml::Table) -> toml::Table {
    let split = |(key, value): (String, toml::Value)| match value.as_str().filter(|text| text.contains(',')) {
        Some(text) if key != "split_at" => (key, text.split(',').map(super::options::value).collect::<Vec<_>>().into()),
        _ => (key, value),
    };
    table.into_iter().map(split).collect()
}

fn print(comparison: &Comparison, format: Format) -> Result<()> {
    comparison.notes.iter().for_each(output::message);
    let Comparison { metrics, rows, users, .. } = comparison;
    match format {
        Format::Json => return rows.iter().try_for_each(|row| output::event("comparison", row)),
        Format::Csv => return print_csv(comparison),
        Format::Latex => return print_latex(comparison),
        Format::Table | Format::Markdown => {}
    }
    let head = metrics.iter().flat_map(|metric| [metric.clone(), "p".into()]);
    let head: Vec<_> = ["run".into(), "seeds".into()].into_iter().chain(head).collect();
    let cells = |row: &Row| {
        let figures =
            metrics.iter().flat_map(|it| [spread(row, it, " ± "), row.p_values.get(it).map_or_default(p_value)]);
        [row.run.clone(), row.spread.seeds.to_string()].into_iter().chain(figures).collect::<Vec<_>>()
    };
    if format == Format::Table {
        output::line(output::columns([head].into_iter().chain(rows.iter().map(cells))))?;
    } else {
        let escaped = |cell: &String| escape(cell, |c| "\\|*_`<[]&".contains(c).then(|| format!("\\{c}")));
        let line = |cells: &[String]| format!("| {} |", cells.iter().map(escaped).collect::<Vec<_>>().join(" | "));
        output::text(format!("{}\n{}|", line(&head), "|---".repeat(head.len())))?;
        rows.iter().try_for_each(|row| output::text(line(&cells(row))))?;
    }
    output::note(format!(
        "± is the standard deviation over seeds; p is a paired t-test over {users} users against the first row, with \
         Holm's correction"
    ));
    Ok(())
}

fn escape(text: &str, special: impl Fn(char) -> Option<String>) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).map(|c| special(c).unwrap_or(c.into())).collect()
}

/// A metric's mean, with its standard deviation if there are several seeds.
fn spread(row: &Row, metric: &str, sign: &str) -> String {
    let [mean, std] = [&row.spread.mean, &row.spread.std].map(|all| all.get(metric).unwrap_or(0.0));
    if row.spread.seeds > 1 { format!("{mean:.4}{sign}{std:.4}") } else { format!("{mean:.4}") }
}

fn p_value(p: f64) -> String {
    if p < 0.001 { format!("{p:.0e}") } else { format!("{p:.3}") }
}

fn print_csv(Comparison { metrics, rows, .. }: &Comparison) -> Result<()> {
    let head = metrics.iter().flat_map(|metric| [metric.clone(), format!("{metric} std"), format!("{metric} p")]);
    let mut records = vec![["run".into(), "seeds".into()].into_iter().chain(head).collect::<Vec<String>>()];
    for row in rows {
        let figures =
            metrics.iter().flat_map(|it| [&row.spread.mean, &row.spread.std, &row.p_values].map(|all| all.get(it)));
        let figures = figures.map(|figure| figure.map_or_default(|figure| figure.to_string()));
        records.push(
            [spreadsheet_safe(&row.run).into(), row.spread.seeds.to_string()].into_iter().chain(figures).collect(),
        );
    }
    let mut table = csv::Writer::from_writer(std::io::stdout());
    records
        .iter()
        .try_for_each(|record| Ok(table.write_record(record)?))
        .and_then(|()| table.flush())
        .map_err(output::failed)
}

fn print_latex(Comparison { metrics, rows, users, .. }: &Comparison) -> Result<()> {
    let escaped = |text: &str| {
        escape(text, |c| match c {
            '&' | '%' | '$' | '#' | '_' | '{' | '}' => Some(format!("\\{c}")),
            '\\' | '~' | '^' | '<' | '>' | '|' | '[' | '*' => Some(format!("\\texttt{{\\symbol{{{}}}}}", c as u32)),
            _ => None,
        })
    };
    let mut lines = vec![
        format!(
            "% Needs booktabs. * marks p < {LEVEL} against the first row: a paired t-test over {users} users, with Holm's correction."
        ),
        format!("\\begin{{tabular}}{{l{}}}\n\\toprule", "l".repeat(metrics.len())),
        format!(" & {} \\\\\n\\midrule", metrics.join(" & ")),
    ];
    for row in rows {
        let cell = |metric: &String| {
            let best = rows.iter().filter_map(|row| row.spread.mean.get(metric)).fold(f64::MIN, f64::max);
            let figure = spread(row, metric, " \\pm ");
            let figure =
                if row.spread.mean.get(metric) == Some(best) { format!("\\mathbf{{{figure}}}") } else { figure };
            format!("${figure}{}$", if row.p_values.get(metric).is_some_and(|p| p < LEVEL) { "^{*}" } else { "" })
        };
        lines.push(format!(
            "{} & {} \\\\",
            escaped(&row.run),
            metrics.iter().map(cell).collect::<Vec<_>>().join(" & ")
        ));
    }
    output::line(lines.join("\n") + "\n\\bottomrule\n\\end{tabular}")
}
