//! Lists the entries of a package's directory that cargo watches by default.

use std::fs;
use std::path::{Path, PathBuf};

use glob::Pattern;

#[derive(Default)]
pub(super) struct PackageEntries {
    pub(super) watched_paths: Vec<PathBuf>,
    /// Whether there is a `.git`, another package, or an entry that git ignores.
    pub(super) has_foreign_entry: bool,
}

/// Hidden entries are not watched either.
pub(super) fn list_entries(directory: &Path) -> PackageEntries {
    let patterns = read_ignore_patterns(directory);
    let mut entries = PackageEntries::default();
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name(), entry.path());
        let Some(name) = name.to_str().filter(|name| !name.contains(char::is_control)) else {
            continue;
        };
        // Libraries ignore their lock file, which cargo writes before any script runs.
        let is_ignored = name != "Cargo.lock" && is_ignored(name, path.is_dir(), &patterns);
        if is_ignored || name == ".git" || path.join("Cargo.toml").exists() {
            entries.has_foreign_entry = true;
        } else if !name.starts_with('.') {
            entries.watched_paths.push(path);
        }
    }
    entries
}

/// The patterns that apply to the names in `directory`, outermost `.gitignore` first.
fn read_ignore_patterns(directory: &Path) -> Vec<String> {
    let repository_depth = directory.ancestors().position(|parent| parent.join(".git").exists());
    let mut patterns = Vec::new();
    for parent in directory.ancestors().take(repository_depth.unwrap_or(0) + 1) {
        let text = fs::read_to_string(parent.join(".gitignore")).unwrap_or_default();
        // A leading slash anchors a pattern to the directory of its file.
        let applies = |line: &&str| parent == directory || !line.starts_with('/');
        let lines = text.lines().map(str::trim_end).filter(applies);
        patterns.splice(..0, lines.map(str::to_owned));
    }
    patterns
}

fn is_ignored(name: &str, is_directory: bool, patterns: &[String]) -> bool {
    let matches = |line: &&String| {
        let pattern = line.trim_start_matches('!').trim_start_matches('/');
        let pattern = if is_directory { pattern.trim_end_matches('/') } else { pattern };
        Pattern::new(pattern).is_ok_and(|pattern| pattern.matches(name))
    };
    patterns.iter().rfind(matches).is_some_and(|line| !line.starts_with('!'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_matching_pattern_decides() {
        let patterns = ["/models/", "**/*.log", "!keep.log", "src/generated"].map(str::to_owned);
        let is_file_ignored = |name| is_ignored(name, false, &patterns);
        assert_eq!(["a.log", "keep.log", "models"].map(is_file_ignored), [true, false, false]);
        assert!(is_ignored("models", true, &patterns) && !is_ignored("src", true, &patterns));
    }
}
