//! `recommend`, `similar`, `explain` and `export`.

use std::path::{Path, PathBuf};

use clap::{ArgGroup, Args, ValueEnum};
use recgraph::data::{Ids, read_id_list};
use recgraph::gpu::GpuOptions;
use recgraph::query::{self, Catalogue, List, Person, Query, Which};
use recgraph::run::{ListSource, Run};
use recgraph::{Error, Result};

use super::output;
use super::printer::{Columns, Format, Printer};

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
    /// List only items with this attribute, such as genres=Comedy, brand!=Acme or price<20; repeat it for more
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<String>,
    /// List only these items: ids parted by commas, a file with one on each line, or - for standard input
    #[arg(long, value_name = "IDS|FILE", allow_hyphen_values = true)]
    allow: Option<String>,
    /// Never list these items, given in the same ways
    #[arg(long, value_name = "IDS|FILE", allow_hyphen_values = true)]
    deny: Option<String>,
    /// From 0 to 1: how much score to give up for items that are unlike each other
    #[arg(long, default_value_t = 0.0, allow_negative_numbers = true)]
    diversity: f32,
    /// List these new items instead, from their facts alone: an item table, or triples
    #[arg(long, value_name = "FILE")]
    new_items: Option<PathBuf>,
    #[command(flatten)]
    gpu: GpuOptions,
}

/// The ids in a file or on the command line. Text that looks like a path and names no item is taken for a file.
fn id_list(given: &str, ids: &Ids) -> Result<Vec<String>> {
    let (inline, path) = (query::split_ids(given, ids), Path::new(given));
    let names_item = inline.iter().any(|id| ids.index(id).is_some());
    let looks_like_path = path.extension().is_some() || path.components().count() > 1;
    if given == "-" || path.exists() || (looks_like_path && !names_item) { read_id_list(path) } else { Ok(inline) }
}

impl ListFlags {
    /// Refuses to read standard input for two of `allow`, `deny` and `users`.
    fn check_input(&self, users: Option<&str>) -> Result<()> {
        let readers = [self.allow.as_deref(), self.deny.as_deref(), users].into_iter().filter(|&it| it == Some("-"));
        if readers.count() > 1 { Err(Error::setting("only one list can come from standard input")) } else { Ok(()) }
    }

    /// Opens the run, and has `list` print lists whose first column is `subject`.
    fn print(
        &self,
        subject: &'static str,
        source: bool,
        list: impl FnOnce(&Run, Query, &mut Printer) -> Result<()>,
    ) -> Result<()> {
        self.check_input(None)?;
        let run = Run::open(&self.run)?;
        let new_items = self.new_items.as_ref().map(|path| run.new_items(path, &self.gpu)).transpose()?;
        new_items.iter().flat_map(|(_, notes)| notes).for_each(output::message);
        let new_items = new_items.as_ref().map(|(catalogue, _)| catalogue);

        let ids = new_items.map_or(run.items(), Catalogue::ids);
        let [allow, deny] =
            [&self.allow, &self.deny].map(|given| given.as_deref().map(|it| id_list(it, ids)).transpose());
        let query = Query {
            allow: allow?,
            deny: deny?.unwrap_or_default(),
            conditions: self.conditions.clone(),
            diversity: self.diversity,
            new_items,
            ..Query::top(self.k)
        };
        query.notes(&run).iter().for_each(output::message);

        let titles = !new_items.map_or(run.titles(), Catalogue::titles).is_empty();
        let mut printer = Printer::new(self.format, Columns { subject, titles, source })?;
        let listed = list(&run, query, &mut printer);
        printer.finish().and(listed)
    }
}

#[derive(Args)]
#[command(group = ArgGroup::new("who").required(true).multiple(true))]
pub struct Recommend {
    /// A user's id; repeat it for more
    #[arg(long, value_name = "ID", group = "who", allow_hyphen_values = true)]
    user: Vec<String>,
    /// A file of users' ids, one on each line, or - for standard input
    #[arg(long, value_name = "FILE", group = "who", conflicts_with_all = ["user", "history", "all"])]
    users: Option<PathBuf>,
    /// The items that someone new likes or, with --user, those that the user has just clicked
    #[arg(long, value_name = "ID,…", group = "who", allow_hyphen_values = true)]
    history: Vec<String>,
    /// Every user
    #[arg(long, group = "who", conflicts_with_all = ["user", "history"])]
    all: bool,
    /// Give someone unknown the recently popular list, and add a column that says where each list came from
    #[arg(long)]
    fallback: bool,
    /// Also list what the user already has
    #[arg(long)]
    include_seen: bool,
    /// Give exactly the lists that were scored against this split
    #[arg(long, conflicts_with_all = ["history", "include_seen", "new_items"])]
    split: Option<Split>,
    #[command(flatten)]
    list: ListFlags,
}

fn history(given: &[String], run: &Run) -> Vec<String> {
    given.iter().flat_map(|ids| query::split_ids(ids, run.items())).collect()
}

impl Recommend {
    pub fn run(self) -> Result<()> {
        self.list.check_input(self.users.as_deref().and_then(Path::to_str))?;
        self.list.print("user", self.fallback, |run, query, printer| {
            let (include_seen, fallback, test_split) = (self.include_seen, self.fallback, self.split.is_some());
            let query = Query { include_seen, fallback, test_split, ..query };
            let mut popular = 0;
            let mut print = |whose: &str, list: &List| {
                popular += usize::from(list.source == ListSource::Popular);
                query::skipped_note(&list.skipped).iter().for_each(output::message);
                printer.list(whose, Some(list.source), &list.items)
            };
            let listed = if self.history.is_empty() {
                let users = self.users.as_deref().map_or(Ok(self.user.clone()), read_id_list)?;
                run.recommend_many(if self.all { Which::All } else { Which::These(&users) }, &query, print)
            } else if self.user.len() > 1 {
                Err(Error::setting("a history goes with one user at most"))
            } else {
                let person =
                    Person { user: self.user.first().map(String::as_str), history: &history(&self.history, run) };
                print(person.user.unwrap_or("new"), &run.list(&person, &query)?)
            };
            if popular > 0 {
                output::note(format!("people with no usable history, who got the popular list: {popular}"));
            }
            listed
        })
    }
}

#[derive(Args)]
#[command(group = ArgGroup::new("which").required(true))]
pub struct Similar {
    /// The item's id
    #[arg(long, value_name = "ID", group = "which", allow_hyphen_values = true)]
    item: Option<String>,
    /// Every item
    #[arg(long, group = "which")]
    all: bool,
    #[command(flatten)]
    list: ListFlags,
}

impl Similar {
    pub fn run(self) -> Result<()> {
        self.list.print("similar_to", false, |run, query, printer| match &self.item {
            Some(item) => printer.list(item, None, &run.similar(item, &query)?),
            None => run.similar_all(&query, |item, list| printer.list(item, None, list)),
        })
    }
}

#[derive(Args)]
#[command(group = ArgGroup::new("who").required(true).multiple(true))]
pub struct Explain {
    /// A run's folder
    run: PathBuf,
    /// The user's id
    #[arg(long, value_name = "ID", group = "who", allow_hyphen_values = true)]
    user: Option<String>,
    /// The items that someone new likes or, with --user, those that the user has just clicked
    #[arg(long, value_name = "ID,…", group = "who", allow_hyphen_values = true)]
    history: Vec<String>,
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
        let run = Run::open(&self.run)?;
        let person = Person { user: self.user.as_deref(), history: &history(&self.history, &run) };
        let why = run.explain_for(&person, &self.item)?;
        query::skipped_note(&why.skipped).iter().for_each(output::message);
        if self.json {
            return output::event("explanation", &why);
        }
        let who = self.user.as_ref().map_or("this history".into(), |_| format!("user {}", why.user));
        let title = if why.title.is_empty() { String::new() } else { format!(" ({})", why.title) };
        let rank = why.rank.map_or("but their list hides it".into(), |rank| format!("which is rank {rank}"));
        output::text(format!("{who} scores item {}{title} at {:.4}, {rank}\n", why.item, why.score))?;

        let (shown, rest) = why.contributions.split_at(self.k.min(why.contributions.len()));
        let row = |score: f32, item: String, title: &str| vec![format!("{score:+.4}"), item, title.into()];
        let mut rows: Vec<_> = shown.iter().map(|part| row(part.score, part.item.clone(), &part.title)).collect();
        if !rest.is_empty() {
            rows.push(row(rest.iter().map(|part| part.score).sum(), format!("{} others", rest.len()), ""));
        }
        let own = if run.summary.paths.is_some() { "no past item" } else { "the user's own vector" };
        rows.extend((why.own != 0.0).then(|| row(why.own, own.into(), "")));
        output::table(&["adds", "past item"], rows)?;

        if why.kinds.len() > 1 {
            output::line("")?;
            output::table(&["adds", "kind of term"], why.kinds.iter().map(|it| row(it.score, it.kind.into(), "")))?;
        }
        if !why.facts.is_empty() {
            let has_paths = run.summary.paths.is_some();
            let rows = why.facts.iter().take(self.k).map(|fact| {
                let weight = if has_paths { format!("{:+.4}", fact.score) } else { format!("{:.3}", fact.attention) };
                let relation =
                    if fact.inverse { format!("is the {} of", fact.relation) } else { fact.relation.clone() };
                vec![weight, relation, fact.entity.clone(), fact.shared_with.to_string()]
            });
            output::line("")?;
            output::table(
                &[if has_paths { "adds" } else { "attention" }, "fact", "", "past items that share it"],
                rows,
            )?;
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
    /// Export the model that was tested, with its test pairs, in place of the one that is served
    #[arg(long)]
    split: Option<Split>,
    /// Replace an earlier export
    #[arg(long)]
    overwrite: bool,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let options = query::Export { test_split: self.split.is_some(), overwrite: self.overwrite };
        let notes = Run::open(&self.run)?.export(&self.out, options)?;
        let what = if options.test_split { "the evaluated model and its test pairs" } else { "the served model" };
        output::note(format!("wrote {what} in {}", self.out.display()));
        notes.iter().for_each(output::message);
        Ok(())
    }
}
