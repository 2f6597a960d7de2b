//! Finds the bytes that matter in 64 at a time, as one bit each.

#[derive(Clone, Copy, Default)]
pub struct Masks {
    pub separators: u64,
    pub quotes: u64,
    pub feeds: u64,
    pub returns: u64,
}

/// A way to compute masks.
pub trait Lanes: Copy {
    fn masks(self, block: &[u8; 64], separator: u8) -> Masks;
}

/// Eight bytes at a time, in ordinary integers.
#[derive(Clone, Copy)]
pub struct Portable;

impl Lanes for Portable {
    #[inline(always)]
    fn masks(self, block: &[u8; 64], separator: u8) -> Masks {
        const LOW: u64 = u64::from_le_bytes([0x7f; 8]);
        let equal = |byte: u8| {
            block.as_chunks().0.iter().rev().fold(0, |mask, word| {
                let differences = u64::from_le_bytes(*word) ^ u64::from_le_bytes([byte; 8]);
                let high_where_zero = !(((differences & LOW) + LOW) | differences | LOW);
                mask << 8 | (high_where_zero >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56
            })
        };
        Masks { separators: equal(separator), quotes: equal(b'"'), feeds: equal(b'\n'), returns: equal(b'\r') }
    }
}

/// Work that is compiled once for each kind of lanes. Its `run` must be `#[inline(always)]`.
pub trait Job {
    type Output;

    fn run(self, lanes: impl Lanes) -> Self::Output;
}

/// Runs a job with the widest vectors that this processor has.
pub fn with_best_lanes<J: Job>(job: J) -> J::Output {
    #[cfg(target_arch = "x86_64")]
    if let Some(lanes) = avx2::Avx2::detect() {
        return lanes.run(job);
    }
    job.run(Portable)
}

#[cfg(target_arch = "x86_64")]
mod avx2 {
    use std::{
        arch::x86_64::{__m256i, _mm256_cmpeq_epi8, _mm256_movemask_epi8, _mm256_set1_epi8},
        sync::LazyLock,
    };

    use super::{Job, Lanes, Masks};

    /// Invariant: a value exists only if the processor has AVX2, BMI1 and POPCNT.
    #[derive(Clone, Copy)]
    pub struct Avx2(());

    impl Avx2 {
        pub fn detect() -> Option<Self> {
            static IS_USABLE: LazyLock<bool> = LazyLock::new(|| {
                is_x86_feature_detected!("avx2")
                    && is_x86_feature_detected!("bmi1")
                    && is_x86_feature_detected!("popcnt")
                    && std::env::var_os("FLOW_PORTABLE").is_none()
            });
            IS_USABLE.then_some(Self(()))
        }

        pub fn run<J: Job>(self, job: J) -> J::Output {
            #[target_feature(enable = "avx2,bmi1,popcnt")]
            fn run<J: Job>(lanes: Avx2, job: J) -> J::Output {
                job.run(lanes)
            }
            // SAFETY: by the invariant of `Avx2`.
            unsafe { run(self, job) }
        }
    }

    impl Lanes for Avx2 {
        #[inline(always)]
        fn masks(self, block: &[u8; 64], separator: u8) -> Masks {
            // SAFETY: by the invariant of `Avx2`.
            unsafe { masks(block, separator) }
        }
    }

    #[inline]
    #[target_feature(enable = "avx2")]
    fn masks(block: &[u8; 64], separator: u8) -> Masks {
        let [low, high]: [__m256i; 2] = bytemuck::cast(*block);
        let equal = |byte: u8| {
            let half =
                |half| u64::from(_mm256_movemask_epi8(_mm256_cmpeq_epi8(half, _mm256_set1_epi8(byte as i8))) as u32);
            half(low) | half(high) << 32
        };
        Masks { separators: equal(separator), quotes: equal(b'"'), feeds: equal(b'\n'), returns: equal(b'\r') }
    }
}
