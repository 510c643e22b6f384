//! Resolves paths one component at a time, to find the directories whose entries they depend on.

use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};

/// As in Linux.
const MAX_SYMLINK_DEPTH: usize = 40;

/// Only the last component of the paths in it can be a symlink.
#[derive(Default)]
pub(super) struct PathResolver {
    /// Each directory in which a component was looked up, and each symlink to a directory.
    pub(super) traversed_directories: BTreeSet<PathBuf>,
    /// The first component of each path that does not exist.
    pub(super) missing_paths: BTreeSet<PathBuf>,
    real_directories: HashMap<PathBuf, Option<PathBuf>>,
}

impl PathResolver {
    /// The real path of an absolute `path`, or `None` if it does not exist.
    pub(super) fn resolve_path(&mut self, path: &Path) -> Option<PathBuf> {
        self.resolve_at_depth(path, 0)
    }

    /// `depth` is the number of symlinks that led to `path`.
    fn resolve_at_depth(&mut self, path: &Path, depth: usize) -> Option<PathBuf> {
        let (Some(parent), Some(last)) = (path.parent(), path.components().next_back()) else {
            return Some(path.to_owned());
        };
        let parent = self.resolve_directory(parent, depth)?;
        if last == Component::ParentDir {
            return Some(parent.parent().unwrap_or(&parent).to_owned());
        }
        let entry = parent.join(last);
        self.traversed_directories.insert(parent.clone());
        let Ok(metadata) = entry.symlink_metadata() else {
            self.missing_paths.insert(entry);
            return None;
        };
        if !metadata.is_symlink() {
            return Some(entry);
        }
        let target = entry.read_link().ok().filter(|_| depth < MAX_SYMLINK_DEPTH)?;
        let real = self.resolve_at_depth(&parent.join(target), depth + 1)?;
        if real.is_dir() {
            // Cargo reads a symlink's own mtime only when it scans a directory.
            self.traversed_directories.insert(entry);
        }
        Some(real)
    }

    fn resolve_directory(&mut self, path: &Path, depth: usize) -> Option<PathBuf> {
        if let Some(real) = self.real_directories.get(path) {
            return real.clone();
        }
        let real = self.resolve_at_depth(path, depth);
        self.real_directories.insert(path.to_owned(), real.clone());
        real
    }
}
