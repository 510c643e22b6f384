//! Binds actions to clang.
//!
//! HIP's passes run through clang's driver, which sccache recognizes. For CUDA and OpenMP, the
//! driver cannot run one pass separately, so the commands of its dry run are replayed.

mod bundler;
mod cc1;
mod code_object;
mod command;
mod hip;
mod hip_link;
mod openmp_link;
mod plan;
mod preamble;
mod precompiled;
mod replay;
mod save_temps;
mod side_jobs;
mod single_command;

pub(super) use hip::create_hip_driver;
pub(super) use hip_link::create_hip_linker;
pub(super) use openmp_link::create_openmp_linker;
pub(super) use replay::{create_cuda_driver, create_openmp_driver};
