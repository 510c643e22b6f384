//! Parses compiler arguments, and says what each implies.
//!
//! Every user flag that gpu-build interprets is a row in one of the [`tables`], and other modules
//! test its [`ArgClass`] and [`Effect`]s. Only the commands of a dry run are matched by spelling.

pub(crate) mod flag_values;
mod meaning;
mod parser;
mod queries;
mod spec;
mod tables;

pub(crate) use meaning::{ArgClass, Effect, GraphOption, Restriction, Setting, ValueKind};
pub(crate) use parser::{Arg, Dialect};
pub(crate) use queries::{has_auxiliary_files, parse_complete_flag};

#[cfg(test)]
mod tests;
