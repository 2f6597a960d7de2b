//! Numbers keys without hashing them, while each of their columns has few values.
//!
//! A column's value becomes a small code: its offset in a range, or its place in a dictionary of
//! short text. The codes side by side are an index into one table, so there is nothing to compare.

use super::{Assigned, KeyColumn};
use crate::{
    batch::{Batch, Builder, Slice},
    value::{Coding, fold_multiply},
};

const VACANT: u32 = u32::MAX;
const MOST_BITS: u32 = 16;
/// Keys that keep outgrowing their ranges are better hashed.
const MOST_REFITS: u32 = 12;

pub struct Direct {
    coders: Vec<Coder>,
    table: Vec<u32>,
    refits: u32,
}

#[derive(Default)]
struct Coder {
    bits: u32,
    /// The prefix whose code is 0, in a range.
    low: u64,
    dictionary: Dictionary,
}

impl Direct {
    /// A smaller batch does not pay for the table.
    pub const LEAST_ROWS: usize = 1024;

    /// `stored` holds the keys so far.
    pub fn new(keys: &[KeyColumn], stored: &[Builder]) -> Option<Self> {
        if keys.iter().any(|key| matches!(key.ops.coding, Coding::None)) {
            return None;
        }
        let mut direct = Self { coders: keys.iter().map(|_| Coder::default()).collect(), table: Vec::new(), refits: 0 };
        // This fills the dictionaries.
        direct.encode(keys, &stored.iter().map(Builder::as_slice).collect::<Vec<_>>());
        Some(direct)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.table[..]) + self.coders.iter().map(|coder| coder.dictionary.bytes()).sum::<usize>()
    }

    /// `stored` holds the `count` keys so far. Gives `None` once there are too many values.
    pub fn assign(&mut self, keys: &[KeyColumn], batch: &Batch, stored: &[Builder], count: usize) -> Option<Assigned> {
        let columns: Vec<_> = keys.iter().map(|key| batch.column(key.id).as_slice()).collect();
        let mut groups = match self.encode(keys, &columns).filter(|_| !self.table.is_empty()) {
            Some(codes) => codes,
            None => self.refit(keys, &columns, stored).and_then(|()| self.encode(keys, &columns))?,
        };
        let table = &mut self.table[..];
        let mut fresh = Vec::new();
        for (code, row) in groups.iter_mut().zip(0..) {
            let group = &mut table[*code as usize];
            if *group == VACANT {
                *group = (count + fresh.len()) as u32;
                fresh.push(row);
            }
            *code = *group;
        }
        Some(Assigned { groups, fresh })
    }

    /// Each row's index in the table, unless a value has outgrown its column's bits.
    fn encode(&mut self, keys: &[KeyColumn], columns: &[Slice<'_>]) -> Option<Vec<u32>> {
        let mut codes = vec![0; columns[0].len];
        let mut fits = true;
        for ((coder, key), &column) in self.coders.iter_mut().zip(keys).zip(columns) {
            fits &= match key.ops.coding {
                Coding::Range(encode) => encode(column, coder.low, coder.bits, &mut codes),
                Coding::Words(words) => coder.dictionary.encode(words(column), column.valid, coder.bits, &mut codes),
                Coding::None => false,
            };
        }
        fits.then_some(codes)
    }

    /// Makes room for the values so far and those of `columns`, which have been through `encode`.
    fn refit(&mut self, keys: &[KeyColumn], columns: &[Slice<'_>], stored: &[Builder]) -> Option<()> {
        let stored: Vec<_> = stored.iter().map(Builder::as_slice).collect();
        for (at, (coder, key)) in self.coders.iter_mut().zip(keys).enumerate() {
            if matches!(key.ops.coding, Coding::Words(_)) {
                coder.bits = coder.dictionary.bits()?;
                continue;
            }
            let mut low = u64::MAX;
            let mut high = 0;
            for column in [columns[at], stored[at]] {
                let prefixes =
                    (key.ops.prefixes)(column).into_iter().enumerate().filter(|&(row, _)| column.is_valid(row));
                prefixes.for_each(|(_, prefix)| (low, high) = (low.min(prefix), high.max(prefix)));
            }
            // The highest code stands for null. The room to spare goes on both sides of the range.
            let needed = high.saturating_sub(low).checked_add(2).filter(|&needed| needed <= 1 << MOST_BITS)?;
            coder.bits = needed.next_power_of_two().ilog2();
            coder.low = low.wrapping_sub(((1 << coder.bits) - needed) / 2);
        }
        let bits: u32 = self.coders.iter().map(|coder| coder.bits).sum();
        self.refits += 1;
        if bits > MOST_BITS || 1 << bits > 16 * columns[0].len.max(self.table.len()) || self.refits > MOST_REFITS {
            return None;
        }
        self.table = vec![VACANT; 1 << bits];
        self.encode(keys, &stored)?.into_iter().zip(0..).for_each(|(code, group)| self.table[code as usize] = group);
        Some(())
    }
}

/// Short texts, each as the 16 bytes of its view.
#[derive(Default)]
struct Dictionary {
    /// Places in `words`, of which 0 is none. So few are taken that a word is nearly always at home.
    slots: Vec<u16>,
    words: Vec<u128>,
    is_full: bool,
}

impl Dictionary {
    const SLOT_BITS: u32 = 13;
    const MOST_WORDS: usize = 1 << 10;
    /// No view is either of these, as its length would be too great.
    const NO_WORD: u128 = u128::MAX;
    const NULL: u128 = u128::MAX - 1;

    fn bytes(&self) -> usize {
        size_of_val(&self.slots[..]) + size_of_val(&self.words[..])
    }

    fn bits(&self) -> Option<u32> {
        (!self.is_full).then(|| (self.words.len() - 1).next_power_of_two().ilog2())
    }

    #[inline(always)]
    fn home(word: u128) -> usize {
        let mixed = fold_multiply(word as u64 ^ 0x243f_6a88_85a3_08d3, (word >> 64) as u64 ^ 0x9e37_79b9_7f4a_7c15);
        (mixed >> (64 - Self::SLOT_BITS)) as usize
    }

    /// Shifts each of `codes` and adds its row's code. Gives `false` if those need more bits.
    fn encode(&mut self, views: &[u128], valid: Option<&[bool]>, bits: u32, codes: &mut [u32]) -> bool {
        if self.slots.is_empty() {
            self.slots = vec![0; 1 << Self::SLOT_BITS];
            self.words = vec![Self::NO_WORD];
        }
        let mut row = 0;
        while !self.is_full {
            let words = views[row..].iter();
            let codes = &mut codes[row..];
            row += match valid {
                None => self.encode_known(words.copied(), bits, codes),
                Some(valid) => {
                    let word = |(&view, &valid)| std::hint::select_unpredictable(valid, view, Self::NULL);
                    self.encode_known(words.zip(&valid[row..]).map(word), bits, codes)
                }
            };
            let Some(&view) = views.get(row) else { break };
            self.insert(if valid.is_none_or(|valid| valid[row]) { view } else { Self::NULL });
        }
        self.bits().is_some_and(|needed| needed <= bits)
    }

    /// Gives the number of rows before the first new word.
    #[inline(always)]
    fn encode_known(&self, words: impl Iterator<Item = u128>, bits: u32, codes: &mut [u32]) -> usize {
        let slots = &self.slots[..1 << Self::SLOT_BITS];
        let known = &self.words[..];
        let rows = codes.len();
        for (row, (word, code)) in words.zip(codes).enumerate() {
            let mut at = Self::home(word);
            while known[usize::from(slots[at])] != word {
                if slots[at] == 0 {
                    return row;
                }
                at = (at + 1) % slots.len();
            }
            *code = *code << bits | u32::from(slots[at] - 1);
        }
        rows
    }

    fn insert(&mut self, word: u128) {
        self.is_full = self.words.len() > Self::MOST_WORDS || word != Self::NULL && !crate::value::is_inline(word);
        let mut free = (Self::home(word)..).map(|at| at % self.slots.len());
        let at = free.find(|&at| self.slots[at] == 0).expect("most slots are free");
        self.slots[at] = self.words.len() as u16;
        self.words.push(word);
    }
}
