//! The user's flags, each with its origin: a builder call, a variable or a response file.

mod arch_flags;
mod check;
mod list;
mod nvcc_variables;
mod origin_notes;
#[cfg(test)]
mod tests;

pub(super) use arch_flags::ArchFlags;
pub(super) use check::{FlagChecker, parse_language_kind};
pub(crate) use list::{FlagList, FlagOrigin};
pub(crate) use nvcc_variables::{NVCC_FLAG_VARIABLES, NvccCommand, NvccVariables};
pub(crate) use origin_notes::add_origin_notes;
