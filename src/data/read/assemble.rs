//! From the rows that were read to distinct pairs over the users and items that stay.

use rayon::prelude::*;

use super::interactions::{Part, Reading};
use super::ledger::{Act, Entry};
use super::settle::{Settled, earliest, known, settle};
use crate::data::tallies::{Return, Returned, Standing};
use crate::data::{Dataset, Events, Evidence, FileSummary, Ids, Pairs, Tallies, Timed, Times};
use crate::{Error, Result, option};

/// The users or the items, from those that were read to those that stay.
struct Side {
    read: Ids,
    /// The index in `read` of each rank. Ids of an earlier data set come first, and the others are sorted, so that
    /// indices do not depend on the order of rows.
    by_rank: Vec<u32>,
    /// The rank of each index in `read`.
    ranks: Vec<u32>,
    /// Whether each rank stays.
    stays: Vec<bool>,
}

impl Side {
    fn new(read: Ids, earlier: usize) -> Side {
        let by_rank = read.order(earlier);
        let mut ranks = vec![0; read.len()];
        by_rank.iter().enumerate().for_each(|(rank, &index)| ranks[index as usize] = rank as u32);
        Side { stays: (0..read.len()).map(|rank| rank < earlier).collect(), read, by_rank, ranks }
    }

    /// The ids that stay, and each rank's index among them.
    fn finish(&self) -> (Ids, Vec<Option<u32>>) {
        let mut ids = Ids::default();
        let ranks = self.by_rank.iter().zip(&self.stays);
        let indices = ranks.map(|(&index, stays)| stays.then(|| ids.insert(self.read.name(index)))).collect();
        (ids, indices)
    }
}

/// The data set without titles or a graph, and the id of every item that was read, even those filtered out. The
/// `listed` items of the ledger stay even without a pair. Only the `core` stays, if one is asked for.
pub(super) fn assemble(reading: Reading, listed: &[u32], core: Option<u32>) -> Result<(Dataset, Ids)> {
    let Reading { base, ledger, kinds, mut parts, mut recipe, mut notes, counts_units, .. } = reading;
    let mut users = Side::new(ledger.users, base.users.len());
    let mut items = Side::new(ledger.items, base.items.len());
    let mut has_times = base.times.is_some();
    if base.users.is_empty() {
        let has_likes = |part: &&Part| part.entries.iter().any(|entry| entry.deed.act == Act::Like);
        has_times = parts.iter().flatten().filter(has_likes).all(|part| part.time_unit.is_some());
        recipe.time_unit = parts[0].as_ref().and_then(|part| part.time_unit).unwrap_or_default();
    }
    for part in parts.iter_mut().flatten() {
        part.entries.par_iter_mut().for_each(|entry| {
            (entry.user, entry.item) = (users.ranks[entry.user as usize], items.ranks[entry.item as usize]);
            entry.deed.time = if has_times { entry.deed.time } else { f64::NEG_INFINITY };
        });
    }
    let deeds = || parts.iter().flatten().flat_map(|part| &part.entries).filter(|entry| entry.deed.act <= Act::Return);
    let latest = deeds().filter_map(|entry| known(entry.deed.time)).chain(base.tallies.latest).reduce(f64::max);
    let undone = deeds().filter(|entry| entry.deed.act != Act::Like);
    let returns: Vec<Return> =
        undone.map(|it| Return { user: it.user, item: it.item, time: known(it.deed.time) }).collect();
    let mut parts = parts.map(|part| part.map(|part| (settle(part.entries), part.summary)));

    match core.filter(|&least| least > 1) {
        Some(least) => keep_core(&mut parts, &mut users, &mut items, least),
        None => {
            for (part, _) in parts.iter().flatten() {
                let returned = part.returned.iter().map(|pair| (pair.user, pair.item));
                for (user, item) in part.likes.iter().chain(&part.evidence).map(|it| (it.user, it.item)).chain(returned)
                {
                    (users.stays[user as usize], items.stays[item as usize]) = (true, true);
                }
            }
            listed.iter().for_each(|&item| items.stays[items.ranks[item as usize] as usize] = true);
        }
    }
    let ((kept_users, new_user), (kept_items, new_item)) = (users.finish(), items.finish());
    let renumber = |user: u32, item: u32| new_user[user as usize].zip(new_item[item as usize]);
    let renumber_all = |entries: &mut Vec<Entry>| {
        entries
            .retain_mut(|entry| renumber(entry.user, entry.item).map(|new| (entry.user, entry.item) = new).is_some());
    };

    let count = kept_users.len();
    let (mut pairs, mut times): ([Option<Pairs>; 3], [Vec<f64>; 3]) = Default::default();
    let is_in = |pairs: &[Option<Pairs>], user, item| pairs.iter().flatten().any(|pairs| pairs.contains(user, item));
    let mut tallies = Tallies { latest, ..Tallies::default() };
    let (mut files, mut evidence, mut disliked) = (Vec::new(), Vec::new(), Vec::new());
    for (at, part) in parts.into_iter().enumerate() {
        let Some((mut part, mut summary)) = part else { continue };
        renumber_all(&mut part.likes);
        let distinct = part.likes.len();
        part.likes.retain(|like| !is_in(&pairs[..at], like.user, like.item));
        if base.users.is_empty() {
            summary.leave_out(part.repeats, "repeats of a pair");
            summary.warn(part.returned.len(), "pairs that were returned in full", &mut notes);
            let earlier = if at == 2 && pairs[1].is_some() { "train or validation" } else { "train" };
            summary.warn(distinct - part.likes.len(), &format!("pairs that are also in {earlier}"), &mut notes);
        }
        if at == 0 && part.likes.is_empty() {
            return Err(nothing_to_train_on(&summary, core.is_some()));
        }
        if counts_units || !base.tallies.standing.is_empty() {
            let standing = part.likes.iter().map(|it| Standing { user: it.user, item: it.item, units: it.deed.units });
            tallies.standing.extend(standing.filter(|pair| pair.units != 1.0));
        }
        pairs[at] = Some(Pairs::from_sorted(count, part.likes.iter().map(|like| (like.user, like.item))));
        times[at] = part.likes.iter().filter(|_| has_times).map(|like| like.deed.time).collect();
        if evidence.is_empty() {
            evidence = part.evidence
        } else {
            evidence.append(&mut part.evidence)
        }
        disliked.extend(part.disliked.into_iter().filter_map(|(user, item)| renumber(user, item)));
        let moved = |pair: Returned| renumber(pair.user, pair.item).map(|(user, item)| Returned { user, item, ..pair });
        tallies.returned.extend(part.returned.into_iter().filter_map(moved));
        files.extend(Some(summary).filter(|summary| !summary.name.is_empty()));
    }
    renumber_all(&mut evidence);
    let moved = |it: Return| renumber(it.user, it.item).map(|(user, item)| Return { user, item, ..it });
    tallies.returns = returns.into_iter().filter_map(moved).chain(base.tallies.returns.iter().copied()).collect();
    tallies.returned.retain(|pair| !is_in(&pairs, pair.user, pair.item));
    tallies.sort();
    disliked.retain(|&(user, item)| !is_in(&pairs, user, item));

    let [train, validation, test] = pairs;
    let data = Dataset {
        users: kept_users,
        items: kept_items,
        train: train.expect("there is always a training file"),
        validation: validation.filter(|pairs| !pairs.is_empty()),
        test,
        disliked: Pairs::new(count, disliked),
        times: has_times.then_some(times).map(|[train, validation, test]| Times { train, validation, test }),
        evidence: by_kind(evidence, &kinds.names, base.evidence.len(), count, has_times),
        tallies,
        recipe,
        notes,
        files,
        ..Dataset::default()
    };
    Ok((data, items.read))
}

fn nothing_to_train_on(summary: &FileSummary, has_core: bool) -> Error {
    let lost: String =
        summary.left_out.iter().map(|part| format!("; left out {}: {}", part.reason, part.count)).collect();
    let way_out = if has_core { format!("; lower {}", option("min_count")) } else { String::new() };
    Error::data(format!("{}: no pairs of a user and an item to train on{lost}{way_out}", summary.name))
}

/// Each kind's pairs at their first times: the `earlier` of the `kinds`, and then the others that have any, by name.
fn by_kind(mut entries: Vec<Entry>, kinds: &Ids, earlier: usize, users: usize, has_times: bool) -> Vec<Evidence> {
    let key = |entry: &Entry| (entry.deed.kind, entry.user, entry.item);
    entries.par_sort_unstable_by_key(key);
    entries.dedup_by(|later, kept| {
        let is_repeat = key(later) == key(kept);
        if is_repeat {
            kept.deed.time = earliest(kept.deed.time, later.deed.time);
        }
        is_repeat
    });
    let of_kind = |kind: u32| {
        let start = entries.partition_point(|entry| u32::from(entry.deed.kind) < kind);
        let own = entries[start..].iter().take_while(|entry| u32::from(entry.deed.kind) == kind);
        let events = own.map(|entry| (entry.user, Timed { item: entry.item, time: entry.deed.time }));
        let events = Events::from_sorted(users, has_times, events);
        ((kind as usize) < earlier || !events.pairs.is_empty())
            .then(|| Evidence { kind: kinds.name(kind).into(), events })
    };
    kinds.order(earlier).into_iter().filter_map(of_kind).collect()
}

/// Keeps the largest part of the likes in which each user and item has at least `least`.
fn keep_core(parts: &mut [Option<(Settled, FileSummary)>], users: &mut Side, items: &mut Side, least: u32) {
    let likes = parts.iter().flatten().flat_map(|(part, _)| &part.likes);
    let pairs = Pairs::new(users.read.len(), likes.map(|like| (like.user, like.item)));
    let sides = [&pairs, &Pairs::new(items.read.len(), pairs.iter().map(|(user, item)| (item, user)))];
    let mut degrees = sides.map(|side| side.offsets().windows(2).map(|span| span[1] - span[0]).collect::<Vec<_>>());
    let nodes = (0..2).flat_map(|side| (0..sides[side].users()).map(move |node| (side, node)));
    let mut leaving: Vec<_> = nodes.filter(|&(side, node)| degrees[side][node] < least).collect();
    while let Some((side, node)) = leaving.pop() {
        for &other in sides[side].of(node as u32) {
            let degree = &mut degrees[1 - side][other as usize];
            if *degree == least {
                leaving.push((1 - side, other as usize));
            }
            *degree -= 1;
        }
    }
    [users.stays, items.stays] = degrees.map(|side| side.into_iter().map(|degree| degree >= least).collect());
    for (part, summary) in parts.iter_mut().flatten() {
        let outside =
            part.likes.iter().filter(|like| !users.stays[like.user as usize] || !items.stays[like.item as usize]);
        summary.leave_out(outside.count(), format!("pairs outside the {least}-core"));
    }
}
