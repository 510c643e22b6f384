//! The manifest: the JSON file in which `gpu-build` describes the results of one build.

mod error;
mod json;
mod locate;
mod model;
mod parse;

pub(crate) use locate::locate_manifest;
pub(crate) use model::*;
pub(crate) use parse::read_manifest;
