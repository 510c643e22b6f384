//! Embedded images contain the vendor compilers' code, in the sections that vendor tools read.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use xtask::{candle, tools, vendor};

use crate::support::*;

const ROCPRIM_SOURCE: &str = r#"
#include <hip/hip_runtime.h>
#include <rocprim/rocprim.hpp>

extern "C" __global__ __launch_bounds__(128) void sort_and_scan(unsigned* data) {
    using Sort = rocprim::block_radix_sort<unsigned, 128, 2>;
    using Scan = rocprim::block_scan<unsigned, 128>;
    __shared__ Sort::storage_type sort_storage;
    __shared__ Scan::storage_type scan_storage;
    unsigned keys[2] = {data[2 * threadIdx.x], data[2 * threadIdx.x + 1]};
    Sort().sort(keys, sort_storage);
    Scan().inclusive_scan(keys[0], data[threadIdx.x], scan_storage);
}"#;

const INTERNAL_LINKAGE_SOURCE: &str = r#"
#include <assert.h>
namespace { __global__ void hidden(int* out) { assert(out); *out = 1; } }
static __global__ void local(const char** out) { *out = __FILE__; }
static __device__ int counter;
void* retained_symbols[] = {(void*)hidden, (void*)local, &counter};"#;

/// The outputs of a build of [`INTERNAL_LINKAGE_SOURCE`].
struct InternalLinkageBuild {
    /// The CUDA symbol of the kernel in the anonymous namespace.
    kernel_symbol: String,
    cuda_section: Vec<u8>,
    hip_section: Vec<u8>,
    manifest: Vec<u8>,
}

/// Builds `version` of one package in `directory`. `cargo_args` must be a `run` command.
fn build_internal_linkage_package(
    directory: &str,
    version: &str,
    cargo_args: &str,
) -> Result<InternalLinkageBuild> {
    let package = Package::from_directory(directory, "same", version)?;
    package.write_file("k.cu", INTERNAL_LINKAGE_SOURCE)?;
    package.write_build_script(
        r#"let root = std::env::var("CARGO_MANIFEST_DIR").unwrap();
        let generated_source = std::env::var("OUT_DIR").unwrap() + "/generated.cu";
        std::fs::copy("k.cu", &generated_source).unwrap();
        Build::new().files([root + "/k.cu", generated_source]).arch("sm_80 gfx90a").embed("kernels");"#,
    )?;
    package.write_main(
        r#"print!("{:?}", kernels::k::MODULE.kernel("hidden").unwrap().cuda_symbol());"#,
    )?;
    let build = package.prepare_cargo(cargo_args).expect_success()?;
    Ok(InternalLinkageBuild {
        cuda_section: read_nonempty_section(&build.executable, ".nv_fatbin")?,
        hip_section: read_nonempty_section(&build.executable, ".hip_fatbin")?,
        manifest: fs::read(build.get_kernels_directory().join("manifest.json"))?,
        kernel_symbol: build.stdout,
    })
}

fn read_nonempty_section(executable: &Path, section_name: &str) -> Result<Vec<u8>> {
    let bytes = vendor::read_section(executable, section_name)?;
    assert!(!bytes.is_empty(), "{} has no section {section_name}", executable.display());
    Ok(bytes)
}

/// Runs `nvcc -fatbin` directly on `source`, and returns the path of the output in `package`.
fn compile_reference_fatbin(
    package: &Package,
    source: &Path,
    archs: &[&str],
    flags: &[&str],
) -> Result<PathBuf> {
    let fatbin = package.root.join(source.file_name().unwrap()).with_extension("fatbin");
    let mut nvcc = Command::new(find_nvcc()?);
    nvcc.arg("-fatbin").args(vendor::get_gencode_flags(archs)).args(flags).arg(source);
    tools::run_command(nvcc.arg("-o").arg(&fatbin))?;
    Ok(fatbin)
}

/// Returns the machine code that nvcc generates for `k.cu` with `flags`, for sm_80 and sm_90.
fn compile_reference_sass(package: &Package, flags: &[&str]) -> Result<Vec<vendor::KernelSass>> {
    let source = package.root.join("k.cu");
    let fatbin = compile_reference_fatbin(package, &source, &["sm_80", "sm_90"], flags)?;
    vendor::disassemble_sass(&[fatbin])
}

#[test]
fn candle_images_match_nvcc_at_less_than_half_the_size() -> Result<()> {
    let sources = candle::fetch_sources(&["affine", "fill", "ternary"])?;
    let package = Package::new("candle")?;
    let build_expression = candle::format_build_expression(&sources, &["sm_80", "sm_90"]);
    package.write_build_script(&format!(r#"{build_expression}.embed("kernels");"#))?;
    package.write_main(LIST_KERNELS)?;
    let build = package.prepare_cargo("run").expect_success()?;

    let archs = ["sm_80", "sm_90", "compute_80", "compute_90"];
    let mut reference_fatbins = Vec::new();
    let mut reference_size = 0;
    for source in &sources {
        let fatbin = compile_reference_fatbin(&package, source, &archs, &candle::NVCC_FLAGS)?;
        reference_size += fatbin.metadata()?.len();
        reference_fatbins.push(fatbin);
    }
    let expected_sass = vendor::disassemble_sass(&reference_fatbins)?;
    assert_eq!(vendor::disassemble_sass(&[&build.executable])?, expected_sass);

    let listed_archs = build.stdout.split_whitespace().filter(|token| token.starts_with("sm_"));
    assert_eq!(listed_archs.count(), expected_sass.len());
    assert_contains(&build.stdout, "affine::affine_bf16 sm_80 sm_90 compute_80 compute_90\n");

    let size = read_nonempty_section(&build.executable, ".nv_fatbin")?.len() as u64;
    assert!(size * 2 < reference_size, "expected less than {reference_size} / 2 bytes: {size}");
    Ok(())
}

#[test]
fn rocprim_machine_code_matches_clang() -> Result<()> {
    let archs = ["gfx906", "gfx90a", "gfx1030"];
    let package = Package::new("rocprim")?;
    let source = package.write_file("sort.hip", ROCPRIM_SOURCE)?;
    write_embed_build(&package, &format!(r#".file("sort.hip").std("c++17").archs({archs:?})"#))?;
    let build = package.prepare_cargo("run").expect_success()?;
    assert_eq!(build.stdout, "sort::sort_and_scan gfx906 gfx90a gfx1030\n");

    let reference_bundle = package.root.join("reference.hipfb");
    let mut clang = tools::create_command(tools::CLANG)?;
    clang.args(vendor::get_rocm_flags());
    clang.args(archs.map(|arch| format!("--offload-arch={arch}")));
    clang.args(["--cuda-device-only", "-O3", "-std=c++17"]);
    clang.arg("-o").arg(&reference_bundle).arg(source);
    tools::run_command(&mut clang)?;

    for arch in archs {
        let code_object = vendor::extract_code_object(&build.executable, arch)?;
        let instructions = vendor::disassemble_amd_code_object(&code_object)?;
        assert_contains(&instructions, "s_barrier");
        let reference_object = vendor::unbundle_code_object(&reference_bundle, arch)?;
        assert_eq!(instructions, vendor::disassemble_amd_code_object(&reference_object)?, "{arch}");
    }
    Ok(())
}

#[test]
fn each_arch_syntax_produces_an_image() -> Result<()> {
    let builder_calls =
        r#".arch("sm_80 sm_90a sm_100f compute_100f compute_120 gfx90a:xnack+ gfx90a:xnack-")"#;
    let package = create_embed_package("arch-forms", &format_kernel_source("k"), builder_calls)?;
    let build = package.prepare_cargo("run").expect_success()?;
    let expected = "sm_80 sm_90a sm_100f compute_100f compute_120 gfx90a:xnack- gfx90a:xnack+";
    assert_eq!(build.stdout, format!("k::k {expected}\n"));
    assert!(!build.stderr.contains("warning"), "{}", build.stderr);

    let ptx = dump_ptx(&build.executable)?;
    let targets: Vec<_> = ptx.lines().filter_map(|line| line.strip_prefix(".target ")).collect();
    assert_eq!(targets, ["sm_100f", "sm_120"]);
    assert_eq!(vendor::disassemble_sass(&[&build.executable])?.len(), 3);
    let bundle = vendor::read_section(&build.executable, ".hip_fatbin")?;
    let bundle_header = String::from_utf8_lossy(&bundle[..4096]);
    assert_contains(&bundle_header, "amdhsa--gfx90a:xnack+");
    Ok(())
}

#[test]
fn unsupported_dry_run_falls_back_to_single_nvcc_job() -> Result<()> {
    let conditional_include = "#if __CUDA_ARCH__ == 900\n#include \"hopper.h\"\n#endif\n";
    let source = format!("{conditional_include}{}", format_kernel_source("k"));
    // `-MD` adds a step that nvcc executes internally.
    let builder_calls = r#".arch("sm_80 sm_90").flag("-MD")"#;
    let package = create_embed_package("plain-nvcc", &source, builder_calls)?;
    package.write_file("hopper.h", format_kernel_source("on_hopper"))?;
    let build = package.prepare_cargo("run").expect_success()?;
    assert_contains_once(&build.stderr, "falling back to single-command mode");
    assert_eq!(build.read_jobs()?[0]["tool"], "nvcc");
    assert_eq!(
        build.stdout,
        "k::k sm_80 sm_90 compute_80 compute_90\nk::on_hopper sm_90 compute_90\n"
    );
    let sass = vendor::disassemble_sass(&[&build.executable])?;
    assert_eq!(sass, compile_reference_sass(&package, &[])?);

    // The fallback also tracks a header that only one arch includes.
    package.write_file("hopper.h", format_kernel_source("edited"))?;
    assert_contains(&package.prepare_cargo("run").expect_success()?.stdout, "k::edited sm_90");
    Ok(())
}

#[test]
fn codegen_flags_have_same_effect_as_with_nvcc() -> Result<()> {
    let source = r#"extern "C" __global__ void k(float* x) { *x = sinf(*x) / x[1]; }"#;
    let flags = ["--use_fast_math", "-lineinfo", "-Xptxas", "-O1", "--verbose"];
    let flag_calls = flags.map(|flag| format!(".flag({flag:?})")).concat();
    let builder_calls = format!(r#"{flag_calls}.arch("sm_80 sm_90")"#);
    let package = create_embed_package("code-flags", source, &builder_calls)?;
    let cargo = package.prepare_cargo("build").env("NVCC_APPEND_FLAGS", "--threads=2");
    let build = cargo.expect_success()?;
    assert_eq!(count_tool_runs("nvcc", &build)?, 0);

    let sass = vendor::disassemble_sass(&[&build.executable])?;
    assert_eq!(sass, compile_reference_sass(&package, &flags)?);
    assert_ne!(sass, compile_reference_sass(&package, &[])?);
    Ok(())
}

#[test]
fn output_is_independent_of_directory_profile_and_job_count() -> Result<()> {
    let expected = build_internal_linkage_package("same-first", "1.0.0", "run -j1")?;
    assert_contains(&expected.kernel_symbol, "_ZN36_GLOBAL__N__");

    let cargo_args = "run -j4 --config=profile.dev.package.same.opt-level=2";
    let actual = build_internal_linkage_package("same-second", "1.0.0", cargo_args)?;
    assert_eq!(actual.kernel_symbol, expected.kernel_symbol);
    assert!(actual.cuda_section == expected.cuda_section, "the CUDA images differ");
    assert!(actual.hip_section == expected.hip_section, "the HIP images differ");
    assert!(actual.manifest == expected.manifest, "the manifests differ");

    let version_2 = build_internal_linkage_package("same-version-2", "2.0.0", "run")?;
    assert!(version_2.manifest == expected.manifest, "the manifests of two versions differ");
    Ok(())
}

#[test]
fn gnu_ld_links_only_used_modules_with_non_executable_stack() -> Result<()> {
    let package = create_embed_package("gnu-ld", &format_kernel_source("k"), "")?;
    package.write_file("unused.cu", format_kernel_source("unused"))?;
    package.write_build_script(&format!(
        r#"Build::new().files(["k.cu", "unused.cu"]){BOTH_VENDORS}.embed("kernels");
        println!("cargo::rustc-link-arg=-fuse-ld=bfd");"#
    ))?;
    package.write_file(
        "src/main.rs",
        r#"mod kernels { gpu_build_macros::include_kernels!("kernels"); }
        fn main() {
            let cuda_image = kernels::k::MODULE.cuda_image().unwrap();
            assert_eq!(cuda_image.as_ptr() as usize % 8, 0);
            let payload_size = u64::from_le_bytes(cuda_image[8..16].try_into().unwrap());
            assert_eq!(cuda_image.len() as u64, 16 + payload_size);
            let hip_image = kernels::k::MODULE.hip_image().unwrap();
            assert_eq!(hip_image.as_ptr() as usize % 4096, 0);
            assert!(hip_image.starts_with(b"__CLANG_OFFLOAD_BUNDLE__"));
        }"#,
    )?;
    let executable = package.prepare_cargo("run").expect_success()?.executable;

    let kernels = vendor::disassemble_sass(&[&executable])?;
    let symbols: Vec<_> = kernels.iter().map(|kernel| &kernel.symbol).collect();
    assert_eq!(symbols, ["k"]);
    let cuda_wrapper = vendor::read_section(&executable, ".nvFatBinSegment")?;
    assert!(cuda_wrapper.starts_with(b"\xB1\x43\x62\x46\x01"));
    let hip_wrapper = vendor::read_section(&executable, ".hipFatBinSegment")?;
    assert!(hip_wrapper.starts_with(b"FPIH\x01"));

    let mut readelf = tools::create_command("readelf")?;
    let program_headers = tools::capture_stdout(readelf.arg("-lW").arg(&executable))?;
    let stack_header = program_headers.lines().find(|line| line.contains("GNU_STACK")).unwrap();
    assert_contains(stack_header, " RW ");
    Ok(())
}
