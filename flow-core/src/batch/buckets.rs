//! Implements a stable counting sort. Each of its two passes is a type, so no item is placed before all are counted.

/// The first pass, which counts the items of each bucket in the caller's slice.
pub struct Tally<'a>(&'a mut [u32]);

/// The second pass, which assigns each item its index. The caller's slice then holds the end of each bucket.
pub struct Placer<'a>(&'a mut [u32]);

impl<'a> Tally<'a> {
    /// `zeros` must hold a zero for each bucket.
    #[inline(always)]
    pub fn new(zeros: &'a mut [u32]) -> Self {
        Self(zeros)
    }

    #[inline(always)]
    pub fn count(&mut self, bucket: usize) {
        self.0[bucket] += 1;
    }

    /// Turns the counts into start offsets. The first bucket starts at `first`.
    #[inline(always)]
    pub fn into_placer(self, first: u32) -> Placer<'a> {
        self.0.iter_mut().fold(first, |start, count| start + std::mem::replace(count, start));
        Placer(self.0)
    }
}

impl Placer<'_> {
    #[inline(always)]
    pub fn place(&mut self, bucket: usize) -> u32 {
        let next = &mut self.0[bucket];
        *next += 1;
        *next - 1
    }
}

/// Replaces each item's bucket, one of `count`, with its place in the sorted order. Returns where each bucket ends.
///
/// The buckets are worked out beforehand, since a lookup inside either loop would hold up every update of a counter.
pub fn place_by_bucket(items: &mut [u32], count: usize) -> Vec<u32> {
    let mut ends = vec![0; count];
    let mut tally = Tally::new(&mut ends);
    items.iter().for_each(|&bucket| tally.count(bucket as usize));
    let mut placer = tally.into_placer(0);
    items.iter_mut().for_each(|item| *item = placer.place(*item as usize));
    ends
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_a_stable_sort_that_leaves_the_ends() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in 0..50 {
            let buckets: Vec<_> = (0..count).map(|_| random.usize(..7)).collect();
            let mut ends = [0; 7];
            let mut tally = Tally::new(&mut ends);
            buckets.iter().for_each(|&bucket| tally.count(bucket));
            let mut placer = tally.into_placer(3);
            let mut sorted = vec![0; count];
            (0..count).for_each(|item| sorted[placer.place(buckets[item]) as usize - 3] = item);

            let mut expected: Vec<_> = (0..count).collect();
            expected.sort_by_key(|&item| buckets[item]);
            assert_eq!(sorted, expected);
            let up_to = |last| 3 + buckets.iter().filter(|&&bucket| bucket <= last).count() as u32;
            assert_eq!(ends, std::array::from_fn(up_to));

            let mut places = Vec::from_iter(buckets.iter().map(|&bucket| bucket as u32));
            assert_eq!(place_by_bucket(&mut places, 7), ends.map(|end| end - 3));
            assert!(expected.iter().map(|&item| places[item] as usize).eq(0..count));
        }
    }
}
