//! Seeded random numbers that are the same on every platform.

use rand::SeedableRng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The generator behind every random choice on the host.
pub type Rng = rand_xoshiro::Xoshiro256PlusPlus;

/// A generator for one purpose. Each `stream` of a `seed` is independent, so drawing more in one changes no other.
pub fn rng(seed: u64, stream: &[u64]) -> Rng {
    let mix = |state, word: &u64| xxh3_64_with_seed(&word.to_le_bytes(), state);
    Rng::seed_from_u64(stream.iter().fold(mix(0, &seed), mix))
}

/// A word for [`rng`]'s stream, from the name of its purpose.
pub(super) fn purpose(name: &str) -> u64 {
    xxh3_64_with_seed(name.as_bytes(), 0)
}
