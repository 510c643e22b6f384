//! Builds the package in `xtask/gpu-check`, which checks kernel results on an NVIDIA GPU.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::scratch::Package;
use crate::{tools, vendor};

/// Optimizes the code that `launch_time.rs` times, without recompiling the build dependencies.
pub const OPTIMIZATION_ARG: &str = "--config=profile.dev.opt-level=3";

/// Builds `target/gpu-check`, an executable that needs only an NVIDIA driver at run time.
pub fn build_executable(nvcc: &Path) -> Result<()> {
    let package = create_package()?;
    let strip_arg = "--config=profile.dev.package.gpu-check.strip=true";
    let cargo = package.prepare_cargo(&format!("build {strip_arg} {OPTIMIZATION_ARG}"));
    let build_result = cargo.env("NVCC", nvcc).expect_success()?;

    let executable = crate::get_workspace_root().join("target/gpu-check");
    fs::copy(build_result.executable, &executable)?;
    println!("Copy {} to a machine with an NVIDIA GPU, and run it.", executable.display());
    Ok(())
}

/// Copies the files of `xtask/gpu-check` into a scratch package.
pub fn create_package() -> Result<Package> {
    let package = Package::new("gpu-check")?;
    package.add_cudarc()?;
    for entry in fs::read_dir(crate::get_workspace_root().join("xtask/gpu-check"))? {
        let entry = entry?;
        let file_name = entry.file_name().display().to_string();
        let is_crate_source = file_name.ends_with(".rs") && file_name != "build.rs";
        let relative_path = if is_crate_source { format!("src/{file_name}") } else { file_name };
        package.write_file(&relative_path, fs::read(entry.path())?)?;
    }

    // The package's `build.rs` includes these two files.
    let curand_directory = vendor::get_curand_include_directory();
    package.write_file("clang.txt", tools::CUDA_CLANG)?;
    package.write_file("curand_include_directory.txt", curand_directory.display().to_string())?;
    Ok(package)
}
