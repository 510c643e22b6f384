//! Assigns each scratch directory and package name to one test, so that tests cannot overwrite each
//! other's files.
//!
//! libtest runs each test on its own thread. The first thread that uses a resource owns it until
//! the process exits, so a conflict is detected even if the two tests do not overlap in time.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::thread::{self, Thread};

use anyhow::{Context, Result, ensure};

/// Maps the description of each resource to its owner.
static OWNERS: Mutex<BTreeMap<String, Thread>> = Mutex::new(BTreeMap::new());

/// Acquires the top-level entry of the packages directory that contains the absolute `path`.
pub(super) fn acquire_path(path: &Path) -> Result<()> {
    let packages_directory = super::get_packages_directory();
    let path = normalize_path(path);
    let relative_path = path.strip_prefix(&packages_directory).ok();
    let entry_name = relative_path.and_then(|path| path.iter().next()).with_context(|| {
        format!("expected a path in {}, found {}", packages_directory.display(), path.display())
    })?;
    ensure!(
        !path.starts_with(super::get_target_directory()),
        "{} is in the shared target directory; choose another path",
        path.display()
    );
    acquire_resource(format!("scratch directory `{}`", entry_name.display()))
}

/// Acquires `name`, from which cargo derives the paths of the package's executable and `OUT_DIR` in
/// the shared target directory.
pub(super) fn acquire_package_name(name: &str) -> Result<()> {
    // Library file names have `_` in place of `-`.
    acquire_resource(format!("package name `{}`", name.replace('_', "-")))
}

fn acquire_resource(description: String) -> Result<()> {
    let current_thread = thread::current();
    let mut owners = OWNERS.lock().unwrap_or_else(PoisonError::into_inner);
    let owner = owners.entry(description.clone()).or_insert_with(thread::current);
    ensure!(
        owner.id() == current_thread.id(),
        "{description} is already used by `{}`; choose a unique name",
        owner.name().unwrap_or("an unnamed thread")
    );
    Ok(())
}

/// Resolves `..` components without accessing the file system.
fn normalize_path(path: &Path) -> PathBuf {
    let mut normalized_path = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            normalized_path.pop();
        } else {
            normalized_path.push(component);
        }
    }
    normalized_path
}
