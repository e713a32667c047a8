//! Reports for people: a run's page, comparisons of runs, and curves for TensorBoard.

mod charts;
mod compare;
mod page;
mod statistics;
mod tensorboard;

pub use compare::{Comparison, Entry, Row, compare, cutoffs_of};
#[doc(hidden)]
pub use statistics::{holm, paired_t_test};
pub use tensorboard::TensorBoard;
