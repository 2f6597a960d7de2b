//! These are apart from the suite, as trybuild builds again every dependency of the crate that calls it.

/// Each file is one mistake, beside what rustc prints for it. `TRYBUILD=overwrite` rewrites those.
#[test]
fn compile_errors() {
    trybuild::TestCases::new().compile_fail("tests/ui/*/*.rs");
}
