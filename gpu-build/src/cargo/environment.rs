//! Reads the variables that cargo sets for a build script.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::configure::{Env, Package};
use crate::pipeline::BuildEnv;
use crate::util::{files, os};

pub(super) fn read_build_env() -> Result<BuildEnv> {
    let variables = Env::from_process();
    let target_features = variables.get_untracked("CARGO_CFG_TARGET_FEATURE").unwrap_or_default();
    let package = Package {
        out_dir: read_directory(&variables, "OUT_DIR")?,
        root: read_directory(&variables, "CARGO_MANIFEST_DIR")?,
        name: variables.get_required("CARGO_PKG_NAME")?.to_owned(),
        target: variables.get_required("TARGET")?.to_owned(),
        host: variables.get_required("HOST")?.to_owned(),
        has_static_crt: target_features.contains("crt-static"),
        is_built_by_cargo: true,
    };
    Ok(BuildEnv { package, variables })
}

fn read_directory(variables: &Env, name: &str) -> Result<PathBuf> {
    let path = os::simplify_path(Path::new(variables.get_required(name)?));
    files::get_path_text(path).map(PathBuf::from)
}
