//! The kernels of the published `candle` crates, as real workloads for tests and benchmarks.

mod port;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::Value;

pub use port::{check_port, port_kernels_crate};

use crate::scratch::{self, BuildResult};

const VERSION: &str = "0.11.1";

/// The sources that candle loads as modules.
pub const MODULE_SOURCES: [&str; 11] = [
    "affine",
    "binary",
    "cast",
    "conv",
    "fill",
    "indexing",
    "quantized",
    "reduce",
    "sort",
    "ternary",
    "unary",
];

/// The sources that candle compiles into a library.
pub const LIBRARY_SOURCES: [&str; 15] = [
    "moe/moe_gguf",
    "moe/moe_wmma",
    "moe/moe_wmma_gguf",
    "mmvq_gguf",
    "mmq_gguf/mmq_quantize",
    "mmq_gguf/mmq_instance_q4_0",
    "mmq_gguf/mmq_instance_q4_1",
    "mmq_gguf/mmq_instance_q5_0",
    "mmq_gguf/mmq_instance_q5_1",
    "mmq_gguf/mmq_instance_q8_0",
    "mmq_gguf/mmq_instance_q2_k",
    "mmq_gguf/mmq_instance_q3_k",
    "mmq_gguf/mmq_instance_q4_k",
    "mmq_gguf/mmq_instance_q5_k",
    "mmq_gguf/mmq_instance_q6_k",
];

/// The flags that candle's build script passes to nvcc.
pub const NVCC_FLAGS: [&str; 3] = ["-std=c++17", "-O3", "--expt-relaxed-constexpr"];

/// Downloads `candle-kernels` and returns the path of `src/{name}.cu` for each of `names`.
pub fn fetch_sources(names: &[&str]) -> Result<Vec<PathBuf>> {
    let source_directory = fetch_crate("candle-kernels")?.join("src");
    Ok(names.iter().map(|name| source_directory.join(format!("{name}.cu"))).collect())
}

/// Downloads the candle crate `name` and returns its root directory.
pub fn fetch_crate(name: &str) -> Result<PathBuf> {
    scratch::fetch_published_crate(name, VERSION)
}

/// Returns a Rust expression for a `Build` of `sources` for `archs` with [`NVCC_FLAGS`].
pub fn format_build_expression(sources: &[PathBuf], archs: &[&str]) -> String {
    let flag_calls = format_flag_calls(&NVCC_FLAGS);
    format!("Build::new().files({sources:?}).archs({archs:?}){flag_calls}")
}

/// Returns the kernel count of a build. Fails if a kernel has no signature or a type is opaque.
pub fn count_typed_kernels(build_result: &BuildResult) -> Result<usize> {
    let manifest = build_result.read_manifest()?;
    let mut kernel_count = 0;
    for module in manifest["modules"].as_array().into_iter().flatten() {
        let interface = &module["interface"];
        for (name, definition) in iterate_entries(&interface["types"]) {
            let is_struct = definition["fields"].is_array();
            let is_enum = definition["values"].is_array();
            ensure!(is_struct || is_enum, "type `{name}` is opaque");
        }
        for (name, kernel) in iterate_entries(&interface["kernels"]) {
            let has_signature = kernel["parameters"].is_array();
            ensure!(has_signature, "kernel `{name}` has no signature: {}", kernel["untyped"]);
            kernel_count += 1;
        }
    }
    Ok(kernel_count)
}

/// Returns one `.flag(...)` call for each of `flags`, as Rust code.
pub(crate) fn format_flag_calls(flags: &[&str]) -> String {
    flags.iter().map(|flag| format!(".flag({flag:?})")).collect()
}

/// Yields nothing unless `object` is a JSON object.
fn iterate_entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
