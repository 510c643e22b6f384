//! The errors of locating and reading a manifest.

use std::fmt;
use std::path::PathBuf;

#[derive(Debug)]
pub(crate) enum ManifestError {
    UnknownBuild { build_name: String, known_names: Vec<String> },
    Unreadable { path: PathBuf, cause: String },
    VersionMismatch { expected: u64, actual: String },
}

impl fmt::Display for ManifestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownBuild { build_name, known_names } => {
                write!(f, "the build script has no build named {build_name:?}; ")?;
                if !known_names.is_empty() {
                    write!(f, "use one of {known_names:?}, or ")?;
                }
                write!(f, "call `embed({build_name:?})` or `compile({build_name:?})` in build.rs")
            }
            Self::Unreadable { path, cause } => write!(
                f,
                "cannot read {}: {cause}; run `cargo clean` and build again",
                path.display()
            ),
            Self::VersionMismatch { expected, actual } => write!(
                f,
                "gpu-build wrote a manifest of version {actual}, but this gpu-build-macros reads \
                 version {expected}; use the same release of both crates"
            ),
        }
    }
}
