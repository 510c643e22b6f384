//! The time to compile the gpu-build crate and its dependencies, against cudaforge.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;

use crate::bench::context::{BenchContext, Peer};
use crate::bench::workloads::{self, CUDAFORGE_DEPENDENCY};
use crate::scratch::Package;
use crate::tools;

pub(super) fn run_case(context: &BenchContext<'_>) -> Result<()> {
    // A JSON string is also a valid TOML string.
    let path = Value::from(crate::get_workspace_root().join("gpu-build").to_string_lossy());
    let dependency_table = format!("[build-dependencies.gpu-build]\npath = {path}");
    let package = create_dependent_package("bench-helper", &dependency_table)?;
    let peer_package = create_dependent_package("bench-helper-cudaforge", CUDAFORGE_DEPENDENCY)?;

    let peer = Peer::new("cudaforge", || time_clean_build(&peer_package));
    context.compare_times("compiling", || time_clean_build(&package), [peer])
}

/// Creates a package that has no code and one build dependency.
fn create_dependent_package(name: &str, dependency_table: &str) -> Result<Package> {
    let package = workloads::create_standalone_package(name, dependency_table)?;
    package.write_file("build.rs", "fn main() {}")?;
    package.write_file("src/lib.rs", "")?;
    package.fetch_dependencies()?;
    Ok(package)
}

fn time_clean_build(package: &Package) -> Result<Duration> {
    let target_directory = package.root.join("target");
    let mut cargo = tools::create_cargo_command();
    cargo.current_dir(&package.root);
    cargo.args(["build", "--offline", "--target-dir"]).arg(&target_directory);
    // cargo compiles registry crates without incremental compilation and without lints.
    cargo.env("CARGO_INCREMENTAL", "0").env("RUSTFLAGS", "--cap-lints=allow");
    cargo.env_remove("RUSTC_WRAPPER");

    let start_time = Instant::now();
    tools::run_command(&mut cargo)?;
    let duration = start_time.elapsed();
    fs::remove_dir_all(target_directory)?;
    Ok(duration)
}
