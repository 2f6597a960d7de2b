//! Reads and writes columns row by row, with static types.

use std::marker::PhantomData;

use super::{Nullability, Stored, Type, TypedData, Value};
use crate::batch::{BATCH_BYTES, Batch, Column, ColumnId, Data, Slice};

pub type View<'a, T> = <T as Value>::View<'a>;
type DataOf<T> = <<T as Value>::Present as Stored>::Data;

/// A column's number and type. Generated code has one for each column, and rustc infers `T`.
pub struct Col<T> {
    pub id: ColumnId,
    marker: PhantomData<fn() -> T>,
}

impl<T> Clone for Col<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Col<T> {}

impl<T> Col<T> {
    #[inline]
    pub fn new(id: ColumnId) -> Self {
        Self { id, marker: PhantomData }
    }
}

impl<T: Value> Col<T> {
    #[inline]
    pub fn reader(self, batch: &Batch) -> Reader<'_, T> {
        Reader::new(batch.column(self.id).as_slice())
    }

    #[inline]
    pub fn writer(self, capacity: usize) -> Writer<T> {
        Writer::new(capacity)
    }

    pub fn typed(self) -> (ColumnId, Type) {
        (self.id, Type::of::<T>())
    }

    /// Stands for the column's value in code that is checked but never run.
    pub fn absent(self) -> T::View<'static> {
        unreachable!("pruned code does not run")
    }
}

pub struct Reader<'a, T: Value> {
    values: <DataOf<T> as TypedData<T::Present>>::Values<'a>,
    valid: Option<&'a [bool]>,
}

impl<T: Value> Clone for Reader<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Value> Copy for Reader<'_, T> {}

impl<'a, T: Value> Reader<'a, T> {
    #[inline]
    pub fn new(slice: Slice<'a>) -> Self {
        Self { values: DataOf::<T>::values(slice), valid: slice.valid }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> T::View<'a> {
        let is_null = T::Null::NULLABLE && self.valid.is_some_and(|valid| !valid[row]);
        T::__join(if is_null { None } else { Some(DataOf::<T>::get(self.values, row)) })
    }

    #[inline]
    pub fn owned(&self, row: usize) -> T {
        T::from_view(self.get(row))
    }
}

pub struct Writer<T: Value> {
    data: DataOf<T>,
    /// It is empty until there is a null, and then can be shorter or longer than the rows. Only a null writes to it.
    valid: Vec<bool>,
    content_bytes: usize,
}

impl<T: Value> Writer<T> {
    #[inline]
    pub fn new(capacity: usize) -> Self {
        Self { data: TypedData::with_capacity(capacity), valid: Vec::new(), content_bytes: 0 }
    }

    #[inline(always)]
    pub fn push(&mut self, view: T::View<'_>) {
        match T::__split(view) {
            Some(view) => self.data.push(view),
            None => {
                let row = self.data.rows();
                if row >= self.valid.len() {
                    self.valid.resize(2 * row + 1, true);
                }
                self.valid[row] = false;
                self.data.push_filler();
            }
        }
        if DataOf::<T>::HAS_CONTENT {
            self.content_bytes = self.data.content_after_push(self.content_bytes);
        }
    }

    /// Whether the values are long enough that the rows should be emitted as a batch before any more are pushed.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        DataOf::<T>::HAS_CONTENT && self.content_bytes >= BATCH_BYTES
    }

    #[inline]
    pub fn push_value(&mut self, value: &T) {
        self.push(value.as_view());
    }

    /// Returns the rows so far as a column, and leaves the writer empty.
    pub fn take(&mut self) -> Column {
        self.content_bytes = 0;
        let valid = (!self.valid.is_empty()).then(|| {
            self.valid.resize(self.data.rows(), true);
            self.valid.shrink_to_fit();
            std::mem::take(&mut self.valid)
        });
        Column::new(T::Present::erase(std::mem::take(&mut self.data)), valid)
    }
}

/// The values of a column of numbers or times, with fillers where it is null.
#[inline]
pub fn values<T: Stored<Data = super::Plain<T>> + super::plain::Item>(column: &Column) -> &[T] {
    super::Plain::<T>::items(column.as_slice())
}

/// A column of numbers or times with no nulls.
pub fn column_of<T: Stored<Data = super::Plain<T>>>(values: Vec<T>) -> Column {
    Column::new(T::erase(values.into()), None)
}
