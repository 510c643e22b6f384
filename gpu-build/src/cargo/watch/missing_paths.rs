//! Makes cargo detect the creation of paths that do not exist yet.
//!
//! Watching a missing path would rerun the script at every build. A dangling symlink to it, in a
//! watched directory, is skipped until the path exists.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, io};

use anyhow::{Context, Result};

use crate::util::digest::compute_short_digest;
use crate::util::os;

/// Gives each call in one script its own directory.
static DIRECTORY_COUNT: AtomicUsize = AtomicUsize::new(0);

/// Returns the directory to watch.
pub(super) fn create_symlinks(
    missing_paths: &BTreeSet<PathBuf>,
    out_dir: &Path,
) -> Result<PathBuf> {
    let index = DIRECTORY_COUNT.fetch_add(1, Ordering::Relaxed);
    let directory = out_dir.join(format!("gpu-build-watch/{index}"));
    update_symlinks(missing_paths, &directory)
        .with_context(|| format!("cannot write {}", directory.display()))?;
    Ok(directory)
}

fn update_symlinks(missing_paths: &BTreeSet<PathBuf>, directory: &Path) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    let mut outdated_names = BTreeSet::new();
    for entry in fs::read_dir(directory)? {
        outdated_names.insert(entry?.file_name());
    }
    for path in missing_paths {
        let name = compute_short_digest([path.as_os_str().as_encoded_bytes()]);
        if !outdated_names.remove(OsStr::new(&name)) {
            os::symlink(path, directory.join(&name))?;
            os::reset_mtime(&directory.join(name))?;
        }
    }
    for name in outdated_names {
        fs::remove_file(directory.join(name))?;
    }
    os::reset_mtime(directory)
}
