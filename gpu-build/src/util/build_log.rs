//! The warnings and inputs that a build reports to cargo, on success and on failure.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

#[derive(Debug, Default)]
pub(crate) struct BuildLog {
    pub(crate) diagnostics: Diagnostics,
    pub(crate) inputs: TrackedInputs,
}

/// Deduplicated warnings, in insertion order.
#[derive(Debug, Default)]
pub(crate) struct Diagnostics {
    /// A warning can have several lines.
    pub(crate) warnings: Vec<String>,
    seen_keys: HashSet<String>,
}

/// The paths on which the build result depends.
///
/// The sets contain `OsString`, which compares much faster than `PathBuf`: each job reports
/// hundreds of paths.
#[derive(Debug, Default)]
pub(crate) struct TrackedInputs {
    /// Input files and directories.
    pub(crate) paths: BTreeSet<OsString>,
    /// Executables, whose configuration files are also inputs.
    pub(crate) tools: BTreeSet<OsString>,
    /// The directories that preprocessors search for headers, including those that do not exist.
    pub(crate) searched_directories: BTreeSet<OsString>,
    /// The file and subdirectory names that are looked up in `searched_directories`.
    pub(crate) searched_names: BTreeSet<String>,
    /// The names whose existence a preprocessor may have tested.
    pub(crate) has_include_operands: BTreeSet<String>,
    /// Outputs outside `OUT_DIR`. Tracking one would rerun the build script on every build.
    pub(crate) written_paths: Vec<PathBuf>,
}

impl Diagnostics {
    /// Adds `warning`, unless it is blank or a duplicate.
    pub(crate) fn add_warning(&mut self, warning: impl AsRef<str>) {
        let warning = warning.as_ref();
        self.add_keyed_warning(warning, warning);
    }

    /// Adds `warning`, unless it is blank or an earlier warning has the same `key`.
    pub(crate) fn add_keyed_warning(&mut self, key: &str, warning: &str) {
        if warning.trim().is_empty() {
            return;
        }
        if self.seen_keys.insert(key.to_owned()) {
            self.warnings.push(warning.trim_end().to_owned());
        }
    }
}

impl TrackedInputs {
    pub(crate) fn track_path(&mut self, path: impl Into<PathBuf>) {
        self.paths.insert(path.into().into_os_string());
    }

    /// Tracks a source or header, and its directory, which `#include "…"` searches first.
    pub(crate) fn track_source(&mut self, path: &Path) {
        self.track_path(path);
        if let Some(directory) = path.parent() {
            self.searched_directories.insert(directory.into());
        }
    }

    pub(crate) fn track_tool(&mut self, program: &Path) {
        if self.tools.insert(program.into()) {
            self.track_path(program);
        }
    }
}
