//! A pseudorandom number generator for reproducible tests.

/// The multiplier of Knuth's MMIX generator.
const MULTIPLIER: u64 = 6_364_136_223_846_793_005;

/// A linear congruential generator. The field is its state, whose initial value is the seed.
pub struct SeededRng(pub u64);

impl SeededRng {
    /// Returns a number in `0..limit`. Panics if `limit` is 0.
    pub fn generate_below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(MULTIPLIER).wrapping_add(1);
        // The low bits of the state have a short period.
        let high_bits = (self.0 >> 33) as usize;
        high_bits % limit
    }

    /// Returns a random element of `choices`. Panics if `choices` is empty.
    pub fn choose_element<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        &choices[self.generate_below(choices.len())]
    }
}
