//! The counter-based hash of `common.wgsl`, from which references rebuild the shaders' random masks.

/// One use of randomness. A context numbers its uses from 0, in the order in which operations are declared.
#[derive(Clone, Copy)]
pub struct Draws(u32);

impl Draws {
    pub fn new(seed: u32, salt: u32) -> Draws {
        Draws(Draws(seed).bits(salt as usize, 1))
    }

    pub fn bits(self, a: usize, b: usize) -> u32 {
        let x = (a as u32).wrapping_mul(0x9e37_79b1).wrapping_add((b as u32).wrapping_mul(0x85eb_ca77)) ^ self.0;
        let x = (x ^ (x >> 16)).wrapping_mul(0x7feb_352d);
        let x = (x ^ (x >> 15)).wrapping_mul(0x846c_a68b);
        x ^ (x >> 16)
    }

    /// Whether the key `(a, b)` survives, which it does with this chance.
    pub fn keeps(self, a: usize, b: usize, chance: f32) -> bool {
        (self.bits(a, b) >> 8) as f32 / 16_777_216.0 < chance
    }

    /// The byte for one column of the row `key`.
    pub fn byte(self, key: usize, column: usize) -> u8 {
        self.bits(key, column / 4).to_le_bytes()[column % 4]
    }
}
