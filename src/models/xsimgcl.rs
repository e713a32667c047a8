//! XSimGCL (Yu et al., TKDE 2023): one noisy propagation, whose final vectors are contrasted with its first layer.

use super::{Accepts, Common, DataShape, Declaration, Model, Needs, Net, Pass, Setting};
use super::{TEMPERATURE, WARMER_OR_COLDER, WEIGHT, WIDELY};
use crate::ops::{Anchors, Contrast, Negatives, Propagated, Propagation, bpr, info_nce};

pub static XSIMGCL: Model = Model::of::<XSimGcl>();

crate::settings! {
    struct XSimGcl {
        /// InfoNCE's temperature
        tau: f32 = 0.15, TEMPERATURE, WARMER_OR_COLDER;
        /// Weight of the contrastive loss
        cl: f32 = 0.2, WEIGHT, WIDELY;
        /// Length of the noise added to each row after each layer
        noise: f32 = 0.2, Real(0.0, 10.0), Times(&[0.5, 1.0, 2.0]);
    }
}

impl Declaration for XSimGcl {
    const NAME: &'static str = "xsimgcl";
    const COMMON: &'static [Setting] =
        &[Common::layers.accepting(Accepts::Whole(1, 16)).paper(2.0), Common::init_std.paper(0.0)];
    const SUMS_MESSAGES: bool = true;
    type Parts = ();

    /// At the published weight, contrast swamps the ranking loss on small data.
    fn defaults(data: &DataShape) -> Vec<(Setting, f64)> {
        let patience = if data.has_short_epochs() { 80.0 } else { 25.0 };
        match (data.is_large(), data.is_dense()) {
            (true, _) => vec![],
            (false, true) => {
                vec![(Self::cl, 0.05), (Common::lr, 0.01), (Common::l2, 1e-4), (Common::patience, patience)]
            }
            (false, false) => vec![(Self::cl, 0.02)],
        }
    }

    fn needs(&self) -> Needs {
        Needs { temperature: Some(self.tau), ..Needs::default() }
    }

    fn parts(&self, _: &mut Net) {}

    /// The mean of layers 1 to L, which leaves layer 0 out.
    fn encode(&self, (): &(), pass: &mut Pass) -> Propagated {
        let layers = pass.common.layers;
        let mut weights = vec![1.0 / layers as f32; layers + 1];
        weights[0] = 0.0;
        let how = Propagation { weights, layers: vec![1], noise: self.noise, ..Propagation::mean(layers) };
        pass.propagate(pass.nodes, how)
    }

    fn losses(&self, (): &(), net: &mut Net, encoded: Propagated) {
        bpr(&mut net.step, &encoded.total);
        let anchors = vec![Anchors { name: "contrast", rows: encoded.total, crossed: false, weights: [self.cl; 2] }];
        let contrast =
            Contrast { anchors, table: encoded.layers[0].clone(), tau: self.tau, negatives: Negatives::Batch };
        info_nce(&mut net.step, contrast);
    }
}
