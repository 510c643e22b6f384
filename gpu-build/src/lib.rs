//! Compiles CUDA, HIP and OpenMP kernels from a build script, for many GPU architectures in
//! parallel, and embeds them in the crate.
//!
//! ```no_run
//! // In build.rs:
//! gpu_build::Build::new()
//!     .files(["kernels/saxpy.cu", "kernels/reduce.cu"])
//!     .include("kernels/include")
//!     .archs(["sm_80", "sm_90", "gfx90a"])
//!     .embed("kernels");
//!
//! // Or host and device code together, as a static library:
//! gpu_build::Build::new().file("src/launch.cu").compile("launch");
//! ```
//!
//! The crate then reaches the kernels through `gpu_build_macros::include_kernels!("kernels")`.
//! Building needs the vendor's compiler, but no GPU or driver. Start at [`Build`].

// The layers, in order. Each imports only from those above it, which `layer_tests` enforces.
mod util;

mod target;

mod args;

mod options;

mod formats;

mod reflect;

mod cache;

mod configure;

mod discover;

mod graph;

mod job;

mod bind;

mod run;

mod package;

mod prebuilt;

mod pipeline;

mod cargo;

mod api;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(test)]
mod fuzz_tests;
#[cfg(test)]
mod layer_tests;

pub use api::{Build, Output, Toolkit};
pub use configure::Stop;
pub use options::{CudaOptions, FileOptions, HipOptions, OpenMpOptions, Options, VendorOptions};
pub use target::Kind;
pub use util::Error;
