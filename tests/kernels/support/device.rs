//! The one device that all tests share, and the kernel variants that they run on it.

use std::sync::OnceLock;

use recgraph::gpu::{Fault, Gpu, GpuOptions, Matrix, Profile};
use recgraph::train::check_kernels;

/// The shapes that GPUs run, in f32.
pub const HARDWARE: Profile = Profile::PORTABLE;
/// The shapes that CPUs run, in f32.
pub const SOFTWARE: Profile = Profile { software: true, ..HARDWARE };

/// The largest relative error that f32 explains.
pub const F32_ERROR: f64 = 1e-4;
/// The largest relative error that 16-bit operands explain.
const HALF_ERROR: f64 = 2e-2;

fn is_set(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| value == "1")
}

fn open(fault: Option<Fault>) -> Gpu {
    let portable = is_set("RECGRAPH_TEST_PORTABLE");
    Gpu::open(&GpuOptions { portable, force_matrix: !portable, fault, ..GpuOptions::default() }).expect("an adapter")
}

/// The best adapter. Clones share compiled pipelines, which take most of these tests' time.
pub fn gpu() -> Gpu {
    static GPU: OnceLock<Gpu> = OnceLock::new();
    GPU.get_or_init(|| open(None)).clone()
}

/// A device of its own on that adapter, which suffers `fault`.
pub fn faulty(fault: Fault) -> Gpu {
    open(Some(fault))
}

/// The shape of the adapter's cooperative matrices, if it has any.
pub fn matrix() -> Option<Matrix> {
    static MATRIX: OnceLock<Option<Matrix>> = OnceLock::new();
    *MATRIX.get_or_init(|| {
        let mut gpu = gpu();
        assert!(!gpu.matrices.is_empty() || !is_set("RECGRAPH_TEST_MATRIX"), "{} has no matrices", gpu.info);
        // Only a trial tells which subgroup size the driver chooses.
        if gpu.matrices.len() > 1 {
            let checks = check_kernels(&mut gpu, 64, true).unwrap();
            assert!(gpu.profile.matrix.is_some(), "no matrix shape works: {checks:?}");
        }
        gpu.profile.matrix
    })
}

/// A set of kernels. Each distinct one costs its own pipelines, so tests share a few.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    pub profile: Profile,
    pub dim: usize,
    /// Lower the binding until tables are cut into slabs of 16 columns, which also cuts graphs and operands.
    pub cut: bool,
}

impl Variant {
    pub const SOFTWARE: Variant = Variant { profile: SOFTWARE, dim: 24, cut: false };
    /// Nine octs: one more than a team has lanes.
    pub const HARDWARE: Variant = Variant { profile: HARDWARE, dim: 72, cut: false };
    /// A slab of two octs, and a last one of one.
    pub const CUT: Variant = Variant { profile: HARDWARE, dim: 24, cut: true };
    /// The variants that every operation is tested in.
    pub const F32: [Variant; 3] = [Variant::SOFTWARE, Variant::HARDWARE, Variant::CUT];

    pub fn wide(self, dim: usize) -> Variant {
        Variant { dim, ..self }
    }

    pub fn half(self) -> Variant {
        Variant { profile: Profile { half: true, ..self.profile }, ..self }
    }

    /// The same with an NVIDIA GPU's registers.
    pub fn with_many_registers(self) -> Variant {
        Variant { profile: Profile { registers: Profile::MANY_REGISTERS, ..self.profile }, ..self }
    }

    /// The same on cooperative matrices, with all of the adapter's workgroup memory.
    pub fn on_matrices(self) -> Option<Variant> {
        let workgroup_memory = gpu().profile.workgroup_memory;
        Some(Variant { profile: Profile { matrix: Some(matrix()?), workgroup_memory, ..self.profile }, ..self })
    }

    /// Its profile for tables of this height, and a row more.
    pub fn profile_for(&self, rows: usize) -> Profile {
        Profile { binding: if self.cut { 64 * (rows + 1) } else { self.profile.binding }, ..self.profile }
    }

    pub fn tolerance(&self) -> f64 {
        if self.profile.half || self.profile.matrix.is_some() { HALF_ERROR } else { F32_ERROR }
    }
}
