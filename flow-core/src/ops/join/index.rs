//! Finds the rows that have a key.
//!
//! Each row has an entry with its hash, and a counting sort puts the entries in buckets. So the rows of one
//! key lie together and in their order, whatever the seed. All of it is in memory.

use crate::{
    batch::{BATCH_ROWS, Batch, ColumnId, NO_ROW, Pick, Tally, cut_picks, prefer_huge_pages, rows_where},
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
    /// No row weighs more.
    heaviest: usize,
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
            heaviest: 0,
        };
        let shards = 1usize << (bits - shard_bits);
        let threads = if probes.is_none() { run.threads } else { 1 };

        let chunks = rows.cut(1 << chunk_bits).into_iter().zip(0..).collect();
        let (chunks, routed): (Vec<_>, Vec<_>) = run
            .parallel(threads, chunks, |(part, chunk): (Part, u32)| {
                let batch = part.load(run)?;
                let routed = index.route(&batch, chunk << chunk_bits, shards, shard_bits);
                Ok(((batch.heaviest(), batch), routed))
            })?
            .into_iter()
            .unzip();
        let (weights, chunks): (Vec<_>, Vec<_>) = chunks.into_iter().unzip();
        index.heaviest = weights.into_iter().max().unwrap_or(0);
        let of_shard = |shard: usize| {
            routed.iter().map(move |(entries, ends)| &entries[ends[shard] as usize..ends[shard + 1] as usize])
        };

        let total: usize = routed.iter().map(|(entries, _)| entries.len()).sum();
        let mut bounds = vec![0; (1 << bits) + 1];
        let mut entries = vec![[0; 3]; total];
        prefer_huge_pages(&mut bounds);
        prefer_huge_pages(&mut entries);
        let mut unfilled = &mut entries[..];
        let mut start = 0;
        let mut jobs = Vec::new();
        for (shard, ends) in bounds[1..].chunks_mut(1 << shard_bits).enumerate() {
            let count: usize = of_shard(shard).map(<[_]>::len).sum();
            jobs.push((shard, start as u32, ends, unfilled.split_off_mut(..count).expect("the counts add up")));
            start += count;
        }
        run.parallel(threads, jobs, |(shard, start, ends, entries)| {
            let bucket = |entry: &Entry| index.bucket(hash_of(*entry)) & ((1 << shard_bits) - 1);
            let mut tally = Tally::new(ends);
            of_shard(shard).for_each(|routed| routed.iter().for_each(|entry| tally.count(bucket(entry))));
            let mut placer = tally.into_placer(start);
            for routed in of_shard(shard) {
                routed.iter().for_each(|entry| entries[(placer.place(bucket(entry)) - start) as usize] = *entry);
            }
            Ok(())
        })?;
        index.bounds = bounds;
        index.entries = entries;
        index.chunks = if chunks.is_empty() { vec![blank.clone()] } else { chunks };
        Ok(index)
    }

    #[inline]
    fn bucket(&self, hash: u64) -> usize {
        (scramble(hash, 0) >> self.shift) as usize
    }

    /// A chunk's entries in order of shard, and the shards' bounds. A null key gets no entry.
    fn route(&self, batch: &Batch, first: u32, shards: usize, shard_bits: u32) -> (Vec<Entry>, Vec<u32>) {
        let hashes = hash_rows(&self.keys, batch, self.seed);
        let valid = valid_keys(&self.keys, batch);
        let present = || hashes.iter().enumerate().filter(|(row, _)| valid.iter().all(|valid| valid[*row]));
        let shard = |hash: u64| self.bucket(hash) >> shard_bits;
        let mut bounds = vec![0; shards + 1];
        let mut tally = Tally::new(&mut bounds[1..]);
        let total = present().inspect(|&(_, &hash)| tally.count(shard(hash))).count();
        let mut placer = tally.into_placer(0);
        let mut entries = vec![[0; 3]; total];
        prefer_huge_pages(&mut entries);
        for (row, &hash) in present() {
            entries[placer.place(shard(hash)) as usize] = [hash as u32, (hash >> 32) as u32, first + row as u32];
        }
        (entries, bounds)
    }

    pub fn bytes(&self) -> usize {
        self.chunks.iter().map(Batch::bytes).sum::<usize>()
            + size_of_val(&self.bounds[..])
            + size_of_val(&self.entries[..])
    }

    fn locate(&self, row: u32) -> (&Batch, usize) {
        (&self.chunks[(row >> self.chunk_bits) as usize], row as usize & ((1 << self.chunk_bits) - 1))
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

    /// Looks up the keys of a batch.
    pub fn probe<'a>(&'a self, keys: &'a [KeyColumn], batch: &'a Batch) -> Probe<'a> {
        let hashes = hash_rows(keys, batch, self.seed);
        // These loops have no branches, so their cache misses overlap.
        let span = |&hash: &u64| self.bounds[self.bucket(hash)..][..2].try_into().expect("two bounds");
        let mut spans: Vec<[u32; 2]> = hashes.iter().map(span).collect();
        for valid in valid_keys(keys, batch) {
            spans.iter_mut().zip(valid).for_each(|(span, &valid)| span[1] = if valid { span[1] } else { span[0] });
        }
        Probe { index: self, keys, batch, hashes, spans, heaviest: batch.heaviest() + self.heaviest }
    }
}

/// The rows of a batch, each with the entries that it has yet to be paired with.
pub struct Probe<'a> {
    index: &'a Index,
    keys: &'a [KeyColumn],
    batch: &'a Batch,
    hashes: Vec<u64>,
    spans: Vec<[u32; 2]>,
    /// No pair weighs more.
    heaviest: usize,
}

impl Probe<'_> {
    /// Gives the pairs with equal keys among each row's next `most` entries, a batch of pairs at a time.
    pub fn pairs(&self, most: u32, matches: Matches<'_>) -> Result<()> {
        let Self { index, hashes, spans, .. } = self;
        let rows = rows_where(spans.len(), |row| spans[row][0] < spans[row][1]);
        let firsts: Vec<Entry> = rows.iter().map(|&row| index.entries[spans[row as usize][0] as usize]).collect();
        let mut own = vec![0; hashes.len() + 1];
        let mut indexed = own.clone();
        let mut count = 0;
        for (&row, mut entry) in rows.iter().zip(firsts) {
            let hash = hashes[row as usize];
            let [mut next, end] = spans[row as usize];
            let end = end.min(next.saturating_add(most));
            loop {
                own[count] = row;
                indexed[count] = entry[2];
                count += usize::from(hash_of(entry) == hash);
                if count == own.len() {
                    if count >= BATCH_ROWS {
                        self.give(&own, &indexed, matches)?;
                        count = 0;
                    } else {
                        [&mut own, &mut indexed].into_iter().for_each(|rows| rows.resize(BATCH_ROWS.min(count * 4), 0));
                    }
                }
                next += 1;
                if next >= end {
                    break;
                }
                entry = index.entries[next as usize];
            }
        }
        self.give(&own[..count], &indexed[..count], matches)
    }

    /// Passes over the next `count` entries of the rows that go on, and all of the others'. Gives
    /// whether any are left.
    pub fn advance(&mut self, count: u32, goes_on: impl Fn(usize) -> bool) -> bool {
        let mut has_more = false;
        for (row, [start, end]) in self.spans.iter_mut().enumerate() {
            *start = if goes_on(row) { start.saturating_add(count).min(*end) } else { *end };
            has_more |= start < end;
        }
        has_more
    }

    /// Passes on the pairs whose keys, and not just hashes, are equal.
    fn give(&self, own: &[u32], indexed: &[u32], matches: Matches<'_>) -> Result<()> {
        let weight = |at: usize| {
            let (chunk, row) = self.index.locate(indexed[at]);
            self.batch.weight(own[at] as usize..own[at] as usize + 1) + chunk.weight(row..row + 1)
        };
        for cut in cut_picks(own.len(), self.heaviest, weight) {
            let own = &own[cut.clone()];
            let indexed = &indexed[cut];
            if hash_is_exact(self.keys) || self.are_equal(own, indexed) {
                matches(own, indexed)?;
            } else {
                let pairs = own.iter().zip(indexed).filter(|&(&own, &indexed)| self.are_equal(&[own], &[indexed]));
                let (own, indexed): (Vec<u32>, Vec<u32>) = pairs.unzip();
                matches(&own, &indexed)?;
            }
        }
        Ok(())
    }

    fn are_equal(&self, own: &[u32], indexed: &[u32]) -> bool {
        let found = self.index.gather(&self.index.keys.iter().map(|key| key.id).collect::<Vec<_>>(), indexed);
        self.keys.iter().zip(&self.index.keys).all(|(key, other)| {
            (key.ops.all_equal)(found.column(other.id).as_slice(), self.batch.column(key.id).as_slice(), own)
        })
    }
}

/// Which rows are not null, for each key column that has nulls.
fn valid_keys<'b>(keys: &[KeyColumn], batch: &'b Batch) -> Vec<&'b [bool]> {
    keys.iter().filter_map(|key| batch.column(key.id).as_slice().valid).collect()
}
