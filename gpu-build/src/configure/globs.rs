//! Expands glob patterns. The `glob` crate matches the names, but its own walk does not terminate
//! on symlink cycles.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use glob::{MatchOptions, Pattern};

use super::Package;
use crate::util::build_log::BuildLog;
use crate::util::{files, os};

/// As in a shell, `*` matches neither a path separator nor hidden files, such as editor swap files.
const MATCH_OPTIONS: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: true,
};

/// Returns the paths that match `pattern` and none of `excludes`, in alphabetical order.
pub(super) fn expand_glob(
    pattern: &str,
    excludes: &[Pattern],
    package: &Package,
    log: &mut BuildLog,
) -> Result<Vec<PathBuf>> {
    parse_pattern(pattern, package)?;
    let pattern_path = package.to_compiler_path(Path::new(pattern))?;
    let base_directory = get_base_directory(&pattern_path);
    // Cargo detects a new file only if it watches the directory, and it watches recursively.
    ensure!(
        !base_directory.iter().all(|component| component == "." || component == ".."),
        "cargo cannot watch the pattern `{pattern}` without also watching the target directory; \
         move the sources into a subdirectory, or list them with `files`"
    );

    let mut matches = BTreeSet::from([package.root.join(&base_directory)]);
    for component in pattern_path.strip_prefix(&base_directory)? {
        matches = match_component(&matches, files::get_path_text(component.as_ref())?)?;
    }
    log.inputs.track_path(base_directory);
    ensure!(!matches.is_empty(), "no file in {} matches `{pattern}`", package.root.display());

    let mut paths = Vec::new();
    for path in matches {
        paths.push(package.to_compiler_path(&path)?);
    }
    paths.retain(|path| !excludes.iter().any(|exclude| is_excluded(path, exclude)));
    Ok(paths)
}

pub(super) fn parse_pattern(pattern: &str, package: &Package) -> Result<Pattern> {
    let pattern_path = package.to_compiler_path(Path::new(pattern))?;
    Pattern::new(files::get_path_text(&pattern_path)?)
        .with_context(|| format!("`{pattern}` is not a valid glob pattern"))
}

/// Returns the leading directories of `pattern` that contain no wildcard.
fn get_base_directory(pattern: &Path) -> PathBuf {
    let directory = pattern.parent().unwrap_or(pattern);
    directory.iter().take_while(|component| !has_wildcard(&component.to_string_lossy())).collect()
}

fn has_wildcard(component: &str) -> bool {
    component.contains(['*', '?', '['])
}

/// Returns the paths that one `component` of a pattern matches in `directories`.
fn match_component(directories: &BTreeSet<PathBuf>, component: &str) -> Result<BTreeSet<PathBuf>> {
    if component == "**" {
        return list_subdirectories(directories);
    }
    if !has_wildcard(component) {
        let paths = directories.iter().map(|directory| directory.join(component));
        return Ok(paths.filter(|path| path.symlink_metadata().is_ok()).collect());
    }
    let pattern = Pattern::new(component)?;
    let mut matches = BTreeSet::new();
    for directory in directories {
        for entry in list_entries(directory)? {
            if pattern.matches_with(&entry.file_name().to_string_lossy(), MATCH_OPTIONS) {
                matches.insert(entry.path());
            }
        }
    }
    Ok(matches)
}

/// Lists `roots` and their subdirectories that are not hidden, each under one path only.
///
/// Symlinks are followed last, and not to a directory that contains them or a root.
fn list_subdirectories(roots: &BTreeSet<PathBuf>) -> Result<BTreeSet<PathBuf>> {
    let real_roots: Vec<_> = roots.iter().flat_map(os::real_path).collect();
    let mut pending_paths = VecDeque::from_iter(roots.iter().cloned());
    let mut visited_paths = HashSet::new();
    let mut directories = BTreeSet::new();
    while let Some(directory) = pending_paths.pop_front() {
        let Ok(real_path) = os::real_path(&directory) else { continue };
        if !real_path.is_dir() || !visited_paths.insert(real_path.clone()) {
            continue;
        }
        for entry in list_entries(&directory)? {
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            }
            let file_type = entry.file_type()?;
            if file_type.is_dir() {
                pending_paths.push_front(entry.path());
            } else if file_type.is_symlink()
                && let Ok(target) = os::real_path(entry.path())
                && !real_roots.iter().chain([&real_path]).any(|path| path.starts_with(&target))
            {
                pending_paths.push_back(entry.path());
            }
        }
        directories.insert(directory);
    }
    Ok(directories)
}

/// Returns the entries sorted by name, or none if `path` is not a directory.
fn list_entries(path: &Path) -> Result<Vec<DirEntry>> {
    if !path.is_dir() {
        return Ok(Vec::new());
    }
    let mut entries = fs::read_dir(path)
        .and_then(Iterator::collect::<io::Result<Vec<_>>>)
        .with_context(|| format!("cannot read {}", path.display()))?;
    entries.sort_by_cached_key(DirEntry::file_name);
    Ok(entries)
}

/// Whether `exclude` matches any consecutive components of `path`. It can therefore match a file
/// name, such as `test_*.cu`, or a directory, such as `experimental`.
fn is_excluded(path: &Path, exclude: &Pattern) -> bool {
    let components: Vec<_> = path.iter().collect();
    (1..=components.len())
        .flat_map(|length| components.windows(length))
        .any(|subpath| exclude.matches_path_with(&PathBuf::from_iter(subpath), MATCH_OPTIONS))
}
