//! Metrics of the lists that the device ranks.

use super::{Metrics, Tally};
use crate::Result;
use crate::data::Pairs;
use crate::gpu::Stream;
pub use crate::ops::top_k::{Lists, RankPlan, Ranker, Ranking, Scored};

impl Ranker {
    /// Ranks every user, and scores the lists against `held_out`.
    pub fn measure(&self, stream: &mut Stream, held_out: &Pairs, cutoffs: &[usize]) -> Result<Metrics> {
        let mut tally = Tally::new(held_out, cutoffs);
        self.run(stream, |lists| {
            tally.add(lists);
            Ok(())
        })?;
        Ok(tally.metrics())
    }
}
