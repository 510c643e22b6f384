//! Checks gpu-build against one HIP toolchain. The tests run these checks with the current one.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::sccache::Server;
use crate::scratch::{BuildResult, CargoCommand, Package};
use crate::setup::HipToolchain;
use crate::{candle, tools, vendor};

/// The flags that select clang's offload driver.
pub const OLD_DRIVER: &str = "--no-offload-new-driver";
/// See [`OLD_DRIVER`].
pub const NEW_DRIVER: &str = "--offload-new-driver";

const EXAMPLE_MODULES: [&str; 3] = ["saxpy", "reduce", "matmul"];

/// One arch of each wavefront size.
const ARCHS: [&str; 2] = ["gfx942", "gfx1100"];

/// `KERNEL` calls `callee`, whose definition depends on the build.
const CALLER_SOURCE: &str = r#"
#include <hip/hip_runtime.h>
#ifdef DEFINES_CALLEE
#include "callee.hip"
#endif
__device__ float callee(const float* values, int count);
extern "C" __global__ void KERNEL(float* values, int count) {
    __shared__ float sums[64];
    sums[threadIdx.x] = callee(values + threadIdx.x, count);
    __syncthreads();
    values[threadIdx.x] = sums[63 - threadIdx.x];
}
extern "C" void LAUNCHER() { KERNEL<<<1, 64>>>(nullptr, 0); }
"#;

const CALLEE_SOURCE: &str = r#"
#include <hip/hip_runtime.h>
__device__ float callee(const float* values, int count) {
    float sum = 0;
    for (int index = 0; index < count; index++) sum += sinf(values[index]);
    return sum;
}
"#;

/// Replaces the runtime's registration, and prints each kernel with the magic of its bundle.
const REGISTRATION_MAIN: &str = r#"
use std::ffi::{CStr, c_char};
unsafe extern "C" { fn launch_whole(); fn launch_linked(); }
#[unsafe(no_mangle)]
unsafe extern "C" fn __hipRegisterFatBinary(wrapper: &[*const u8; 3]) -> *const u8 { wrapper[1] }
#[unsafe(no_mangle)]
unsafe extern "C" fn __hipRegisterFunction(bundle: &[u8; 24], _: usize, name: *const c_char) {
    println!("{:?} {}", unsafe { CStr::from_ptr(name) }, bundle.escape_ascii());
}
#[unsafe(no_mangle)]
extern "C" fn __hipUnregisterFatBinary() {}
fn main() { std::hint::black_box([launch_whole, launch_linked]); }
"#;

/// Installs `toolchain` and runs every check with it.
pub(super) fn verify_toolchain(toolchain: &HipToolchain) -> Result<()> {
    toolchain.ensure_installed()?;
    let version = tools::capture_stdout(toolchain.create_command().arg("--version"))?;
    println!("{}", version.lines().next().unwrap_or_default());
    let version_file = fs::read_to_string(toolchain.get_rocm_root().join("share/hip/version"))?;
    let numbers = version_file.lines().filter_map(|line| line.strip_prefix("HIP_VERSION_"));
    println!("HIP {}", Vec::from_iter(numbers).join(" "));

    check_example_kernels(toolchain, &ARCHS)?;
    println!("embed, precompiled headers and types: ok");
    for driver_flag in [OLD_DRIVER, NEW_DRIVER] {
        let result = check_libraries(toolchain, driver_flag);
        if driver_flag == NEW_DRIVER && toolchain.clang_version == 19 {
            let error = format!("{:#}", result.err().context("expected `rdc` to be rejected")?);
            ensure!(error.contains("offload driver requires clang 20"), error);
            println!("rdc with {driver_flag}: rejected");
            continue;
        }
        result?;
        println!("compile, rdc and device libraries with {driver_flag}: ok");
    }
    check_header_tracking(toolchain)?;
    println!("header tracking and sccache: ok");
    Ok(())
}

/// Embeds the example's kernels, and compares their machine code with clang's.
pub fn check_example_kernels(toolchain: &HipToolchain, archs: &[&str]) -> Result<()> {
    let package = create_package(toolchain, "example")?;
    let directory = crate::get_workspace_root().join("example-crate/kernels");
    let include_directory = directory.join("include");
    let sources = EXAMPLE_MODULES.map(|module| directory.join(format!("{module}.cu")));
    package.write_build_script(&format!(
        r#"Build::new().files({sources:?}).include({include_directory:?}).std("c++17")
            .archs({archs:?}).embed("kernels");"#
    ))?;
    package.write_main("")?;
    let build = prepare_cargo(&package, "build", toolchain).expect_success()?;
    ensure!(!build.stderr.contains("warning"), "unexpected warning:\n{}", build.stderr);
    let kernel_count = candle::count_typed_kernels(&build)?;
    ensure!(kernel_count >= sources.len(), "expected a kernel per source, found {kernel_count}");
    let jobs = build.read_jobs()?;
    let pch_count = jobs.iter().filter(|job| job["outputs"].to_string().contains(".pch")).count();
    ensure!(pch_count == archs.len(), "expected 1 precompiled header per arch, found {pch_count}");

    for (module, source) in EXAMPLE_MODULES.iter().zip(&sources) {
        let reference = package.root.join(format!("{module}.hipfb"));
        let mut clang = create_reference_command(&package, toolchain, archs);
        clang.args(["--cuda-device-only", "-c", "-std=c++17", "-include", "hip/hip_runtime.h"]);
        clang.arg("-I").arg(&include_directory).args(["-x", "hip"]).arg(source);
        tools::run_command(clang.arg("-o").arg(&reference))?;
        vendor::ensure_same_amd_code(&get_bundle_path(&build, module), &reference, archs)?;
    }
    Ok(())
}

/// Builds a library with and without `rdc`, and `rdc` modules that use another library's device
/// code. Compares the machine code with clang's, and checks that the program registers its kernels.
pub fn check_libraries(toolchain: &HipToolchain, driver_flag: &str) -> Result<()> {
    let package = create_package(toolchain, driver_flag.trim_start_matches('-'))?;
    let run_clang = |args: &[&str]| {
        let mut clang = create_reference_command(&package, toolchain, &ARCHS);
        tools::run_command(clang.args([driver_flag, "-fPIC"]).args(args))
    };
    let write_caller = |name: &str| {
        let source = CALLER_SOURCE.replace("LAUNCHER", &format!("launch_{name}"));
        package.write_file(&format!("{name}.hip"), source.replace("KERNEL", name))
    };
    for name in ["whole", "linked", "module"] {
        write_caller(name)?;
    }
    package.write_file("callee.hip", CALLEE_SOURCE)?;
    run_clang(&["-fgpu-rdc", "-c", "callee.hip"])?;
    let mut archiver = tools::create_command("ar")?;
    tools::run_command(archiver.current_dir(&package.root).args([
        "rc",
        "libcallee.a",
        "callee.o",
    ]))?;

    package.write_build_script(&format!(
        r#"let mut build = Build::new();
        build.archs({ARCHS:?}).flag({driver_flag:?});
        build.clone().file("whole.hip").flag("-DDEFINES_CALLEE").compile("whole");
        build.rdc(true);
        build.clone().files(["linked.hip", "callee.hip"]).compile("linked");
        build.file("module.hip").flag("-L.").flag("-lcallee").embed("kernels");"#
    ))?;
    package.write_file("src/main.rs", REGISTRATION_MAIN)?;
    let build = prepare_cargo(&package, "build", toolchain).expect_success()?;
    ensure!(!build.stderr.contains("warning"), "unexpected warning:\n{}", build.stderr);
    ensure_kernels_are_registered(&build, toolchain)?;

    let library_directory = build.out_dir.join("gpu-build");
    let cases: [(PathBuf, &[&str]); 3] = [
        (library_directory.join("whole/libwhole.a"), &["-DDEFINES_CALLEE", "whole.hip"]),
        (library_directory.join("linked/liblinked.a"), &["-fgpu-rdc", "linked.hip", "callee.hip"]),
        (
            find_archive(&build.get_kernels_directory())?,
            &["-fgpu-rdc", "module.hip", "-L.", "-lcallee"],
        ),
    ];
    for (library, reference_args) in cases {
        run_clang(&[reference_args, &["-shared", "-no-hip-rt", "-o", "reference.so"]].concat())?;
        ensure_same_code(&library, &package.root.join("reference.so"), &ARCHS)?;
    }
    Ok(())
}

/// Checks that an edit of a header changes the image: first with a precompiled header, and then
/// with sccache, where the list of headers must also be complete after a hit.
pub fn check_header_tracking(toolchain: &HipToolchain) -> Result<()> {
    let package = create_package(toolchain, "headers")?;
    let server = Server::new(&format!("clang-{}-sccache", toolchain.clang_version), None)?;
    package.write_file(
        "k.cu",
        "#include \"value.h\"\n__global__ void k(int* out) { *out = VALUE; }",
    )?;
    package.write_build_script(r#"Build::new().file("k.cu").arch("gfx942").embed("kernels");"#)?;
    package.write_main("")?;
    let build_with_value = |value: u32, launcher: &Path| {
        package.write_file("value.h", format!("#define VALUE {value}\n"))?;
        let mut cargo = prepare_cargo(&package, "check", toolchain);
        cargo.command.envs(server.env_vars.iter().cloned());
        let build = cargo.env("GPU_BUILD_LAUNCHER", launcher).expect_success()?;
        let code_object = vendor::unbundle_code_object(&get_bundle_path(&build, "k"), "gfx942")?;
        let code = vendor::read_section(&code_object, ".text")?;
        let has_literal = code.chunks(4).any(|word| word == value.to_le_bytes());
        ensure!(has_literal, "stale image: expected the literal {value} in the machine code");
        Ok(())
    };
    build_with_value(1001, Path::new(""))?;
    build_with_value(1002, Path::new(""))?;
    build_with_value(1003, &server.executable)?;
    package.clear_cache()?;
    build_with_value(1003, &server.executable)?;
    build_with_value(1004, &server.executable)?;

    let counts = [server.read_counter("cache_hits")?, server.read_counter("cache_misses")?];
    ensure!(counts == [1, 2], "expected 1 hit and 2 misses in sccache, found {counts:?}");
    Ok(())
}

/// Creates a cargo command that builds `package` with `toolchain`.
pub fn prepare_cargo(package: &Package, args: &str, toolchain: &HipToolchain) -> CargoCommand {
    let mut cargo = package.prepare_cargo(args);
    cargo.command.envs(toolchain.get_env_vars());
    cargo
}

/// Returns the image of `module` in the build named `kernels`.
pub fn get_bundle_path(build: &BuildResult, module: &str) -> PathBuf {
    build.get_kernels_directory().join(format!("{module}-hip-amdgcn-amd-amdhsa.hipfb"))
}

/// Returns clang with the optimization level that gpu-build gives to device code.
pub(super) fn create_reference_command(
    package: &Package,
    toolchain: &HipToolchain,
    archs: &[&str],
) -> Command {
    let mut clang = toolchain.create_command();
    clang.current_dir(&package.root).arg("-O3");
    clang.args(archs.iter().map(|arch| format!("--offload-arch={arch}")));
    clang
}

/// Compares the bundles in two archives or ELF files. Returns the size of their machine code.
pub(super) fn ensure_same_code(library: &Path, reference: &Path, archs: &[&str]) -> Result<usize> {
    let bundle = reference.with_file_name("actual.hipfb");
    let reference_bundle = reference.with_file_name("expected.hipfb");
    vendor::extract_bundle(library, &bundle)?;
    vendor::extract_bundle(reference, &reference_bundle)?;
    let result = vendor::ensure_same_amd_code(&bundle, &reference_bundle, archs);
    result.map_err(|error| error.context(format!("cannot verify {}", library.display())))
}

fn create_package(toolchain: &HipToolchain, check_name: &str) -> Result<Package> {
    Package::new(&format!("clang-{}-{check_name}", toolchain.clang_version))
}

fn find_archive(directory: &Path) -> Result<PathBuf> {
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "a") {
            return Ok(path);
        }
    }
    anyhow::bail!("{} contains no archive", directory.display())
}

fn ensure_kernels_are_registered(build: &BuildResult, toolchain: &HipToolchain) -> Result<()> {
    let mut program = Command::new(&build.executable);
    program.env("LD_LIBRARY_PATH", toolchain.get_rocm_root().join("lib"));
    let output = tools::capture_stdout(&mut program)?;
    let mut actual: Vec<_> = output.lines().collect();
    actual.sort_unstable();
    let expected = ["linked", "whole"].map(|name| format!("{name:?} __CLANG_OFFLOAD_BUNDLE__"));
    ensure!(actual == expected, "expected the registrations {expected:?}, found {actual:?}");
    Ok(())
}
