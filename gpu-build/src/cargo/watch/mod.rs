//! Lists the paths that cargo watches, so that it detects renames, symlinks and new files too.
//!
//! Cargo compares mtimes. Creating, renaming or retargeting an entry changes only the mtime of its
//! directory, so each directory on the way to an input is watched: recursively if it has package
//! files or is searched for headers, and otherwise by its own mtime. In a searched directory that
//! cannot be watched recursively, dangling symlinks represent the headers that do not exist yet.

mod locations;
mod missing_paths;
mod package_files;
mod resolve;
mod scan;
mod select;

use std::path::PathBuf;

use anyhow::Result;

use crate::pipeline::BuildEnv;
use crate::util::build_log::TrackedInputs;
use crate::util::{files, os};
use locations::BuildLocations;

/// Returns the values for `rerun-if-changed`.
pub(super) fn list_watched_paths(inputs: &TrackedInputs, env: &BuildEnv) -> Result<Vec<PathBuf>> {
    let selection = select::select_paths(inputs, &BuildLocations::new(inputs, env)?);
    let mut paths = Vec::from_iter(selection.existing_paths);
    for directory in &selection.shallow_directories {
        let padded_path = os::pad_to_max_length(files::get_path_text(directory)?);
        paths.extend(padded_path.map(PathBuf::from));
    }
    // Creating a symlink takes a privilege on Windows.
    if cfg!(unix) && !selection.missing_paths.is_empty() {
        paths.push(missing_paths::create_symlinks(&selection.missing_paths, &env.package.out_dir)?);
    }
    Ok(paths)
}
