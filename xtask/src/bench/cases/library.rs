//! A subset of candle's static library, against the `cc` and `cudaforge` crates.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::bench::context::{BenchContext, Peer};
use crate::bench::timed_script::TimedScript;
use crate::bench::workloads::{self, CUDAFORGE_DEPENDENCY, FOUR_ARCHS};
use crate::scratch::Package;
use crate::{candle, vendor};

/// The omitted `mmq_instance` sources instantiate the same templates for other types.
pub(super) const SOURCES: [&str; 7] = [
    "mmvq_gguf",
    "moe/moe_gguf",
    "moe/moe_wmma",
    "moe/moe_wmma_gguf",
    "mmq_gguf/mmq_quantize",
    "mmq_gguf/mmq_instance_q4_0",
    "mmq_gguf/mmq_instance_q8_0",
];

const CC_DEPENDENCY: &str = "[build-dependencies.cc]\nversion = '1'\nfeatures = ['parallel']";

pub(super) fn run_case(context: &BenchContext<'_>) -> Result<()> {
    let sources = candle::fetch_sources(&SOURCES)?;
    let cudaforge_package = create_package("bench-cudaforge", CUDAFORGE_DEPENDENCY)?;
    let mut cudaforge = create_cudaforge_script(&cudaforge_package, &sources, context.nvcc)?;
    let package = create_package("bench-library", "")?;
    let mut gpu_build = create_gpu_build_script(&package, &sources, &["sm_80"], context.nvcc)?;
    let cc_package = create_package("bench-cc", CC_DEPENDENCY)?;
    let mut cc = create_cc_script(&cc_package, &sources, &["sm_80"], context.nvcc)?;

    let peers = [
        Peer::new("cc", || cc.time_cold_build()),
        Peer::new("cudaforge", || cudaforge.time_cold_build()),
    ];
    context.compare_times("cold", || gpu_build.time_cold_build(), peers)?;
    gpu_build.print_job_stats()?;

    let peer = Peer::new("cc", || cc.time_clean_build());
    context.compare_times("after a clean", || gpu_build.time_clean_build(), [peer])?;
    compare_machine_code(&gpu_build, &cc)
}

pub(super) fn run_archs_case(context: &BenchContext<'_>) -> Result<()> {
    let sources = candle::fetch_sources(&SOURCES)?;
    let package = create_package("bench-library", "")?;
    let mut gpu_build = create_gpu_build_script(&package, &sources, &FOUR_ARCHS, context.nvcc)?;
    let cc_package = create_package("bench-cc", CC_DEPENDENCY)?;
    let mut cc = create_cc_script(&cc_package, &sources, &FOUR_ARCHS, context.nvcc)?;

    let peer = Peer::new("cc", || cc.time_cold_build());
    context.compare_times("cold", || gpu_build.time_cold_build(), [peer])?;
    gpu_build.print_job_stats()?;
    compare_machine_code(&gpu_build, &cc)
}

fn create_package(name: &str, dependency_table: &str) -> Result<Package> {
    let package = workloads::create_package(name)?;
    package.append_to_manifest(dependency_table)?;
    package.fetch_dependencies()?;
    Ok(package)
}

fn create_gpu_build_script<'a>(
    package: &'a Package,
    sources: &[PathBuf],
    archs: &[&str],
    nvcc: &Path,
) -> Result<TimedScript<'a>> {
    let build_expression = candle::format_build_expression(sources, archs);
    TimedScript::new(package, &format!(r#"{build_expression}.compile("kernels");"#), nvcc)
}

fn create_cc_script<'a>(
    package: &'a Package,
    sources: &[PathBuf],
    archs: &[&str],
    nvcc: &Path,
) -> Result<TimedScript<'a>> {
    // For several `.cu` files, `cc` enables relocatable device code, which changes the machine
    // code.
    let mut cpp_wrappers = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        let code = format!("#include \"{}\"\n", source.display());
        cpp_wrappers.push(package.write_file(&format!("{index}.cpp"), code)?);
    }
    let flags = workloads::get_nvcc_flags(archs);
    let statement = format!(
        r#"cc::Build::new().cuda(true).cudart("none").debug(false).warnings(false)
        .cargo_metadata(false).files({cpp_wrappers:?}).flags({flags:?}).flag("-x=cu")
        .compile("kernels");"#
    );
    TimedScript::new(package, &statement, nvcc)
}

fn create_cudaforge_script<'a>(
    package: &'a Package,
    sources: &[PathBuf],
    nvcc: &Path,
) -> Result<TimedScript<'a>> {
    let flags = candle::NVCC_FLAGS;
    let statement = format!(
        r#"cudaforge::KernelBuilder::new().source_files({sources:?}).compute_cap(80).args({flags:?})
        .build_lib(out_dir.join("libkernels.a")).unwrap();"#
    );
    TimedScript::new(package, &statement, nvcc)
}

fn compare_machine_code(gpu_build: &TimedScript<'_>, cc: &TimedScript<'_>) -> Result<()> {
    let cc_library = cc.get_last_result()?.out_dir.join("libkernels.a");
    vendor::ensure_same_sass(&gpu_build.get_library_path()?, &[cc_library])
}
