//! `inspect` and `settings`.

use std::path::PathBuf;

use clap::Args;
use recgraph::Result;
use recgraph::data::DataOptions;
use recgraph::models::DataShape;
use recgraph::train::{Config, scorers};

use super::options::{DATA_HELP, load};
use super::output;
use super::progress::describe;

#[derive(Args)]
pub struct Inspect {
    #[arg(help = DATA_HELP)]
    data: PathBuf,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    options: DataOptions,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let data = load(&self.data, &self.options)?;
        let (counts, with_facts) = (data.counts(), data.items_with_facts());
        data.notes.iter().for_each(|note| output::note(note.spell(recgraph::Spelling::Flags)));
        if self.json {
            let mut fields = serde_json::json!(counts);
            fields["items_with_facts"] = with_facts.into();
            fields["files"] = serde_json::json!(data.files);
            return output::event("data", &fields);
        }
        data.files.iter().try_for_each(|file| output::text(format!("{}\n", file.to_string().trim_end())))?;
        output::line(describe(&counts))?;
        let shape = DataShape::of(&data);
        if counts.triples > 0 {
            let (entities, relations) = (data.knowledge.entities.len(), data.knowledge.relations.len());
            let share = 100.0 * shape.coverage;
            output::line(format!(
                "the graph covers {with_facts} items ({share:.1}%), with {entities} entities and {relations} relations"
            ))?;
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Settings {
    /// The model [default: all]
    model: Option<String>,
}

impl Settings {
    pub fn run(self) -> Result<()> {
        // This gives an unknown name the usual message.
        Config::from_table(self.model.iter().map(|name| ("model".into(), name.as_str().into())).collect())?;
        let is_wanted = |name: &str| self.model.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(name));
        scorers().filter(|(name, _)| is_wanted(name)).try_for_each(|(name, paper)| {
            let rows =
                paper.iter().map(|(setting, value)| vec![setting.key.into(), value.to_string(), setting.help.into()]);
            output::table(&[name, "paper", ""], rows)?;
            output::line("")
        })
    }
}
