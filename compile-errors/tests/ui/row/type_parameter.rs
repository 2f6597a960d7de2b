use flow_core::prelude::*;

fn positive<T: Row>(rows: Pipeline<'_, T>) -> Pipeline<'_, T> {
    pipeline! {
        from rows as T;
        filter net > 0;
    }
}

fn main() {}
