//! Selects the compiler launcher: a compiler cache, such as sccache, that wraps compiler commands.

use std::env::split_paths;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};

use super::{Env, NvccCommand, Package};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Launcher {
    pub(crate) program: PathBuf,
    /// The builder method or variable that selects it. `None` if it only wraps another compiler.
    pub(crate) explicit_origin: Option<&'static str>,
    /// If it is sccache, its major and minor version. The first job that needs it sets it.
    pub(crate) sccache_version: OnceLock<Option<(u32, u32)>>,
    /// The environment variable that lists additional files for the launcher's cache key.
    pub(crate) extra_files_variable: &'static str,
    /// The inherited value of `extra_files_variable`, to which a job can append.
    pub(crate) extra_files: Vec<PathBuf>,
}

impl Launcher {
    /// Returns `None` if no launcher is configured. `script_launcher` is the one that build.rs
    /// sets.
    pub(super) fn from_env(
        script_launcher: Option<&Path>,
        package: &Package,
        env: &Env,
    ) -> Result<Option<Self>> {
        let Some((name, explicit_origin)) = select_program(script_launcher, env) else {
            return Ok(None);
        };
        let program = env.find_program(&name, &package.root).with_context(|| {
            format!(
                "the launcher {} was not found; install it, or set GPU_BUILD_LAUNCHER to its path",
                name.display()
            )
        })?;
        let extra_files_variable =
            if program.ends_with("ccache") { "CCACHE_EXTRAFILES" } else { "SCCACHE_EXTRAFILES" };
        let extra_files = match env.get_untracked(extra_files_variable) {
            Some(paths) => split_paths(paths).collect(),
            None => Vec::new(),
        };
        Ok(Some(Self {
            program,
            explicit_origin,
            sccache_version: OnceLock::new(),
            extra_files_variable,
            extra_files,
        }))
    }
}

fn select_program(
    script_launcher: Option<&Path>,
    env: &Env,
) -> Option<(PathBuf, Option<&'static str>)> {
    const VARIABLE: &str = "GPU_BUILD_LAUNCHER";
    if let Some(program) = env.get_tracked(VARIABLE) {
        return Some((program.into(), Some(VARIABLE)));
    }
    if let Some(program) = script_launcher {
        return Some((program.into(), Some("`launcher` in build.rs")));
    }
    let nvcc_wrapper = NvccCommand::from_env(env).and_then(|command| command.compiler_cache);
    let rustc_wrapper = env.get_tracked("RUSTC_WRAPPER").map(PathBuf::from);
    // Other wrappers do not cache nvcc's steps, and may not support C++ compilers at all.
    let mut wrappers = nvcc_wrapper.into_iter().chain(rustc_wrapper);
    Some((wrappers.find(|wrapper| wrapper.ends_with("sccache"))?, None))
}
