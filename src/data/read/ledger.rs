//! Numbering the ids of pairs on a second thread, while the first parses. Each takes about half of a load's time.

use std::sync::mpsc::{SyncSender, sync_channel};

use super::columns::quoted;
use super::numbers::is_missing;
use super::placeholders::without_fractions;
use crate::data::table::{LIST_SEPARATOR, Row};
use crate::data::{Ids, limits};
use crate::{Error, Result};

/// Pairs handed over at a time.
const BATCH: usize = 1 << 13;

/// More units than anyone buys.
pub(super) const EVERY_UNIT: f32 = 1e30;
/// How many different titles are counted for one item.
const MOST_TITLES: usize = 16;

/// What a row says about its pair. Where columns disagree, the later of these wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Act {
    Like,
    /// Its order was refunded or cancelled.
    Void,
    /// Units that were bought before came back.
    Return,
    Unrated,
    Low,
    NotPositive,
    /// The pair did not happen; only its ids are noted.
    Absent,
    /// An event of another kind than the goal.
    Evidence,
}

/// What one row says, and when.
#[derive(Clone, Copy)]
pub(super) struct Deed {
    /// −∞ if unknown.
    pub time: f64,
    pub units: f32,
    /// Part of a hash of the order's id, which is enough to tell one pair's orders apart. 0 if there is none.
    pub order: u16,
    /// The kind of event, if the table has kinds.
    pub kind: u8,
    pub act: Act,
}

impl Deed {
    pub const LIKE: Deed = Deed { time: f64::NEG_INFINITY, units: 1.0, order: 0, kind: 0, act: Act::Like };
}

/// One row.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub user: u32,
    pub item: u32,
    pub deed: Deed,
}

/// The ids of all files, numbered as they appeared.
#[derive(Default)]
pub(super) struct Ledger {
    pub users: Ids,
    pub items: Ids,
    /// For each item, the titles on its rows and how many rows have each.
    titles: Vec<Vec<(String, usize)>>,
    pairs: usize,
}

#[derive(Default)]
struct Batch {
    /// Each row's user, item and title, end to end.
    text: String,
    /// Where in `text` each of those ends.
    pairs: Vec<([usize; 3], Deed)>,
}

/// Takes the pairs of one file.
pub(super) struct Entries {
    batch: Batch,
    sender: SyncSender<Batch>,
}

impl Entries {
    /// Adds a row with these `texts`: its user, its item and perhaps a title.
    #[inline]
    pub fn add(&mut self, row: &Row, texts: [&str; 3], deed: Deed) -> Result<()> {
        let is_broken = |id: &&&str| id.bytes().any(|byte| matches!(byte, b'\n' | 0) || byte == LIST_SEPARATOR as u8);
        if let Some(id) = texts[..2].iter().find(is_broken) {
            return Err(
                row.error(format!("the id {} holds a line break, a list or a NUL; is a quote open?", quoted(id)))
            );
        }
        let ends = texts.map(|text| {
            self.batch.text.push_str(text);
            self.batch.text.len()
        });
        self.batch.pairs.push((ends, deed));
        if self.batch.pairs.len() < BATCH && self.batch.text.len() < limits::MAX_LINE_BYTES {
            Ok(())
        } else {
            self.send()
        }
    }

    /// Fails only once the ledger has, whose error is the one reported.
    fn send(&mut self) -> Result<()> {
        self.sender.send(std::mem::take(&mut self.batch)).map_err(|_| Error::Interrupted)
    }
}

impl Ledger {
    pub fn starting_with(users: Ids, items: Ids) -> Ledger {
        Ledger { users, items, ..Ledger::default() }
    }

    /// The rows that `read` finds in the table `place`, and what it returns.
    pub fn record<T>(&mut self, place: &str, read: impl FnOnce(&mut Entries) -> Result<T>) -> Result<(Vec<Entry>, T)> {
        let (sender, batches) = sync_channel(8);
        std::thread::scope(|scope| {
            let numbering = scope.spawn(move || {
                let mut rows = Vec::new();
                batches.iter().try_for_each(|batch| self.enter(place, &batch, &mut rows)).and(Ok(rows))
            });
            let mut entries = Entries { batch: Batch::default(), sender };
            let outcome = read(&mut entries).and_then(|value| entries.send().and(Ok(value)));
            drop(entries);
            let rows = numbering.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            Ok((rows, outcome?))
        })
    }

    fn enter(&mut self, place: &str, batch: &Batch, entries: &mut Vec<Entry>) -> Result<()> {
        let texts = |part: usize| {
            let mut start = 0;
            let text = |&(ends, _): &([usize; 3], Deed)| {
                let bounds = [std::mem::replace(&mut start, ends[2]), ends[0], ends[1], ends[2]];
                &batch.text[bounds[part]..bounds[part + 1]]
            };
            batch.pairs.iter().map(text).collect::<Vec<&str>>()
        };
        let users = self.users.insert_all(&texts(0));
        let items = self.items.insert_all(&texts(1));
        for (&item, title) in items.iter().zip(texts(2)).filter(|(_, title)| !title.is_empty()) {
            self.count_title(item, title, 1);
        }
        let pairs = users.into_iter().zip(items).zip(&batch.pairs);
        entries.extend(pairs.map(|((user, item), &(_, deed))| Entry { user, item, deed }));
        self.pairs += batch.pairs.len();
        limits::check_nodes(place, self.users.len() + self.items.len())?;
        limits::check(place, "pairs", self.pairs, limits::MAX_PAIRS)
    }

    fn count_title(&mut self, item: u32, title: &str, rows: usize) {
        if self.titles.len() <= item as usize {
            self.titles.resize(item as usize + 1, Vec::new());
        }
        let titles = &mut self.titles[item as usize];
        match titles.iter().position(|(other, _)| other == title) {
            Some(at) => titles[at].1 += rows,
            None if titles.len() < MOST_TITLES && !is_missing(title) => titles.push((title.into(), rows)),
            None => {}
        }
    }

    /// The id of each item whose rows have a title, and the title that most of them have.
    pub fn titles(&self) -> Vec<(String, String)> {
        let commonest = |(id, titles): (&str, &Vec<(String, usize)>)| {
            let (title, _) = titles.iter().max_by_key(|(title, rows)| (rows, title))?;
            Some((id.to_owned(), title.clone()))
        };
        self.items.iter().zip(&self.titles).filter_map(commonest).collect()
    }

    /// Reads a column of ids such as `17.0` as whole numbers. The `earlier` users and items stay as they are.
    pub fn drop_fractions<'a>(&mut self, earlier: [usize; 2], tables: impl Iterator<Item = &'a mut [Entry]>) {
        let [users, items] = [(&mut self.users, earlier[0]), (&mut self.items, earlier[1])].map(|(ids, earlier)| {
            let (merged, moved) = without_fractions(ids, earlier)?;
            *ids = merged;
            Some(moved)
        });
        if users.is_none() && items.is_none() {
            return;
        }
        let new = |moved: &Option<Vec<u32>>, old: u32| moved.as_ref().map_or(old, |moved| moved[old as usize]);
        for entry in tables.flatten() {
            (entry.user, entry.item) = (new(&users, entry.user), new(&items, entry.item));
        }
        for (item, titles) in std::mem::take(&mut self.titles).into_iter().enumerate() {
            titles.iter().for_each(|(title, rows)| self.count_title(new(&items, item as u32), title, *rows));
        }
    }
}
