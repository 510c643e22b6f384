//! Finds the directories in which a new file could shadow a header or satisfy `__has_include`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::file_cache::{FileCache, FileSnapshot};
use super::{get_parent_directory, normalize_directory};

/// A job whose include directories contain more directories than this is not cached.
const MAX_TREE_DIRECTORY_COUNT: usize = 20_000;

pub(super) type DirectorySnapshots = BTreeMap<String, Arc<FileSnapshot>>;

/// The header search of one preprocessor run.
///
/// Its methods return `None` if a directory may have changed since `start_time`.
pub(super) struct IncludeSearch<'a> {
    pub(super) file_cache: &'a FileCache<'a>,
    /// The files that the preprocessor read.
    pub(super) files: &'a BTreeSet<String>,
    pub(super) search_path: &'a [String],
    pub(super) start_time: SystemTime,
}

impl IncludeSearch<'_> {
    /// Returns each directory that may have been searched for one of the files or
    /// `has_include_operands`.
    pub(super) fn list_searched_directories(
        &self,
        has_include_operands: &BTreeSet<String>,
    ) -> Option<DirectorySnapshots> {
        let include_directories = self.list_include_directories();
        let parent_directories = self.list_parent_directories();
        let mut prefixes = self.infer_include_prefixes(&include_directories, &parent_directories);
        prefixes.extend(has_include_operands.iter().map(|name| get_parent_directory(name)));
        let (absolute_prefixes, relative_prefixes): (Vec<&str>, Vec<&str>) =
            prefixes.iter().partition(|prefix| prefix.starts_with('/'));

        let mut snapshots = DirectorySnapshots::new();
        for directory in absolute_prefixes {
            self.visit_directory(directory, &mut snapshots)?;
        }
        // `#include "…"` also searches the including file's directory, and `-include` the working
        // one.
        let roots = include_directories.iter().map(String::as_str);
        for root in roots.chain(parent_directories).chain(["./"]) {
            let root_snapshot = self.visit_directory(root, &mut snapshots)?;
            for prefix in &relative_prefixes {
                let mut directory = root.to_owned();
                let mut snapshot = Arc::clone(&root_snapshot);
                for component in prefix.split_inclusive('/') {
                    if matches!(component, "/" | "./") {
                        continue;
                    }
                    // A missing directory needs no snapshot: creating it changes its parent.
                    if component != "../" && !snapshot.get_entry_names().contains(component) {
                        break;
                    }
                    directory += component;
                    snapshot = self.visit_directory(&directory, &mut snapshots)?;
                }
            }
        }
        Some(snapshots)
    }

    /// Returns each directory at or below one that `__has_include` searches, except hidden ones and
    /// those that contain `work_directory`. Also returns `None` if there are too many.
    pub(super) fn list_directory_trees(&self, work_directory: &Path) -> Option<DirectorySnapshots> {
        let mut roots = BTreeSet::from_iter(self.list_include_directories());
        roots.extend(self.list_parent_directories().into_iter().map(str::to_owned));
        // In this order, each directory is visited before its subdirectories, even if they are
        // roots.
        let mut stack: Vec<_> = roots.into_iter().rev().collect();
        let mut snapshots = DirectorySnapshots::new();
        let mut visited_real_paths = BTreeSet::new();
        while let Some(directory) = stack.pop() {
            let real_path = self.file_cache.resolve_directory(&directory);
            if !visited_real_paths.insert(real_path.clone()) {
                continue;
            }
            let snapshot = self.visit_directory(&directory, &mut snapshots)?;
            for name in snapshot.get_entry_names() {
                let is_visible_directory = name.ends_with('/') && !name.starts_with('.');
                if is_visible_directory && !work_directory.starts_with(format!("{real_path}{name}"))
                {
                    stack.push(format!("{directory}{name}"));
                }
            }
            if snapshots.len() > MAX_TREE_DIRECTORY_COUNT {
                return None;
            }
        }
        Some(snapshots)
    }

    fn list_include_directories(&self) -> Vec<String> {
        self.search_path.iter().map(|directory| normalize_directory(directory)).collect()
    }

    fn list_parent_directories(&self) -> BTreeSet<&str> {
        self.files.iter().map(|file| get_parent_directory(file)).collect()
    }

    /// Returns the directory parts that `#include` operands may have had, such as `sys/` for a file
    /// in `/usr/include/sys/`. A depfile lists only the resolved paths.
    fn infer_include_prefixes<'p>(
        &self,
        include_directories: &[String],
        parent_directories: &BTreeSet<&'p str>,
    ) -> BTreeSet<&'p str> {
        let mut spellings = Vec::new();
        for directory in include_directories {
            spellings.push(directory.clone());
            // gcc may list a system header by its real path.
            spellings.push(self.file_cache.resolve_directory(directory));
            if let Some(relative_path) = directory.strip_prefix("./") {
                spellings.push(relative_path.to_owned());
            }
        }

        let mut prefixes = BTreeSet::new();
        for parent in parent_directories {
            for spelling in &spellings {
                // `./` is the empty prefix, which must match only relative paths.
                if spelling.is_empty() && parent.starts_with('/') {
                    continue;
                }
                if let Some(prefix) = parent.strip_prefix(spelling.as_str()) {
                    prefixes.insert(prefix.trim_start_matches('/'));
                }
            }
        }
        prefixes
    }

    /// Adds `directory` to `snapshots` unless it is there already, and returns its snapshot.
    fn visit_directory(
        &self,
        directory: &str,
        snapshots: &mut DirectorySnapshots,
    ) -> Option<Arc<FileSnapshot>> {
        if let Some(snapshot) = snapshots.get(directory) {
            return Some(Arc::clone(snapshot));
        }
        let snapshot = self.file_cache.read_stable_snapshot(directory, self.start_time)?;
        snapshots.insert(directory.to_owned(), Arc::clone(&snapshot));
        Some(snapshot)
    }
}
