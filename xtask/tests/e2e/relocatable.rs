//! Relocatable device code: calls across sources, with one device link per arch.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use xtask::vendor::{self, KernelSass};
use xtask::{candle, tools};

use crate::support::*;

const CALLER_SOURCE: &str = r#"
extern __device__ float scale_value(float);
extern __device__ int call_count;
static __global__ void local(float* x) { *x = scale_value(*x) + call_count; }
extern "C" __global__ void CALLER(float* x, int n) { x[n] = scale_value(x[n]); }
#ifdef __HIP__
#define cudaGetLastError hipGetLastError
#endif
extern "C" int LAUNCH() {
    local<<<1, 1>>>(nullptr);
    CALLER<<<1, 1>>>(nullptr, 0);
    return cudaGetLastError();
}"#;

/// Defines the macros that the two sources use as symbol names.
const NAME_FLAGS: [&str; 3] = ["-DCALLER=caller", "-DOTHER=other", "-DLAUNCH=launch"];

/// Returns the source that defines the symbols that [`CALLER_SOURCE`] imports.
fn format_callee_source(factor: u32) -> String {
    format!(
        r#"
__device__ int call_count;
__device__ __noinline__ float scale_value(float x) {{ call_count++; return {factor} * x; }}
extern "C" __global__ void OTHER(double* x) {{ *x = scale_value(*x); }}"#
    )
}

fn format_flag_calls(flags: &[&str]) -> String {
    flags.iter().map(|flag| format!(".flag({flag:?})")).collect()
}

/// Creates a package with the caller in `a.cu` and the callee in `b.cu`, but no Rust sources.
fn create_source_package(name: &str) -> Result<Package> {
    let package = Package::new(name)?;
    package.write_file("a.cu", CALLER_SOURCE)?;
    package.write_file("b.cu", format_callee_source(2))?;
    Ok(package)
}

/// Creates a package that embeds both sources and prints their kernels.
fn create_modules_package(name: &str, builder_calls: &str) -> Result<Package> {
    let package = create_source_package(name)?;
    let flag_calls = format_flag_calls(&NAME_FLAGS);
    let builder_calls = format!(r#".files(["a.cu", "b.cu"]){flag_calls}{builder_calls}"#);
    write_embed_build(&package, &builder_calls)?;
    Ok(package)
}

/// Creates a package that compiles both sources into a library and prints the launch status code.
fn create_library_package(name: &str, builder_calls: &str) -> Result<Package> {
    let package = create_source_package(name)?;
    let flag_calls = format_flag_calls(&NAME_FLAGS);
    package.write_build_script(&format!(
        r#"Build::new().files(["a.cu", "b.cu"]){flag_calls}{builder_calls}.compile("kernels");"#
    ))?;
    package
        .write_main(r#"unsafe extern "C" { safe fn launch() -> i32; } print!("{}", launch());"#)?;
    Ok(package)
}

fn create_nvcc_command(package: &Package) -> Result<Command> {
    let mut nvcc = Command::new(find_nvcc()?);
    nvcc.current_dir(&package.root);
    Ok(nvcc)
}

/// The output of a reference device link.
#[derive(Clone, Copy, PartialEq)]
enum LinkOutput {
    Fatbin,
    Object,
    LtoObject,
}

/// Compiles and device-links `a.cu` and `b.cu` with nvcc directly. Returns the output's path.
fn link_with_nvcc(package: &Package, archs: &[&str], output: LinkOutput) -> Result<PathBuf> {
    let (mode_flag, extension) = match output {
        LinkOutput::Fatbin => ("-fatbin", "fatbin"),
        LinkOutput::Object | LinkOutput::LtoObject => ("-c", "o"),
    };
    let gencode_flags = vendor::get_gencode_flags(archs);

    let mut compile_command = create_nvcc_command(package)?;
    compile_command.args(NAME_FLAGS);
    for flag in &gencode_flags {
        if output == LinkOutput::LtoObject {
            compile_command.arg(flag.replace("code=sm", "code=lto"));
        } else {
            compile_command.arg(flag);
        }
    }
    tools::run_command(compile_command.args(["-rdc=true", mode_flag, "a.cu", "b.cu"]))?;

    let output_name = format!("linked.{extension}");
    let mut link_command = create_nvcc_command(package)?;
    link_command.args(gencode_flags).arg("-dlink");
    link_command.arg(format!("a.{extension}")).arg(format!("b.{extension}"));
    link_command.arg("-o").arg(&output_name);
    if output == LinkOutput::Fatbin {
        link_command.arg("-fatbin");
    }
    if output == LinkOutput::LtoObject {
        link_command.arg("-dlto");
    }
    run_device_link(package, &mut link_command)?;
    Ok(package.root.join(output_name))
}

/// Executes the steps that `nvcc --dryrun` prints for a device link, with corrected library paths.
/// The nvcc in NVIDIA's wheels does not find its own libraries.
fn run_device_link(package: &Package, nvcc: &mut Command) -> Result<()> {
    let library_directory = find_nvcc()?.with_file_name("../lib");
    nvcc.args(["--dryrun", "--keep", "-L"]).arg(&library_directory);
    let mut dry_run = String::from_utf8(tools::capture_output(nvcc)?.stderr)?;
    let libnvvm = library_directory.join("libnvvm.so.4");
    if libnvvm.exists() {
        fs::create_dir_all(package.root.join("nvvm/lib64"))?;
        symlink(libnvvm, package.root.join("nvvm/lib64/libnvvm.so"))?;
        dry_run = dry_run.replace(" --host-ccbin", " -nvvmpath=nvvm --host-ccbin");
    }

    let step_prefixes = ["PATH=", "nvlink ", "fatbinary ", "gcc "];
    let steps: Vec<_> = dry_run
        .lines()
        .filter_map(|line| line.strip_prefix("#$ "))
        .filter(|step| step_prefixes.iter().any(|prefix| step.starts_with(prefix)))
        .collect();
    let mut shell = Command::new("sh");
    tools::run_command(shell.current_dir(&package.root).arg("-ec").arg(steps.join("\n")))
}

/// Disassembles only the linked image in `elf_path`, which can also contain each source's
/// relocatable image.
fn disassemble_linked_image(elf_path: &Path) -> Result<Vec<KernelSass>> {
    let fatbin = elf_path.with_extension("fatbin");
    fs::write(&fatbin, vendor::read_section(elf_path, ".nv_fatbin")?)?;
    vendor::disassemble_sass(&[fatbin])
}

/// Compiles the callee with `factor` for `arch` into the archive `{arch}/libcallee.a`.
fn build_callee_archive(package: &Package, arch: &str, factor: u32) -> Result<()> {
    package.write_file("b.cu", format_callee_source(factor))?;
    let mut compiler;
    if arch.starts_with("gfx") {
        compiler = Command::new(tools::CLANG);
        compiler.args(["-x", "hip", "-include", "hip/hip_runtime.h", "-nogpulib", "-O3"]);
        compiler.args(vendor::get_rocm_flags());
        compiler.args(["-fgpu-rdc", "--cuda-device-only", "--no-gpu-bundle-output"]);
        compiler.arg(format!("--offload-arch={arch}"));
    } else {
        compiler = Command::new(find_nvcc()?);
        compiler.arg("-rdc=true").arg(format!("-arch={arch}"));
    }
    tools::run_command(compiler.current_dir(&package.root).args(["-c", "b.cu", "-o", "b.o"]))?;
    let archive = package.write_file(&format!("{arch}/libcallee.a"), "!<arch>\n")?;
    tools::run_command(Command::new("ar").arg("qS").arg(archive).arg(package.root.join("b.o")))
}

#[test]
fn modules_share_one_image_with_vendor_machine_code() -> Result<()> {
    let package = create_modules_package("rdc-embed", r#".rdc(true).arch("sm_80 sm_86 gfx90a")"#)?;
    package.write_main(&format!(
        r#"{LIST_KERNELS}
        let [a, b] = [kernels::a::MODULE, kernels::b::MODULE];
        assert!(std::ptr::eq(a.cuda_image().unwrap(), b.cuda_image().unwrap()));
        assert!(std::ptr::eq(a.hip_image().unwrap(), b.hip_image().unwrap()));
        for kernel in a.kernels() {{ println!("{{}}", kernel.declaration()); }}
        println!("{{}}", b.variables()[0].declaration());"#
    ))?;
    let build = package.prepare_cargo("run").expect_success()?;
    assert_eq!(
        build.stdout,
        "a::caller sm_80 sm_86 gfx90a\n\
         a::local sm_80 sm_86 gfx90a\n\
         b::other sm_80 sm_86 gfx90a\n\
         __global__ void caller(float *x, int n)\n\
         __global__ void local(float *x)\n\
         int call_count\n"
    );
    assert_eq!(count_tool_runs("cicc", &build)?, 2);

    let reference_fatbin = link_with_nvcc(&package, &["sm_80", "sm_86"], LinkOutput::Fatbin)?;
    assert_eq!(
        vendor::disassemble_sass(&[&build.executable])?,
        vendor::disassemble_sass(&[reference_fatbin])?
    );

    let mut clang = tools::create_command(tools::CLANG)?;
    clang.current_dir(&package.root).args(vendor::get_rocm_flags()).args(NAME_FLAGS);
    clang.args(["-O3", "-fgpu-rdc", "--cuda-device-only", "--offload-arch=gfx90a"]);
    clang.args(["-include", "hip/hip_runtime.h", "-x", "hip", "a.cu", "b.cu"]);
    tools::run_command(clang.args(["-o", "linked.hipfb"]))?;
    let code_object = vendor::extract_code_object(&build.executable, "gfx90a")?;
    let reference_bundle = package.root.join("linked.hipfb");
    let reference_object = vendor::unbundle_code_object(&reference_bundle, "gfx90a")?;
    assert_eq!(
        vendor::disassemble_amd_code_object(&code_object)?,
        vendor::disassemble_amd_code_object(&reference_object)?
    );

    // Editing the callee relinks each arch without recompiling the caller.
    package.write_file("b.cu", format_callee_source(3))?;
    let rebuild = package.prepare_cargo("build").expect_success()?;
    for job in rebuild.read_jobs()? {
        assert!(job["source"] != "a.cu" || job["tool"] == "describe", "unexpected job {job}");
    }
    assert_eq!(count_tool_runs("nvlink", &rebuild)? + count_tool_runs("lld", &rebuild)?, 3);
    Ok(())
}

#[test]
fn library_machine_code_matches_nvcc_with_and_without_lto() -> Result<()> {
    let check_library = |use_lto: bool| -> Result<Vec<KernelSass>> {
        let builder_calls =
            format!(r#".rdc(true).arch("sm_80 sm_90").cuda(|cuda| cuda.lto({use_lto}))"#);
        let package = create_library_package(&format!("rdc-library-{use_lto}"), &builder_calls)?;
        let build = package.prepare_cargo("run").expect_success()?;
        assert!(is_expected_cuda_status(&build.stdout), "unexpected status {}", build.stdout);

        let output = if use_lto { LinkOutput::LtoObject } else { LinkOutput::Object };
        let reference_object = link_with_nvcc(&package, &["sm_80", "sm_90"], output)?;
        let sass = disassemble_linked_image(&build.executable)?;
        assert_eq!(sass, disassemble_linked_image(&reference_object)?, "lto: {use_lto}");
        Ok(sass)
    };
    let default_sass = check_library(false)?;
    let lto_sass = check_library(true)?;
    assert_ne!(lto_sass, default_sass);
    Ok(())
}

#[test]
fn linked_modules_are_typed_with_lto_and_with_clang() -> Result<()> {
    let clang_call = vendor::format_clang_cuda_call();
    for (name, cuda_call) in [("lto", ".cuda(|cuda| cuda.lto(true))"), ("clang", &clang_call)] {
        let builder_calls = format!(r#".rdc(true).arch("sm_80"){cuda_call}"#);
        let package = create_modules_package(&format!("rdc-embed-{name}"), &builder_calls)?;
        let build = package.prepare_cargo("run").expect_success()?;
        assert_eq!(build.stdout, "a::caller sm_80\na::local sm_80\nb::other sm_80\n", "{name}");
        assert_eq!(candle::count_typed_kernels(&build)?, 3, "{name}");
    }
    Ok(())
}

#[test]
fn two_libraries_link_into_one_position_independent_executable() -> Result<()> {
    struct ImageFormat {
        section_name: &'static str,
        magic: &'static [u8],
    }
    let fatbin = ImageFormat { section_name: ".nv_fatbin", magic: b"\x50\xED\x55\xBA" };
    let bundle = ImageFormat { section_name: ".hip_fatbin", magic: b"__CLANG_OFFLOAD_BUNDLE__" };

    let check_compiler = |name: &str, builder_calls: &str, format: &ImageFormat| -> Result<()> {
        let package = create_source_package(&format!("rdc-two-{name}"))?;
        package.write_build_script(&format!(
            r#"for name in ["kernels", "second"] {{
                let mut build = Build::new();
                for symbol in ["CALLER", "OTHER", "LAUNCH", "scale_value", "call_count"] {{
                    build.define(symbol, &*format!("{{symbol}}_{{name}}"));
                }}
                build.files(["a.cu", "b.cu"]).rdc(true){builder_calls}.compile(name);
            }}"#
        ))?;
        package.write_main(
            r#"unsafe extern "C" { safe fn LAUNCH_kernels() -> i32; safe fn LAUNCH_second() -> i32; }
            assert!(!kernels::a::MODULE.archs().is_empty());
            assert_eq!(LAUNCH_kernels(), LAUNCH_second());"#,
        )?;
        let executable = package.prepare_cargo("run").expect_success()?.executable;
        let elf_header = tools::capture_stdout(Command::new("readelf").arg("-h").arg(&executable))?;
        assert_contains(&elf_header, "Position-Independent");
        let section = vendor::read_section(&executable, format.section_name)?;
        let image_count =
            section.windows(format.magic.len()).filter(|bytes| *bytes == format.magic).count();
        assert_eq!(image_count, 2, "{name}");
        Ok(())
    };
    let clang_call = vendor::format_clang_cuda_call();
    check_compiler("cuda", r#".arch("sm_80")"#, &fatbin)?;
    check_compiler("clang", &format!(r#".arch("sm_80"){clang_call}"#), &fatbin)?;
    check_compiler("hip", r#".arch("gfx90a")"#, &bundle)
}

#[test]
fn device_link_uses_and_tracks_user_libraries() -> Result<()> {
    let short_flags = format_flag_calls(&["-Lsrc", "-lcallee"]);
    let long_flags =
        format_flag_calls(&["-Xnvlink=--library-path=src", "-Xnvlink=--library,callee"]);
    let clang_calls = format!("{short_flags}{}", vendor::format_clang_cuda_call());
    for (name, link_calls) in [("nvcc", short_flags), ("long", long_flags), ("clang", clang_calls)]
    {
        let package = create_source_package(&format!("rdc-archive-{name}"))?;
        let builder_calls =
            format!(r#".file("a.cu").arch("sm_80").rdc(true).flag("-DCALLER=caller"){link_calls}"#);
        write_embed_build(&package, &builder_calls)?;
        let build_with_factor = |factor| {
            package.write_file("b.cu", format_callee_source(factor))?;
            let mut nvcc = create_nvcc_command(&package)?;
            nvcc.args(["-rdc=true", "-arch=sm_80", "-lib", "b.cu", "-o", "src/libcallee.a"]);
            tools::run_command(&mut nvcc)?;
            let build = package.prepare_cargo("build").expect_success()?;
            vendor::disassemble_sass(&[build.executable])
        };
        assert_ne!(build_with_factor(3)?, build_with_factor(5)?, "{name}");
    }
    Ok(())
}

#[test]
fn device_link_tracks_per_arch_libraries() -> Result<()> {
    let package = create_source_package("rdc-archives")?;
    let root = package.root.display();
    package.write_file("options", format!("-L{root}/sm_90 -lcallee"))?;
    let builder_calls = format!(
        r#".file("a.cu").arch("sm_80 sm_90 gfx90a").rdc(true).flag("-DCALLER=caller")
        .for_arch("sm_80", |o| o.flag("-Lsm_80").flag("-lcallee"))
        .for_arch("sm_90", |o| o.flag("-Xnvlink=--options-file={root}/options"))
        .for_arch("gfx90a", |o| {{
            o.flag("-Xoffload-linker").flag("-Lgfx90a").flag("-Xoffload-linker").flag("-lcallee")
        }})"#
    );
    write_embed_build(&package, &builder_calls)?;
    let build_artifacts = || {
        let build = package.prepare_cargo("check").expect_success()?;
        read_artifacts(&build.get_kernels_directory())
    };

    let archs = ["sm_80", "sm_90", "gfx90a"];
    for arch in archs {
        build_callee_archive(&package, arch, 3)?;
    }
    let mut previous_artifacts = build_artifacts()?;
    for arch in archs {
        build_callee_archive(&package, arch, 5)?;
        let artifacts = build_artifacts()?;
        assert!(artifacts != previous_artifacts, "the new archive for {arch} was not linked");
        previous_artifacts = artifacts;
    }
    Ok(())
}

#[test]
fn dynamic_parallelism_requires_rdc() -> Result<()> {
    let source = r#"
        static __global__ void fill(int* out) { *out = 1; }
        __global__ void parent(int* out) { fill<<<1, 1>>>(out); }
        extern "C" int launch() { parent<<<1, 1>>>(nullptr); return cudaGetLastError(); }"#;
    let package = create_launcher_package("rdc-nested", r#".arch("sm_80")"#)?;
    package.write_file("k.cu", source)?;
    assert_contains(&package.prepare_cargo("build").expect_failure()?, "turn on `rdc(true)`");

    let package = create_launcher_package("rdc-nested", r#".arch("sm_80").flag("-rdc=true")"#)?;
    package.write_file("k.cu", source)?;
    let build = package.prepare_cargo("run").expect_success()?;
    assert!(is_expected_cuda_status(&build.stdout), "unexpected status {}", build.stdout);
    let functions = disassemble_linked_image(&build.executable)?;
    let has_device_runtime =
        functions.iter().any(|function| function.symbol.contains("cudaCDP2LaunchDevice"));
    assert!(has_device_runtime, "{functions:?}");
    Ok(())
}

#[test]
fn invalid_device_link_configuration_is_rejected() -> Result<()> {
    let rdc_hint = "help: to use device code across sources";
    for (builder_calls, expected) in [
        (r#".arch("sm_80")"#, rdc_hint),
        (r#".arch("gfx90a")"#, rdc_hint),
        (
            r#".arch("sm_80").cuda(|cuda| cuda.lto(true))"#,
            "`lto` requires a device link; call `rdc(true)`",
        ),
        (
            r#".rdc(true).arch("sm_80 sm_90").file_with("b.cu", |file| file.arch("sm_80"))"#,
            "b.cu is built for sm_80, but is linked with sources for sm_90",
        ),
        (
            r#".rdc(true).arch("sm_80 sm_90").file_with("b.cu", |file| file.min_arch("sm_90"))"#,
            "the build `kernels` failed for sm_80",
        ),
        (
            r#".rdc(true).arch("gfx90a").hip(|hip| hip.compiler("hipcc"))"#,
            "set HIPCXX to clang 19 or later",
        ),
    ] {
        let package = create_library_package("rdc-rejected", builder_calls)?;
        assert_contains(&package.prepare_cargo("check").expect_failure()?, expected);
    }
    Ok(())
}
