//! Dot products of bytes, for each instruction set. They only decide which items are worth scoring exactly, so no
//! result depends on which of them a machine has.

/// Items in a panel: the bits of a word.
pub(super) const PANEL: usize = 64;

/// Four adjacent columns of each item in a panel.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub(super) struct Quad(pub [[u8; 4]; PANEL]);

/// An instruction set's way to do the two steps of sifting.
pub(super) trait Kernel: Copy {
    /// The largest magnitude of a user's bytes with which no sum saturates.
    const RANGE: f32;

    /// The dot product of each of `N` users with each item of a panel.
    fn dots<const N: usize>(self, panel: &[Quad], users: &[[[i8; 4]; N]]) -> [[i32; PANEL]; N];

    /// A bit for each value that is at least `floor`.
    fn reaching(self, values: &[f32; PANEL], floor: f32) -> u64;
}

/// Work that can use any kernel. `run` must be inlined, so that it is compiled for the kernel's instructions.
pub(super) trait Job {
    fn run<K: Kernel>(self, kernel: K);
}

/// Does `job` with the fastest kernel that this processor has.
pub(super) fn dispatch(job: impl Job) {
    #[cfg(target_arch = "x86_64")]
    if let Some(kernel) = x86::Vnni::try_new() {
        return kernel.run(job);
    } else if let Some(kernel) = pulp::x86::V3::try_new() {
        return kernel.vectorize(
            #[inline(always)]
            move || job.run(kernel),
        );
    }
    job.run(Portable)
}

/// Does `work` with the widest vectors that this processor has. Rust never fuses or reorders float arithmetic, so the
/// result is the same on all. Only code that is inlined gains, starting with the closure itself.
#[inline(always)]
pub(crate) fn vectorised<R>(work: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(work)
}

/// Plain loops, for the compiler to vectorise.
#[derive(Clone, Copy)]
struct Portable;

impl Kernel for Portable {
    const RANGE: f32 = 127.0;

    fn dots<const N: usize>(self, panel: &[Quad], users: &[[[i8; 4]; N]]) -> [[i32; PANEL]; N] {
        let mut sums = [[0; PANEL]; N];
        for (quad, users) in panel.iter().zip(users) {
            for (sums, user) in sums.iter_mut().zip(users) {
                for (sum, item) in sums.iter_mut().zip(&quad.0) {
                    *sum += (0..4).map(|at| i32::from(i16::from(item[at]) * i16::from(user[at]))).sum::<i32>();
                }
            }
        }
        sums
    }

    fn reaching(self, values: &[f32; PANEL], floor: f32) -> u64 {
        values.iter().enumerate().fold(0, |bits, (at, &value)| bits | u64::from(value >= floor) << at)
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use pulp::cast;
    use pulp::x86::{V3, V4};

    use super::{Job, Kernel, PANEL, Quad};

    /// Proof that the processor has AVX-512 with its instructions for bytes.
    #[derive(Clone, Copy)]
    pub struct Vnni(V4);

    impl Vnni {
        pub fn try_new() -> Option<Vnni> {
            V4::try_new().filter(|_| is_x86_feature_detected!("avx512vnni")).map(Vnni)
        }

        pub fn run(self, job: impl Job) {
            #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
            fn run(kernel: Vnni, job: impl Job) {
                job.run(kernel)
            }
            // SAFETY: `try_new` found these features.
            unsafe { run(self, job) }
        }
    }

    impl Kernel for Vnni {
        const RANGE: f32 = 127.0;

        #[inline(always)]
        fn dots<const N: usize>(self, panel: &[Quad], users: &[[[i8; 4]; N]]) -> [[i32; PANEL]; N] {
            let mut sums = [[self.0.avx512f._mm512_setzero_si512(); 4]; N];
            for (quad, users) in panel.iter().zip(users) {
                let items: [__m512i; 4] = cast(quad.0);
                for at in 0..N {
                    let user = self.0.avx512f._mm512_set1_epi32(cast(users[at]));
                    for (sum, items) in sums[at].iter_mut().zip(items) {
                        // SAFETY: `try_new` found this instruction.
                        *sum = unsafe { _mm512_dpbusd_epi32(*sum, items, user) };
                    }
                }
            }
            bytemuck::cast_slice(sums.as_flattened()).as_chunks().0.try_into().expect("a panel for each user")
        }

        #[inline(always)]
        fn reaching(self, values: &[f32; PANEL], floor: f32) -> u64 {
            let mut bits = 0;
            for (at, &values) in values.as_chunks::<16>().0.iter().enumerate() {
                bits |= u64::from(self.0.cmp_ge_f32x16(cast(values), self.0.splat_f32x16(floor)).0) << (16 * at);
            }
            bits
        }
    }

    impl Kernel for V3 {
        // Two products are summed in 16 bits.
        const RANGE: f32 = 63.0;

        #[inline(always)]
        fn dots<const N: usize>(self, panel: &[Quad], users: &[[[i8; 4]; N]]) -> [[i32; PANEL]; N] {
            let (avx, avx2) = (self.avx, self.avx2);
            let mut sums = [[avx._mm256_setzero_si256(); 8]; N];
            for (at, sums) in sums.iter_mut().enumerate() {
                for (quad, users) in panel.iter().zip(users) {
                    let user = avx._mm256_set1_epi32(cast(users[at]));
                    for (sum, items) in sums.iter_mut().zip(cast::<_, [__m256i; 8]>(quad.0)) {
                        let twos = avx2._mm256_maddubs_epi16(items, user);
                        *sum = avx2._mm256_add_epi32(*sum, avx2._mm256_madd_epi16(twos, avx._mm256_set1_epi16(1)));
                    }
                }
            }
            bytemuck::cast_slice(sums.as_flattened()).as_chunks().0.try_into().expect("a panel for each user")
        }

        #[inline(always)]
        fn reaching(self, values: &[f32; PANEL], floor: f32) -> u64 {
            let mut bits = 0;
            for (at, &values) in values.as_chunks::<8>().0.iter().enumerate() {
                let reached = self.avx._mm256_cmp_ps::<_CMP_GE_OQ>(cast(values), self.avx._mm256_set1_ps(floor));
                bits |= (self.avx._mm256_movemask_ps(reached) as u64) << (8 * at);
            }
            bits
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::data::rng;

    struct Check;

    impl Job for Check {
        fn run<K: Kernel>(self, kernel: K) {
            let (mut rng, range) = (rng(0, &[]), K::RANGE as i8);
            let mut panel: Vec<_> = (0..5).map(|_| Quad(std::array::from_fn(|_| rng.random()))).collect();
            let mut byte = |_| rng.random_range(-range..=range);
            let mut users: Vec<_> = (0..5).map(|_| [(); 3].map(|()| std::array::from_fn(&mut byte))).collect();
            // The extremes must not saturate.
            panel[0] = Quad([[255; 4]; PANEL]);
            users[0] = [[range; 4], [-range; 4], [0; 4]];
            for (user, dots) in kernel.dots(&panel, &users).iter().enumerate() {
                for (item, &dot) in dots.iter().enumerate() {
                    let product =
                        |at: usize| i32::from(panel[at / 4].0[item][at % 4]) * i32::from(users[at / 4][user][at % 4]);
                    assert_eq!(dot, (0..20).map(product).sum::<i32>());
                }
            }
            let values = std::array::from_fn(|at| [1.0, 2.0, f32::NAN, f32::NEG_INFINITY][at % 4]);
            assert_eq!(kernel.reaching(&values, 2.0), 0x2222_2222_2222_2222);
        }
    }

    #[test]
    fn every_kernel_of_this_processor_multiplies_exactly() {
        Check.run(Portable);
        #[cfg(target_arch = "x86_64")]
        pulp::x86::V3::try_new().into_iter().for_each(|kernel| Check.run(kernel));
        dispatch(Check);
    }
}
