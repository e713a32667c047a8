//! The `data` module, through its public interface. Needs no GPU.

mod as_saved;
mod catalogues;
mod events;
mod exports;
mod folders;
mod formats;
mod fuzz;
mod generated;
mod graphs;
mod interactions;
mod limits;
mod moments;
mod new_items;
mod parquet_files;
mod sets;
mod splits;
mod support;
mod unusual_names;
mod updates;
