//! Finds the rows that have a key. The rows of one key lie together, in their order.

use crate::{
    batch::{BATCH_ROWS, Batch, ColumnId, NO_ROW, Pick, prefer_huge_pages, rows_where},
    error::Result,
    keys::{KeyColumn, hash_is_exact, hash_rows, scramble},
    run::{Part, Run},
};

/// The rows are kept in chunks, which threads can load at once. Large ones get huge pages.
const CHUNK_BITS: std::ops::RangeInclusive<u32> = 17..=20;
/// The buckets that are filled at once, few enough to stay in cache.
const SHARD_BITS: u32 = 15;

/// As many buckets as stay in cache.
const SPARSE_BUCKETS: usize = 1 << 16;

/// The halves of a hash, and a row. As plain numbers, a vector of them starts as untouched pages.
type Entry = [u32; 3];

#[inline]
fn hash_of(entry: Entry) -> u64 {
    u64::from(entry[0]) | u64::from(entry[1]) << 32
}

pub struct Index {
    /// The rows, 2^`chunk_bits` to a batch. There is at least one batch.
    chunks: Vec<Batch>,
    chunk_bits: u32,
    keys: Vec<KeyColumn>,
    seed: u64,
    /// Bucket `b` is `entries[bounds[b]..bounds[b + 1]]`.
    bounds: Vec<u32>,

    entries: Vec<Entry>,
    shift: u32,
}

/// Takes rows of the probing batch, in order, and the indexed row that each matches.
pub type Matches<'a> = &'a mut dyn FnMut(&[u32], &[u32]) -> Result<()>;

impl Index {
    /// The memory that indexing takes at its peak, beyond the rows themselves.
    pub const BYTES_PER_ROW: usize = 36;

    /// `blank` has the rows' columns. Inside a task, which has one thread, `probes` is the number of
    /// rows that will be looked up.
    pub fn build(run: &Run, rows: Part, blank: &Batch, keys: &[KeyColumn], probes: Option<usize>) -> Result<Self> {
        // Where few rows meet many probes, spare buckets let most probes end at an empty one.
        let sparse = (rows.rows() * 16).min(probes.unwrap_or(usize::MAX)).min(SPARSE_BUCKETS);
        let bits = (rows.rows() * 3 / 2).max(sparse).max(16).next_power_of_two().ilog2();
        let shard_bits = bits.min(SHARD_BITS);
        let chunk_bits = (rows.rows() / (2 * run.threads)).max(1).ilog2().clamp(*CHUNK_BITS.start(), *CHUNK_BITS.end());
        let mut index = Self {
            chunks: Vec::new(),
            chunk_bits,
            keys: keys.to_vec(),
            seed: run.seed,
            bounds: Vec::new(),
            entries: Vec::new(),
            shift: 64 - bits,
        };
        let shards = 1usize << (bits - shard_bits);
        let threads = if probes.is_none() { run.threads } else { 1 };

        let chunks = rows.cut(1 << chunk_bits).into_iter().zip(0..).collect();
        let (chunks, routed): (Vec<_>, Vec<_>) = run
            .parallel(threads, chunks, |(part, chunk): (Part, u32)| {
                let batch = part.load(run)?;
                let routed = index.route(&batch, chunk << chunk_bits, shards, shard_bits);
                Ok((batch, routed))
            })?
            .into_iter()
            .unzip();
        let of_shard = |shard: usize| routed.iter().map(move |(entries, ends)| &entries[ends[shard]..ends[shard + 1]]);

        let total: usize = routed.iter().map(|(entries, _)| entries.len()).sum();
        let (mut bounds, mut entries) = (vec![0; (1 << bits) + 1], vec![[0; 3]; total]);
        prefer_huge_pages(&mut bounds);
        prefer_huge_pages(&mut entries);
        let (mut unfilled, mut start) = (&mut entries[..], 0);
        let mut jobs = Vec::new();
        for (shard, ends) in bounds[1..].chunks_mut(1 << shard_bits).enumerate() {
            let count: usize = of_shard(shard).map(<[_]>::len).sum();
            jobs.push((shard, start as u32, ends, unfilled.split_off_mut(..count).expect("the counts add up")));
            start += count;
        }
        run.parallel(threads, jobs, |(shard, start, ends, entries)| {
            let bucket = |entry: &Entry| index.bucket(hash_of(*entry)) & ((1 << shard_bits) - 1);
            of_shard(shard).for_each(|routed| routed.iter().for_each(|entry| ends[bucket(entry)] += 1));
            ends.iter_mut().fold(start, |start, count| start + std::mem::replace(count, start));
            for routed in of_shard(shard) {
                for entry in routed {
                    let end = &mut ends[bucket(entry)];
                    entries[(*end - start) as usize] = *entry;
                    *end += 1;
                }
            }
            Ok(())
        })?;
        (index.bounds, index.entries) = (bounds, entries);
        index.chunks = if chunks.is_empty() { vec![blank.clone()] } else { chunks };
        Ok(index)
    }

    #[inline]
    fn bucket(&self, hash: u64) -> usize {
        (scramble(hash, 0) >> self.shift) as usize
    }

    /// A chunk's entries in order of shard, and the shards' bounds. A null key gets no entry.
    fn route(&self, batch: &Batch, first: u32, shards: usize, shard_bits: u32) -> (Vec<Entry>, Vec<usize>) {
        let hashes = hash_rows(&self.keys, batch, self.seed);
        let valid = valid_keys(&self.keys, batch);
        let present = || hashes.iter().enumerate().filter(|(row, _)| valid.iter().all(|valid| valid[*row]));
        let mut ends = vec![0; shards + 1];
        present().for_each(|(_, &hash)| ends[1 + (self.bucket(hash) >> shard_bits)] += 1);
        let total = ends.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        let mut entries = vec![[0; 3]; total];
        prefer_huge_pages(&mut entries);
        for (row, &hash) in present() {
            let end = &mut ends[1 + (self.bucket(hash) >> shard_bits)];
            entries[*end] = [hash as u32, (hash >> 32) as u32, first + row as u32];
            *end += 1;
        }
        (entries, ends)
    }

    pub fn rows(&self) -> usize {
        self.chunks.iter().map(Batch::rows).sum()
    }

    /// Those of the columns `ids` that the indexed rows have. [`NO_ROW`] gives nulls.
    pub fn gather(&self, ids: &[ColumnId], rows: &[u32]) -> Batch {
        let own = self.chunks[0].project(ids);
        if self.chunks.len() == 1 || own.columns().is_empty() {
            return own.gather(rows);
        }
        let pick = |&row: &u32| match row {
            NO_ROW => Pick { source: 0, row },
            _ => Pick { source: row >> self.chunk_bits, row: row & ((1 << self.chunk_bits) - 1) },
        };
        let picks: Vec<_> = rows.iter().map(pick).collect();
        Batch::interleave(&self.chunks, own.ids(), &picks)
    }

    /// Gives every pair of rows with equal keys, a batch of pairs at a time. With `one_will_do`,
    /// it may leave out a row's matches after the first.
    pub fn probe(&self, keys: &[KeyColumn], batch: &Batch, one_will_do: bool, matches: Matches<'_>) -> Result<()> {
        let hashes = hash_rows(keys, batch, self.seed);
        // These loops have no branches, so their cache misses overlap.
        let span = |&hash: &u64| self.bounds[self.bucket(hash)..][..2].try_into().expect("two bounds");
        let mut spans: Vec<[u32; 2]> = hashes.iter().map(span).collect();
        for valid in valid_keys(keys, batch) {
            spans.iter_mut().zip(valid).for_each(|(span, &valid)| span[1] = if valid { span[1] } else { span[0] });
        }
        let rows = rows_where(spans.len(), |row| spans[row][0] < spans[row][1]);
        let firsts: Vec<Entry> = rows.iter().map(|&row| self.entries[spans[row as usize][0] as usize]).collect();

        let is_exact = hash_is_exact(keys);
        let (mut own, mut indexed, mut count) = (vec![0; hashes.len() + 1], vec![0; hashes.len() + 1], 0);
        let mut flush = |own: &[u32], indexed: &[u32]| match is_exact {
            true => matches(own, indexed),
            false => self.give_equal(keys, batch, own, indexed, matches),
        };
        for (&row, first) in rows.iter().zip(firsts) {
            let (hash, [start, end]) = (hashes[row as usize], spans[row as usize]);
            let (mut entry, mut next) = (first, start);
            loop {
                (own[count], indexed[count]) = (row, entry[2]);
                let is_match = hash_of(entry) == hash;
                count += usize::from(is_match);
                if count == own.len() {
                    if count >= BATCH_ROWS {
                        flush(&own, &indexed)?;
                        count = 0;
                    } else {
                        [&mut own, &mut indexed].into_iter().for_each(|rows| rows.resize(BATCH_ROWS.min(count * 4), 0));
                    }
                }
                next += 1;
                if next >= end || one_will_do && is_match && (is_exact || self.is_equal(keys, batch, row, entry[2])) {
                    break;
                }
                entry = self.entries[next as usize];
            }
        }
        if count > 0 { flush(&own[..count], &indexed[..count]) } else { Ok(()) }
    }

    /// Passes on the pairs whose keys, and not just hashes, are equal.
    fn give_equal(
        &self,
        keys: &[KeyColumn],
        batch: &Batch,
        own: &[u32],
        indexed: &[u32],
        matches: Matches<'_>,
    ) -> Result<()> {
        let found = self.gather(&self.keys.iter().map(|key| key.id).collect::<Vec<_>>(), indexed);
        let is_same = |(key, other): (&KeyColumn, &KeyColumn)| {
            (key.ops.all_equal)(found.column(other.id).as_slice(), batch.column(key.id).as_slice(), own)
        };
        if keys.iter().zip(&self.keys).all(is_same) {
            return matches(own, indexed);
        }
        let pairs = own.iter().zip(indexed).filter(|&(&own, &indexed)| self.is_equal(keys, batch, own, indexed));
        let (own, indexed): (Vec<u32>, Vec<u32>) = pairs.unzip();
        matches(&own, &indexed)
    }

    fn is_equal(&self, keys: &[KeyColumn], batch: &Batch, own: u32, indexed: u32) -> bool {
        let (chunk, row) =
            (&self.chunks[(indexed >> self.chunk_bits) as usize], indexed as usize & ((1 << self.chunk_bits) - 1));
        keys.iter().zip(&self.keys).all(|(key, other)| {
            (key.ops.compare)(batch.column(key.id).as_slice(), own as usize, chunk.column(other.id).as_slice(), row)
                .is_eq()
        })
    }
}

/// Which rows are not null, for each key column that has nulls.
fn valid_keys<'b>(keys: &[KeyColumn], batch: &'b Batch) -> Vec<&'b [bool]> {
    keys.iter().filter_map(|key| batch.column(key.id).as_slice().valid).collect()
}
