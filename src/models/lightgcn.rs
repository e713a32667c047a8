//! LightGCN (He et al., SIGIR 2020): BPR on the mean of the propagated layers.

use super::{Common, DataShape, Declaration, Model, Net, Pass, Setting};
use crate::ops::{Propagated, Propagation, bpr};

pub static LIGHTGCN: Model = Model::of::<LightGcn>();

crate::settings! {
    struct LightGcn {}
}

impl Declaration for LightGcn {
    const NAME: &'static str = "lightgcn";
    const SUMS_MESSAGES: bool = true;
    type Parts = ();

    /// It climbs slowly and its epochs are cheap, so on small data it takes longer steps and waits longer for a better
    /// epoch.
    fn defaults(data: &DataShape) -> Vec<(Setting, f64)> {
        match (data.is_large(), data.is_dense()) {
            (true, true) => vec![(Common::l2, 1e-3)],
            (true, false) => vec![],
            (false, _) if data.has_short_epochs() => vec![(Common::lr, 0.02), (Common::patience, 50.0)],
            (false, _) => vec![(Common::lr, 0.02)],
        }
    }

    fn parts(&self, _: &mut Net) {}

    fn encode(&self, (): &(), pass: &mut Pass) -> Propagated {
        pass.propagate(pass.nodes, Propagation::mean(pass.common.layers))
    }

    fn losses(&self, (): &(), net: &mut Net, encoded: Propagated) {
        bpr(&mut net.step, &encoded.total);
    }
}
