//! Showing a training as it goes: a bar on a terminal, and otherwise a line every few seconds.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use recgraph::Result;
use recgraph::data::Counts;
use recgraph::run::{Event, Outcome};
use recgraph::train::{Epoch, Status};

use super::output;

/// The time between lines in a log.
const LINE_EVERY: Duration = Duration::from_secs(5);
/// The steps of a full bar.
const BAR_LENGTH: u64 = 1000;

pub struct Display {
    json: bool,
    /// The bar, on a terminal. It disappears when dropped.
    bar: Option<ProgressBar>,
    last_line: Instant,
    /// The last epoch's loss and validation score.
    figures: String,
}

impl Display {
    pub fn new(json: bool) -> Display {
        let bar = std::io::stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template("[{bar:20}] {elapsed} {wide_msg}").expect("the template is valid");
            let bar = ProgressBar::new(BAR_LENGTH).with_style(style.progress_chars("=> "));
            // The clock runs on while a driver compiles shaders.
            bar.enable_steady_tick(Duration::from_millis(250));
            bar
        });
        Display { json, bar, last_line: Instant::now(), figures: String::new() }
    }

    /// Prints something without tearing the bar.
    pub fn above<T>(&self, print: impl FnOnce() -> T) -> T {
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    /// Shows any event but the result, which the caller prints once the bar has gone.
    pub fn show(&mut self, event: &Event) -> Result<()> {
        match event {
            Event::Status(status) => self.status(status),
            Event::Note { message } | Event::Info { message } => self.above(|| output::message(message)),
            Event::Data(counts) if !self.json => self.above(|| output::note(describe(counts))),
            Event::Epoch(epoch) | Event::Refit { epoch, .. } => self.figures = figures(epoch),
            _ => {}
        }
        let is_result = matches!(event, Event::Data(_) | Event::Epoch(_) | Event::Refit { .. });
        if self.json && is_result { self.above(|| output::json(event)) } else { Ok(()) }
    }

    fn status(&mut self, status: &Status) {
        let figures = if status.task.contains("epoch") { self.figures.as_str() } else { "" };
        if let Some(bar) = &self.bar {
            bar.set_position((status.done * BAR_LENGTH as f64) as u64);
            bar.set_message(format!("{status}{figures}"));
        } else if self.last_line.elapsed() >= LINE_EVERY {
            output::note(format!("{status}{figures}"));
            self.last_line = Instant::now();
        }
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn figures(Epoch { loss, validation, .. }: &Epoch) -> String {
    let score = validation.as_ref().and_then(|metrics| metrics.0.first());
    let score = score.map_or_default(|(name, value)| format!(", validation {name} {value:.4}"));
    format!("; loss {loss:.4}{score}")
}

/// The data's size, in words.
pub fn describe(&Counts { users, items, train, validation, test, triples }: &Counts) -> String {
    format!(
        "{users} users, {items} items, {triples} triples; pairs: {train} train, {validation} validation, {test} test"
    )
}

pub fn print_outcome(outcome: &Outcome, json: bool) -> Result<()> {
    if json {
        return output::json(&Event::Result(outcome.clone()));
    }
    let split = outcome.describe_split().map(|split| format!("tested on {split}"));
    let epoch = (outcome.best_epoch > 0).then(|| format!("best epoch {}", outcome.best_epoch));
    output::text(split.into_iter().chain(epoch).collect::<Vec<_>>().join("; "))?;
    for table in outcome.tables() {
        output::line("")?;
        output::table(&[&[table.users.as_str()], &table.columns[..]].concat(), table.rows)?;
    }
    Ok(())
}
