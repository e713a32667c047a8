//! The check of fast kernels that runs before they are trusted.

use recgraph::gpu::{Gpu, Matrix};
use recgraph::train::check_kernels;

use crate::support::device::{gpu, matrix};

/// The device, set to try these shapes in turn.
fn trying(matrices: &[Matrix]) -> Gpu {
    let mut gpu = gpu();
    (gpu.profile.half, gpu.profile.matrix, gpu.matrices) = (true, matrices.first().copied(), matrices.to_vec());
    gpu
}

/// Whether each check passed, and the shape that is left.
fn outcome(mut gpu: Gpu, contrast: bool) -> (Vec<bool>, Option<Matrix>) {
    let checks = check_kernels(&mut gpu, 24, contrast).unwrap();
    assert!(gpu.profile.half, "{checks:?}");
    (checks.iter().map(|check| check.passed).collect(), gpu.profile.matrix)
}

#[test]
fn sound_kernels_are_kept() {
    let sound = Vec::from_iter(matrix());
    assert_eq!(outcome(trying(&sound), true), (vec![true; 1 + sound.len()], matrix()));
    assert_eq!(outcome(trying(&sound), false).0, [true]);
}

#[test]
fn a_wrong_subgroup_size_falls_back() {
    let Some(right) = matrix() else {
        // Without matrices the nearest thing to a wrong shape is none that could be tried.
        let mut gpu = trying(&[Matrix { tile: 8, subgroup: 8 }]);
        gpu.matrices.clear();
        return assert_eq!(outcome(gpu, true), (vec![true], None));
    };
    let wrong = Matrix { subgroup: if right.subgroup < 32 { 2 * right.subgroup } else { right.subgroup / 2 }, ..right };
    assert_eq!(outcome(trying(&[wrong]), true), (vec![true, false], None));
    assert_eq!(outcome(trying(&[wrong, right]), true), (vec![true, true], Some(right)));
}
