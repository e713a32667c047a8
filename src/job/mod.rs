//! Work that ends in a folder: training a run, updating it, searching settings and training a grid.

mod grid;
mod new_items;
mod session;
mod space;
mod trainer;
mod tune;
mod update;

pub use grid::{Cell, Grid};
pub use space::{Choice, Space};
pub use trainer::{Existing, Trainer, train};
pub use tune::{BEST_CONFIG, Ending, FIRST_RUNG, Search, Trial, TuneEvent, falls_behind};
pub use update::{Updated, update};
