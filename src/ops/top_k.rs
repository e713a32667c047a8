//! Every user's best items, found on the device without storing scores.

use std::ops::Range;

use rayon::prelude::*;

use super::Table;
use super::context::kernel;
use super::frames::splits_to_fill;
use crate::Result;
use crate::data::Pairs;
use crate::gpu::{Buffer, Dispatch, Gpu, Profile, Program, Stream};

/// Items that a thread scores at a time: the bits of a word.
const RUN: usize = 32;
/// `BLANK` in the shader.
const BLANK: [u32; 2] = [0xff7f_ffff, u32::MAX];
/// The most users ranked at once, which bounds the memory that streaming all lists takes.
const MOST_USERS: usize = 1 << 17;
/// Loop iterations that one dispatch may take in a thread; older lavapipe stops at 65,535.
const ITERATIONS: usize = 60_000;
/// The most entries that a thread merges, from all of its user's heaps.
const MOST_MERGED: usize = 2048;
/// The fewest items, for each entry of its heap, that make a split worth its own insertions.
const ITEMS_FOR_EACH_ENTRY: usize = 32;
/// The bytes that one level of an insertion costs: two loads and a store, each of which moves a whole sector.
const LEVEL_BYTES: f64 = 96.0;

/// An item and its score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scored {
    /// The item's index.
    pub item: u32,
    /// The dot product of its vector and the user's.
    pub score: f32,
}

impl Scored {
    /// The order of every list: falling scores, and among equals the lower index first.
    pub fn best_first(&self, other: &Scored) -> std::cmp::Ordering {
        (other.score + 0.0).total_cmp(&(self.score + 0.0)).then(self.item.cmp(&other.item))
    }
}

/// The lists of some consecutive users.
pub struct Lists {
    /// The users.
    pub users: Range<usize>,
    k: usize,
    entries: Vec<Scored>,
}

impl Lists {
    /// One user's list, best first. It is shorter than `k` where fewer items may be listed.
    pub fn of(&self, user: usize) -> &[Scored] {
        let list = &self.entries[(user - self.users.start) * self.k..][..self.k];
        &list[..list.partition_point(|entry| entry.item != BLANK[1])]
    }
}

/// What to rank.
pub struct Ranking<'a> {
    /// Final vectors: users over items.
    pub vectors: &'a Table,
    /// For each user, the items to leave out.
    pub hidden: &'a Pairs,
    /// For each item, whether it may be listed; `None` allows all.
    pub allowed: Option<&'a [bool]>,
    /// The length of a list.
    pub k: usize,
}

struct Piece<Work> {
    users: Range<usize>,
    heaps: Buffer,
    work: Work,
}

/// A ranking as dispatches.
pub struct RankPlan {
    k: usize,
    pieces: Vec<Piece<Vec<Dispatch>>>,
}

/// A ranking that can be run again whenever its vectors have changed.
pub struct Ranker {
    k: usize,
    pieces: Vec<Piece<Program>>,
}

impl RankPlan {
    /// All of its dispatches, for sizing and timing.
    pub fn dispatches(&self) -> impl Iterator<Item = &Dispatch> {
        self.pieces.iter().flat_map(|piece| &piece.work)
    }

    /// Prepares it for a device.
    pub fn compile(self, gpu: &Gpu) -> Result<Ranker> {
        let compile =
            |Piece { users, heaps, work }: Piece<Vec<_>>| Ok(Piece { users, heaps, work: gpu.compile(&work)? });
        Ok(Ranker { k: self.k, pieces: self.pieces.into_iter().map(compile).collect::<Result<_>>()? })
    }
}

impl Ranking<'_> {
    /// Plans it for adapters with this profile.
    pub fn plan(&self, profile: &Profile) -> RankPlan {
        self.plan_for(profile, &Vec::from_iter(0..self.hidden.users() as u32))
    }

    /// Plans it for these users alone. [`Lists`] then numbers users by their places in `chosen`.
    ///
    /// # Panics
    /// If a user has no row.
    pub fn plan_for(&self, profile: &Profile, chosen: &[u32]) -> RankPlan {
        let (first_item, dim) = (self.hidden.users(), self.vectors.layout.dim);
        assert!(first_item <= self.vectors.rows && chosen.iter().all(|&user| (user as usize) < first_item));
        let (users, items) = (chosen.len(), self.vectors.rows - first_item);
        let k = self.k.min(items).max(1);
        let mut allowed = vec![0u32; items.div_ceil(RUN)];
        for item in (0..items).filter(|&item| self.allowed.is_none_or(|allowed| allowed[item])) {
            allowed[item / RUN] |= 1 << (item % RUN);
        }
        let threads = if profile.software { 32 } else { 128 };
        let select = kernel(profile, shader!("top_k"), "select")
            .constant("THREADS", threads)
            .constant("QUADS", dim / 4)
            .constant("SPAN", (dim / 4).min(16))
            .constant("RUN", RUN)
            .constant("STAGED", !profile.software)
            .bind("allowed", &Buffer::holding("allowed items", &allowed));

        // Items are packed once, before the first users.
        let (mut work, mut packed_items) = (Vec::new(), Vec::new());
        let most_items = (profile.binding / (4 * dim) / RUN).max(1) * RUN;
        for first in (0..items).step_by(most_items) {
            let piece = first..items.min(first + most_items);
            let packed = Buffer::zeros("items to rank", 4 * dim * piece.len().next_multiple_of(RUN));
            let rows = Vec::from_iter(piece.clone().map(|item| (first_item + item) as u32));
            work.extend(self.pack(profile, &rows, &packed, false));
            packed_items.push((piece, packed));
        }

        let most_users = (profile.binding.min(256 << 20) / (4 * dim).max(8 * k)).min(MOST_USERS).min(users).max(1);
        let packed_users = Buffer::zeros("users to rank", 4 * dim * most_users);
        let worthwhile = (items / (ITEMS_FOR_EACH_ENTRY * k)).min(MOST_MERGED / k);
        let fitting = profile.binding / (8 * k * most_users);
        let splits = splits_to_fill(profile, most_users.div_ceil(threads)).min(worthwhile).min(fitting).max(1);
        let heaps = Buffer::zeros("top-k lists (lower k)", 8 * splits * k * most_users);
        let pieces = self.user_pieces(chosen, most_users, profile.binding).into_iter().map(|(users, hidden)| {
            work.extend(self.pack(profile, &chosen[users.clone()], &packed_users, true));
            let heaping = Heaping { users: users.len(), dim, k, splits };
            let select = heaping.args(select.clone()).bind("users", &packed_users).bind("heaps", &heaps);
            let select = select.bind("hidden", &hidden).groups(profile, users.len().div_ceil(threads), splits);
            for (items, packed) in &packed_items {
                let select = select.clone().arg("piece_item", items.start).bind("items", packed);
                work.extend(heaping.windows(profile, items.clone()).map(|window| heaping.on(select.clone(), window)));
            }
            if splits > 1 {
                let merge = heaping.args(kernel(profile, shader!("top_k"), "merge")).bind("heaps", &heaps);
                work.push(merge.each(profile, users.len()).cost(8 * splits * k * users.len(), 0).looping(splits * k));
            }
            Piece { users, heaps: heaps.clone(), work: work.drain(..).map(Dispatch::sealed).collect() }
        });
        RankPlan { k, pieces: pieces.collect() }
    }

    /// Runs of places in `chosen`, each with its users' hidden items in one buffer.
    fn user_pieces(&self, chosen: &[u32], most_users: usize, binding: usize) -> Vec<(Range<usize>, Buffer)> {
        let (mut pieces, mut first) = (Vec::new(), 0);
        while first < chosen.len() {
            let (mut ends, mut items) = (vec![0], Vec::new());
            for &user in chosen[first..].iter().take(most_users) {
                let own = self.hidden.of(user);
                if ends.len() > 1 && 4 * (ends.len() + 1 + items.len() + own.len()) + 32 > binding {
                    break;
                }
                items.extend_from_slice(own);
                ends.push(items.len());
            }
            let words: Vec<_> = ends.iter().map(|end| (ends.len() + end) as u32).chain(items).collect();
            let end = first + ends.len() - 1;
            pieces.push((first..end, Buffer::holding("hidden items", &words)));
            first = end;
        }
        pieces
    }

    fn pack(&self, profile: &Profile, rows: &[u32], packed: &Buffer, transposed: bool) -> Vec<Dispatch> {
        let pack = kernel(profile, shader!("top_k"), "pack")
            .constant("QUADS", self.vectors.layout.dim / 4)
            .constant("TRANSPOSED", transposed)
            .arg("rows", rows.len())
            .arg("users", 0)
            .arg("k", 0)
            .arg("splits", 0)
            .bind("sources", &Buffer::holding("rows to rank", rows));
        let slabs = self.vectors.slabs.iter().map(|slab| {
            let (pack, octs) =
                (pack.clone().on(slab).bind("x", &slab.buffer).bind("packed", packed), rows.len() * slab.octs);
            pack.each_short(profile, 2 * octs).moving(2 * octs)
        });
        slabs.collect()
    }
}

/// The selection for one run of users.
#[derive(Clone, Copy)]
struct Heaping {
    users: usize,
    dim: usize,
    k: usize,
    splits: usize,
}

impl Heaping {
    fn args(self, kernel: Dispatch) -> Dispatch {
        kernel.arg("users", self.users).arg("k", self.k).arg("splits", self.splits)
    }

    /// The bytes and the operations that a window of items costs. In a random order, the `n`-th item that a heap sees
    /// enters it with a chance of `k / n`.
    fn cost(self, window: &Range<usize>) -> (usize, usize) {
        let k = self.k as f64;
        let entered = |items: usize| {
            let seen = items as f64 / self.splits as f64;
            seen.min(k) + k * (seen / k).max(1.0).ln()
        };
        let levels = (entered(window.end) - entered(window.start)) * (k.log2() + 1.0);
        let insertions = (levels * LEVEL_BYTES) as usize * self.splits * self.users;
        (4 * self.dim * (self.users + window.len()) + insertions, 2 * self.dim * self.users * window.len())
    }

    /// Cuts items into windows that each fit a submission, and the iterations that a thread may make.
    fn windows(self, profile: &Profile, mut items: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let iterations_per_item = self.k.ilog2() as usize + 5 + self.dim.div_ceil(64);
        let most_runs = self.splits * (ITERATIONS / iterations_per_item / RUN);
        std::iter::from_fn(move || {
            let window = |runs: usize| items.start..items.end.min(items.start + runs * RUN);
            let is_affordable = |window: &Range<usize>| {
                let (bytes, flops) = self.cost(window);
                profile.load(bytes as f64, flops as f64) <= 1.0
            };
            let shrinking = std::iter::successors(Some(most_runs), |runs| (*runs > 1).then(|| 3 * runs / 4));
            let chosen = shrinking.map(window).find(is_affordable).unwrap_or_else(|| window(1));
            items.start = chosen.end;
            (!chosen.is_empty()).then_some(chosen)
        })
    }

    fn on(self, select: Dispatch, window: Range<usize>) -> Dispatch {
        let ((bytes, flops), runs) = (self.cost(&window), window.len().div_ceil(self.splits * RUN));
        let select = select.arg("first_item", window.start).arg("end_item", window.end);
        select.cost(bytes, flops).looping(runs * self.dim / 4)
    }
}

impl Ranker {
    /// Empties the lists, as [`Ranker::run`] does before each run of users.
    pub fn clear(&self, stream: &mut Stream) -> Result<()> {
        self.pieces.iter().take(1).try_for_each(|piece| stream.clear(&piece.heaps))
    }

    /// Ranks every user, handing the lists over a run of users at a time.
    pub fn run(&self, stream: &mut Stream, take: impl FnMut(&Lists) -> Result<()>) -> Result<()> {
        self.run_watched(stream, || Ok(()), take)
    }

    /// [`Ranker::run`], calling `watch` between submissions. An error from it ends the ranking.
    pub fn run_watched(
        &self,
        stream: &mut Stream,
        mut watch: impl FnMut() -> Result<()>,
        mut take: impl FnMut(&Lists) -> Result<()>,
    ) -> Result<()> {
        for Piece { users, heaps, work } in &self.pieces {
            self.clear(stream)?;
            stream.run_watched(work, |_| watch())?;
            watch()?;
            let heaps = stream.read::<[u32; 2]>(heaps, 0..self.k * users.len())?;
            let mut entries = vec![Scored { item: 0, score: 0.0 }; heaps.len()];
            entries.par_chunks_mut(self.k).enumerate().for_each(|(user, list)| {
                for (entry, [score, item]) in list.iter_mut().zip(heaps[user..].iter().step_by(users.len())) {
                    *entry = Scored { item: item ^ BLANK[1], score: f32::from_bits(score ^ BLANK[0]) };
                }
                list.sort_unstable_by(Scored::best_first);
            });
            take(&Lists { users: users.clone(), k: self.k, entries })?;
        }
        Ok(())
    }
}
