//! One kernel launch, as plain data.

use std::collections::BTreeMap;

use super::{Buffer, Shader};

/// A constant or argument of a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    /// A `bool` constant, or a `u32` argument of 0 or 1.
    Flag(bool),
    /// A `u32`.
    Whole(u32),
    /// The bits of an `f32`.
    Real(u32),
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Scalar {
        Scalar::Flag(value)
    }
}

impl From<usize> for Scalar {
    fn from(value: usize) -> Scalar {
        Scalar::Whole(value.try_into().expect("the data limits keep every count within 32 bits"))
    }
}

impl From<f32> for Scalar {
    fn from(value: f32) -> Scalar {
        Scalar::Real(value.to_bits())
    }
}

/// What decides a pipeline: dispatches with equal variants share one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    pub shader: Shader,
    pub kernel: &'static str,
    pub constants: BTreeMap<&'static str, Scalar>,
    /// See [`Dispatch::is_trusted`].
    pub trusted: bool,
}

/// One launch of a kernel. Buffers and arguments are matched to the shader's declarations by name; those that this
/// variant of the kernel does not use are ignored.
///
/// One that an operation has recorded is sealed: the methods that would change it panic.
#[derive(Clone)]
#[must_use]
pub struct Dispatch {
    pub(super) variant: Variant,
    pub(super) args: BTreeMap<&'static str, Scalar>,
    pub(super) buffers: BTreeMap<&'static str, Buffer>,
    pub(super) grid: [u32; 3],
    sealed: bool,
    /// Bytes that it reads and writes, by the operation's own count.
    pub bytes: f64,
    /// Floating-point operations that it does, by the operation's own count.
    pub flops: f64,
    /// The most loop iterations that one thread makes in turn, by the operation's own count. A GPU hides the wait for
    /// memory only across threads, so no dispatch is faster than this chain.
    pub longest_loop: usize,
}

impl Dispatch {
    /// Workgroups beyond this many continue along z, since an axis holds at most 65,535. See `group_index` in WGSL.
    pub const GROUPS_PER_ROW: usize = 32768;

    /// A launch of the section `#kernel NAME` of `shader`.
    pub fn new(shader: Shader, kernel: &'static str) -> Dispatch {
        let variant = Variant { shader, kernel, constants: BTreeMap::new(), trusted: false };
        Dispatch {
            variant,
            args: BTreeMap::new(),
            buffers: BTreeMap::new(),
            grid: [1; 3],
            sealed: false,
            bytes: 0.0,
            flops: 0.0,
            longest_loop: 1,
        }
    }

    /// Whether a built-in operation made it and checked its shapes, so that it may run without bounds checks.
    pub fn is_trusted(&self) -> bool {
        self.variant.trusted
    }

    /// Vouches that every index stays in bounds. The dispatch must be sealed before another crate can see it.
    pub(crate) fn trusted(mut self) -> Dispatch {
        self.variant.trusted = true;
        self
    }

    /// Forbids changes, which would void the checks that were made.
    pub(crate) fn sealed(self) -> Dispatch {
        Dispatch { sealed: true, ..self }
    }

    fn unsealed(&mut self) -> &mut Dispatch {
        assert!(!self.sealed, "{} has been recorded, and cannot be changed", self.label());
        self
    }

    /// Sets a compile-time constant. Each distinct value costs a pipeline.
    pub fn constant(mut self, name: &'static str, value: impl Into<Scalar>) -> Dispatch {
        self.unsealed().variant.constants.insert(name, value.into());
        self
    }

    /// Sets one of the kernel's `#arg`s.
    pub fn arg(mut self, name: &'static str, value: impl Into<Scalar>) -> Dispatch {
        self.unsealed().args.insert(name, value.into());
        self
    }

    /// Binds a buffer.
    pub fn bind(mut self, name: &'static str, buffer: &Buffer) -> Dispatch {
        self.unsealed().buffers.insert(name, buffer.clone());
        self
    }

    /// Binds `buffer` if there is one, and says which in the constant `flag`.
    pub fn bind_if(self, flag: &'static str, name: &'static str, buffer: Option<&Buffer>) -> Dispatch {
        buffer.into_iter().fold(self.constant(flag, buffer.is_some()), |dispatch, buffer| dispatch.bind(name, buffer))
    }

    /// Launches at least `groups` workgroups, `y` times over.
    pub fn grid(mut self, groups: usize, y: usize) -> Dispatch {
        self.unsealed().grid =
            [groups.min(Self::GROUPS_PER_ROW), y, groups.div_ceil(Self::GROUPS_PER_ROW)].map(|n| n as u32);
        self
    }

    /// States the work done, which sizes submissions and gives benchmarks their rates.
    pub fn cost(mut self, bytes: usize, flops: usize) -> Dispatch {
        (self.bytes, self.flops) = (bytes as f64, flops as f64);
        self
    }

    /// States its [`Dispatch::longest_loop`].
    pub fn looping(self, iterations: usize) -> Dispatch {
        Dispatch { longest_loop: iterations.max(1), ..self }
    }

    /// The workgroups that it launches.
    pub fn workgroups(&self) -> usize {
        self.grid.iter().map(|&count| count as usize).product()
    }

    /// `file.kernel`.
    pub fn label(&self) -> String {
        format!("{}.{}", self.variant.shader.name, self.variant.kernel)
    }
}
