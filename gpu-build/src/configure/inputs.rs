//! Expands the files and glob patterns of build.rs into a list without duplicates.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Package;
use super::globs::{expand_glob, parse_pattern};
use crate::options::{BuildSpec, FileOptions, Input};
use crate::util::build_log::BuildLog;
use crate::util::os;

/// A file under one of its module names, with the merged options for that name.
pub(super) struct ExpandedInput {
    pub(super) path: PathBuf,
    pub(super) is_library: bool,
    /// Whether build.rs also adds the file under another module name.
    pub(super) has_several_modules: bool,
    pub(super) options: FileOptions,
}

/// Returns one element per file and module name, in the order in which the files are first added.
pub(super) fn expand_inputs(
    spec: &BuildSpec,
    package: &Package,
    log: &mut BuildLog,
) -> Result<Vec<ExpandedInput>> {
    let excludes: Vec<_> =
        spec.excludes.iter().map(|text| parse_pattern(text, package)).collect::<Result<_>>()?;
    let mut input_files = Vec::new();
    let mut indices_by_path = HashMap::new();
    for (input, options) in &spec.inputs {
        let paths = match input {
            Input::File(path) => vec![package.to_compiler_path(path)?],
            Input::Library(name) => vec![name.into()],
            Input::Glob(pattern) => expand_glob(pattern, &excludes, package, log)?,
        };
        let is_library = matches!(input, Input::Library(_));
        for path in paths {
            let index =
                *indices_by_path.entry(normalize_path(&path, package)).or_insert_with(|| {
                    input_files.push(InputFile { path, is_library, call_options: Vec::new() });
                    input_files.len() - 1
                });
            input_files[index].call_options.push(options);
        }
    }
    Ok(input_files.iter().flat_map(InputFile::expand_modules).collect())
}

struct InputFile<'a> {
    path: PathBuf,
    is_library: bool,
    /// The options of each builder call that adds the file, in call order.
    call_options: Vec<&'a FileOptions>,
}

impl InputFile<'_> {
    /// Returns one element per distinct `module` name, or one unnamed element if no call sets a
    /// name.
    fn expand_modules(&self) -> Vec<ExpandedInput> {
        let mut module_names = Vec::new();
        for options in &self.call_options {
            let name = options.module.as_deref();
            if name.is_some() && !module_names.contains(&name) {
                module_names.push(name);
            }
        }
        if module_names.is_empty() {
            module_names.push(None);
        }
        let has_several_modules = module_names.len() > 1;
        module_names
            .into_iter()
            .map(|name| ExpandedInput {
                path: self.path.clone(),
                is_library: self.is_library,
                has_several_modules,
                options: self.merge_options(name),
            })
            .collect()
    }

    /// Merges the options of the calls that set `module_name` and of those that set no name.
    fn merge_options(&self, module_name: Option<&str>) -> FileOptions {
        let mut merged = FileOptions::default();
        for options in &self.call_options {
            if options.module.is_none() || options.module.as_deref() == module_name {
                merged.merge_from(options);
            }
        }
        merged
    }
}

/// Resolves `..` in the path of a file in the package, so that all paths of that file compare
/// equal.
fn normalize_path(path: &Path, package: &Package) -> PathBuf {
    if path.iter().any(|component| component == "..")
        && let Some(resolved) = resolve_in_package(path, &package.root)
    {
        return resolved;
    }
    path.to_owned()
}

/// Canonicalizes the directory of `path`, and returns the result relative to `package_root`.
fn resolve_in_package(path: &Path, package_root: &Path) -> Option<PathBuf> {
    let directory = os::real_path(package_root.join(path.parent()?)).ok()?;
    let canonical_root = os::real_path(package_root).ok()?;
    let relative_directory = directory.strip_prefix(canonical_root).ok()?;
    Some(relative_directory.join(path.file_name()?))
}
