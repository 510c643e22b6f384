//! Predicts what cargo's recursive scan of a watched directory would find.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use crate::util::os;

/// The cost of cargo's scan, which it repeats at each build, is acceptable up to this size.
const MAX_ENTRY_COUNT: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TreeContents {
    /// Only the user changes it.
    Stable,
    /// It has more than [`MAX_ENTRY_COUNT`] entries, and no build writes to those that were
    /// scanned.
    Large,
    /// A build writes into it, so watching it would rerun the script at every build.
    Volatile,
}

/// Like cargo, it follows symlinks. `volatile_paths` are real paths that any build changes.
pub(super) fn scan_tree(path: &Path, volatile_paths: &[PathBuf]) -> TreeContents {
    let mut pending_paths = VecDeque::from_iter(os::real_path(path).ok());
    let mut symlink_targets = BTreeSet::new();
    let mut entry_count = 0;
    // Breadth first, since target directories are near the top.
    while let Some(directory) = pending_paths.pop_front() {
        if volatile_paths.iter().any(|path| path.starts_with(&directory))
            || is_target_directory(&directory)
        {
            return TreeContents::Volatile;
        }
        if entry_count > MAX_ENTRY_COUNT {
            return TreeContents::Large;
        }
        for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
            entry_count += 1;
            let Ok(file_type) = entry.file_type() else { continue };
            if file_type.is_dir() {
                pending_paths.push_back(entry.path());
            } else if file_type.is_symlink()
                && entry.path().is_dir()
                && let Ok(target) = os::real_path(entry.path())
                && symlink_targets.insert(target.clone())
            {
                pending_paths.push_back(target);
            }
        }
    }
    TreeContents::Stable
}

/// Cargo puts no marker into a `target` that already exists, if its build directory is elsewhere.
pub(super) fn is_target_directory(directory: &Path) -> bool {
    directory.ends_with("target") && directory.with_file_name("Cargo.toml").exists()
        || directory.join(".rustc_info.json").exists()
}
