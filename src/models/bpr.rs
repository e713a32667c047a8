//! Matrix factorisation with the BPR loss (Rendle et al., UAI 2009). The learned vectors are the final ones.

use super::{Common, DataShape, Declaration, Model, Net, Pass, Search, Setting};
use crate::ops::{Propagated, bpr};

pub static BPR: Model = Model::of::<Bpr>();

crate::settings! {
    struct Bpr {}
}

impl Declaration for Bpr {
    const NAME: &'static str = "bpr";
    const COMMON: &'static [Setting] =
        &[Common::layers.fixed(0.0), Common::l2.searched(Search::Among(&[1e-4, 1e-3, 1e-2, 3e-2, 0.1]))];
    type Parts = ();

    /// No propagation smooths its vectors, so it needs a stronger penalty than the other models.
    fn defaults(data: &DataShape) -> Vec<(Setting, f64)> {
        vec![(Common::l2, if data.is_large() { 1e-3 } else { 3e-2 })]
    }

    fn parts(&self, _: &mut Net) {}

    fn encode(&self, (): &(), pass: &mut Pass) -> Propagated {
        pass.nodes.clone().into()
    }

    fn losses(&self, (): &(), net: &mut Net, encoded: Propagated) {
        bpr(&mut net.step, &encoded.total);
    }
}
