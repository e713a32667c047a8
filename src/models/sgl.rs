//! SGL (Wu et al., SIGIR 2021): LightGCN, plus contrast between two random views of the interaction graph.

use super::{Common, DataShape, Declaration, Model, NEGATIVES, Needs, Net, Pass, Setting};
use super::{TEMPERATURE, WARMER_OR_COLDER, WEIGHT, WIDELY};
use crate::ops::{Anchors, Contrast, Graph, Negatives, Propagated, Propagation, Start};
use crate::ops::{bpr, info_nce, propagate, thin, uniform_chances};

pub static SGL: Model = Model::of::<Sgl>();

crate::settings! {
    struct Sgl {
        ..contrast: ViewContrast;
        /// Chance that a view keeps an interaction
        view_keep: f32 = 0.9, Real(0.0, 1.0);
    }
}

impl Declaration for Sgl {
    const NAME: &'static str = "sgl";
    const SUMS_MESSAGES: bool = true;
    type Parts = ();

    fn defaults(data: &DataShape) -> Vec<(Setting, f64)> {
        match (data.is_large(), data.is_dense()) {
            (true, _) => vec![],
            (false, true) => vec![(ViewContrast::cl, 0.02)],
            (false, false) => {
                vec![(ViewContrast::cl, 0.02), (Common::l2, 3e-3), (ViewContrast::negatives, data.few_negatives())]
            }
        }
    }

    fn needs(&self) -> Needs {
        self.contrast.needs()
    }

    fn parts(&self, _: &mut Net) {}

    fn encode(&self, (): &(), pass: &mut Pass) -> Propagated {
        pass.propagate(pass.nodes, Propagation::mean(pass.common.layers))
    }

    fn losses(&self, (): &(), net: &mut Net, encoded: Propagated) {
        bpr(&mut net.step, &encoded.total);
        if self.contrast.cl > 0.0 {
            let chances = uniform_chances(&net.epoch.context, self.view_keep);
            let view = |()| View { graph: thin(&mut net.epoch, &net.graph, &chances), start: Start::from(&net.nodes) };
            let views = [(); 2].map(view);
            self.contrast.between(net, views);
        }
    }
}

crate::settings! {
    /// Contrast between two views, which KGCL takes over from SGL.
    pub struct ViewContrast {
        /// InfoNCE's temperature
        tau: f32 = 0.2, TEMPERATURE, WARMER_OR_COLDER;
        /// Weight of the contrastive loss
        cl: f32 = 0.1, WEIGHT, WIDELY;
        /// Users and items drawn for InfoNCE each step; 0 for all
        negatives: usize = 0, NEGATIVES;
    }
}

/// Some of the interactions, and the layer 0 that is propagated over them.
pub struct View {
    pub graph: Graph,
    pub start: Start,
}

impl ViewContrast {
    pub fn needs(&self) -> Needs {
        Needs { negatives: self.negatives, temperature: Some(self.tau), ..Needs::default() }
    }

    /// Adds `cl · [NCE(u¹, users², u) + NCE(i¹, items², i)]`, where ¹ and ² are the views' final vectors.
    pub fn between(&self, net: &mut Net, [first, second]: [View; 2]) {
        let mean = Propagation::mean(net.common.layers);
        let rows = propagate(&mut net.step, &first.graph, first.start, mean.clone()).total;
        let everywhere = Propagation { rows: Contrast::rows_needed(&net.step), ..mean };
        let table = propagate(&mut net.step, &second.graph, second.start, everywhere).total;
        let anchors = vec![Anchors { name: "contrast", rows, crossed: false, weights: [self.cl; 2] }];
        let contrast = Contrast { anchors, table, tau: self.tau, negatives: Negatives::Table };
        info_nce(&mut net.step, contrast);
    }
}
