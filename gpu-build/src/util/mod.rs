//! Utilities for all layers: file I/O, digests, commands, errors and operating system calls.

pub(crate) mod build_log;
pub(crate) mod byte_search;
pub(crate) mod digest;
mod error;
pub(crate) mod files;
pub(crate) mod invocation;
pub(crate) mod os;
pub(crate) mod sync;

pub use error::Error;

/// Replaces the value of `OUT_DIR` in paths that affect an output, to keep outputs reproducible.
pub(crate) const OUT_DIR_PLACEHOLDER: &str = "OUT_DIR";
