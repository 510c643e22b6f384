//! Options that affect how a build runs, but not its outputs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Env, Launcher, Package};
use crate::cache::CacheSettings;

const DEFAULT_CACHE_SIZE: &str = "10G";

#[derive(Clone, Debug)]
pub(crate) struct ExecutionOptions {
    pub(crate) cache: CacheSettings,
    /// `GPU_BUILD_PLAIN`: disables all build optimizations, so that each source is compiled by one
    /// invocation of the vendor's driver.
    pub(crate) disables_optimizations: bool,
    pub(crate) launcher: Option<Launcher>,
    /// `GPU_BUILD_PROGRESS`: a file or terminal to which one line per job is written.
    pub(crate) progress_path: Option<PathBuf>,
    /// `GPU_BUILD_DUMP`: whether the action graph and the jobs are dumped.
    pub(crate) dumps_plan: bool,
}

impl ExecutionOptions {
    /// `script_launcher` is the launcher that build.rs sets.
    pub(super) fn new(
        script_launcher: Option<&Path>,
        build_name: &str,
        package: &Package,
        env: &Env,
    ) -> Result<Self> {
        let is_plain = env.get_boolean("GPU_BUILD_PLAIN")?.unwrap_or(false);
        let is_cache_enabled = env.get_boolean("GPU_BUILD_CACHE")?.unwrap_or(true) && !is_plain;
        // A launcher is also a cache, so it is disabled together with the built-in one.
        let launcher = if is_cache_enabled {
            Launcher::from_env(script_launcher, package, env)?
        } else {
            None
        };
        let cache = CacheSettings {
            is_enabled: is_cache_enabled,
            max_size: read_max_cache_size(env)?,
            shared_directory: if is_cache_enabled { select_cache_directory(env)? } else { None },
            local_directory: package.out_dir.join("gpu-build-cache").join(build_name),
        };
        Ok(Self {
            cache,
            disables_optimizations: is_plain,
            launcher,
            progress_path: env.get_untracked("GPU_BUILD_PROGRESS").map(PathBuf::from),
            dumps_plan: env.get_boolean("GPU_BUILD_DUMP")?.unwrap_or(false),
        })
    }
}

fn read_max_cache_size(env: &Env) -> Result<u64> {
    let value = env.get_tracked("GPU_BUILD_CACHE_SIZE").unwrap_or(DEFAULT_CACHE_SIZE);
    parse_byte_size(value).with_context(|| {
        format!(
            "GPU_BUILD_CACHE_SIZE is `{value}`; expected a size with a unit, such as 500M or 20G"
        )
    })
}

/// Returns the directory of the shared cache, or `None` if the user has no cache directory.
fn select_cache_directory(env: &Env) -> Result<Option<PathBuf>> {
    // A relative path would be resolved against each package root and write into source trees.
    if let Some(directory) = env.get_tracked("GPU_BUILD_CACHE_DIR") {
        ensure!(
            Path::new(directory).is_absolute(),
            "GPU_BUILD_CACHE_DIR is `{directory}`; expected an absolute path"
        );
        return Ok(Some(directory.into()));
    }
    Ok(find_user_cache_directory(env).map(|directory| directory.join("gpu-build")))
}

/// Ignores relative paths, as the XDG base directory specification requires.
fn find_user_cache_directory(env: &Env) -> Option<PathBuf> {
    let get_absolute_path =
        |name| env.get_tracked(name).map(Path::new).filter(|path| path.is_absolute());
    if let Some(directory) = get_absolute_path("XDG_CACHE_HOME") {
        return Some(directory.to_owned());
    }
    // A sandbox such as Nix's names a home directory that must never exist.
    let get_existing_directory = |name| get_absolute_path(name).filter(|path| path.is_dir());
    if cfg!(windows) {
        return get_existing_directory("LOCALAPPDATA").map(Path::to_owned);
    }
    Some(get_existing_directory("HOME")?.join(".cache"))
}

/// Parses a size such as `500M`, `1.5 GB` or `20GiB`. All units are powers of 1024.
fn parse_byte_size(text: &str) -> Option<u64> {
    let text = text.to_ascii_uppercase();
    let (number, unit) = text.split_at(text.find(['K', 'M', 'G', 'T'])?);
    let exponent = "KMGT".find(unit.trim_end_matches('B').trim_end_matches('I'))? as i32 + 1;
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
    Some((number * 1024_f64.powi(exponent)) as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_byte_size_uses_binary_units() {
        assert_eq!(parse_byte_size("2k"), Some(2 << 10));
        assert_eq!(parse_byte_size("20MiB"), Some(20 << 20));
        assert_eq!(parse_byte_size("1.5 GB"), Some(3 << 29));
    }

    #[test]
    fn parse_byte_size_rejects_invalid_number_or_unit() {
        for text in ["10", "G", "-1G", "1Gx"] {
            assert_eq!(parse_byte_size(text), None, "{text}");
        }
    }
}
