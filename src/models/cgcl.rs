//! CGCL (He, Sun, Lu and Fang, SIGIR 2023): contrast between the layers of one propagation.

use super::{Common, DataShape, Declaration, Model, NEGATIVES, Needs, Net, Pass, Setting};
use super::{TEMPERATURE, WARMER_OR_COLDER, WEIGHT, WIDELY};
use crate::ops::{Anchors, Contrast, Negatives, Propagated, Propagation, Table, bpr, info_nce};
use crate::{Error, Result};

pub static CGCL: Model = Model::of::<Cgcl>();

crate::settings! {
    /// The authors sum the three losses over a batch of 2,048, with weights 1e-5, 1e-5 and 1e-6; ours are means.
    struct Cgcl {
        /// InfoNCE's temperature
        tau: f32 = 0.1, TEMPERATURE, WARMER_OR_COLDER;
        /// Users and items drawn for InfoNCE each step; 0 for all
        negatives: usize = 0, NEGATIVES;
        /// The user side's share of each contrastive loss
        alpha: f32 = 0.5, Real(0.0, 1.0);
        /// Weight of the structural-neighbour loss
        structure: f32 = 0.02048, WEIGHT, WIDELY;
        /// Weight of the candidate loss
        candidate: f32 = 0.02048, WEIGHT, WIDELY;
        /// Weight of the candidate structural-neighbour loss
        candidate_structure: f32 = 0.002048, WEIGHT, WIDELY;
    }
}

impl Declaration for Cgcl {
    const NAME: &'static str = "cgcl";
    const COMMON: &'static [Setting] = &[Common::l2.paper(0.0), Common::init_std.paper(0.0)];
    const SUMS_MESSAGES: bool = true;
    type Parts = ();

    fn defaults(data: &DataShape) -> Vec<(Setting, f64)> {
        match (data.is_large(), data.is_dense()) {
            (true, _) => vec![(Common::init_std, 0.006)],
            (false, true) => vec![(Common::l2, 1e-4)],
            (false, false) => vec![],
        }
    }

    fn check(&self, common: &Common) -> Result<()> {
        if common.layers < 2 {
            return Err(Error::setting("cgcl contrasts layers 0 to 2, so layers must be at least 2"));
        }
        Ok(())
    }

    fn needs(&self) -> Needs {
        Needs { negatives: self.negatives, temperature: Some(self.tau), ..Needs::default() }
    }

    fn parts(&self, _: &mut Net) {}

    fn encode(&self, (): &(), pass: &mut Pass) -> Propagated {
        pass.propagate(pass.nodes, Propagation { layers: vec![0, 1, 2], ..Propagation::mean(pass.common.layers) })
    }

    fn losses(&self, (): &(), net: &mut Net, encoded: Propagated) {
        bpr(&mut net.step, &encoded.total);

        let [first, odd, even] = [0, 1, 2].map(|layer| &encoded.layers[layer]);
        let anchors = |setting: Setting, weight: f32, rows: &Table, crossed| Anchors {
            name: setting.key,
            rows: rows.clone(),
            crossed,
            weights: [weight * self.alpha, weight * (1.0 - self.alpha)],
        };
        let structure = anchors(Self::structure, self.structure, even, false);
        let candidate = anchors(Self::candidate, self.candidate, odd, true);
        let candidate_structure = anchors(Self::candidate_structure, self.candidate_structure, even, true);

        // The first two losses share their table, and so one pass over it.
        for (table, anchors) in [(first, vec![structure, candidate]), (odd, vec![candidate_structure])] {
            info_nce(
                &mut net.step,
                Contrast { anchors, table: table.clone(), tau: self.tau, negatives: Negatives::Table },
            );
        }
    }
}
