//! Selects what a build does with its prebuilt directory.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};

use super::{Config, Env, signatures};
use crate::options::BuildSpec;

/// The value of this variable is the name of the package whose prebuilt results are written.
const WRITE_VARIABLE: &str = "GPU_BUILD_WRITE_PREBUILT";

const MODE_VARIABLE: &str = "GPU_BUILD_PREBUILT";

#[derive(Debug)]
pub(crate) struct PrebuiltOptions {
    /// The absolute path of the directory that contains this build's variants. For a toolkit query,
    /// which has no name, it is the directory of all builds.
    pub(crate) directory: PathBuf,
    pub(crate) mode: PrebuiltMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PrebuiltMode {
    /// Takes a matching variant, or else compiles.
    Use,
    /// Compiles, and stores the result as a variant.
    Write,
    /// Compiles a variant again, and compares the result with it.
    Verify,
}

impl PrebuiltOptions {
    /// Returns `None` if the build ignores prebuilt results.
    pub(super) fn new(spec: &BuildSpec, config: &Config, env: &Env) -> Result<Option<Self>> {
        let Some(directory) = &spec.prebuilt_dir else { return Ok(None) };
        ensure!(
            config.mode.is_linked_into_crate(),
            "`prebuilt_dir` applies to `embed` and `compile`; remove it from a build that calls `emit`"
        );
        let package = &config.package;
        let directory = package.root.join(package.to_compiler_path(directory)?).join(&config.name);
        Ok(select_mode(config, env)?.map(|mode| Self { directory, mode }))
    }
}

fn select_mode(config: &Config, env: &Env) -> Result<Option<PrebuiltMode>> {
    let names_package = |variable| env.get_tracked(variable) == Some(&config.package.name);
    let is_verified =
        env.get_tracked(MODE_VARIABLE).is_some_and(|value| value.eq_ignore_ascii_case("verify"));
    if is_verified || names_package(WRITE_VARIABLE) {
        let (variable, mode) = match names_package(WRITE_VARIABLE) {
            true => (WRITE_VARIABLE, PrebuiltMode::Write),
            false => (MODE_VARIABLE, PrebuiltMode::Verify),
        };
        if let Some(skip_variable) = config.skip_variable {
            bail!("{variable} requires compiling the kernels; unset {skip_variable}");
        }
        return Ok(Some(mode));
    }
    let is_enabled =
        env.get_boolean(MODE_VARIABLE).map_err(|error| anyhow!("{error}, or `verify`"))?;
    let requires_compiler = config.execution.disables_optimizations
        || config.mode.keeps_intermediates
        || names_package(signatures::WRITE_VARIABLE);
    Ok((is_enabled != Some(false) && !requires_compiler).then_some(PrebuiltMode::Use))
}
