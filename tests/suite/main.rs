//! The tests of the public API, in one binary, since each binary is slow to link.

mod harness;
mod jobs;
mod mission;
mod pitfalls;
