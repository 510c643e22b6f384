//! File system operations whose errors include the path.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Error, Result, anyhow};

use super::os;

pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format_failure("read", path))
}

/// Reads a text file and replaces invalid UTF-8, because compiler output can quote source code in
/// any encoding.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&read_file(path)?).into_owned())
}

/// Writes a file, and creates its parent directories if necessary.
pub(crate) fn write_file(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    create_parent_directory(path)?;
    fs::write(path, contents).with_context(|| format_failure("write", path))
}

/// Creates a symlink at `path` that points to `target`, and its parent directories if necessary.
pub(crate) fn create_symlink(path: &Path, target: &Path) -> Result<()> {
    create_parent_directory(path)?;
    os::symlink(target, path).with_context(|| format_failure("create", path))
}

pub(crate) fn create_parent_directory(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), create_directory)
}

/// Creates a directory and any missing ancestors.
pub(crate) fn create_directory(path: &Path) -> Result<()> {
    fs::create_dir_all(path).with_context(|| format_failure("create", path))
}

pub(crate) fn rename_file(source: &Path, destination: &Path) -> Result<()> {
    fs::rename(source, destination)
        .with_context(|| format!("cannot rename {} to {}", source.display(), destination.display()))
}

/// Removes a directory recursively. Succeeds if it does not exist.
pub(crate) fn remove_directory(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.with_context(|| format_failure("remove", path)),
    }
}

/// Returns `path` as a string that is valid in a command line, a manifest and a cargo directive.
///
/// Fails if `path` is not UTF-8 or contains a control character.
pub(crate) fn get_path_text(path: &Path) -> Result<&str> {
    match path.to_str() {
        Some(text) if !text.contains(char::is_control) => Ok(text),
        _ => Err(create_untrackable_error(path)),
    }
}

/// Returns the error for a path that cannot be written in a cargo directive.
pub(crate) fn create_untrackable_error(path: &Path) -> Error {
    anyhow!(
        "cargo cannot track {path:?}: expected a UTF-8 path without control characters; rename \
         the file or directory"
    )
}

fn format_failure(operation: &str, path: &Path) -> String {
    format!("cannot {operation} {}", path.display())
}
