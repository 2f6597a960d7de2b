//! Text, in Arrow's view layout: 16 bytes a row, holding short text itself and pointing at long
//! text. Moving, hashing or comparing a short key is then a few integer instructions.

#[cfg(feature = "_arrow")]
mod border;

use std::{cmp::Ordering, ops::Range};

use arrow_buffer::Buffer;

use super::{
    Key, KeyOps, Kind, Plain, Stored, TypedData, Value, hash_of,
    key::{self, Coding, hash_wide},
};
use crate::{
    batch::{Data, Pick, Slice, prefer_huge_pages, scattered},
    codec::take_bytes,
    error::{Error, Result},
};

/// The longest text that a view holds itself.
const INLINE: usize = 12;
/// Own long text is addressed in pages of 1 GiB, since Arrow's offsets have 31 bits.
const PAGE_BITS: u32 = 30;

/// Invariant: every view describes valid UTF-8, and an inline view is padded with zeros.
#[derive(Default)]
pub struct Text {
    views: Plain<u128>,
    long: Vec<u8>,
    /// Arrow's buffers, used in place of `long`.
    lent: Vec<Buffer>,
}

#[derive(Clone, Copy)]
pub struct Texts<'a> {
    views: &'a [u128],
    text: &'a Text,
}

#[inline]
fn length(view: u128) -> usize {
    view as u32 as usize
}

/// Whether a view holds its text itself, so that equal texts have equal views.
#[inline]
pub fn is_inline(view: u128) -> bool {
    length(view) <= INLINE
}

impl Text {
    #[inline]
    fn resolve<'a>(&'a self, view: &'a u128) -> &'a [u8] {
        let len = length(*view);
        if len <= INLINE {
            return &bytemuck::bytes_of(view)[4..4 + len];
        }
        let page = (view >> 64) as u32 as usize;
        let offset = (view >> 96) as usize;
        match self.lent.get(page) {
            Some(buffer) => &buffer[offset..offset + len],
            None => &self.long[(page << PAGE_BITS) + offset..][..len],
        }
    }

    /// Stores long text and gives its view.
    #[inline]
    fn keep(long: &mut Vec<u8>, bytes: &[u8]) -> u128 {
        let len = u32::try_from(bytes.len()).expect("text is shorter than 4 GiB");
        let page = long.len() >> PAGE_BITS;
        let offset = long.len() & ((1 << PAGE_BITS) - 1);
        long.extend_from_slice(bytes);
        let prefix = u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
        u128::from(len) | u128::from(prefix) << 32 | (page as u128) << 64 | (offset as u128) << 96
    }

    /// Appends `text[range]`. Reading past the range's end makes short text one load and a mask.
    #[inline(always)]
    pub(crate) fn push_within(&mut self, text: &str, range: Range<usize>) {
        let piece = &text[range.clone()];
        match text.as_bytes()[range.start..].first_chunk() {
            Some(bytes) if piece.len() <= INLINE => {
                let kept = u128::from_le_bytes(*bytes) & MASKS[piece.len()];
                self.views.own.push(kept << 32 | piece.len() as u128);
            }
            _ => self.push(piece),
        }
    }

    /// Appends views, copying the long text of each from the column that it came from.
    #[inline]
    fn adopt<'a>(&mut self, views: impl Iterator<Item = (u128, &'a Text)>) {
        let long = &mut self.long;
        self.views.own.extend(
            views.map(
                |(view, owner)| {
                    if length(view) <= INLINE { view } else { Self::keep(long, owner.resolve(&view)) }
                },
            ),
        );
    }

    #[inline(never)]
    fn hash_long(&self, view: &u128, seed: u64) -> u64 {
        hash_of(self.resolve(view), seed)
    }

    /// Views into `lent`. If they use little of it their text is copied, so that it can be freed.
    fn sharing(views: Vec<u128>, lent: Vec<Buffer>) -> Self {
        let shared = Self { views: views.into(), long: Vec::new(), lent };
        let used = shared.content_bytes(0..shared.rows());
        if used == 0 {
            return Self { lent: Vec::new(), ..shared };
        }
        if used * 8 >= shared.lent.iter().map(Buffer::len).sum() {
            return shared;
        }
        let mut own = Self { long: Vec::with_capacity(used), ..Self::with_capacity(shared.rows()) };
        own.adopt(shared.views.all().iter().map(|view| (*view, &shared)));
        own
    }

    fn is_all_inline(&self) -> bool {
        self.long.is_empty() && self.lent.is_empty()
    }

    /// Zero for short text, which keeps a sum free of branches.
    fn long_lengths(&self, rows: Range<usize>) -> impl Iterator<Item = usize> {
        let views = if self.is_all_inline() { &[] } else { &self.views.all()[rows] };
        views.iter().map(|&view| length(view) * usize::from(!is_inline(view)))
    }

    fn long_views(&self, rows: Range<usize>) -> impl Iterator<Item = &u128> {
        let views = if self.is_all_inline() { &[] } else { &self.views.all()[rows] };
        views.iter().filter(|view| length(**view) > INLINE)
    }
}

const MASKS: [u128; INLINE + 1] = {
    let mut masks = [0; INLINE + 1];
    let mut len = 0;
    while len <= INLINE {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};

/// Up to 12 bytes as a little-endian number, by overlapping loads in place of a call to `memcpy`.
#[inline]
fn pack(bytes: &[u8]) -> u128 {
    let len = bytes.len();
    if let (Some(head), Some(tail)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u128::from(u64::from_le_bytes(*head)) | u128::from(u64::from_le_bytes(*tail)) << (8 * (len - 8))
    } else if let (Some(head), Some(tail)) = (bytes.first_chunk(), bytes.last_chunk()) {
        (u64::from(u32::from_le_bytes(*head)) | u64::from(u32::from_le_bytes(*tail)) << (8 * (len - 4))).into()
    } else {
        bytes.iter().rev().fold(0, |packed, &byte| packed << 8 | u32::from(byte)).into()
    }
}

impl Data for Text {
    fn rows(&self) -> usize {
        self.views.rows()
    }

    fn blank(&self, capacity: usize) -> Box<dyn Data> {
        let mut blank = Self::with_capacity(capacity);
        prefer_huge_pages(&mut blank.views.own);
        Box::new(blank)
    }

    fn bytes(&self, rows: Range<usize>) -> usize {
        let is_whole = rows.len() == self.rows() && self.lent.is_empty();
        let long = if is_whole { self.long.len() } else { self.content_bytes(rows.clone()) };
        rows.len() * size_of::<u128>() + long
    }

    fn content_bytes(&self, rows: Range<usize>) -> usize {
        self.long_lengths(rows).sum()
    }

    fn largest_content(&self, rows: Range<usize>) -> usize {
        self.long_lengths(rows).max().unwrap_or(0)
    }

    fn is_borrowing(&self) -> bool {
        !self.lent.is_empty()
    }

    fn append(&mut self, from: Slice<'_>) {
        let Texts { views, text } = Self::values(from);
        if text.is_all_inline() {
            self.views.own.extend_from_slice(views);
        } else {
            self.adopt(views.iter().map(|view| (*view, text)));
        }
    }

    fn gather(&mut self, from: Slice<'_>, rows: &[u32]) {
        let Texts { views, text } = Self::values(from);
        let views = rows.iter().map(|&row| views.get(row as usize).copied().unwrap_or(0));
        if text.is_all_inline() { self.views.own.extend(views) } else { self.adopt(views.map(|view| (view, text))) }
    }

    fn interleave(&mut self, from: &[Slice<'_>], picks: &[Pick]) {
        let from: Vec<_> = from.iter().map(|slice| Self::values(*slice)).collect();
        let views = picks.iter().map(|pick| {
            let Texts { views, text } = from[pick.source as usize];
            (views.get(pick.row as usize).copied().unwrap_or(0), text)
        });
        let is_all_inline = from.iter().all(|source| source.text.is_all_inline());
        if is_all_inline { self.views.own.extend(views.map(|(view, _)| view)) } else { self.adopt(views) }
    }

    fn scatter(&self, from: &[Slice<'_>], places: &[u32]) -> Option<Box<dyn Data>> {
        let from: Vec<_> = from.iter().map(|slice| Self::values(*slice)).collect();
        let views = || scattered(from.iter().map(|source| source.views), places).into();
        from.iter()
            .all(|source| source.text.is_all_inline())
            .then(|| Box::new(Self { views: views(), ..Self::default() }) as _)
    }

    fn share(&self, from: Slice<'_>, rows: &[u32]) -> Option<Box<dyn Data>> {
        let Texts { views, text } = Self::values(from);
        (!text.lent.is_empty()).then(|| {
            let views = rows.iter().map(|&row| views.get(row as usize).copied().unwrap_or(0));
            Box::new(Self::sharing(views.collect(), text.lent.clone())) as _
        })
    }

    fn truncate(&mut self, rows: usize) {
        self.views.truncate(rows);
    }

    fn encode(&self, rows: Range<usize>, out: &mut Vec<u8>) -> Result<()> {
        self.views.encode(rows.clone(), out)?;
        self.long_views(rows).for_each(|view| out.extend_from_slice(self.resolve(view)));
        Ok(())
    }

    fn decode(&mut self, rows: usize, input: &mut &[u8]) -> Result<()> {
        for view in take_bytes(input, rows * size_of::<u128>())?.as_chunks().0 {
            let bits = u128::from_le_bytes(*view);
            let len = length(bits);
            const HIGH_BITS: u128 = u128::from_le_bytes([0x80; 16]);
            if len <= INLINE && bits & HIGH_BITS == 0 {
                self.views.own.push(bits);
                continue;
            }
            let bytes = if len <= INLINE { &view[4..4 + len] } else { take_bytes(input, len)? };
            self.push(str::from_utf8(bytes).map_err(Error::data)?);
        }
        Ok(())
    }
}

impl TypedData<String> for Text {
    type Values<'a> = Texts<'a>;

    const HAS_CONTENT: bool = true;

    #[inline(always)]
    fn content_after_push(&self, _: usize) -> usize {
        self.long.len()
    }

    #[inline]
    fn with_capacity(rows: usize) -> Self {
        Self { views: Vec::with_capacity(rows).into(), ..Self::default() }
    }

    #[inline]
    fn values(slice: Slice<'_>) -> Texts<'_> {
        let text = slice.data.typed::<Self>();
        Texts { views: &text.views.all()[slice.range()], text }
    }

    #[inline(always)]
    fn get<'a>(values: Self::Values<'a>, row: usize) -> <String as Value>::View<'a> {
        // SAFETY: by the invariant of `Text`. Views are only made from a `&str` or in `border`, which
        // checks their bytes, or copied from such views.
        unsafe { str::from_utf8_unchecked(values.text.resolve(&values.views[row])) }
    }

    #[inline]
    fn push(&mut self, text: &str) {
        let bytes = text.as_bytes();
        let view = if bytes.len() <= INLINE {
            pack(bytes) << 32 | bytes.len() as u128
        } else {
            Self::keep(&mut self.long, bytes)
        };
        self.views.own.push(view);
    }

    #[inline]
    fn push_filler(&mut self) {
        self.views.own.push(0);
    }
}

impl Value for String {
    type View<'a> = &'a str;

    #[inline]
    fn as_view(&self) -> &str {
        self
    }
    #[inline]
    fn from_view(view: &str) -> String {
        view.to_owned()
    }
    crate::__never_null!(super::Never);
}

impl Stored for String {
    type Data = Text;
    const HAS_FILLER: bool = true;

    fn kind() -> Kind {
        Kind::Text
    }

    #[inline(never)]
    fn erase(data: Text) -> Box<dyn Data> {
        Box::new(data)
    }
}

impl Key for String {
    #[inline]
    fn hash(text: &str, seed: u64) -> u64 {
        hash_of(text, seed)
    }

    #[inline]
    fn compare(a: &str, b: &str) -> Ordering {
        a.cmp(b)
    }

    #[inline]
    fn prefix(text: &str) -> u64 {
        (pack(&text.as_bytes()[..text.len().min(8)]) as u64).swap_bytes()
    }

    #[inline(always)]
    fn hash_at(values: Texts<'_>, row: usize, seed: u64) -> u64 {
        let view = &values.views[row];
        if is_inline(*view) { hash_wide(*view, seed) } else { values.text.hash_long(view, seed) }
    }

    #[inline(always)]
    fn equal_at(a: Texts<'_>, i: usize, b: Texts<'_>, j: usize) -> bool {
        let x = &a.views[i];
        let y = &b.views[j];
        if length(*x) <= INLINE { x == y } else { a.text.resolve(x) == b.text.resolve(y) }
    }

    #[inline(never)]
    fn ops() -> KeyOps {
        KeyOps {
            hash: hash_column,
            all_equal,
            coding: Coding::Words(|column| Text::values(column).views),
            ..KeyOps::of::<Self>()
        }
    }
}

fn hash_column(column: Slice<'_>, hashes: &mut [u64]) {
    let Texts { views, text } = Text::values(column);
    if column.valid.is_some() || !text.is_all_inline() {
        return key::hash::<String>(column, hashes);
    }
    hashes.iter_mut().zip(views).for_each(|(hash, &view)| *hash = hash_wide(view, *hash));
}

fn all_equal(a: Slice<'_>, b: Slice<'_>, rows: &[u32]) -> bool {
    let own = Text::values(a);
    let other = Text::values(b);
    if a.valid.is_some() || b.valid.is_some() || !own.text.is_all_inline() {
        return key::all_equal::<String>(a, b, rows);
    }
    own.views.iter().zip(rows).fold(0, |differences, (view, &row)| differences | (view ^ other.views[row as usize]))
        == 0
}

const _: () = assert!(cfg!(target_endian = "little"), "text views are little-endian");
