//! A mistake in a pipeline does not compile, and its message names the cause.

/// Each file is one mistake, beside what rustc prints for it. `TRYBUILD=overwrite` rewrites those.
#[test]
fn compile_errors() {
    trybuild::TestCases::new().compile_fail("tests/ui/*/*.rs");
}
