//! Downloads crates from the registry for their kernel sources.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::tools;

/// Downloads `version` of the crate `name` and returns its source directory, which is shared and
/// must not be modified. Any number of tests can request the same crate concurrently.
pub fn fetch_published_crate(name: &str, version: &str) -> Result<PathBuf> {
    let directory = super::get_scratch_directory().join(format!("downloads/{name}-{version}"));
    fs::create_dir_all(&directory)?;
    let lock_file = File::create(directory.join("lock"))?;
    lock_file.lock()?;

    let manifest = format!(
        "[package]\nname = 'download'\nedition = '2024'\n\n[lib]\npath = 'lib.rs'\n\n\
         [workspace]\n\n[dependencies]\n{name} = '={version}'\n"
    );
    fs::write(directory.join("Cargo.toml"), manifest)?;
    fs::write(directory.join("lib.rs"), "")?;
    let mut cargo = tools::create_cargo_command();
    cargo.current_dir(&directory).args(["metadata", "--format-version=1"]);
    let metadata: Value = serde_json::from_str(&tools::capture_stdout(&mut cargo)?)?;

    let source_directory = find_source_directory(&metadata, name)
        .with_context(|| format!("`cargo metadata` lists no package `{name}`"))?;
    Ok(source_directory.to_owned())
}

fn find_source_directory<'a>(metadata: &'a Value, name: &str) -> Option<&'a Path> {
    let packages = metadata["packages"].as_array()?;
    let package = packages.iter().find(|package| package["name"] == name)?;
    Path::new(package["manifest_path"].as_str()?).parent()
}
