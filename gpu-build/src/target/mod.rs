//! Compilation targets of device code: offload kinds, and NVIDIA and AMD architectures.

pub(crate) mod arch;
mod kind;

pub use kind::Kind;
