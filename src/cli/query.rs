//! `recommend`, `similar`, `explain` and `export`.

use std::io::{self, BufWriter, StdoutLock, Write};
use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum};
use recgraph::Result;
use recgraph::data::read_id_list;
use recgraph::gpu::{Gpu, GpuOptions};
use recgraph::run::{Catalogue, Query, Recommendation, Run, Which, spreadsheet_safe};
use serde::Serialize;

use super::output;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Table,
    Csv,
    /// A line for each list
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum Split {
    Test,
}

#[derive(Args)]
#[command(about = None, long_about = None)]
struct ListFlags {
    /// A run's folder
    run: PathBuf,
    /// The length of a list
    #[arg(short, long = "k", default_value_t = 10)]
    k: usize,
    /// How to print
    #[arg(long, default_value = "table")]
    format: Format,
    /// List only the items in this file, one id on each line
    #[arg(long, value_name = "FILE")]
    allow: Option<PathBuf>,
    /// Never list the items in this file
    #[arg(long, value_name = "FILE")]
    deny: Option<PathBuf>,
    /// List these new items instead, from their facts alone: an item table, or triples
    #[arg(long, value_name = "FILE")]
    new_items: Option<PathBuf>,
    #[command(flatten)]
    gpu: GpuOptions,
}

impl ListFlags {
    /// Opens the run, and has `list` print lists whose first column is `subject`.
    fn print(&self, subject: &'static str, list: impl FnOnce(&Run, Query, &mut Printer) -> Result<()>) -> Result<()> {
        let run = Run::open(&self.run)?;
        let new_items = self.new_items.as_ref().map(|path| run.new_items(path, &Gpu::open(&self.gpu)?)).transpose()?;
        new_items.iter().flat_map(|(_, notes)| notes).for_each(output::note);
        let new_items = new_items.as_ref().map(|(catalogue, _)| catalogue);

        let ids = new_items.map_or(run.items(), Catalogue::ids);
        let read = |path: &PathBuf| {
            let listed = read_id_list(path)?;
            let unknown: Vec<_> = listed.iter().filter(|id| ids.index(id).is_none()).collect();
            if let Some(first) = unknown.first() {
                output::note(format!(
                    "{}: ignored unknown items, such as `{first}`: {}",
                    path.display(),
                    unknown.len()
                ));
            }
            Ok(listed)
        };
        let (allow, deny) = (self.allow.as_ref().map(read).transpose()?, self.deny.as_ref().map(read).transpose()?);
        let query = Query { allow, deny: deny.unwrap_or_default(), new_items, ..Query::top(self.k) };

        let titles = !new_items.map_or(run.titles(), Catalogue::titles).is_empty();
        let mut printer =
            Printer { out: BufWriter::new(io::stdout().lock()), format: self.format, subject, titles, started: false };
        list(&run, query, &mut printer)?;
        printer.out.flush().map_err(output::failed)
    }
}

/// Prints lists as they come.
struct Printer {
    out: BufWriter<StdoutLock<'static>>,
    format: Format,
    subject: &'static str,
    titles: bool,
    started: bool,
}

impl Printer {
    fn list(&mut self, whose: &str, list: &[Recommendation]) -> Result<()> {
        let first = !std::mem::replace(&mut self.started, true);
        let (head, width) = ([self.subject, "rank", "item", "score", "title"], 4 + usize::from(self.titles));
        let ranked = (1usize..).zip(list);
        let write = || match self.format {
            Format::Table => {
                let rows = ranked.map(|(rank, r)| {
                    [whose.into(), rank.to_string(), r.item.into(), format!("{:.4}", r.score), r.title.into()]
                });
                let rows = [head.map(String::from)].into_iter().chain(rows).map(|row| row[..width].to_vec());
                writeln!(self.out, "{}{}", if first { "" } else { "\n" }, output::columns(rows))
            }
            Format::Csv => {
                let mut table = csv::Writer::from_writer(Vec::new());
                first.then(|| table.write_record(&head[..width])).transpose()?;
                for (rank, entry) in ranked {
                    let [whose, item, title] = [whose, entry.item, entry.title].map(spreadsheet_safe);
                    table.write_record(
                        &[&*whose, &rank.to_string(), &item, &entry.score.to_string(), &title][..width],
                    )?;
                }
                self.out.write_all(&table.into_inner().map_err(|error| error.into_error())?)
            }
            Format::Json => {
                #[derive(Serialize)]
                struct Entry<'a> {
                    rank: usize,
                    item: &'a str,
                    score: f32,
                    #[serde(skip_serializing_if = "Option::is_none")]
                    title: Option<&'a str>,
                }
                let entry = |(rank, r): (usize, &Recommendation<'_>)| {
                    serde_json::to_string(&Entry {
                        rank,
                        item: r.item,
                        score: r.score,
                        title: self.titles.then_some(r.title),
                    })
                };
                let items = ranked.map(entry).collect::<serde_json::Result<Vec<_>>>()?.join(",");
                writeln!(self.out, r#"{{"{}":{},"items":[{items}]}}"#, self.subject, serde_json::Value::from(whose))
            }
        };
        write().map_err(output::failed)
    }
}

#[derive(Args)]
#[command(group = ArgGroup::new("who").required(true))]
pub struct Recommend {
    /// A user's id; repeat it for more
    #[arg(long, value_name = "ID", group = "who", allow_hyphen_values = true)]
    user: Vec<String>,
    /// A file of users' ids, one on each line
    #[arg(long, value_name = "FILE", group = "who")]
    users: Option<PathBuf>,
    /// Someone new, by the items that they like
    #[arg(long, value_name = "ID,…", group = "who", allow_hyphen_values = true)]
    history: Vec<String>,
    /// Every user
    #[arg(long, group = "who")]
    all: bool,
    /// Also list what the user already has
    #[arg(long)]
    include_seen: bool,
    /// Give exactly the lists that were scored against this split
    #[arg(long, conflicts_with_all = ["history", "include_seen", "new_items"])]
    split: Option<Split>,
    #[command(flatten)]
    list: ListFlags,
}

impl Recommend {
    pub fn run(self) -> Result<()> {
        self.list.print("user", |run, query, printer| {
            let query = Query { include_seen: self.include_seen, test_split: self.split.is_some(), ..query };
            if !self.history.is_empty() {
                // An id may itself hold a comma.
                let parts = |ids: &str| if run.items().index(ids).is_some() { 1 } else { usize::MAX };
                let ids =
                    self.history.iter().flat_map(|ids| ids.splitn(parts(ids), ',')).filter(|id| !id.trim().is_empty());
                return printer.list("new", &run.recommend_for_history(&ids.collect::<Vec<_>>(), &query)?);
            }
            let users = self.users.as_deref().map_or(Ok(self.user.clone()), read_id_list)?;
            let which = if self.all { Which::All } else { Which::These(&users) };
            run.recommend_many(which, &query, &self.list.gpu, |user, list| printer.list(user, list))
        })
    }
}

#[derive(Args)]
pub struct Similar {
    /// The item's id
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    item: String,
    #[command(flatten)]
    list: ListFlags,
}

impl Similar {
    pub fn run(self) -> Result<()> {
        self.list.print("similar_to", |run, query, printer| printer.list(&self.item, &run.similar(&self.item, &query)?))
    }
}

#[derive(Args)]
pub struct Explain {
    /// A run's folder
    run: PathBuf,
    /// The user's id
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    user: String,
    /// The item's id
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    item: String,
    /// How many past items and facts to show
    #[arg(short, long = "k", default_value_t = 10)]
    k: usize,
    /// Print all of them, as JSON
    #[arg(long)]
    json: bool,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        let why = Run::open(&self.run)?.explain(&self.user, &self.item)?;
        if self.json {
            return output::event("explanation", &why);
        }
        let title = if why.title.is_empty() { String::new() } else { format!(" ({})", why.title) };
        output::text(format!("user {} scores item {}{title} at {:.4}\n", why.user, why.item, why.score))?;

        let (shown, rest) = why.contributions.split_at(self.k.min(why.contributions.len()));
        let row = |score: f32, item: String, title: &str| vec![format!("{score:+.4}"), item, title.into()];
        let mut rows: Vec<_> = shown.iter().map(|part| row(part.score, part.item.clone(), &part.title)).collect();
        if !rest.is_empty() {
            rows.push(row(rest.iter().map(|part| part.score).sum(), format!("{} others", rest.len()), ""));
        }
        rows.push(row(why.own, "the user's own vector".into(), ""));
        output::table(&["adds", "past item"], rows)?;

        if !why.facts.is_empty() {
            let rows = why.facts.iter().take(self.k).map(|fact| {
                let relation =
                    if fact.inverse { format!("is the {} of", fact.relation) } else { fact.relation.clone() };
                vec![format!("{:.3}", fact.attention), relation, fact.entity.clone(), fact.shared_with.to_string()]
            });
            output::line("")?;
            output::table(&["attention", "fact", "", "past items that share it"], rows)?;
        }
        Ok(())
    }
}

#[derive(Args)]
pub struct Export {
    /// A run's folder
    run: PathBuf,
    /// The folder to write
    #[arg(long, value_name = "FOLDER")]
    out: PathBuf,
    /// Replace an earlier export
    #[arg(long)]
    overwrite: bool,
}

impl Export {
    pub fn run(self) -> Result<()> {
        Run::open(&self.run)?.export(&self.out, self.overwrite)?;
        output::note(format!("wrote users.npy, items.npy, their ids and the test pairs in {}", self.out.display()));
        Ok(())
    }
}
