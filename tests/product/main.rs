//! Training, runs and queries, through the library and the real binary. Needs an adapter; a software one will do.

mod benching;
mod blending;
mod command_line;
mod comparing;
mod contract;
mod degenerate;
mod faults;
mod files;
mod filters;
mod honesty;
mod queries;
mod resuming;
mod serving;
mod stored;
mod support;
mod tuning;
mod updating;
