//! Where recall comes from: which users, and which items.

use serde::{Deserialize, Serialize};

use super::exam::{Exam, Grades};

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

impl Analysis {
    /// From the grades of the model and of popularity.
    pub(super) fn of(exam: &Exam, both: [&Grades; 2]) -> Analysis {
        let by_user =
            exam.users.iter().enumerate().map(|(at, &user)| {
                (exam.known.of(user).len() as u32, both.map(|grades| grades.by_user[0].1[at] as f32))
            });
        let held_out = exam.users.iter().flat_map(|&user| exam.split.test.of(user));
        let by_item = held_out
            .enumerate()
            .map(|(at, &item)| (exam.degrees[item as usize], both.map(|grades| f32::from(grades.found[at]))));
        let coverage = format!("coverage@{}", exam.cutoffs[0]);
        Analysis {
            by_activity: groups(by_user.collect()),
            by_popularity: groups(by_item.collect()),
            coverage: both.map(|grades| exam.metrics(grades).get(&coverage).unwrap_or(0.0)),
        }
    }
}
