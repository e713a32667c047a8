//! Exact lists: the best items for a subject, and the items most like an item.

use rayon::prelude::*;

use super::kernels::PANEL;
use super::sieve::{Search, Sieve, TILE};
use super::{Ask, Probe, Scored, Scorer, Subject, add_scaled, length, lengthened};
use crate::Tensor;
use crate::data::{History, Timed};
use crate::rank::dot;

/// Lists that one thread makes in one pass over the items.
const BATCH: usize = 4 * TILE;

/// What the lists of one call have in common.
#[derive(Clone, Copy)]
struct Listing<'a> {
    scorer: &'a Scorer,
    sieve: &'a Sieve,
    /// The exact value of what the sieve estimates.
    dense_part: &'a (dyn Fn(&Probe, usize) -> f32 + Sync),
    k: usize,
    allowed: Option<&'a [bool]>,
}

impl Listing<'_> {
    /// A list for each probe, without the items that come with it. `sums` is working space.
    fn lists(self, probes: &[(Probe, &[u32])], sums: &mut Vec<f32>) -> Vec<Vec<Scored>> {
        let items = self.scorer.items();
        let k = self.k.min(items);
        if k == 0 {
            return vec![Vec::new(); probes.len()];
        }
        let padded = items.next_multiple_of(PANEL);
        sums.resize(probes.len() * padded, f32::NEG_INFINITY);
        for ((probe, hidden), sums) in probes.iter().zip(sums.chunks_mut(padded)) {
            self.scorer.sparse_part(probe, &mut sums[..items]);
            hidden.iter().filter(|&&item| (item as usize) < items).for_each(|&i| sums[i as usize] = f32::NEG_INFINITY);
            if let Some(allowed) = self.allowed {
                for (sum, &allowed) in sums.iter_mut().zip(allowed) {
                    *sum = if allowed { *sum } else { f32::NEG_INFINITY };
                }
                sums[allowed.len().min(items)..].fill(f32::NEG_INFINITY);
            }
        }

        let each = || probes.iter().map(|(probe, _)| probe).zip(sums.chunks(padded));
        let mut searches: Vec<_> = each().map(|(probe, sums)| Search::new(&probe.vector, sums, k)).collect();
        self.sieve.sift(&mut searches);
        let list = |(search, (probe, sums)): (Search, (&Probe, &[f32]))| {
            let exact = |item| Scored { item, score: sums[item as usize] + (self.dense_part)(probe, item as usize) };
            let mut list: Vec<_> = search.survivors().map(exact).collect();
            list.sort_unstable_by(Scored::best_first);
            list[..k.min(list.len())].to_vec()
        };
        searches.into_iter().zip(each()).map(list).collect()
    }

    /// A list for each request, on all threads.
    fn many<T: Sync>(self, requests: &[T], probe: impl Fn(&T) -> (Probe, &[u32]) + Sync) -> Vec<Vec<Scored>> {
        let batch = |sums: &mut _, requests: &[T]| self.lists(&requests.iter().map(&probe).collect::<Vec<_>>(), sums);
        if requests.len() <= TILE {
            return batch(&mut Vec::new(), requests);
        }
        // Fresh working space is costly for a large catalogue, so a task makes several batches.
        let batches = (requests.len() / BATCH / rayon::current_num_threads()).clamp(1, 16);
        requests.par_chunks(BATCH).with_min_len(batches).map_init(Vec::new, batch).flatten_iter().collect()
    }
}

impl Scorer {
    /// The best `k` items that are allowed and not hidden, best first. It works on the calling thread alone.
    pub fn top(&self, ask: &Ask, k: usize, allowed: Option<&[bool]>) -> Vec<Scored> {
        self.top_many(std::slice::from_ref(ask), k, allowed).remove(0)
    }

    /// [`top`](Self::top) for each of `asks`, on all threads and several times faster on each.
    pub fn top_many(&self, asks: &[Ask], k: usize, allowed: Option<&[bool]>) -> Vec<Vec<Scored>> {
        let dense_part = &|probe: &Probe, item| self.dense_part(probe, item);
        let listing = Listing { scorer: self, sieve: self.sieve(), dense_part, k, allowed };
        listing.many(asks, |ask| (self.probe(&ask.subject), ask.hidden))
    }

    /// For each of `items`, the `k` other items most like it. Learned vectors alone give cosines. With paths, these are
    /// the scores for someone who likes just that item, without the term for popularity.
    pub fn similar(&self, items: &[u32], k: usize, allowed: Option<&[bool]>) -> Vec<Vec<Scored>> {
        if let (None, Some(vectors)) = (&self.paths, &self.learned) {
            return self.nearest(&vectors.items, items, k, allowed);
        }
        let dense_part = &|probe: &Probe, item| self.dense_part(probe, item);
        Listing { scorer: self, sieve: self.sieve(), dense_part, k, allowed }.many(items, |item| {
            let history = History { likes: vec![Timed { item: *item, time: 0.0 }], evidence: Vec::new() };
            let probe = self.probe(&Subject { user: None, history: &history });
            (Probe { popular: [0.0; 3], ..probe }, std::slice::from_ref(item))
        })
    }

    fn nearest(&self, table: &Tensor, items: &[u32], k: usize, allowed: Option<&[bool]>) -> Vec<Vec<Scored>> {
        let add_unit = |item: usize, vector: &mut [f32]| {
            add_scaled(vector, lengthened(1.0, length(table.row(item))), table.row(item));
        };
        let sieve = self.by_cosine.get_or_init(|| Sieve::new(table.rows(), vec![1.0; table.width], add_unit));
        let dense_part = &|probe: &Probe, item| cosine(table.row(probe.reading.items[0] as usize), table.row(item));
        Listing { scorer: self, sieve, dense_part, k, allowed }.many(items, |item| {
            let mut probe = Probe { vector: vec![0.0; table.width], ..Probe::default() };
            probe.reading.items.push(*item);
            add_unit(*item as usize, &mut probe.vector);
            (probe, std::slice::from_ref(item))
        })
    }

    /// How alike each two of `items` are, row by row: the mean cosine of their rows in the dense part's tables.
    pub fn likeness(&self, items: &[u32]) -> Vec<f32> {
        let tables = self.tables().count() as f32;
        let unit = |&item: &u32| {
            let mut vector = vec![0.0; self.width()];
            for table in self.tables() {
                if let Some((_, row)) = table.get(item as usize) {
                    add_scaled(&mut vector[table.start..], lengthened(tables.sqrt().recip(), length(row)), row);
                }
            }
            vector
        };
        let units: Vec<_> = items.iter().map(unit).collect();
        let mut likeness = vec![1.0; items.len() * items.len()];
        for (a, b) in (0..items.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
            likeness[a * items.len() + b] = dot(&units[a], &units[b]).clamp(-1.0, 1.0);
            likeness[b * items.len() + a] = likeness[a * items.len() + b];
        }
        likeness
    }

    /// It is built on one thread: a thread that waits for others may take up a task that needs this same sieve.
    fn sieve(&self) -> &Sieve {
        self.by_score.get_or_init(|| {
            // The tables of one item share a step, so each is first brought to about the same length.
            let mut balance = Vec::new();
            for table in self.tables() {
                let sample = (0..self.items()).step_by(self.items() / 256 + 1).filter_map(|item| table.get(item));
                let total: f32 = sample.map(|(gain, row)| gain.abs() * length(row)).sum();
                balance.resize(table.start + table.rows.width, if total.is_normal() { total.recip() } else { 1.0 });
            }
            Sieve::new(self.items(), balance, |item, vector| self.item_vector(item, vector))
        })
    }
}

fn cosine(a: &[f32], b: &[f32]) -> f32 {
    dot(a, b) / (length(a) * length(b)).max(f32::MIN_POSITIVE)
}
