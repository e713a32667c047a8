//! The launch shapes that kernels share: a thread per index, and a team per row. Sums over lists are in `segments`.

use super::Context;
use super::table::{OCT, OCT_BYTES, Slab};
use crate::gpu::{Dispatch, Profile};

/// Workgroups that keep a large GPU busy.
const ENOUGH_GROUPS: usize = 768;
/// The same for a CPU with many cores. It is not this machine's count, so that a seed repeats on another.
const ENOUGH_GROUPS_ON_CPU: usize = 64;
/// The octs that a thread visits in turn on a CPU.
const TURNS_ON_CPU: usize = 4;

/// Threads in a workgroup. A CPU runs a workgroup's threads in turn, so there smaller ones spread better over cores.
pub fn threads(profile: &Profile) -> usize {
    if profile.software { 64 } else { 256 }
}

/// Threads that share a row: up to 8, which read 64 adjacent values.
pub fn lanes(octs: usize) -> usize {
    octs.next_power_of_two().min(8)
}

/// Into how many splits to cut the work of each of `groups` workgroups, so that together they fill the device.
pub fn splits_to_fill(profile: &Profile, groups: usize) -> usize {
    if profile.software { ENOUGH_GROUPS_ON_CPU / groups } else { ENOUGH_GROUPS / groups }
}

/// A step with which counting modulo `groups` visits every workgroup, and any run of steps spreads evenly over them.
/// The golden ratio spreads best, as long as the shader's product stays within 32 bits.
fn deal(groups: usize) -> usize {
    let golden = ((0.618 * groups as f64) as usize).min(u32::MAX as usize / groups.max(1));
    let common_factor = |mut a: usize, mut b: usize| {
        while b > 0 {
            (a, b) = (b, a % b);
        }
        a
    };
    (1..=golden).rev().find(|&step| common_factor(step, groups) == 1).unwrap_or(1)
}

impl Dispatch {
    /// Tells a kernel which slab it works on.
    pub(crate) fn on(self, slab: &Slab) -> Dispatch {
        self.constant("OCTS", slab.octs).arg("first_oct", slab.first_oct).arg("row_octs", slab.row_octs)
    }

    /// States the cost of moving this many octs, with a multiply-add for each value.
    pub(crate) fn moving(self, octs: usize) -> Dispatch {
        self.cost(octs * OCT_BYTES, 2 * OCT * octs)
    }

    /// [`Dispatch::grid`] for a kernel that imports `groups.wgsl`.
    pub(crate) fn groups(self, profile: &Profile, groups: usize, y: usize) -> Dispatch {
        let kernel = self.constant("GROUPS_PER_ROW", Dispatch::GROUPS_PER_ROW).constant("DEALT", profile.software);
        kernel.arg("groups", groups).arg("deal", deal(groups)).grid(groups, y)
    }

    /// Frames a kernel with `each.wgsl`.
    pub(crate) fn each(self, profile: &Profile, count: usize) -> Dispatch {
        self.in_turns(profile, count, 1)
    }

    /// [`Dispatch::each`] for a kernel whose visits are short.
    pub(crate) fn each_short(self, profile: &Profile, count: usize) -> Dispatch {
        self.in_turns(profile, count, if profile.software && profile.gathers { TURNS_ON_CPU } else { 1 })
    }

    /// Lets a kernel that has been framed with short visits `touch` its octs ahead, where that helps.
    pub(crate) fn touching(self, profile: &Profile) -> Dispatch {
        self.constant("AHEAD", profile.software && profile.gathers)
    }

    fn in_turns(self, profile: &Profile, count: usize, turns: usize) -> Dispatch {
        let threads = threads(profile);
        let kernel = self
            .constant("THREADS", threads)
            .constant("TURNS", turns)
            .constant("AHEAD", false)
            .arg("zero", 0)
            .arg("count", count);
        kernel.groups(profile, count.div_ceil(turns * threads), 1)
    }
}

impl Context {
    /// Frames a kernel with `each.wgsl`, over the octs of `rows` rows, moving `touched` octs for each.
    pub(super) fn each_oct(&self, kernel: Dispatch, slab: &Slab, rows: usize, touched: usize) -> Dispatch {
        kernel.on(slab).each_short(&self.profile, rows * slab.octs).moving(rows * slab.octs * touched)
    }

    /// Frames a kernel with `dots.wgsl`, reading `touched` rows for each index.
    pub(super) fn dots(&self, kernel: Dispatch, slab: &Slab, count: usize, touched: usize) -> Dispatch {
        let (threads, lanes) = (threads(&self.profile), if self.profile.software { 1 } else { lanes(slab.octs) });
        let carried = (slab.octs < slab.row_octs).then(|| self.scratch("partial dot products", 16 * count));
        kernel
            .on(slab)
            .constant("THREADS", threads)
            .constant("LANES", lanes)
            .constant("TEAMWORK", lanes > 1)
            .bind_if("SLABS", "carried", carried.as_ref())
            .arg("count", count)
            .groups(&self.profile, count.div_ceil(threads / lanes), 1)
            .moving(count * slab.octs * touched)
            .looping(slab.octs.div_ceil(lanes) + lanes - 1)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn dealing_visits_every_workgroup_once_within_32_bits() {
        for groups in (0..300).chain([65_536, 83_521, 1_021_020]) {
            let mut dealt: Vec<_> =
                (0..groups as u32).map(|at| at * super::deal(groups) as u32 % groups as u32).collect();
            dealt.sort_unstable();
            assert!(dealt.into_iter().eq(0..groups as u32), "{groups}");
        }
    }
}
