//! From data to a scorer: the plan, the one training loop, refits and the test. It reports through typed events.

mod analysis;
pub(crate) mod budget;
mod carry;
mod check;
mod config;
mod count;
mod engine;
mod events;
mod exam;
mod feed;
mod fit;
mod judge;
mod learn;
mod outcome;
mod plan;
mod recommender;
mod stages;

pub use analysis::{Analysis, Group};
pub(crate) use carry::{carried, split_vectors};
pub(crate) use check::trust_for;
pub use check::{KernelCheck, check_adapter};
#[doc(hidden)]
pub use check::{check_kernels, trust_kernels};
pub use config::{Config, Preset};
pub(crate) use count::Selection;
pub use count::Weighting;
pub(crate) use engine::Engine;
#[doc(hidden)]
pub use engine::Fitted;
pub(crate) use events::Observer;
pub use events::{Control, Event, Phase, Status};
pub(crate) use exam::{Exam, USERS_AT_A_TIME, deviation, mean};
pub use fit::{Epoch, Progress};
#[doc(hidden)]
pub use fit::{Fit, HostJudge, Judge};
pub(crate) use judge::Panel;
pub(crate) use learn::{Deadline, Learned, Learning, State, kept_name};
pub use outcome::{MetricsTable, Outcome, SplitKind, TestedUsers};
pub use plan::{PATHS, Plan, scorers};
pub use recommender::ListSource;
pub(crate) use recommender::{Recommender, Request};
pub(crate) use stages::{Job, Stages, Trained};

pub use crate::tensor::{Tensor, Tensors};
