//! The numerical proof: every operation, in every kernel variant, against a naive f64 reference and its finite
//! differences; every model against PyTorch's autograd; and every shader through naga's back ends.
//!
//! These tests need an adapter, and fail without one.
//!
//! | Variable | Effect when it is `1` |
//! |---|---|
//! | `RECGRAPH_TEST_MATRIX` | Fail unless the adapter offers cooperative matrices. They are tested whenever it does. |
//! | `RECGRAPH_TEST_PORTABLE` | Open the adapter with only WebGPU's default limits. |

mod adam;
mod aggregate;
mod autograd;
mod backends;
mod fitting;
mod info_nce;
mod metrics;
mod outside;
mod pair_losses;
mod propagate;
mod randomness;
mod sampling;
mod self_check;
mod shader_rules;
mod stream;
mod support;
mod top_k;
mod transe;
mod views;
