//! The flags that say what to train, shared by `train`, `grid`, `tune` and `bench`.

use std::path::{Path, PathBuf};

use clap::Args;
use recgraph::data::{DataOptions, Dataset, SplitBy};
use recgraph::run::Existing;
use recgraph::train::{Config, Preset};
use recgraph::{Error, Result};
use serde::Serialize;

pub const DATA_HELP: &str =
    "A file of interactions, a folder, - for standard input, or `example` for the built-in bookshop";

#[derive(Args, Serialize)]
#[command(next_help_heading = "Model", about = None, long_about = None)]
pub struct ConfigFlags {
    /// paths, kgcl, cgcl, lightgcn, sgl, xsimgcl or bpr [default: paths, blended with what the adapter can afford]
    #[arg(long)]
    pub model: Option<String>,
    /// Blend the named model with paths
    #[arg(long)]
    blend: bool,
    /// Start from the published settings, and not from the defaults for this data
    #[arg(long)]
    preset: Option<Preset>,
    /// Read settings from a TOML file, such as a run's settings.toml; flags win over it
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    config: Option<PathBuf>,
    /// Change a setting; `recgraph settings` lists them
    #[arg(long, value_name = "KEY=VALUE")]
    #[serde(skip)]
    set: Vec<String>,
    /// The most epochs; with --validation 0, exactly this many
    #[arg(long, value_name = "N")]
    epochs: Option<u32>,
    /// Seeds the split, the start and every draw [default: 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i64).range(0..))]
    seed: Option<i64>,
    /// List lengths for the metrics; stopping goes by recall at the first [default: 20]
    #[arg(short = 'k', long, value_name = "K,…", value_delimiter = ',')]
    cutoffs: Option<Vec<u32>>,

    /// The share of the pairs to validate on [default: the supplied split, or 0.1]
    #[arg(long, value_name = "FRACTION", help_heading = "Split", allow_negative_numbers = true)]
    validation: Option<f64>,
    /// Pool a supplied split, and split it afresh
    #[arg(long, help_heading = "Split")]
    resplit: bool,
    /// How to split [default: moment if there are times, and otherwise random]
    #[arg(long, help_heading = "Split")]
    split_by: Option<SplitBy>,
    /// The moment at which the test begins [default: that with a tenth of the pairs after it]
    #[arg(long, value_name = "DATE", help_heading = "Split")]
    split_at: Option<String>,

    #[command(flatten)]
    #[serde(skip)]
    data: DataOptions,
}

/// The keys that are set in some flags.
fn keys(flags: &impl Serialize) -> Result<toml::Table> {
    let mut table = toml::Table::try_from(flags).map_err(|error| Error::setting(error.to_string()))?;
    // A switch that is off was not given. `header` alone takes false as a value.
    table.retain(|key, value| key == "header" || value.as_bool() != Some(false));
    Ok(table)
}

/// A value as a flag gives it: a number, a switch, or else text.
pub fn value(text: &str) -> toml::Value {
    let text = text.trim();
    text.parse().ok().or(text.parse().ok().map(toml::Value::Float)).unwrap_or(text.into())
}

impl ConfigFlags {
    /// The config file's keys, overridden by the flags, overridden by `--set`.
    pub fn table(&self) -> Result<toml::Table> {
        self.over(self.config.as_deref().map_or(Ok(toml::Table::new()), Config::read_table)?)
    }

    /// Those keys as a config.
    pub fn config(&self) -> Result<Config> {
        Config::from_table(self.table()?)
    }

    /// What the flags say, without the config file.
    pub fn flags_alone(&self) -> Result<Config> {
        Config::from_table(self.over(toml::Table::new())?)
    }

    fn over(&self, mut table: toml::Table) -> Result<toml::Table> {
        Config::overlay(&mut table, keys(self)?, keys(&self.data)?);
        for pair in &self.set {
            let (key, text) =
                pair.split_once('=').ok_or_else(|| Error::setting(format!("--set takes KEY=VALUE, not `{pair}`")))?;
            table.insert(key.trim().into(), value(text));
        }
        Ok(table)
    }
}

#[derive(Args)]
#[command(about = None, long_about = None)]
pub struct OutFlags {
    /// The folder to write
    #[arg(long, value_name = "FOLDER")]
    pub out: PathBuf,
    /// Continue the interrupted work in that folder
    #[arg(long)]
    resume: bool,
    /// Replace what that folder holds
    #[arg(long, conflicts_with = "resume")]
    overwrite: bool,
    /// Print JSON lines
    #[arg(long)]
    pub json: bool,
}

impl OutFlags {
    pub fn existing(&self) -> Existing {
        Existing::from_flags(self.resume, self.overwrite)
    }
}

/// Reads `DATA`.
pub fn load(path: &Path, options: &DataOptions) -> Result<Dataset> {
    let built_in = path == Path::new("example") && !path.exists();
    if built_in { Dataset::example(options) } else { Dataset::load(path, options) }
}
