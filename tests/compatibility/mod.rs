//! Programs written against each release. They must keep working for good, so a file here is never
//! edited once it is released: a later release adds a file of its own.

mod v0_1;
mod v0_1_1;
