//! The flags that say what to train, shared by `train`, `tune` and `bench`.

use std::path::{Path, PathBuf};

use clap::Args;
use recgraph::data::{DataOptions, Dataset, SplitBy};
use recgraph::run::Existing;
use recgraph::train::{Config, Preset};
use recgraph::{Error, Result};
use serde::Serialize;

pub const DATA_HELP: &str = "A file of interactions, a folder, or `example` for the built-in catalogue";

#[derive(Args, Serialize)]
#[command(next_help_heading = "Model", about = None, long_about = None)]
pub struct ConfigFlags {
    /// kgcl, cgcl, lightgcn, sgl or xsimgcl [default: the one that measured best on such data]
    #[arg(long)]
    pub model: Option<String>,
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

    /// The share of each user's training pairs to validate on [default: the supplied split, or 0.1]
    #[arg(long, value_name = "FRACTION", help_heading = "Split", allow_negative_numbers = true)]
    validation: Option<f64>,
    /// Pool a supplied split, and split it afresh
    #[arg(long, help_heading = "Split")]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    resplit: bool,
    /// How to split [default: by time, if there are timestamps]
    #[arg(long, help_heading = "Split")]
    split_by: Option<SplitBy>,

    #[command(flatten)]
    #[serde(skip)]
    data: DataOptions,
}

/// The keys that are set in some flags.
fn keys(flags: &impl Serialize) -> Result<toml::Table> {
    let mut table = toml::Table::try_from(flags).map_err(|error| Error::setting(error.to_string()))?;
    table.retain(|key, value| key != "no_kg" || value.as_bool() == Some(true));
    Ok(table)
}

impl ConfigFlags {
    /// The config file, overridden by the flags, overridden by `--set`.
    pub fn config(&self) -> Result<Config> {
        self.over(self.config.as_deref().map_or(Ok(toml::Table::new()), Config::read_table)?)
    }

    /// What the flags say, without the config file.
    pub fn flags_alone(&self) -> Result<Config> {
        self.over(toml::Table::new())
    }

    fn over(&self, mut table: toml::Table) -> Result<Config> {
        Config::overlay(&mut table, keys(self)?, keys(&self.data)?);
        for pair in &self.set {
            let (key, text) =
                pair.split_once('=').ok_or_else(|| Error::setting(format!("--set takes KEY=VALUE, not `{pair}`")))?;
            let text = text.trim();
            let value = text.parse().ok().or(text.parse().ok().map(toml::Value::Float));
            table.insert(key.trim().into(), value.unwrap_or(text.into()));
        }
        Config::from_table(table)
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
