//! What the fuzz targets share.

use std::sync::LazyLock;

use flow_core::prelude::*;

pub static FOLDER: LazyLock<tempfile::TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

/// The pipeline may fail but not panic, and the task size may not change its result.
pub fn check<R: Row>(task_bytes: usize, build: impl Fn() -> Pipeline<'static, R>) {
    let outcomes = [task_bytes, 1 << 16].map(|bytes| {
        let table = build().with(Config::new().threads(1).task_bytes(bytes).on_warning(|_| ())).table();
        table.map(|table| table.to_string()).map_err(|error| error.to_string())
    });
    assert_eq!(outcomes[0], outcomes[1]);
    assert!(!outcomes[0].as_ref().is_err_and(|message| message.starts_with("panicked")), "{outcomes:?}");
}
