//! Paths and the scorer, through their interfaces. Needs no GPU.

mod fitting;
mod lists;
mod stored;
mod support;
mod terms;
