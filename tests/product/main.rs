//! Training, runs and queries, through the library and the real binary. Needs an adapter; a software one will do.

mod command_line;
mod contract;
mod degenerate;
mod faults;
mod queries;
mod resuming;
mod stored;
mod support;
mod tuning;
