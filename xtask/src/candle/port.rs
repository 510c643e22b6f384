//! `cargo xtask candle`: ports candle-kernels to gpu-build, and checks the crates that depend on
//! it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::{VERSION, fetch_crate};
use crate::scratch::{self, Package};
use crate::tools;

/// The version of the default nvcc, as cudarc spells it. cudarc would otherwise search `PATH`.
const CUDARC_CUDA_VERSION: &str = "13000";

/// Replaces text in a file of a published crate.
struct Edit {
    /// Relative to the crate's root.
    path: &'static str,
    old: &'static str,
    new: &'static str,
    /// The number of occurrences of `old`.
    count: usize,
}

const LIBRARY_EDITS: [Edit; 2] = [
    Edit {
        path: "src/lib.rs",
        old: r#"include!(concat!(env!("OUT_DIR"), "/ptx.rs"));"#,
        new: r#"gpu_build_macros::include_kernels!("modules");
    pub use self::{
        affine::PTX as AFFINE, binary::PTX as BINARY, cast::PTX as CAST, conv::PTX as CONV,
        fill::PTX as FILL, indexing::PTX as INDEXING, quantized::PTX as QUANTIZED,
        reduce::PTX as REDUCE, sort::PTX as SORT, ternary::PTX as TERNARY, unary::PTX as UNARY,
    };"#,
        count: 1,
    },
    Edit {
        path: "src/lib.rs",
        old: "pub mod ffi;",
        new: r#"mod moe {
    gpu_build_macros::include_kernels!("moe", support = crate::ptx);
}
pub use moe::ffi;"#,
        count: 1,
    },
];

/// The call sites in candle-nn that relied on a handwritten declaration that differs from the C++.
/// candle-core has none. `docs/existing-crates.md` lists them.
const CALLER_EDITS: [Edit; 2] = [
    // The parameter `stream` of three functions is a `cudaStream_t`.
    Edit { path: "src/moe.rs", old: "cu_stream() as i64", new: "cu_stream().cast()", count: 2 },
    // The output of `moe_gemm_gguf` and `moe_gemm_gguf_prefill` is a `float*`.
    Edit {
        path: "src/moe.rs",
        old: "*mut c_void, // [size_m, size_n]\n                    num_experts",
        new: "*mut f32, // [size_m, size_n]\n                    num_experts",
        count: 2,
    },
];

/// Runs a program that uses the ported candle-kernels, and then `cargo check` on candle-core and
/// candle-nn with their feature `cuda`.
pub fn check_port(nvcc: &Path) -> Result<()> {
    let package = create_package()?;
    let prepare_cargo = |args| {
        package
            .prepare_cargo(args)
            .env("NVCC", nvcc)
            .env("GPU_BUILD_ARCHS", "sm_80")
            .env("GPU_BUILD_FAST", "1")
            .env("CUDARC_CUDA_VERSION", CUDARC_CUDA_VERSION)
    };
    print!("{}", prepare_cargo("run").expect_success()?.stdout);
    prepare_cargo("check --features=dependents").expect_success()?;

    println!(
        "candle-core and candle-nn {VERSION} pass `cargo check` with `cuda`, after these edits:"
    );
    for Edit { path, old, new, count } in &CALLER_EDITS {
        let [old, new] = [old, new].map(|text| text.split(',').next().unwrap_or(text));
        println!("  candle-nn/{path}, {count} times: `{old}` becomes `{new}`");
    }
    Ok(())
}

fn create_package() -> Result<Package> {
    let package = Package::new("candle-port")?;
    // candle-core is not edited, so it comes from the registry.
    let manifest = format!(
        "[package]\nname = 'candle-port'\nedition = '2024'\n\n\
         [workspace]\nexclude = ['candle-kernels', 'candle-nn']\n\n\
         [features]\ndependents = ['dep:candle-core', 'dep:candle-nn']\n\n\
         [dependencies]\ncandle-kernels = '={VERSION}'\n\
         candle-core = {{ version = '={VERSION}', features = ['cuda'], optional = true }}\n\
         candle-nn = {{ path = 'candle-nn', features = ['cuda'], optional = true }}\n\n\
         [patch.crates-io]\ncandle-kernels = {{ path = 'candle-kernels' }}\n"
    );
    package.write_file("Cargo.toml", manifest)?;
    package.write_file("src/main.rs", include_str!("../../candle-port/main.rs"))?;
    for name in ["candle-kernels", "candle-nn"] {
        let root = package.root.join(name);
        tools::run_command(Command::new("cp").arg("-R").arg(fetch_crate(name)?).arg(root))?;
    }
    port_kernels_crate(&package.root.join("candle-kernels"))?;
    apply_edits(&CALLER_EDITS, &package.root.join("candle-nn"))?;
    package.fetch_dependencies()?;
    Ok(package)
}

/// Ports the copy of candle-kernels in `root`.
pub fn port_kernels_crate(root: &Path) -> Result<()> {
    apply_edits(&LIBRARY_EDITS, root)?;
    fs::remove_file(root.join("src/ffi.rs"))?;
    fs::write(root.join("build.rs"), include_str!("../../candle-port/build.rs"))?;
    let dependencies = format!(
        "{}\n\n[build-dependencies]\n{}",
        scratch::format_workspace_dependency("gpu-build-macros"),
        scratch::format_workspace_dependency("gpu-build"),
    );
    let old_dependency = "[build-dependencies.cudaforge]\nversion = \"0.1.2\"";
    replace_text(&root.join("Cargo.toml"), old_dependency, &dependencies, 1)
}

fn apply_edits(edits: &[Edit], root: &Path) -> Result<()> {
    edits
        .iter()
        .try_for_each(|edit| replace_text(&root.join(edit.path), edit.old, edit.new, edit.count))
}

fn replace_text(path: &Path, old: &str, new: &str, expected_count: usize) -> Result<()> {
    let text = fs::read_to_string(path)?;
    let count = text.matches(old).count();
    ensure!(
        count == expected_count,
        "expected {expected_count} occurrences of {old:?} in {}, found {count}",
        path.display()
    );
    Ok(fs::write(path, text.replace(old, new))?)
}
