//! The test: metrics, a popularity baseline, and where recall comes from.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::recommend::Listing;
use super::{Outcome, Query, Run, ServedOn};
use crate::Result;
use crate::gpu::Gpu;
use crate::rank::{Scored, Tally, longest_cutoff};

/// Users and items are each cut into at most this many groups.
const GROUPS: usize = 5;

/// Users or items with a similar number of known pairs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Group {
    /// The fewest and the most pairs, outside the test, that a member has.
    pub pairs: [u32; 2],
    /// How many users, or for items how many test pairs, it holds.
    pub size: usize,
    /// The recall of the model, and of popularity.
    pub recall: [f64; 2],
}

/// The test results at the first cut-off, in more detail.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Analysis {
    /// Recall by how active the user is.
    pub by_activity: Vec<Group>,
    /// The share of test pairs found, by how popular the item is.
    pub by_popularity: Vec<Group>,
    /// The share of the catalogue in anyone's list, for the model and for popularity.
    pub coverage: [f64; 2],
}

/// Cuts (pairs, recalls) observations into groups of about equal size, keeping equal counts together.
fn groups(mut observations: Vec<(u32, [f32; 2])>) -> Vec<Group> {
    observations.sort_by_key(|&(pairs, _)| pairs);
    let (mut groups, mut rest) = (Vec::new(), &observations[..]);
    while !rest.is_empty() {
        let most = rest[rest.len().div_ceil(GROUPS - groups.len()) - 1].0;
        let members = rest.split_off(..rest.partition_point(|&(pairs, _)| pairs <= most)).unwrap_or_default();
        let recall = [0, 1].map(|which| {
            members.iter().map(|(_, recall)| f64::from(recall[which])).sum::<f64>() / members.len() as f64
        });
        groups.push(Group { pairs: [members[0].0, most], size: members.len(), recall });
    }
    groups
}

impl Run {
    /// Tests the evaluated model afresh, at these cut-offs. [`super::Summary::outcome`] holds the result from training.
    pub fn evaluate(&self, gpu: &Gpu, cutoffs: &[usize]) -> Result<Outcome> {
        Ok(self.analyse(gpu, cutoffs)?.0)
    }

    pub(super) fn analyse(&self, gpu: &Gpu, cutoffs: &[usize]) -> Result<(Outcome, Analysis)> {
        let (longest, first) = (longest_cutoff(cutoffs)?, cutoffs[0]);
        let (test, known, items) =
            (&self.split.test, ServedOn::TrainAndValidation.pairs(&self.split), self.items().len());
        let degrees = known.item_degrees(items);
        let mut popular: Vec<_> = (0..items as u32).map(|item| Scored { item, score: 0.0 }).collect();
        popular.sort_by_key(|entry| Reverse(degrees[entry.item as usize]));

        let mut tallies = [(); 2].map(|()| Tally::new(test, cutoffs));
        let (mut listed, mut by_user, mut by_item) = ([vec![false; items], vec![false; items]], Vec::new(), Vec::new());
        let listing = Listing::new(self, &Query { test_split: true, ..Query::top(longest) })?;
        listing.each(Some(gpu), &self.tested_users(), |user, list| {
            let baseline: Vec<_> =
                popular.iter().filter(|entry| !known.contains(user, entry.item)).take(longest).copied().collect();
            let (held_out, from) = (test.of(user), by_item.len());
            by_item.extend(held_out.iter().map(|&item| (degrees[item as usize], [0.0; 2])));
            let mut recall = [0.0; 2];
            for (which, list) in [list, &baseline].into_iter().enumerate() {
                tallies[which].add_user(user as usize, list);
                for entry in list.iter().take(first) {
                    listed[which][entry.item as usize] = true;
                    if let Ok(place) = held_out.binary_search(&entry.item) {
                        by_item[from + place].1[which] = 1.0;
                        recall[which] += 1.0 / held_out.len() as f32;
                    }
                }
            }
            by_user.push((known.of(user).len() as u32, recall));
            Ok(())
        })?;

        let [test, popularity] = tallies.map(|tally| tally.metrics());
        let coverage = listed.map(|listed| listed.iter().filter(|&&listed| listed).count() as f64 / items as f64);
        let analysis = Analysis { by_activity: groups(by_user), by_popularity: groups(by_item), coverage };
        Ok((Outcome { test, popularity, ..self.summary.outcome.clone() }, analysis))
    }
}
