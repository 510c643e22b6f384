//! Reproduces the scope of the generated module `typed`, so that test builds compile its
//! submodules.

mod attributes;
mod backend;
mod global;
mod graph;

use ::cudarc;

include!("../../common/typed/scope.rs");
