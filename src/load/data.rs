//! What is written. No layer can compress or share it, unless the workload asks for that.

use fastrand::Rng;

const COMPRESS_CHUNK_BYTES: usize = 512;
/// No file system or disk shares a smaller block.
const STAMP_EVERY_BYTES: usize = 4096;

/// Random bytes, with `compress_percent` of each chunk left as zeros.
pub fn fill(buffer: &mut [u8], compress_percent: u8, rng: &mut Rng) {
    rng.fill(buffer);
    let random_bytes = COMPRESS_CHUNK_BYTES * usize::from(100 - compress_percent.min(100)) / 100;
    buffer
        .chunks_mut(COMPRESS_CHUNK_BYTES)
        .filter_map(|chunk| chunk.get_mut(random_bytes..))
        .for_each(|rest| rest.fill(0));
}

/// Makes each block of a reused buffer unlike any other, for far less than it would cost to fill it again.
pub struct Stamps {
    dedupe_percent: u8,
    rng: Rng,
}

impl Stamps {
    pub fn new(dedupe_percent: u8, seed: u64) -> Self {
        Self { dedupe_percent, rng: Rng::with_seed(seed) }
    }

    #[inline]
    pub fn apply(&mut self, buffer: &mut [u8]) {
        let repeats = self.dedupe_percent > 0 && self.rng.u8(..100) < self.dedupe_percent;
        for stamp in buffer.chunks_mut(STAMP_EVERY_BYTES).filter_map(|block| block.first_chunk_mut()) {
            *stamp = if repeats { 0 } else { self.rng.u64(..) }.to_ne_bytes();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_repeat_only_as_often_as_was_asked() {
        let distinct = |percent| {
            let (mut stamps, mut buffer) = (Stamps::new(percent, 1), [7; 8192]);
            let blocks = (0..5000).flat_map(|_| {
                stamps.apply(&mut buffer);
                [buffer[..64].to_vec(), buffer[4096..4160].to_vec()]
            });
            std::collections::BTreeSet::from_iter(blocks).len()
        };
        assert_eq!([distinct(0), (distinct(30) + 100) / 200 * 200, distinct(100)], [10_000, 7000, 1]);
    }

    #[test]
    fn the_asked_share_is_zeros() {
        let zeros = |percent| {
            let mut buffer = vec![1; 51_200];
            fill(&mut buffer, percent, &mut Rng::with_seed(1));
            buffer.iter().filter(|&&byte| byte == 0).count() / 512
        };
        assert_eq!([0, 75, 100].map(zeros), [0, 75, 100]);
    }
}
