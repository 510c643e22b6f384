//! Temporary packages under `target/scratch` that use gpu-build through cargo, as its users do.

mod cargo;
mod ownership;
mod package;
mod published;

use std::path::PathBuf;

pub use cargo::{BuildResult, CargoCommand};
pub use package::Package;
pub(crate) use package::format_workspace_dependency;
pub use published::fetch_published_crate;

/// Returns the directory that contains all packages and their caches.
pub fn get_scratch_directory() -> PathBuf {
    crate::get_workspace_root().join("target/scratch")
}

/// Returns the target directory that all packages share, so that gpu-build is compiled once.
///
/// It is a sibling of the packages. A build watches the mtime of each parent directory that does
/// not contain its target directory, so otherwise a new package would rerun every other build
/// script.
pub fn get_target_directory() -> PathBuf {
    get_packages_directory().join("target")
}

fn get_packages_directory() -> PathBuf {
    get_scratch_directory().join("packages")
}
