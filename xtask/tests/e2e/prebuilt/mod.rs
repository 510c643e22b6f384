//! Prebuilt directories: writing, publishing, selecting and auditing them.

mod auditing;
mod mutations;
mod publishing;
mod selection;

use std::fs;
use std::path::PathBuf;

use xtask::scratch::CargoCommand;

use crate::support::*;

const KERNEL_SOURCE: &str = r#"#include "value.h"
#if __has_include("optional.h")
#include "optional.h"
#else
#define OPTIONAL 0
#endif
extern "C" __global__ void k(int* out) { *out = VALUE + OFFSET + OPTIONAL; }
"#;

/// Creates a package that embeds one kernel, and prints whether it was prebuilt. The variable
/// `OFFSET` selects a `define`.
fn create_prebuilt_package(name: &str, arch: &str) -> Result<Package> {
    let package = Package::new(name)?;
    package.write_file("kernels/k.cu", KERNEL_SOURCE)?;
    package.write_file("include/value.h", "#define VALUE 100\n")?;
    package.write_build_script(&format!(
        r#"println!("cargo::rerun-if-env-changed=OFFSET");
        let offset = std::env::var("OFFSET").unwrap_or("0".into());
        let mut build = Build::new();
        build.glob("kernels/*.cu").include("include").define("OFFSET", &*offset);
        build.arch({arch:?}).prebuilt_dir("prebuilt");
        if let Ok(toolkit) = build.try_toolkit(gpu_build::Kind::Cuda) {{
            println!("cargo::rustc-env=TOOLKIT={{:?}} {{:?}}", toolkit.version(), toolkit.archs());
        }}
        let output = build.embed("kernels");
        println!("cargo::rustc-env=IS_PREBUILT={{}}", output.is_prebuilt());"#
    ))?;
    package.write_file("src/main.rs", "fn main() {}")?;
    Ok(package)
}

fn prepare_write(package: &Package) -> CargoCommand {
    let name = package.root.file_name().unwrap();
    package.prepare_cargo("build").env("GPU_BUILD_WRITE_PREBUILT", name)
}

fn remove_compilers(cargo: CargoCommand) -> CargoCommand {
    cargo.env("NVCC", "/missing").env("HIPCXX", "/missing").env("CXX", "/missing")
}

fn is_prebuilt(build: &BuildResult) -> Result<bool> {
    Ok(read_cargo_directives(build)?.contains("IS_PREBUILT=true"))
}

/// Returns the directories of the variants of the build `kernels`, sorted by name.
fn list_variants(package: &Package) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(package.root.join("prebuilt/kernels"))? {
        paths.push(entry?.path());
    }
    paths.sort();
    Ok(paths)
}

fn read_fatbin(build: &BuildResult) -> Result<Vec<u8>> {
    Ok(fs::read(build.get_kernels_directory().join("k-cuda-nvptx64-nvidia-cuda.fatbin"))?)
}
