//! The limits of a flow. docs/reference/limits.md states each of them.

pub const MAX_METHODS: usize = 1000;
/// Of all methods together, in one run.
pub const MAX_VISITS: u32 = 1_000_000;
pub const MAX_RETRIES: u32 = 100;
pub const MAX_ITEMS: usize = 1_000_000;
pub const MAX_CONCURRENCY: u32 = 1000;

pub const MAX_EXPRESSION_BYTES: usize = 16 << 10;
pub const MAX_EXPRESSION_DEPTH: u16 = 96;
/// Of `map`, `filter` and their kin, in one evaluation.
pub const MAX_ITERATIONS: u64 = 2_000_000;
/// The bytes that one evaluation may build or search through.
pub const MAX_WORK: usize = 256 << 20;

/// Of the state, and of any one output.
pub const MAX_VALUE_BYTES: usize = 32 << 20;
/// Of all the outputs and changes of one run, each of which is kept.
pub const MAX_KEPT_BYTES: usize = 512 << 20;
