//! The check of fast kernels that runs before they are trusted.

use std::assert_matches;

use recgraph::gpu::{Fault, Gpu, Matrix, Profile};
use recgraph::run::{Control, Trainer};
use recgraph::train::{Config, check_kernels, trust_kernels};

use crate::support::device::{faulty, gpu, matrix};

/// A shape to try on an adapter that has no matrices.
const ABSENT: Matrix = Matrix { tile: 8, subgroup: 8, quads: true };
/// What a driver may do with a fast kernel.
const MISHAPS: [fn(&'static str) -> Fault; 3] = [Fault::RejectKernels, Fault::CrashOnKernels, Fault::MiscompileKernels];

/// The device, set to try these shapes in turn.
fn trying(matrices: &[Matrix]) -> Gpu {
    let mut gpu = gpu();
    (gpu.profile.half, gpu.profile.matrix, gpu.matrices) = (true, matrices.first().copied(), matrices.to_vec());
    gpu
}

/// The checks of 16-bit kernels that a contrastive model gets, all passed, followed by `more`. A CPU has one for InfoNCE.
fn after_halves(more: &[bool]) -> Vec<bool> {
    [&vec![true; if gpu().profile.software { 2 } else { 1 }], more].concat()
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
    assert_eq!(outcome(trying(&sound), true), (after_halves(&vec![true; sound.len()]), matrix()));
    assert_eq!(outcome(trying(&sound), false).0, [true]);
}

#[test]
fn a_wrong_subgroup_size_falls_back() {
    let Some(right) = matrix() else {
        // Without matrices every shape is wrong, and wgpu itself rejects the kernel.
        let gpu = trying(&[ABSENT]);
        return assert_eq!(outcome(gpu, true), (after_halves(&[false]), None));
    };
    let wrong = Matrix { subgroup: if right.subgroup < 32 { 2 * right.subgroup } else { right.subgroup / 2 }, ..right };
    assert_eq!(outcome(trying(&[wrong]), true), (after_halves(&[false]), None));
    assert_eq!(outcome(trying(&[wrong, right]), true), (after_halves(&[true]), Some(right)));
}

/// Asserts that `fault` costs just the kernel with this name, and that the other one then passes on the device that is left.
fn assert_falls_back(fault: Fault, name: &str) -> Gpu {
    let (mut given, shape) = (faulty(fault), matrix().unwrap_or(ABSENT));
    (given.profile.half, given.profile.matrix, given.matrices) = (true, Some(shape), vec![shape]);
    let tau = (name.contains("matrix") || matrix().is_some()).then_some(0.2);
    let trusted = || {
        let (gpu, notes) = trust_kernels(&given, 24, tau).unwrap();
        assert_matches!(&notes[..], [note] if note.to_string().contains(name), "{fault:?}");
        gpu
    };
    // A search passes the same device for every trial, whatever the first did to it.
    trusted();
    let gpu = trusted();
    assert!(check_kernels(&mut gpu.clone(), 24, true).unwrap().iter().all(|check| check.passed), "{fault:?}");
    gpu
}

#[test]
fn half_propagation_falls_back_whatever_the_driver_does() {
    for fault in MISHAPS.map(|mishap| mishap("HALF")) {
        let profile = assert_falls_back(fault, "bf16 propagation").profile;
        assert_eq!((profile.half, profile.matrix), (false, matrix()), "{fault:?}");
    }
}

#[test]
fn sixteen_bit_contrast_falls_back_whatever_the_driver_does() {
    for fault in MISHAPS.map(|mishap| mishap("STEPS")) {
        let mut given = faulty(fault);
        given.profile = Profile { software: true, half: true, matrix: None, ..given.profile };
        let (gpu, notes) = trust_kernels(&given, 24, Some(0.2)).unwrap();
        assert_matches!(&notes[..], [note] if note.to_string().contains("16-bit InfoNCE"), "{fault:?}");
        assert_eq!(gpu.profile, given.profile.plain());
    }
}

#[test]
fn matrices_fall_back_whatever_the_driver_does() {
    for fault in MISHAPS.map(|mishap| mishap("TILE")) {
        let profile = assert_falls_back(fault, "matrix InfoNCE").profile;
        assert_eq!((profile.half, profile.matrix), (true, None), "{fault:?}");
    }
}

#[test]
fn a_rejected_kernel_is_named_and_spares_the_device() {
    let mut gpu = faulty(Fault::RejectKernels("HALF"));
    gpu.profile.half = true;
    let checks = check_kernels(&mut gpu.clone(), 24, false).unwrap();
    assert!(checks[0].cause.as_ref().unwrap().contains("rejected the kernel propagate."), "{checks:?}");
    gpu.stream().unwrap().finish().unwrap();
}

#[test]
fn training_after_a_fallback_is_training_in_f32() {
    let data = recgraph::data::example();
    let config = Config { validation: Some(0.0), refit: Some(false), ..Config::model("sgl") };
    let plan = config.set("epochs", 1).set("dim", 24).plan(&data).unwrap();
    let train = |mut gpu: Gpu, half, matrix: Option<Matrix>| {
        (gpu.profile.half, gpu.profile.matrix, gpu.matrices) = (half, matrix, Vec::from_iter(matrix));
        Trainer::new(&data, plan.clone()).run(&gpu, |_| Control::Continue).unwrap().item_vectors().to_vec()
    };
    let mut plain = gpu();
    plain.profile = plain.profile.plain();
    let (without_halves, expected) = (train(plain, false, None), train(gpu(), false, None));
    for mishap in MISHAPS {
        assert!(train(faulty(mishap("HALF")), true, None) == without_halves, "{:?}", mishap("HALF"));
        assert!(train(faulty(mishap("TILE")), false, matrix().or(Some(ABSENT))) == expected, "{:?}", mishap("TILE"));
    }
}
