//! Access to environment variables.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::Package;

/// A snapshot of the environment that records which variables are read.
///
/// Cargo reruns the build script when a tracked variable changes.
#[derive(Debug)]
pub(crate) struct Env {
    variables: BTreeMap<String, String>,
    tracked_names: RefCell<BTreeSet<String>>,
}

impl Env {
    pub(crate) fn from_process() -> Self {
        Self::new(std::env::vars_os())
    }

    pub(crate) fn new<T: Into<OsString>>(variables: impl IntoIterator<Item = (T, T)>) -> Self {
        let to_string = |text: T| text.into().to_string_lossy().into_owned();
        let variables = variables
            .into_iter()
            .map(|(name, value)| (normalize_name(&to_string(name)), to_string(value)))
            .collect();
        Self { variables, tracked_names: RefCell::default() }
    }

    /// Tracks `name` and returns its trimmed value. A value of only whitespace counts as unset.
    pub(crate) fn get_tracked(&self, name: &str) -> Option<&str> {
        self.track_variables([name]);
        self.get_untracked(name)
    }

    /// Like [`get_tracked`](Self::get_tracked), for a variable that does not affect the build
    /// result or that is tracked elsewhere.
    pub(crate) fn get_untracked(&self, name: &str) -> Option<&str> {
        self.get_raw_value(name).map(str::trim).filter(|value| !value.is_empty())
    }

    /// Returns a variable that cargo sets. It is not tracked, because cargo detects changes itself.
    pub(crate) fn get_required(&self, name: &str) -> Result<&str> {
        self.get_raw_value(name)
            .with_context(|| format!("{name} is not set; call gpu-build from a build script"))
    }

    /// Tracks the target-specific forms of `name` that the `cc` crate reads, and returns their
    /// trimmed values, most specific first. Empty values are included.
    pub(crate) fn get_target_values(&self, name: &str, package: &Package) -> Vec<&str> {
        let target = &package.target;
        let prefix = if package.target == package.host { "HOST" } else { "TARGET" };
        let names = [
            format!("{name}_{target}"),
            format!("{name}_{}", target.replace(['-', '.'], "_")),
            format!("{prefix}_{name}"),
            name.to_owned(),
        ];
        self.track_variables(names.iter().map(String::as_str));
        names.iter().filter_map(|name| self.get_raw_value(name)).map(str::trim).collect()
    }

    /// Finds an executable. A bare name is searched for in `PATH`, and a relative path is resolved
    /// against `base_directory`.
    pub(crate) fn find_program(
        &self,
        program: impl AsRef<OsStr>,
        base_directory: &Path,
    ) -> Option<PathBuf> {
        let program = Path::new(&program);
        let is_bare_name = program.components().count() == 1;
        let search_path = if is_bare_name { self.get_tracked("PATH") } else { None };
        which::which_in(program, search_path, base_directory).ok()
    }

    /// Tracks `names` without reading them, for variables that a tool reads.
    pub(crate) fn track_variables<'a>(&self, names: impl IntoIterator<Item = &'a str>) {
        self.tracked_names.borrow_mut().extend(names.into_iter().map(str::to_owned));
    }

    pub(crate) fn list_tracked_variables(&self) -> BTreeSet<String> {
        self.tracked_names.borrow().clone()
    }

    /// Tracks `name` and parses its value as a boolean. Returns `None` if it is unset.
    pub(super) fn get_boolean(&self, name: &str) -> Result<Option<bool>> {
        let Some(value) = self.get_tracked(name) else { return Ok(None) };
        match value.to_ascii_lowercase().as_str() {
            "1" | "on" | "true" | "yes" => Ok(Some(true)),
            "0" | "off" | "false" | "no" => Ok(Some(false)),
            _ => bail!("{name} is `{value}`; expected `on` or `off`"),
        }
    }

    fn get_raw_value(&self, name: &str) -> Option<&str> {
        self.variables.get(&normalize_name(name)).map(String::as_str)
    }
}

/// Variable names are case-insensitive on Windows, where `PATH` is usually spelled `Path`.
fn normalize_name(name: &str) -> String {
    if cfg!(windows) { name.to_uppercase() } else { name.to_owned() }
}
