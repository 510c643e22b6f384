//! Finds a build's manifest through the environment variables that the build script sets for rustc.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::error::ManifestError;

const ENV_VAR_PREFIX: &str = "GPU_BUILD_MANIFEST_";

pub(crate) struct ManifestLocation {
    /// The environment variable whose value is `path`.
    pub(crate) env_var: String,
    pub(crate) path: PathBuf,
    build_name: String,
}

pub(crate) fn locate_manifest(build_name: &str) -> Result<ManifestLocation, ManifestError> {
    let mut known_names = Vec::new();
    for location in list_manifests() {
        if location.build_name == build_name {
            return Ok(location);
        }
        known_names.push(location.build_name);
    }
    known_names.sort();
    Err(ManifestError::UnknownBuild { build_name: build_name.to_owned(), known_names })
}

/// Lists the manifests of the package that is being compiled.
fn list_manifests() -> Vec<ManifestLocation> {
    let Some(out_dir) = env::var_os("OUT_DIR") else {
        return Vec::new();
    };
    env::vars_os()
        .filter_map(|(name, value)| parse_env_var(name, value, Path::new(&out_dir)))
        .collect()
}

fn parse_env_var(name: OsString, value: OsString, out_dir: &Path) -> Option<ManifestLocation> {
    let env_var = name.into_string().ok()?;
    if !env_var.starts_with(ENV_VAR_PREFIX) {
        return None;
    }
    let path = PathBuf::from(value);
    // When another package's test or program starts cargo, rustc inherits that package's variables.
    if !path.starts_with(out_dir) {
        return None;
    }
    let build_directory = path.parent()?;
    let build_name = build_directory.file_name()?.to_str()?.to_owned();
    Some(ManifestLocation { env_var, path, build_name })
}
