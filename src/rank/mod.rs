//! Top-k lists and metrics over final vectors. Knows no model.

mod host;
mod metrics;
mod top_k;

pub use host::{best_on_host, dot};
pub(crate) use metrics::longest_cutoff;
pub use metrics::{Metrics, Tally, UserScore};
pub use top_k::{Lists, RankPlan, Ranker, Ranking, Scored};
