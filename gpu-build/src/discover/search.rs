//! File system searches and path settings that all toolchains share.

use std::cmp::Reverse;
use std::env::split_paths;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Error, Result, anyhow, ensure};

use crate::configure::Env;

/// Formats `paths` as a comma-separated list.
pub(crate) fn format_paths(paths: &[PathBuf]) -> String {
    let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
    paths.join(", ")
}

/// A path that the user set. An invalid one is an error, and never falls back to a search.
pub(super) struct PathSetting {
    pub(super) path: PathBuf,
    /// The builder method, variable or flag that set it.
    pub(super) origin: &'static str,
}

/// The origin of a compiler that `VendorOptions::compiler` set.
pub(super) const COMPILER_METHOD: &str = "`compiler` in build.rs";

impl PathSetting {
    pub(super) fn from_builder(path: Option<&Path>, origin: &'static str) -> Option<Self> {
        Some(Self { path: path?.to_owned(), origin })
    }

    /// Reads the first of `variables` that is set.
    pub(super) fn from_variables(variables: &[&'static str], env: &Env) -> Option<Self> {
        variables
            .iter()
            .find_map(|&origin| Some(Self { path: env.get_tracked(origin)?.into(), origin }))
    }

    pub(super) fn resolve_program(&self, package_root: &Path, env: &Env) -> Result<PathBuf> {
        env.find_program(&self.path, package_root)
            .ok_or_else(|| self.create_error("is not a program that can be run"))
    }

    /// Returns the directory, which must contain `required_file`.
    pub(super) fn resolve_directory(
        &self,
        package_root: &Path,
        required_file: &str,
    ) -> Result<PathBuf> {
        let directory = package_root.join(&self.path);
        ensure!(
            directory.join(required_file).exists(),
            self.create_error(&format!("does not contain {required_file}"))
        );
        Ok(directory)
    }

    /// `problem` is a predicate of the path, such as "is not a directory".
    pub(super) fn create_error(&self, problem: &str) -> Error {
        anyhow!(
            "{} names {}, which {problem}; correct or remove that setting",
            self.origin,
            self.path.display()
        )
    }
}

/// Returns the entries of `directory` whose name is `prefix` and a version, newest first.
pub(super) fn list_versioned_files(directory: &Path, prefix: &str) -> Vec<PathBuf> {
    let parse_version = |name: &str| -> Option<Vec<u32>> {
        name.strip_prefix(prefix)?.split('.').map(|number| number.parse().ok()).collect()
    };
    let mut names = list_file_names(directory);
    names.retain(|name| parse_version(name).is_some());
    names.sort_by_cached_key(|name| Reverse((parse_version(name), name.clone())));
    names.into_iter().map(|name| directory.join(name)).collect()
}

/// Expands the literal `prefix` followed by the glob `pattern`, highest version numbers first.
pub(super) fn glob_newest_first(prefix: &str, pattern: &str) -> Vec<PathBuf> {
    let Ok(matches) = glob::glob(&(glob::Pattern::escape(prefix) + pattern)) else {
        return Vec::new();
    };
    let extract_numbers = |path: &PathBuf| -> Vec<u32> {
        let is_separator = |character: char| !character.is_ascii_digit();
        path.to_string_lossy().split(is_separator).flat_map(str::parse).collect()
    };
    let mut paths: Vec<_> = matches.flatten().collect();
    paths.sort_by_key(|path| Reverse(extract_numbers(path)));
    paths
}

/// Returns the program `name` on `PATH`, followed by each `name-VERSION`.
pub(super) fn list_program_versions(name: &str, package_root: &Path, env: &Env) -> Vec<PathBuf> {
    let mut programs = Vec::from_iter(env.find_program(name, package_root));
    for directory in split_paths(env.get_tracked("PATH").unwrap_or_default()) {
        programs.extend(list_versioned_files(&directory, &format!("{name}-")));
    }
    programs
}

/// Returns no names if `directory` cannot be read.
pub(crate) fn list_file_names(directory: &Path) -> Vec<String> {
    let Ok(entries) = fs::read_dir(directory) else { return Vec::new() };
    entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect()
}

pub(super) fn find_directory_containing(file: &str, directories: &[PathBuf]) -> Option<PathBuf> {
    directories.iter().find(|directory| directory.join(file).exists()).cloned()
}

/// The directories under `root` in which installers and distributions put the libraries for `cpu`.
pub(super) fn list_library_dirs(root: &Path, cpu: &str) -> [PathBuf; 4] {
    [&format!("lib/{cpu}-linux-gnu"), "lib64", "lib/x64", "lib"].map(|name| root.join(name))
}
