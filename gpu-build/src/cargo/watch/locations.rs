//! The directories of a build, and those that change without any edit by the user.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::pipeline::BuildEnv;
use crate::util::build_log::TrackedInputs;
use crate::util::os;

/// Their entries change while the system runs, and in each new container.
const SYSTEM_STATE_DIRECTORIES: [&str; 3] = ["/dev", "/etc", "/run"];

/// Variables that name a directory which other programs write to.
const SHARED_DIRECTORY_VARIABLES: [&str; 5] =
    ["HOME", "CARGO_HOME", "CARGO_TARGET_DIR", "CCACHE_DIR", "SCCACHE_DIR"];

/// All paths are free of symlinks.
pub(super) struct BuildLocations {
    pub(super) package_root: PathBuf,
    pub(super) out_dir: PathBuf,
    /// Paths that may change during any build, such as `out_dir` and the cache.
    pub(super) volatile_paths: Vec<PathBuf>,
    /// Cargo unpacks packages here, and treats them as immutable.
    cargo_home: Option<PathBuf>,
}

impl BuildLocations {
    pub(super) fn new(inputs: &TrackedInputs, env: &BuildEnv) -> Result<Self> {
        let read_path = |name| env.variables.get_untracked(name).map(PathBuf::from);
        let out_dir = os::real_path(&env.package.out_dir)?;
        let mut volatile_paths = vec![out_dir.clone(), std::env::temp_dir()];
        volatile_paths.extend(SHARED_DIRECTORY_VARIABLES.into_iter().filter_map(read_path));
        volatile_paths.extend(SYSTEM_STATE_DIRECTORIES.map(PathBuf::from));
        volatile_paths.extend_from_slice(&inputs.written_paths);
        Ok(Self {
            package_root: os::real_path(&env.package.root)?,
            out_dir,
            volatile_paths: volatile_paths.into_iter().flat_map(os::real_path).collect(),
            cargo_home: read_path("CARGO_HOME").and_then(|path| os::real_path(path).ok()),
        })
    }

    /// Whether entries of `directory` are added and removed by the user alone. Watching a directory
    /// that programs modify would rerun the script although no input has changed.
    pub(super) fn has_stable_entries(&self, directory: &Path) -> bool {
        let Ok(directory) = os::real_path(directory) else { return false };
        let is_in_profile = directory.ancestors().any(|path| path.join(".fingerprint").exists());
        !is_in_profile
            && !self.out_dir.starts_with(&directory)
            && !self.volatile_paths.contains(&directory)
            && self.cargo_home.as_ref().is_none_or(|home| !directory.starts_with(home))
    }
}
