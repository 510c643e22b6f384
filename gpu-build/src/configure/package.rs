//! The cargo package being built, and how paths are written relative to it.

use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use crate::util::{OUT_DIR_PLACEHOLDER, files};

#[derive(Clone, Debug)]
pub(crate) struct Package {
    pub(crate) name: String,
    /// Compilers run here, so that no output depends on where the package is checked out.
    pub(crate) root: PathBuf,
    pub(crate) out_dir: PathBuf,
    /// The triple that the program is for. Device code takes its ABI from it.
    pub(crate) target: String,
    /// The triple that the build runs on.
    pub(crate) host: String,
    /// Whether the C runtime is linked statically, which affects every object on Windows.
    pub(crate) has_static_crt: bool,
    /// False for the commands that only show what a build would do.
    pub(crate) is_built_by_cargo: bool,
}

impl Package {
    /// The first component of the target triple.
    pub(crate) fn get_target_cpu(&self) -> &str {
        self.target.split('-').next().unwrap_or_default()
    }

    pub(crate) fn is_for_windows(&self) -> bool {
        self.target.contains("-windows")
    }

    pub(crate) fn is_for_msvc(&self) -> bool {
        self.target.ends_with("-msvc")
    }

    /// Returns the directory for libraries that exist only to be linked. All builds share it.
    pub(crate) fn get_library_directory(&self) -> PathBuf {
        self.out_dir.join("gpu-build-libraries")
    }

    /// A user's path as compilers get it: relative to `root` if it is in the package.
    pub(crate) fn to_compiler_path(&self, path: &Path) -> Result<PathBuf> {
        files::get_path_text(path)?;
        let path = match path.strip_prefix(&self.root) {
            Ok(relative) if !path.starts_with(&self.out_dir) => relative,
            _ => path,
        };
        let path: PathBuf = path.components().filter(|part| *part != Component::CurDir).collect();
        // A compiler would parse these as a flag or a response file, or ignore them.
        let is_ambiguous =
            matches!(files::get_path_text(&path)?.chars().next(), Some('-' | '@') | None);
        Ok(if is_ambiguous { Path::new(".").join(path) } else { path })
    }

    /// Spells the result of [`Self::to_compiler_path`] the same in every checkout and profile.
    pub(crate) fn to_portable_path(&self, path: &Path) -> String {
        match path.strip_prefix(&self.out_dir) {
            Ok(generated) => Path::new(OUT_DIR_PLACEHOLDER).join(generated).display().to_string(),
            Err(_) => path.display().to_string(),
        }
    }
}
