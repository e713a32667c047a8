//! Whether a difference between two systems is more than chance.

use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::train::{deviation, mean};

/// The two-sided p-value of Student's t-test on the differences between `a` and `b`. It is 1 if they are equal
/// throughout, or if there are too few to tell.
pub fn paired_t_test(a: &[f64], b: &[f64]) -> f64 {
    let differences: Vec<_> = a.iter().zip(b).map(|(a, b)| b - a).collect();
    let count = differences.len() as f64;
    let t = mean(&differences) / (deviation(&differences) / count.sqrt());
    match StudentsT::new(0.0, 1.0, count - 1.0) {
        Ok(distribution) if !t.is_nan() => 2.0 * distribution.sf(t.abs()),
        _ => 1.0,
    }
}

/// Holm's correction: the chance of any false claim among all these tests stays within the level that they are read at.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<_> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut corrected = vec![0.0; p_values.len()];
    let mut floor = 0.0;
    for (place, &test) in order.iter().enumerate() {
        floor = f64::max(floor, (p_values.len() - place) as f64 * p_values[test]).min(1.0);
        corrected[test] = floor;
    }
    corrected
}
