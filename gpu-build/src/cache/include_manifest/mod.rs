//! Include manifests, which prove that a preprocessor's result is unchanged without running it.
//!
//! A manifest lists the contents of each file that the preprocessor read, and the entries of each
//! directory that it may have searched, where a new file could shadow a header or satisfy
//! `__has_include`. It is the counterpart of the manifest in ccache's direct mode.
//!
//! Paths are strings, spelled as the compiler spells them. A directory's path ends with a slash.
//! In a stored manifest, a path in one of the [`Relocations`] starts with the root's name.

mod duplicate_headers;
mod file_cache;
mod format;
mod include_dirs;
mod pinned_roots;
mod record;
mod source_scan;
mod verify;

use std::collections::{HashMap, HashSet};
use std::mem;
use std::path::Path;
use std::sync::Mutex;

pub(crate) use record::IncludeTrace;
pub(super) use record::ManifestRequest;
pub(super) use verify::Freshness;

use super::Relocations;
use super::store::Store;
use crate::util::build_log::BuildLog;
use crate::util::digest::Digest;
use crate::util::sync::lock_mutex;
use file_cache::FileCache;

/// Records and verifies the manifests of one build.
pub(super) struct IncludeTracker<'a> {
    store: &'a Store,
    relocations: &'a Relocations,
    file_cache: FileCache<'a>,
    work_directory: &'a Path,
    freshness_by_manifest: Mutex<HashMap<Digest, Freshness>>,
    tracked_paths: Mutex<TrackedPaths>,
}

/// The union of the dependencies of all jobs, for cargo to watch.
#[derive(Default)]
struct TrackedPaths {
    files: HashSet<String>,
    directories: HashSet<String>,
    /// The operands of `__has_include`.
    has_include_operands: HashSet<String>,
}

impl<'a> IncludeTracker<'a> {
    pub(super) fn new(
        store: &'a Store,
        relocations: &'a Relocations,
        package_root: &'a Path,
        work_directory: &'a Path,
    ) -> Self {
        Self {
            store,
            relocations,
            file_cache: FileCache::new(package_root, relocations),
            work_directory,
            freshness_by_manifest: Mutex::default(),
            tracked_paths: Mutex::default(),
        }
    }

    /// The value of a `ManifestLine::Symlink`.
    fn hash_real_path(&self, directory: &str) -> Digest {
        let real_path = self.file_cache.resolve_directory(directory);
        Digest::from_bytes(&*self.relocations.to_portable_path(&real_path))
    }

    /// Moves the paths of all recorded and all fresh manifests to `log.inputs`.
    pub(super) fn report_tracked_paths(&self, log: &mut BuildLog) {
        let TrackedPaths { files, directories, has_include_operands } =
            mem::take(&mut *lock_mutex(&self.tracked_paths));
        for file in &files {
            log.inputs.track_source(Path::new(file));
        }
        log.inputs.searched_directories.extend(directories.into_iter().map(Into::into));
        let components: HashSet<_> =
            files.iter().chain(&has_include_operands).flat_map(|path| path.split('/')).collect();
        log.inputs.searched_names.extend(components.into_iter().map(str::to_owned));
        log.inputs.has_include_operands.extend(has_include_operands);
    }
}

/// Returns the directory that contains `path`, with a trailing slash.
fn get_parent_directory(path: &str) -> &str {
    path.rfind('/').map_or("./", |index| &path[..=index])
}

/// Returns `directory` with exactly one trailing slash.
fn normalize_directory(directory: &str) -> String {
    format!("{}/", directory.trim_end_matches('/'))
}
