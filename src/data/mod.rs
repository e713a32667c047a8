//! Ids, readers, splits and graphs. Knows no GPU.
//!
//! [`Dataset::load`] reads a file or a folder as its users already have it, and [`Dataset::split`] holds pairs out:
//!
//! ```
//! use recgraph::data::{Dataset, SplitOptions};
//!
//! let data = Dataset::from_pairs([("ann", "tea"), ("ann", "jam"), ("bob", "tea")])?;
//! let split = data.split(&SplitOptions::default())?;
//! assert_eq!((split.train.len(), split.test.len()), (2, 1));
//! # Ok::<(), recgraph::Error>(())
//! ```

mod attributes;
mod dataset;
mod generate;
mod ids;
mod knowledge;
pub mod limits;
mod log;
mod moment;
mod options;
mod pairs;
mod random;
mod read;
pub mod sample;
mod split;
mod stage;
mod summary;
mod table;
mod tallies;
mod time;

pub use attributes::Attributes;
pub use dataset::{Added, Counts, Dataset, Evidence, Times};
pub use generate::generate;
pub use ids::Ids;
pub use knowledge::{Fact, ItemRecipe, Knowledge, Triple};
pub use log::{Events, History, Log, Timed};
pub use options::{DataOptions, DateOrder, Decimal, KgIds, Layout};
pub use pairs::Pairs;
pub use random::{Rng, rng};
pub(crate) use read::read_ranked_lists;
pub use read::{NewItems, example, read_id_list, read_new_items};
pub use split::{Split, SplitBy, SplitOptions};
pub use stage::Stage;
pub use summary::{ColumnUse, FileSummary, LeftOut};
pub use table::{Column, Source, Table};
pub use tallies::Tallies;
pub use time::TimeUnit;
