//! Reflection: the kernels and variables of compiled code, with their types. The only I/O is
//! writing the signatures file.
//!
//! The list of symbols comes from the code, not from the source, where macros generate kernels and
//! `__CUDA_ARCH__` removes them. Their types are determined in these steps:
//!
//! 1. `nvcc` or `llvm` parses names and structure from the compiler's declaration files.
//! 2. `confirm` adds the layouts, which the same compiler reports through `type_query`.
//! 3. `code` checks the sizes against the image's parameter table.
//! 4. `interface` merges all archs into one signature per kernel, and assigns Rust names.
//! 5. `signatures` checks the result against the signatures file, or writes that file.
//!
//! `host` does the same for a library's host functions.

mod builtin_types;
mod code;
mod confirm;
mod declarations;
mod declared;
mod demangle;
pub(crate) mod host;
pub(crate) mod host_parameters;
mod identifiers;
pub(crate) mod interface;
mod llvm;
pub(crate) mod locations;
mod nvcc;
mod reconcile;
pub(crate) mod signatures;
mod type_expression;
pub(crate) mod type_query;
mod types;

pub(crate) use code::{DeviceCode, Symbol};
pub(crate) use declarations::{Declarations, SourceTypes};
#[cfg(feature = "cli")]
pub(crate) use demangle::demangle_name;
pub(crate) use nvcc::find_overlapping_members;
