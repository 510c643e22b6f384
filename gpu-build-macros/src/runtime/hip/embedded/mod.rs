//! Reproduces the scope of the generated module `typed`.

mod backend;
mod buffer;
mod context;
mod driver_error;
mod graph;
mod module;

use ::cubecl_hip_sys;

include!("../../common/typed/scope.rs");
