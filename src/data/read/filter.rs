//! From the rows that were read to distinct pairs over the users and items that stay.

use rayon::prelude::*;

use super::interactions::{Log, Part};
use super::ledger::{Event, Ledger};
use crate::data::pairs::pack;
use crate::data::{DataOptions, Dataset, Ids, ItemRecipe, Pairs, TimeUnit, Times};
use crate::{Error, Result};

/// The data set without a graph, and the id of every item that was read, even those filtered out.
pub(super) fn keep(log: Log, options: &DataOptions) -> Result<(Dataset, Ids)> {
    let Log { ledger: Ledger { users, items, disliked, .. }, mut parts, mut notes, has_dates, .. } = log;
    let (mut has_user, mut has_item) = (vec![false; users.len()], vec![false; items.len()]);
    if let Some(least) = options.min_count.filter(|&least| least > 1) {
        let all = parts.iter().flatten().flat_map(|part| &part.events).map(|event| (event.user, event.item));
        let (users, items) = core(&Pairs::new(users.len(), all), items.len(), least);
        for part in parts.iter_mut().flatten() {
            let before = part.events.len();
            part.events.retain(|event| users[event.user as usize] && items[event.item as usize]);
            part.summary.leave_out(before - part.events.len(), format!("pairs outside the {least}-core (--min-count)"));
        }
    }
    for event in parts.iter().flatten().flat_map(|part| &part.events) {
        (has_user[event.user as usize], has_item[event.item as usize]) = (true, true);
    }
    let (kept_users, new_user) = users.sorted(|user| has_user[user as usize]);
    let (kept_items, new_item) = items.sorted(|item| has_item[item as usize]);
    let renumber = |user: u32, item: u32| new_user[user as usize].zip(new_item[item as usize]);

    let has_times = parts.iter().flatten().all(|part| part.has_times || part.events.is_empty());
    let (mut pairs, mut times): ([Option<Pairs>; 3], [Vec<f64>; 3]) = Default::default();
    let is_in = |pairs: &[Option<Pairs>], user, item| pairs.iter().flatten().any(|pairs| pairs.contains(user, item));
    let mut files = Vec::new();
    for (at, part) in parts.into_iter().enumerate() {
        let Some(Part { mut events, mut summary, .. }) = part else { continue };
        events.par_iter_mut().for_each(|event| {
            (event.user, event.item) = renumber(event.user, event.item).expect("whoever has an event is kept");
        });
        let read = events.len();
        keep_first(&mut events);
        let distinct = events.len();
        summary.leave_out(read - distinct, "repeats of a pair");
        events.retain(|event| !is_in(&pairs[..at], event.user, event.item));
        let earlier = if at == 2 && pairs[1].is_some() { "train or validation" } else { "train" };
        summary.warn(distinct - events.len(), &format!("pairs that are also in {earlier}"), &mut notes);
        if at == 0 && events.is_empty() {
            let lost: String =
                summary.left_out.iter().map(|part| format!("; left out {}: {}", part.reason, part.count)).collect();
            return Err(Error::data(format!("{}: no pairs of a user and an item to train on{lost}", summary.name)));
        }
        pairs[at] = Some(Pairs::from_sorted(kept_users.len(), events.iter().map(|event| (event.user, event.item))));
        times[at] = events.iter().filter(|_| has_times).map(|event| event.time).collect();
        files.push(summary);
    }

    let disliked = disliked.into_iter().filter_map(|(user, item)| renumber(user, item));
    let disliked = Pairs::new(kept_users.len(), disliked);
    let disliked =
        Pairs::from_sorted(kept_users.len(), disliked.iter().filter(|&(user, item)| !is_in(&pairs, user, item)));
    let latest = times.iter().flatten().copied().fold(f64::NEG_INFINITY, f64::max);
    let time_unit = if has_dates { TimeUnit::Dates } else { TimeUnit::of_number(latest) };
    let [train, validation, test] = pairs;
    let data = Dataset {
        users: kept_users,
        items: kept_items,
        train: train.expect("there is always a training file"),
        validation: validation.filter(|pairs| !pairs.is_empty()),
        test,
        disliked,
        times: has_times.then_some(times).map(|[train, validation, test]| Times { train, validation, test }),
        recipe: ItemRecipe { time_unit, ..ItemRecipe::default() },
        notes,
        files,
        ..Dataset::default()
    };
    Ok((data, items))
}

/// Sorts `events` by pair, and keeps each pair once, at its earliest known time.
fn keep_first(events: &mut Vec<Event>) {
    events.par_sort_unstable_by_key(|event| pack(event.user, event.item));
    events.dedup_by(|later, kept| {
        let is_repeat = (later.user, later.item) == (kept.user, kept.item);
        if is_repeat && later.time > f64::NEG_INFINITY && (kept.time == f64::NEG_INFINITY || later.time < kept.time) {
            kept.time = later.time;
        }
        is_repeat
    });
}

/// Which users and items are in the largest part of `pairs` where each has at least `least` pairs.
fn core(pairs: &Pairs, items: usize, least: u32) -> (Vec<bool>, Vec<bool>) {
    let sides = [pairs, &Pairs::new(items, pairs.iter().map(|(user, item)| (item, user)))];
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
    degrees.map(|side| side.into_iter().map(|degree| degree >= least).collect()).into()
}
