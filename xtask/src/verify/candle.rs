//! Builds and links candle's libraries, which are too large for the tests.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, thread};

use anyhow::{Result, anyhow, ensure};

use crate::scratch::{BuildResult, Package};
use crate::setup::CUTLASS;
use crate::{candle, tools, vendor};

const FLASH_ATTENTION_FLAGS: [&str; 7] = [
    "-U__CUDA_NO_HALF_OPERATORS__",
    "-U__CUDA_NO_HALF_CONVERSIONS__",
    "-U__CUDA_NO_HALF2_OPERATORS__",
    "-U__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "--expt-extended-lambda",
    "--use_fast_math",
    "--verbose",
];

/// These sources use tensor cores with bfloat16, which sm_75 does not support.
const SM_80_SOURCES: [&str; 2] = ["moe/moe_wmma", "moe/moe_wmma_gguf"];

/// Fails if a library does not build or link, or if its machine code differs from nvcc's.
pub(super) fn verify_libraries(nvcc: &Path) -> Result<()> {
    println!("candle-kernels' library for sm_80");
    let library_sources = candle::fetch_sources(&candle::LIBRARY_SOURCES)?;
    compare_with_nvcc("verify-library", &library_sources, &[], nvcc)?;

    println!("candle-kernels' library for sm_75 and sm_80");
    verify_min_arch(&library_sources, nvcc)?;

    println!("one source of candle-flash-attn, with CUTLASS");
    verify_flash_attention(nvcc)
}

/// Checks that the library links if [`SM_80_SOURCES`] are not compiled for sm_75.
fn verify_min_arch(library_sources: &[PathBuf], nvcc: &Path) -> Result<()> {
    let mut build_expression =
        candle::format_build_expression(library_sources, &["sm_75", "sm_80"]);
    for source in candle::fetch_sources(&SM_80_SOURCES)? {
        build_expression += &format!(r#".file_with({source:?}, |file| file.min_arch("sm_80"))"#);
    }
    let package = Package::new("verify-two-archs")?;
    let build_result = link_whole_archive(&package, &build_expression, nvcc)?;

    let kernels = vendor::disassemble_sass(&[build_result.executable])?;
    let count_kernels = |arch| kernels.iter().filter(|kernel| kernel.arch == arch).count();
    let sm_75_count = count_kernels("sm_75");
    let sm_80_count = count_kernels("sm_80");
    ensure!(
        (1..sm_80_count).contains(&sm_75_count),
        "expected at least 1 and fewer than {sm_80_count} kernels for sm_75, found {sm_75_count}"
    );
    println!("linked: {sm_75_count} kernels for sm_75, {sm_80_count} for sm_80");
    Ok(())
}

fn verify_flash_attention(nvcc: &Path) -> Result<()> {
    let crate_directory = candle::fetch_crate("candle-flash-attn")?;
    let source = crate_directory.join("kernels/flash_fwd_hdim32_fp16_causal_sm80.cu");
    let include_directory = CUTLASS.get_directory().join("cutlass_library/source/include");
    let include_flag = format!("-I{}", include_directory.display());
    let mut flags = FLASH_ATTENTION_FLAGS.to_vec();
    flags.push(&include_flag);
    compare_with_nvcc("verify-flash", &[source], &flags, nvcc)
}

/// Builds `sources` for sm_80 with gpu-build and with `nvcc -c`, and compares the machine code.
fn compare_with_nvcc(
    package_name: &str,
    sources: &[PathBuf],
    extra_flags: &[&str],
    nvcc: &Path,
) -> Result<()> {
    let package = Package::new(package_name)?;
    let mut build_expression = candle::format_build_expression(sources, &["sm_80"]);
    build_expression += &candle::format_flag_calls(extra_flags);
    let object_directory = package.root.join("objects");
    fs::create_dir(&object_directory)?;

    thread::scope(|scope| {
        let nvcc_thread =
            scope.spawn(|| compile_objects(sources, extra_flags, &object_directory, nvcc));
        let build_result = link_whole_archive(&package, &build_expression, nvcc)?;
        let objects = nvcc_thread.join().map_err(|_| anyhow!("the nvcc thread panicked"))??;
        vendor::ensure_same_sass(&build_result.executable, &objects)
    })
}

/// Runs `nvcc -c` for sm_80 on each of `sources`, and returns the paths of the objects.
fn compile_objects(
    sources: &[PathBuf],
    extra_flags: &[&str],
    output_directory: &Path,
    nvcc: &Path,
) -> Result<Vec<PathBuf>> {
    let mut objects = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        let object = output_directory.join(format!("{index}.o"));
        let mut command = Command::new(nvcc);
        command.args(vendor::get_gencode_flags(&["sm_80", "compute_80"]));
        command.args(candle::NVCC_FLAGS).args(extra_flags);
        command.arg("-c").arg(source).arg("-o").arg(&object);
        tools::run_command(&mut command)?;
        objects.push(object);
    }
    Ok(objects)
}

/// Links every member of the library, so that all symbols must resolve. Then runs the executable,
/// which registers all kernels.
fn link_whole_archive(
    package: &Package,
    build_expression: &str,
    nvcc: &Path,
) -> Result<BuildResult> {
    package.write_build_script(&format!(
        r#"let output = {build_expression}.compile("kernels");
        let library = output.files()[0].display();
        println!("cargo::rustc-link-arg=-Wl,--no-gc-sections,--whole-archive,{{library}},--no-whole-archive");"#
    ))?;
    package.write_main("")?;
    package.prepare_cargo("run").env("NVCC", nvcc).expect_success()
}
