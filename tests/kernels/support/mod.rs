//! What the tests share.

pub mod batches;
pub mod dense;
pub mod device;
pub mod graphs;
pub mod hash;
pub mod rig;

use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

/// Tests a property on the same `cases` values every time, leaving no files behind.
pub fn for_all<S: Strategy>(cases: u32, values: S, property: impl Fn(S::Value)) {
    let config = Config { cases, failure_persistence: None, max_shrink_iters: 64, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::default()));
    let outcome = runner.run(&values, |value| {
        property(value);
        Ok(())
    });
    outcome.unwrap();
}

/// Asserts that equally likely outcomes came up as evenly as chance allows: χ² within five standard deviations.
#[track_caller]
pub fn assert_uniform(what: &str, outcomes: usize, draws: impl IntoIterator<Item = usize>) {
    let mut counts = vec![0.0; outcomes];
    draws.into_iter().for_each(|outcome| counts[outcome] += 1.0);
    let (expected, freedom) = (counts.iter().sum::<f64>() / outcomes as f64, outcomes as f64 - 1.0);
    let chi_squared: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
    assert!(
        chi_squared < freedom + 5.0 * (2.0 * freedom).sqrt(),
        "{what}: χ² is {chi_squared} for {outcomes} outcomes"
    );
}
