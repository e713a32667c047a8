//! `report.html`: one page with no scripts and nothing to fetch.

use super::charts;
use crate::Result;
use crate::data::Stage;
use crate::query::{Query, html};
use crate::run::{Run, Summary};
use crate::train::Epoch;

/// Users whose lists are shown, items in each, and suspect items.
const SAMPLE_USERS: usize = 4;
const SAMPLE_ITEMS: usize = 5;
const SUSPECTS: usize = 10;
/// With fewer facts than this, consistency says little about them.
const SEVERAL_FACTS: usize = 3;

/// A table of plain text. Every cell is escaped here.
fn table<Row: AsRef<[String]>>(head: &[&str], rows: impl IntoIterator<Item = Row>) -> String {
    let head: String = head.iter().map(|cell| format!("<th>{}</th>", html(cell))).collect();
    let row = |row: Row| row.as_ref().iter().map(|cell| format!("<td>{}</td>", html(cell))).collect::<String>();
    let body: String = rows.into_iter().map(|cells| format!("<tr>{}</tr>\n", row(cells))).collect();
    format!("<table><tr>{head}</tr>\n{body}</table>")
}

fn section(title: &str, about: &str, body: &str) -> String {
    format!("<section><h2>{}</h2><p>{}</p>{body}</section>\n", html(title), html(about))
}

fn side_by_side(sections: &[String]) -> String {
    format!(r#"<div class="grid">{}</div>"#, sections.concat())
}

impl Run {
    /// The run's report, as a self-contained HTML page.
    pub fn report(&self) -> Result<String> {
        let Summary { config, counts, uses_graph, .. } = &self.summary;
        let title = html(&format!("recgraph: {}", config.name()));
        let graph =
            if *uses_graph { format!("{} triples", counts.triples) } else { "No knowledge graph was used".into() };
        let data = format!(
            "{} users and {} items; {} training, {} validation and {} test pairs. {graph}.",
            counts.users, counts.items, counts.train, counts.validation, counts.test
        );
        let split = self.summary.outcome.describe_split().map_or_default(|split| format!(" The test is on {split}."));
        let data = html(&(data + &split));
        let notes = self.summary.notes.iter().cloned().chain(self.summary.staleness());
        let notes: String = notes.map(|note| format!(r#"<p class="note">Note: {}.</p>"#, html(&note))).collect();
        let (samples, results) = (self.samples()?, self.results());
        let parts = [
            notes,
            self.headline(),
            self.terms(),
            self.curves(),
            self.breakdown(),
            results,
            samples,
            self.suspects(),
            self.method(),
        ];
        let parts = parts.concat();
        Ok(format!(
            "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\
             <title>{title}</title><style>\n{}</style></head>\n<body><h1>{title}</h1><p>{data}</p>\n{parts}</body></html>\n",
            include_str!("style.css")
        ))
    }

    fn headline(&self) -> String {
        let Summary { outcome, analysis, history, .. } = &self.summary;
        let tile = |name: &str, value: String, beside: String| {
            format!(r#"<div class="tile">{}<b>{value}</b>{beside}</div>"#, html(name))
        };
        let beside = |name: &str| {
            let interval = outcome.interval.get(name).map(|half| format!("± {half:.4}; "));
            let trending =
                outcome.trending.as_ref().and_then(|it| it.get(name)).map(|it| format!(", trending {it:.4}"));
            let popularity = outcome.popularity.get(name).unwrap_or(0.0);
            format!("{}popularity {popularity:.4}{}", interval.unwrap_or_default(), trending.unwrap_or_default())
        };
        let metrics = outcome.test.0.iter().take(2);
        let mut tiles: String =
            metrics.map(|(name, ours)| tile(&format!("Test {name}"), format!("{ours:.4}"), beside(name))).collect();
        if !outcome.test.0.is_empty() {
            let [ours, base] = analysis.coverage.map(|share| format!("{:.1}%", 100.0 * share));
            tiles += &tile("Catalogue coverage", ours, format!("popularity {base}"));
        }
        if !history.0.is_empty() {
            let seconds: f64 = history.0.iter().map(|epoch| epoch.train_s).sum();
            let beside = format!("of {}, in {seconds:.1} s", history.0.len());
            tiles += &tile("Best epoch", outcome.best_epoch.to_string(), beside);
        }
        format!(r#"<div class="tiles">{tiles}</div>"#)
    }

    /// What each kind of term and each relation contributes to paths.
    fn terms(&self) -> String {
        let all = self.summary.paths.iter().flat_map(|paths| &paths.contributions);
        let (relations, kinds): (Vec<_>, Vec<_>) = all.partition(|part| part.relation.is_some());
        let graph = &self.names.graph;
        let row = |part: &crate::paths::Contribution| {
            let relation =
                part.relation.filter(|&it| (it as usize) < graph.relations.len()).map(|it| graph.relations.name(it));
            let evidence =
                part.evidence.and_then(|kind| self.names.kinds.get(kind)).map(|kind| format!("events: {kind}"));
            let name = relation.map(String::from).or(evidence).unwrap_or_else(|| part.kind.clone());
            [name, format!("{:.0}%", 100.0 * part.share), format!("{:+.4}", part.gain)]
        };
        let about = "Its share of the score, and the validation recall that is lost without it. Rows can overlap.";
        let part = |(title, head, parts): (&str, &str, Vec<_>)| {
            let body = table(&[head, "Share", "Recall added"], parts.iter().copied().map(row));
            if parts.is_empty() { String::new() } else { section(title, about, &body) }
        };
        side_by_side(
            &[
                ("What each kind of term contributes", "Term", kinds),
                ("What each relation contributes", "Relation", relations),
            ]
            .map(part),
        )
    }

    /// The test metrics beside the baselines, for users with and without a history.
    fn results(&self) -> String {
        let parts = self.summary.outcome.tables().into_iter().map(|part| {
            let head: Vec<_> = ["Metric"].into_iter().chain(part.columns).collect();
            let about = "All items are ranked, except those that the user has. The ± is a 95% confidence interval.";
            section(&format!("Test: {}", part.users), about, &table(&head, part.rows))
        });
        side_by_side(&parts.collect::<Vec<_>>())
    }

    fn curves(&self) -> String {
        let Summary { history, outcome, .. } = &self.summary;
        let Some(first) = history.0.first() else { return String::new() };
        let scores: Vec<_> = history.0.iter().filter_map(Epoch::score).collect();
        let total = ("total", history.0.iter().map(|epoch| epoch.loss).collect());
        let terms = first.losses.0.iter().filter(|_| first.losses.0.len() > 1);
        let terms =
            terms.map(|(name, _)| (name.as_str(), history.0.iter().filter_map(|it| it.losses.get(name)).collect()));
        let losses: Vec<_> = [total].into_iter().chain(terms).collect();
        let loss = section(
            "Training loss",
            "The dot marks the epoch that was kept.",
            &charts::curves("Loss", &losses, outcome.best_epoch),
        );
        side_by_side(&[
            loss,
            match outcome.validation.as_ref().and_then(|metrics| metrics.0.first()) {
                Some((name, _)) => {
                    let chart = charts::curves("Validation recall", &[("recall", scores)], outcome.best_epoch);
                    section(&format!("Validation {name}"), "This alone chose the epoch.", &chart)
                }
                None => section("Validation", "There was no validation split, so the last epoch was kept.", ""),
            },
        ])
    }

    fn breakdown(&self) -> String {
        let Summary { outcome, analysis, .. } = &self.summary;
        let Some((recall, _)) = outcome.test.0.first() else { return section("Test", "There were no test pairs.", "") };
        let users = charts::bars("Recall by user activity", "items the user already has", &analysis.by_activity);
        let items = charts::bars("Recall by item popularity", "users the item already has", &analysis.by_popularity);
        side_by_side(&[
            section(
                "Recall by user activity",
                &format!("Test {recall}, in groups of about equally many users."),
                &users,
            ),
            section("Recall by item popularity", "Test pairs found, in groups of about equally many pairs.", &items),
        ])
    }

    fn label(&self, item: u32) -> &str {
        Some(self.title(item)).filter(|title| !title.is_empty()).unwrap_or(self.items().name(item))
    }

    fn samples(&self) -> Result<String> {
        let likes = &self.served.log.likes.pairs;
        let users: Vec<_> = (0..likes.users() as u32).filter(|&user| !likes.of(user).is_empty()).collect();
        let rows = users.iter().step_by(users.len().div_ceil(SAMPLE_USERS).max(1)).map(|&user| {
            let (id, has) = (self.users().name(user), likes.of(user));
            let has: Vec<_> =
                has.iter().step_by(has.len().div_ceil(SAMPLE_ITEMS).max(1)).map(|&item| self.label(item)).collect();
            let list = self.recommend(id, &Query::top(SAMPLE_ITEMS))?;
            let list: Vec<_> =
                list.iter().map(|entry| if entry.title.is_empty() { entry.item } else { entry.title }).collect();
            Ok([id.into(), has.join("\n"), list.join("\n")])
        });
        let body = table(&["User", "Some of what they have", "Recommended"], rows.collect::<Result<Vec<_>>>()?);
        Ok(section("Sample recommendations", "Users spread evenly over the data.", &body))
    }

    fn suspects(&self) -> String {
        let (facts, consistency) = (&self.attention.facts, &self.attention.consistency);
        let mut items: Vec<_> = (0..facts.len()).filter(|&item| facts[item].len() >= SEVERAL_FACTS).collect();
        items.sort_by(|&a, &b| consistency[a].total_cmp(&consistency[b]));
        let rows = items.iter().take(SUSPECTS).map(|&item| {
            let facts = self.facts_used(item as u32, &[], &[]);
            let facts: Vec<_> =
                facts.iter().take(6).map(|fact| format!("{}: {}", fact.relation, fact.entity)).collect();
            [self.label(item as u32).into(), format!("{:.3}", consistency[item]), facts.join(" · ")]
        });
        let about =
            "Their vectors change most when half of their facts are dropped, which can point to wrong or noisy facts.";
        let body = table(&["Item", "Consistency", "Facts, most attended first"], rows);
        if items.is_empty() { String::new() } else { section("Least consistent items", about, &body) }
    }

    fn method(&self) -> String {
        let Summary { config, adapter, kernels, fingerprint, version, served_on, .. } = &self.summary;
        let settings: Vec<_> = config.settings.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let served = match served_on {
            Stage::Train => "the training pairs",
            Stage::TrainAndValidation => "the training and validation pairs",
            Stage::All => "every pair, after the test",
        };
        let rows = [
            ("Settings", settings.join("  ")),
            ("Seed", config.seed.to_string()),
            ("Served model", format!("trained on {served}")),
            ("Adapter", adapter.as_ref().map_or("none: paths run on the host".into(), |it| format!("{it}: {kernels}"))),
            ("Data", format!("fingerprint {fingerprint}")),
            ("Version", format!("recgraph {version}")),
        ];
        let rows = rows.map(|(name, value)| [name.into(), value]);
        section("Method", "settings.toml repeats this run.", &table(&["What", "Value"], rows))
    }
}
