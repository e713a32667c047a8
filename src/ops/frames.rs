//! The launch shapes that kernels share: a thread per index, and a team per row. Sums over lists are in `segments`.

use super::Context;
use super::table::{OCT, OCT_BYTES, Slab};
use crate::gpu::{Dispatch, Profile};

/// Threads in a workgroup. A CPU runs a workgroup's threads in turn, so there smaller ones spread better over cores.
pub fn threads(profile: &Profile) -> usize {
    if profile.software { 64 } else { 256 }
}

/// Threads that share a row: up to 8, which read 64 adjacent values.
pub fn lanes(octs: usize) -> usize {
    octs.next_power_of_two().min(8)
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

    /// Frames a kernel with `each.wgsl`.
    pub(crate) fn each(self, profile: &Profile, count: usize) -> Dispatch {
        let threads = threads(profile);
        self.constant("THREADS", threads).arg("count", count).grid(count.div_ceil(threads), 1)
    }
}

impl Context {
    /// Frames a kernel with `each.wgsl`, over the octs of `rows` rows, moving `touched` octs for each.
    pub(super) fn each_oct(&self, kernel: Dispatch, slab: &Slab, rows: usize, touched: usize) -> Dispatch {
        kernel.on(slab).each(&self.profile, rows * slab.octs).moving(rows * slab.octs * touched)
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
            .grid(count.div_ceil(threads / lanes), 1)
            .moving(count * slab.octs * touched)
            .looping(slab.octs.div_ceil(lanes) + lanes - 1)
    }
}
