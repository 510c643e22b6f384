//! Copies a published crate, and replaces its build script.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use crate::scratch::{self, Package};
use crate::tools;

/// A crate on crates.io that has a build script in `xtask/ports/{name}.rs`.
pub(super) struct PortedCrate {
    pub(super) name: &'static str,
    pub(super) version: &'static str,
}

impl PortedCrate {
    /// Returns the root of the copy, a subdirectory of `package` with the crate's name. Only its
    /// build script and its build dependencies differ from the original.
    pub(super) fn copy_into(&self, package: &Package) -> Result<PathBuf> {
        let original_root = scratch::fetch_published_crate(self.name, self.version)?;
        let root = package.root.join(self.name);
        tools::run_command(Command::new("cp").arg("-R").arg(original_root).arg(&root))?;

        let script = crate::get_workspace_root().join(format!("xtask/ports/{}.rs", self.name));
        fs::copy(script, root.join("build.rs"))?;
        let manifest_path = root.join("Cargo.toml");
        let manifest = fs::read_to_string(&manifest_path)?;
        fs::write(manifest_path, replace_build_dependencies(&manifest))?;
        Ok(root)
    }
}

/// A published manifest has one table per dependency, and an empty line between tables.
fn replace_build_dependencies(manifest: &str) -> String {
    let tables = manifest.split("\n\n").filter(|table| !table.starts_with("[build-dependencies"));
    // A JSON string is also a valid TOML string.
    let path = Value::from(crate::get_workspace_root().join("gpu-build").to_string_lossy());
    let tables = Vec::from_iter(tables).join("\n\n");
    format!("{tables}\n\n[build-dependencies.gpu-build]\npath = {path}\n")
}
