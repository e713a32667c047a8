//! `report.html`: one page with no scripts and nothing to fetch.

mod charts;

use super::text::html;
use super::{Query, Run, ServedOn, Summary};
use crate::Result;
use crate::train::Epoch;

/// Users whose lists are shown, items in each, and suspect items.
const SAMPLE_USERS: usize = 4;
const SAMPLE_ITEMS: usize = 5;
const SUSPECTS: usize = 10;
/// With fewer facts than this, consistency says little about them.
const SEVERAL_FACTS: usize = 3;

/// A table of plain text. Every cell is escaped here.
fn table<const COLUMNS: usize>(head: [&str; COLUMNS], rows: impl IntoIterator<Item = [String; COLUMNS]>) -> String {
    let row = |tag: &str, cells: [&str; COLUMNS]| {
        format!("<tr>{}</tr>\n", cells.map(|cell| format!("<{tag}>{}</{tag}>", html(cell))).concat())
    };
    let body: String = rows.into_iter().map(|cells| row("td", cells.each_ref().map(String::as_str))).collect();
    format!("<table>{}{body}</table>", row("th", head))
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
        let title = html(&format!("recgraph: {}", config.model.as_deref().unwrap_or_default()));
        let graph =
            if *uses_graph { format!("{} triples", counts.triples) } else { "No knowledge graph was used".into() };
        let data = format!(
            "{} users and {} items; {} training, {} validation and {} test pairs. {graph}.",
            counts.users, counts.items, counts.train, counts.validation, counts.test
        );
        let parts = [self.headline(), self.curves(), self.breakdown(), self.samples()?, self.suspects(), self.method()]
            .concat();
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
        let metrics = outcome.test.0.iter().zip(&outcome.popularity.0).take(2);
        let mut tiles: String = metrics
            .map(|((name, ours), (_, base))| {
                tile(&format!("Test {name}"), format!("{ours:.4}"), format!("popularity: {base:.4}"))
            })
            .collect();
        if !outcome.test.0.is_empty() {
            let [ours, base] = analysis.coverage.map(|share| format!("{:.1}%", 100.0 * share));
            tiles += &tile("Catalogue coverage", ours, format!("popularity: {base}"));
        }
        let seconds: f64 = history.0.iter().map(|epoch| epoch.train_s).sum();
        tiles +=
            &tile("Best epoch", outcome.best_epoch.to_string(), format!("of {}, in {seconds:.1} s", history.0.len()));
        format!(r#"<div class="tiles">{tiles}</div>"#)
    }

    fn curves(&self) -> String {
        let Summary { history, outcome, .. } = &self.summary;
        let losses: Vec<_> = history.0.iter().map(|epoch| epoch.loss).collect();
        let scores: Vec<_> = history.0.iter().filter_map(Epoch::score).collect();
        let loss = section(
            "Training loss",
            "The dot marks the epoch that was kept.",
            &charts::curve("Loss", &losses, outcome.best_epoch),
        );
        side_by_side(&[
            loss,
            match outcome.validation.as_ref().and_then(|metrics| metrics.0.first()) {
                Some((name, _)) => {
                    let chart = charts::curve("Validation recall", &scores, outcome.best_epoch);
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
        let users = self.users().len();
        let rows = (0..users).step_by(users.div_ceil(SAMPLE_USERS)).map(|user| {
            let (id, has) = (self.users().name(user as u32), self.split.train.of(user as u32));
            let has: Vec<_> =
                has.iter().step_by(has.len().div_ceil(SAMPLE_ITEMS).max(1)).map(|&item| self.label(item)).collect();
            let list = self.recommend(id, &Query::top(SAMPLE_ITEMS))?;
            let list: Vec<_> =
                list.iter().map(|entry| if entry.title.is_empty() { entry.item } else { entry.title }).collect();
            Ok([id.into(), has.join("\n"), list.join("\n")])
        });
        let body = table(["User", "Some of what they have", "Recommended"], rows.collect::<Result<Vec<_>>>()?);
        Ok(section("Sample recommendations", "Users spread evenly over the data.", &body))
    }

    fn suspects(&self) -> String {
        let (facts, consistency) = (&self.served.facts, &self.served.consistency);
        let mut items: Vec<_> = (0..facts.len()).filter(|&item| facts[item].len() >= SEVERAL_FACTS).collect();
        items.sort_by(|&a, &b| consistency[a].total_cmp(&consistency[b]));
        let rows = items.iter().take(SUSPECTS).map(|&item| {
            let facts = self.attended(item as u32, &[]);
            let facts: Vec<_> =
                facts.iter().take(6).map(|fact| format!("{}: {}", fact.relation, fact.entity)).collect();
            [self.label(item as u32).into(), format!("{:.3}", consistency[item]), facts.join(" · ")]
        });
        let about =
            "Their vectors change most when half of their facts are dropped, which can point to wrong or noisy facts.";
        let body = table(["Item", "Consistency", "Facts, most attended first"], rows);
        if items.is_empty() { String::new() } else { section("Least consistent items", about, &body) }
    }

    fn method(&self) -> String {
        let Summary { config, outcome, adapter, kernels, fingerprint, version, served_on, .. } = &self.summary;
        let metrics = outcome.test.0.iter().zip(&outcome.popularity.0);
        let metrics =
            metrics.map(|((name, ours), (_, base))| [name.clone(), format!("{ours:.4}"), format!("{base:.4}")]);
        let settings: Vec<_> = config.settings.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let served = match served_on {
            ServedOn::Train => "the training pairs",
            ServedOn::TrainAndValidation => "the training and validation pairs",
            ServedOn::All => "every pair, after the test",
        };
        let rows = [
            ("Settings", settings.join("  ")),
            ("Seed", config.seed.to_string()),
            ("Served model", format!("trained on {served}")),
            ("Adapter", adapter.to_string()),
            ("Kernels", kernels.clone()),
            ("Data", format!("fingerprint {fingerprint}")),
            ("Version", format!("recgraph {version}")),
        ];
        side_by_side(&[
            section(
                "Test metrics",
                "All items are ranked, except those the user has.",
                &table(["Metric", "This model", "Popularity"], metrics),
            ),
            section(
                "Method",
                "settings.toml repeats this run.",
                &table(["What", "Value"], rows.map(|(name, value)| [name.into(), value])),
            ),
        ])
    }
}
