//! Numbers in order, for the quantiles of a frame: sorted blocks, and a finger on the block last asked for.

const MOST_IN_BLOCK: usize = 256;

#[derive(Default)]
pub struct SortedBag {
    /// None is empty, unless it is the only one.
    blocks: Vec<Vec<i64>>,
    /// The last number of each block but the last, where a search finds them in cache.
    borders: Vec<i64>,
    len: usize,
    /// A block, and how many numbers come before it. From row to row, a quantile hardly moves.
    finger: (usize, usize),
}

impl SortedBag {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn clear(&mut self) {
        self.blocks.truncate(1);
        self.borders.clear();
        self.blocks.iter_mut().for_each(Vec::clear);
        self.len = 0;
        self.finger = (0, 0);
    }

    /// The first block that may hold a number, and its place there.
    fn find(&self, number: i64) -> (usize, usize) {
        let block = self.borders.partition_point(|&border| border < number);
        (block, self.blocks[block].partition_point(|&own| own < number))
    }

    pub fn insert(&mut self, number: i64) {
        self.blocks.extend(self.blocks.is_empty().then(Vec::new));
        let (block, place) = self.find(number);
        self.blocks[block].insert(place, number);
        self.len += 1;
        self.finger.1 += usize::from(block < self.finger.0);
        if self.blocks[block].len() > MOST_IN_BLOCK {
            let upper = self.blocks[block].split_off(MOST_IN_BLOCK / 2);
            self.borders.insert(block, self.blocks[block][MOST_IN_BLOCK / 2 - 1]);
            self.blocks.insert(block + 1, upper);
            self.finger.0 += usize::from(block < self.finger.0);
        }
    }

    /// The number must be there.
    pub fn remove(&mut self, number: i64) {
        let (block, place) = self.find(number);
        self.blocks[block].remove(place);
        if let Some((border, &last)) = self.borders.get_mut(block).zip(self.blocks[block].last()) {
            *border = last;
        }
        self.len -= 1;
        self.finger.1 -= usize::from(block < self.finger.0);
        if self.blocks[block].is_empty() && self.blocks.len() > 1 {
            self.blocks.remove(block);
            self.borders.remove(block.min(self.blocks.len() - 1));
            self.finger.0 -= usize::from(block < self.finger.0);
        }
    }

    /// The number that has `rank` others before it.
    pub fn nth(&mut self, rank: usize) -> i64 {
        let (block, before) = &mut self.finger;
        while rank < *before {
            *block -= 1;
            *before -= self.blocks[*block].len();
        }
        while rank >= *before + self.blocks[*block].len() {
            *before += self.blocks[*block].len();
            *block += 1;
        }
        self.blocks[*block][rank - *before]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_sorted_vector() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut bag = SortedBag::default();
        let mut model = Vec::new();
        for step in 0..40_000 {
            if random.u8(..10) < if step % 10_000 < 5000 { 8 } else { 1 } || model.is_empty() {
                let number = random.i64(0..if step < 20_000 { 5 } else { 5000 });
                bag.insert(number);
                model.insert(model.partition_point(|&own| own < number), number);
            } else {
                bag.remove(model.remove(random.usize(..model.len())));
            }
            assert_eq!(bag.len(), model.len());
            if let Some(rank) = random.choice(0..model.len()) {
                assert_eq!(bag.nth(rank), model[rank]);
            }
        }
    }
}
