//! Decides for each input, and each directory on the way to it, how cargo watches it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::locations::BuildLocations;
use super::package_files;
use super::resolve::PathResolver;
use super::scan::{self, TreeContents};
use crate::cache::tool;
use crate::util::build_log::TrackedInputs;

#[derive(Debug)]
pub(super) struct WatchSelection {
    /// Files, and directories to scan recursively.
    pub(super) existing_paths: BTreeSet<PathBuf>,
    /// Directories of which only their own mtime counts.
    pub(super) shallow_directories: BTreeSet<PathBuf>,
    pub(super) missing_paths: BTreeSet<PathBuf>,
}

struct DirectorySelector<'a> {
    locations: &'a BuildLocations,
    watched_paths: BTreeSet<PathBuf>,
}

pub(super) fn select_paths(inputs: &TrackedInputs, locations: &BuildLocations) -> WatchSelection {
    let BuildLocations { package_root: root, out_dir, .. } = locations;
    let mut config_files = Vec::new();
    for program in &inputs.tools {
        config_files.extend(tool::find_config_files(program.as_ref()));
    }
    let mut resolver = PathResolver::default();
    let mut existing_paths = BTreeSet::new();
    for path in inputs.paths.iter().map(Path::new).chain(config_files.iter().map(Path::new)) {
        let real = resolver.resolve_path(&root.join(path));
        // Skips files that the script writes: their mtimes would trigger a rerun at every build.
        if real.is_some_and(|real| !real.starts_with(out_dir) && !out_dir.starts_with(real)) {
            existing_paths.insert(path.to_owned());
        }
    }
    let searched_directories: BTreeSet<_> = (inputs.searched_directories.iter())
        .filter_map(|directory| resolver.resolve_path(&root.join(directory)))
        .collect();
    let PathResolver { traversed_directories: mut directories, mut missing_paths, .. } = resolver;
    directories.extend(searched_directories.iter().chain([root]).cloned());

    let mut selector = DirectorySelector { locations, watched_paths: BTreeSet::new() };
    let mut shallow_directories = BTreeSet::new();
    // Each directory sorts before its subdirectories.
    for directory in directories {
        let is_searched = searched_directories.contains(&directory);
        selector.select_tree(&directory, is_searched);
        if selector.is_covered(&directory) {
            continue;
        }
        if is_searched {
            let paths = inputs.searched_names.iter().map(|name| directory.join(name));
            missing_paths.extend(paths.filter(|path| !path.exists()));
        }
        if locations.has_stable_entries(&directory) {
            shallow_directories.insert(directory);
        }
    }
    missing_paths.retain(|path| !selector.is_covered(path));
    for path in selector.watched_paths {
        let relative = path.strip_prefix(root).unwrap_or(&path);
        existing_paths.insert(if path == *root { ".".into() } else { relative.into() });
    }
    WatchSelection { existing_paths, shallow_directories, missing_paths }
}

impl DirectorySelector<'_> {
    fn is_covered(&self, path: &Path) -> bool {
        path.starts_with(&self.locations.out_dir)
            || path.ancestors().any(|ancestor| self.watched_paths.contains(ancestor))
    }

    fn select_tree(&mut self, directory: &Path, is_searched: bool) {
        if self.is_covered(directory) {
            return;
        }
        // Ancestors of the root contain other projects, whose edits must not rerun the script.
        let contains_package = self.locations.package_root.starts_with(directory);
        if directory == self.locations.package_root {
            // Our directives turn off cargo's default, which is to watch the package's files.
            self.select_package_files(directory);
        } else if is_searched
            && !contains_package
            && self.scan_tree(directory) != TreeContents::Volatile
        {
            self.watched_paths.insert(directory.to_owned());
        }
    }

    /// Watches `path` recursively, unless that would include what cargo's default leaves out.
    fn select_package_files(&mut self, path: &Path) {
        let entries = package_files::list_entries(path);
        let is_watchable = match self.scan_tree(path) {
            TreeContents::Volatile => false,
            TreeContents::Large if path.is_symlink() => false,
            TreeContents::Stable | TreeContents::Large => !entries.has_foreign_entry,
        };
        if is_watchable {
            self.watched_paths.insert(path.to_owned());
        } else if !path.is_symlink() && !self.is_output_directory(path) {
            for entry in entries.watched_paths.iter().filter(|entry| entry.exists()) {
                self.select_package_files(entry);
            }
        }
    }

    fn is_output_directory(&self, path: &Path) -> bool {
        let BuildLocations { package_root, volatile_paths, .. } = self.locations;
        let is_volatile = volatile_paths.iter().any(|volatile| volatile == path);
        scan::is_target_directory(path) || is_volatile && path != package_root
    }

    fn scan_tree(&self, path: &Path) -> TreeContents {
        scan::scan_tree(path, &self.locations.volatile_paths)
    }
}
