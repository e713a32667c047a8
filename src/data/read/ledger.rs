//! Numbering the ids of pairs on a second thread, while the first parses. Each takes about half of a load's time.

use std::sync::mpsc::{SyncSender, sync_channel};

use super::columns::quoted;
use crate::data::table::Row;
use crate::data::{Ids, limits};
use crate::{Error, Result};

/// Pairs handed over at a time.
const BATCH: usize = 1 << 13;

/// One row that counts as a like.
#[derive(Clone, Copy)]
pub(super) struct Event {
    pub user: u32,
    pub item: u32,
    /// −∞ if unknown.
    pub time: f64,
}

/// What a row says about its pair.
#[derive(Clone, Copy)]
pub(super) enum Opinion {
    /// With its time, if known.
    Liked(Option<f64>),
    Disliked,
    /// The pair did not happen; only its ids are noted.
    None,
}

/// The ids of all files, numbered as they appeared.
#[derive(Default)]
pub(super) struct Ledger {
    pub users: Ids,
    pub items: Ids,
    pub disliked: Vec<(u32, u32)>,
    pairs: usize,
}

#[derive(Default)]
struct Batch {
    /// Each pair's user and item, end to end.
    text: String,
    /// Where in `text` each user and item ends.
    pairs: Vec<(usize, usize, Opinion)>,
}

/// Takes the pairs of one file.
pub(super) struct Entries {
    batch: Batch,
    sender: SyncSender<Batch>,
}

impl Entries {
    #[inline]
    pub fn add(&mut self, row: &Row, user: &str, item: &str, opinion: Opinion) -> Result<()> {
        let mut ends = [0; 2];
        for (id, end) in [user, item].into_iter().zip(&mut ends) {
            if id.bytes().any(|byte| byte == b'\n' || byte == 0) {
                return Err(row.error(format!("the id {} holds a line break or a NUL; is a quote open?", quoted(id))));
            }
            self.batch.text.push_str(id);
            *end = self.batch.text.len();
        }
        self.batch.pairs.push((ends[0], ends[1], opinion));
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
    /// The likes that `read` finds in the table `place`, and what it returns.
    pub fn record<T>(&mut self, place: &str, read: impl FnOnce(&mut Entries) -> Result<T>) -> Result<(Vec<Event>, T)> {
        let (sender, batches) = sync_channel(8);
        std::thread::scope(|scope| {
            let numbering = scope.spawn(move || {
                let mut events = Vec::new();
                batches.iter().try_for_each(|batch| self.enter(place, &batch, &mut events)).and(Ok(events))
            });
            let mut entries = Entries { batch: Batch::default(), sender };
            let outcome = read(&mut entries).and_then(|value| entries.send().and(Ok(value)));
            drop(entries);
            let events = numbering.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            Ok((events, outcome?))
        })
    }

    fn enter(&mut self, place: &str, batch: &Batch, events: &mut Vec<Event>) -> Result<()> {
        let mut start = 0;
        for &(middle, end, opinion) in &batch.pairs {
            let (user, item) =
                (self.users.insert(&batch.text[start..middle]), self.items.insert(&batch.text[middle..end]));
            match opinion {
                Opinion::Liked(time) => events.push(Event { user, item, time: time.unwrap_or(f64::NEG_INFINITY) }),
                Opinion::Disliked => self.disliked.push((user, item)),
                Opinion::None => {}
            }
            start = end;
        }
        self.pairs += batch.pairs.len();
        limits::check_nodes(place, self.users.len() + self.items.len())?;
        limits::check(place, "pairs", self.pairs, limits::MAX_PAIRS)
    }
}
