//! What kernels are shaped by.

/// A shape of half-precision cooperative matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    /// Rows and columns of a tile.
    pub tile: usize,
    /// Threads in the subgroup that shares a tile.
    pub subgroup: usize,
    /// Whether a tile may be loaded from an array of four-value vectors, as on Vulkan. Metal takes only scalars.
    pub quads: bool,
}

/// Everything that kernels are shaped by. It comes from what an adapter reports, never from its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Profile {
    /// Shape workgroups for a CPU: no barriers, and no staging through workgroup memory.
    pub software: bool,
    /// Carry propagation's layers in 16 bits, and on a CPU InfoNCE's operands and scores too.
    pub half: bool,
    /// Move tables in 64-bit words, which on a CPU cost no more than short ones.
    pub long_words: bool,
    /// On a CPU, give each thread a long run of loads. Only a driver that gathers a vector in one instruction compiles
    /// those quickly.
    pub gathers: bool,
    /// Run InfoNCE on cooperative matrices of this shape.
    pub matrix: Option<Matrix>,
    /// Bytes in the largest storage binding.
    pub binding: usize,
    /// Bytes of workgroup memory.
    pub workgroup_memory: usize,
    /// The 32-bit registers that a thread may use. Past them, the driver's compiler spills to memory.
    pub registers: usize,
}

impl Profile {
    /// WebGPU's default limits on a hardware adapter, all in f32. Its registers are those of an Intel GPU. AMD's have
    /// twice as many, but run few threads at once when they use them all.
    pub const PORTABLE: Profile = Profile {
        software: false,
        half: false,
        long_words: false,
        gathers: false,
        matrix: None,
        binding: 128 << 20,
        workgroup_memory: 16 << 10,
        registers: 128,
    };
    /// What a recent NVIDIA GPU reports on Vulkan.
    pub const NVIDIA: Profile = Profile {
        half: true,
        matrix: Some(Matrix { tile: 16, subgroup: 32, quads: true }),
        binding: Profile::LARGEST_BINDING,
        workgroup_memory: 48 << 10,
        registers: Profile::MANY_REGISTERS,
        ..Profile::PORTABLE
    };
    /// Shader compilers compute byte offsets in 32 bits, some of them signed.
    pub const LARGEST_BINDING: usize = (1 << 31) - 256;
    /// The registers of a thread on an NVIDIA GPU.
    pub const MANY_REGISTERS: usize = 255;

    /// How much of one submission's allowance this work takes. The allowance is a quarter of a second on the slowest
    /// adapter of this class that we expect, against the two seconds after which Windows resets a GPU.
    pub fn load(&self, bytes: f64, flops: f64) -> f64 {
        let (bytes_per_s, flops_per_s) = match (self.software, self.matrix) {
            (true, _) => (2e9, 1e10),
            (false, None) => (2e10, 2e11),
            (false, Some(_)) => (4e10, 1e12),
        };
        (bytes / bytes_per_s + flops / flops_per_s) / 0.25
    }

    /// The same with only the kernels that every adapter can run, all in f32.
    #[must_use]
    pub fn plain(self) -> Profile {
        Profile { half: false, long_words: false, gathers: false, matrix: None, ..self }
    }

    /// The kernels that this profile selects, in words.
    pub fn kernels(&self) -> String {
        let propagation = if self.half { "bf16" } else { "f32" };
        let plain = if self.software && self.half { "16-bit" } else { "f32" };
        let info_nce = self.matrix.map_or(plain.into(), |m| format!("f16 {0}x{0} matrices", m.tile));
        format!("propagation {propagation}, InfoNCE {info_nce}")
    }
}
