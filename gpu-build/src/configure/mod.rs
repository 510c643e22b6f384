//! The configure stage: validates a `BuildSpec` and the environment, and produces a `Config`.
//!
//! This stage expands glob patterns, searches for the launcher and reads the signatures file and
//! response files. It reads no source file and starts no process.

mod archs;
mod build_mode;
mod config;
mod env;
mod execution;
mod flags;
mod globs;
mod graph_flags;
mod inputs;
mod instances;
mod languages;
mod launcher;
mod link_options;
mod modules;
mod package;
mod prebuilt;
mod signatures;
#[cfg(test)]
pub(crate) mod tests;
mod variant;
mod variant_factory;

pub(crate) use archs::{ArchOrigin, ArchSelection};
pub use build_mode::Stop;
pub(crate) use build_mode::{BuildMode, OutputKind};
pub(crate) use config::Config;
pub(crate) use env::Env;
pub(crate) use execution::ExecutionOptions;
pub(crate) use flags::{NVCC_FLAG_VARIABLES, NvccCommand, NvccVariables, add_origin_notes};
pub(crate) use languages::Language;
pub(crate) use launcher::Launcher;
pub(crate) use link_options::{CudaRuntime, LinkOptions};
pub(crate) use modules::{Module, Source};
pub(crate) use package::Package;
pub(crate) use prebuilt::{PrebuiltMode, PrebuiltOptions};
pub(crate) use signatures::open_signatures;
pub(crate) use variant::{Pass, Variant, VariantId};
