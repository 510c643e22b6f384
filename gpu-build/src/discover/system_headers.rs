//! Keeps the headers of another installation from shadowing those of the selected one.
//!
//! `-isystem` puts a toolkit's directory ahead of the system's. That is not possible for
//! `/usr/include`, which the C++ library's `#include_next` has to find after its own directory.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::util::os;

pub(super) const SYSTEM_INCLUDE_DIR: &str = "/usr/include";

/// Compilers search it before `SYSTEM_INCLUDE_DIR`.
const LOCAL_INCLUDE_DIR: &str = "/usr/local/include";

/// Returns the include directory of the installation at `root`. Any path to `/usr/include` is
/// returned as `SYSTEM_INCLUDE_DIR`.
pub(super) fn get_include_dir(root: &Path) -> PathBuf {
    let include_dir = root.join("include");
    let is_system =
        os::real_path(&include_dir).is_ok_and(|real| real == Path::new(SYSTEM_INCLUDE_DIR));
    if is_system { SYSTEM_INCLUDE_DIR.into() } else { include_dir }
}

/// Fails if compilers would not take `header` from `/usr/include`. `variable` selects a toolkit.
pub(super) fn ensure_not_shadowed(header: &str, variable: &str) -> Result<()> {
    let [selected, local] =
        [SYSTEM_INCLUDE_DIR, LOCAL_INCLUDE_DIR].map(|directory| Path::new(directory).join(header));
    ensure_same_or_absent(&selected, &local, variable)
}

fn ensure_same_or_absent(selected: &Path, local: &Path, variable: &str) -> Result<()> {
    ensure!(
        !local.exists() || os::real_path(local)? == os::real_path(selected)?,
        "the selected installation has {}, but compilers find {} first; select that installation \
         with {variable}, or remove its headers",
        selected.display(),
        local.display()
    );
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;
    use std::{env, fs, process};

    use super::*;

    fn create_temp_dir(name: &str) -> PathBuf {
        let directory = env::temp_dir().join(format!("gpu-build-{name}-{}", process::id()));
        fs::create_dir(&directory).unwrap();
        directory
    }

    #[test]
    fn symlink_to_usr_has_the_system_include_dir() {
        let directory = create_temp_dir("include-dir");
        symlink("/usr", directory.join("rocm")).unwrap();
        let include_dirs = [&directory.join("rocm"), &directory].map(|root| get_include_dir(root));
        fs::remove_dir_all(&directory).unwrap();
        assert_eq!(include_dirs, [SYSTEM_INCLUDE_DIR.into(), directory.join("include")]);
    }

    #[test]
    fn different_header_earlier_in_the_search_path_is_an_error() {
        let directory = create_temp_dir("shadowing");
        fs::write(directory.join("selected.h"), "").unwrap();
        fs::write(directory.join("other.h"), "").unwrap();
        symlink("selected.h", directory.join("alias.h")).unwrap();
        let [absent, alias, other] = ["absent.h", "alias.h", "other.h"].map(|name| {
            ensure_same_or_absent(&directory.join("selected.h"), &directory.join(name), "ROCM_PATH")
        });
        fs::remove_dir_all(&directory).unwrap();

        assert!(absent.is_ok() && alias.is_ok());
        let error = other.unwrap_err().to_string();
        assert!(
            error.contains("other.h first; select that installation with ROCM_PATH"),
            "{error}"
        );
    }
}
