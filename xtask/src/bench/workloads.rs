//! The sources, archs and packages that several cases share.

use std::path::PathBuf;

use anyhow::Result;

use crate::scratch::{self, Package};
use crate::{candle, tools, vendor};

pub(super) const TWO_ARCHS: [&str; 2] = ["sm_80", "sm_86"];
pub(super) const FOUR_ARCHS: [&str; 4] = ["sm_80", "sm_86", "sm_89", "sm_90"];
pub(super) const HIP_ARCHS: [&str; 3] = ["gfx908", "gfx90a", "gfx1030"];

/// The `Cargo.toml` table for the cudaforge peer.
pub(super) const CUDAFORGE_DEPENDENCY: &str = "[build-dependencies.cudaforge]\nversion = '=0.1.6'";

const HIP_SOURCE_COUNT: usize = 20;

const MISTRALRS_SOURCES: [&str; 8] = [
    "rotary/rotary",
    "hqq/hqq",
    "bitsandbytes/dequant",
    "blockwise_fp8/blockwise_fp8_gemm",
    "afq/afq_gemm",
    "gptq/q_gemm",
    "indexed_moe/indexed_moe",
    "ops/ops",
];

/// Creates a package whose `main` is empty.
pub(super) fn create_package(name: &str) -> Result<Package> {
    let package = Package::new(name)?;
    package.write_file("src/main.rs", "fn main() {}")?;
    Ok(package)
}

/// Creates a package with no sources whose only dependencies are `dependency_tables`, in TOML.
pub(super) fn create_standalone_package(name: &str, dependency_tables: &str) -> Result<Package> {
    let package = Package::new(name)?;
    let manifest =
        format!("[package]\nname = '{name}'\nedition = '2024'\n[workspace]\n{dependency_tables}");
    package.write_file("Cargo.toml", manifest)?;
    Ok(package)
}

/// Downloads eight kernel sources of mistral.rs. The first is the smallest.
pub(super) fn fetch_mistralrs_sources() -> Result<[PathBuf; 8]> {
    let crate_directory = scratch::fetch_published_crate("mistralrs-quant", "0.8.1")?;
    Ok(MISTRALRS_SOURCES.map(|name| crate_directory.join(format!("kernels/{name}.cu"))))
}

/// Generates small HIP sources, whose compile time is dominated by the runtime's headers.
pub(super) fn write_hip_sources(package: &Package) -> Result<Vec<PathBuf>> {
    let mut sources = Vec::new();
    for index in 0..HIP_SOURCE_COUNT {
        let code = format!(
            "#include <hip/hip_runtime.h>\n\
             extern \"C\" __global__ void scale_{index}(const float* x, float* y, int count) {{\n\
             int i = blockIdx.x * blockDim.x + threadIdx.x;\n\
             if (i < count) y[i] = expf(x[i]) * {index}.5f + y[i];\n}}\n"
        );
        sources.push(package.write_file(&format!("k{index}.hip"), code)?);
    }
    Ok(sources)
}

/// Returns the start of a shell command that compiles HIP with clang.
pub(super) fn format_hip_command() -> String {
    format!("{} -O3 {}", tools::CLANG, vendor::get_rocm_flags().join(" "))
}

/// Returns the nvcc flags that are equivalent to [`candle::format_build_expression`] for `archs`.
pub(super) fn get_nvcc_flags(archs: &[&str]) -> Vec<String> {
    let mut flags = vendor::get_gencode_flags_with_fallback(archs);
    flags.extend(candle::NVCC_FLAGS.map(String::from));
    flags
}
