//! Cross-compilation. AArch64 executables run under qemu; Windows outputs are only linked.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use xtask::scratch::CargoCommand;
use xtask::setup::{ARM_CUDA, CUDA, MSRV_TOOLCHAIN};
use xtask::{tools, vendor};

use crate::support::*;

const AARCH64_TARGET: &str = "aarch64-unknown-linux-gnu";

/// Of the supported targets, only AArch64 Linux has an unsigned `char`.
const AARCH64_ABI_CHECK: &str = "static_assert(char(-1) > 0, \"expected the AArch64 ABI\");\n";

pub(crate) fn run_with_qemu(executable: &Path) -> Result<String> {
    let mut qemu = tools::create_command("qemu-aarch64")?;
    tools::capture_stdout(qemu.args(["-L", "/usr/aarch64-linux-gnu"]).arg(executable))
}

pub(crate) fn prepare_aarch64_build(package: &Package) -> CargoCommand {
    package
        .prepare_msrv_cargo(&format!("build --target {AARCH64_TARGET}"))
        .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc")
        .env("NVCC", CUDA.get_toolkit_directory().join("bin/nvcc"))
}

/// Returns the path of the static library of the build named `kernels`.
fn find_static_library(build: &BuildResult) -> Result<PathBuf> {
    let manifest = build.read_manifest()?;
    let name = manifest["libraries"][0]["name"].as_str().unwrap();
    let directory = build.get_kernels_directory();
    let candidates =
        [directory.join(format!("lib{name}.a")), directory.join(format!("{name}.lib"))];
    Ok(candidates.into_iter().find(|path| path.exists()).unwrap())
}

/// Returns the symbol of the first module's image for `kind`, which is `cuda` or `hip`.
fn read_image_symbol(build: &BuildResult, kind: &str) -> Result<String> {
    let manifest = build.read_manifest()?;
    Ok(manifest["modules"][0]["images"][kind]["symbol"].as_str().unwrap().to_owned())
}

/// Writes a build script that sets cargo's variables for an MSVC target and then runs `statement`.
///
/// `cargo --target` is not usable, since rustc cannot link for MSVC on this host.
pub(crate) fn write_msvc_build_script(
    package: &Package,
    target_arch: &str,
    target_features: &str,
    statement: &str,
) -> Result<()> {
    let triple = format!("{target_arch}-pc-windows-msvc");
    let env_vars = [
        ("TARGET", triple.as_str()),
        ("CARGO_CFG_TARGET_ARCH", target_arch),
        ("CARGO_CFG_TARGET_VENDOR", "pc"),
        ("CARGO_CFG_TARGET_OS", "windows"),
        ("CARGO_CFG_TARGET_ENV", "msvc"),
        ("CARGO_CFG_TARGET_FEATURE", target_features),
        ("AR", "llvm-lib-19"),
        ("CC", "clang-cl-19"),
    ];
    package.write_build_script(&format!(
        "for (name, value) in {env_vars:?} {{ unsafe {{ std::env::set_var(name, value) }} }}
        {statement}"
    ))
}

/// Returns the tokens that follow the heading of `section_name` in the output of `llvm-objdump -s`.
/// Each line has an address, four groups of hexadecimal bytes, and the same bytes as text.
fn tokenize_section_dump<'a>(dump: &'a str, section_name: &str) -> Vec<&'a str> {
    let (_, contents) = dump.split_once(&format!("Contents of section {section_name}:")).unwrap();
    contents.split_whitespace().collect()
}

#[test]
fn aarch64_modules_link_and_run_under_qemu() -> Result<()> {
    let source = format!("{AARCH64_ABI_CHECK}{}", format_kernel_source("k"));
    let package = create_embed_package("cross-modules", &source, BOTH_VENDORS)?;
    for (name, value) in [("NVCC_CCBIN", "g++"), ("NVCC_APPEND_FLAGS", "-ccbin g++")] {
        let stderr = prepare_aarch64_build(&package).env(name, value).expect_failure()?;
        assert_contains(&stderr, &format!("-linux-gnu, not for {AARCH64_TARGET}"));
    }
    let build = prepare_aarch64_build(&package).expect_success()?;
    assert_eq!(run_with_qemu(&build.executable)?, "k::k sm_80 compute_80 gfx90a\n");

    // rustc used GNU ld above. This links the same library with lld.
    let cuda_symbol = read_image_symbol(&build, "cuda")?;
    let hip_symbol = read_image_symbol(&build, "hip")?;
    let main_source = format!(
        r#"#include <stdio.h>
        extern struct {{ unsigned magic, version; const char* image; }} {cuda_symbol}, {hip_symbol};
        int main(void) {{
            printf("%x %x ", {cuda_symbol}.magic, *(unsigned*){cuda_symbol}.image);
            printf("%x %.24s", {hip_symbol}.magic, {hip_symbol}.image);
        }}"#
    );
    let main_path = package.write_file("main.c", main_source)?;
    let executable = package.root.join("main");
    let mut clang = tools::create_command("clang-19")?;
    clang.args(["--target=aarch64-linux-gnu", "-fuse-ld=lld"]).arg("-o").arg(&executable);
    clang.arg(main_path).arg(find_static_library(&build)?);
    tools::run_command(&mut clang)?;
    assert_eq!(run_with_qemu(&executable)?, "466243b1 ba55ed50 48495046 __CLANG_OFFLOAD_BUNDLE__");
    assert_eq!(vendor::disassemble_sass(&[executable])?.len(), 1);
    Ok(())
}

#[test]
fn aarch64_library_uses_target_compiler_and_runtime() -> Result<()> {
    let package = create_launcher_package("cross-library", r#".arch("sm_80")"#)?;
    package
        .write_file("k.cu", format!("{AARCH64_ABI_CHECK}{}", format_launcher_source("launch")))?;
    let stderr = prepare_aarch64_build(&package).expect_failure()?;
    assert_contains(&stderr, &format!("has no library \"cudart_static\" for {AARCH64_TARGET}"));

    let build = prepare_aarch64_build(&package)
        .env("CUDAToolkit_ROOT", ARM_CUDA.get_toolkit_directory())
        .expect_success()?;
    // 35 is `cudaErrorInsufficientDriver`.
    assert_eq!(run_with_qemu(&build.executable)?, "35");
    Ok(())
}

#[test]
fn windows_modules_link_with_lld() -> Result<()> {
    let source = "static_assert(sizeof(long) == 4, \"\");\n__attribute__((global)) void k() {}";
    // Debian's HIP headers and device libraries support only Linux.
    let statement = r#"Build::new().file("k.hip").arch("gfx90a")
        .flag("-nogpuinc").flag("-nogpulib").embed("kernels");"#;
    for (target_arch, machine_flag) in [("x86_64", "-machine:x64"), ("aarch64", "-machine:arm64")] {
        let package = Package::new(&format!("windows-{target_arch}"))?;
        package.write_file("k.hip", source)?;
        package.write_file("src/main.rs", "fn main() {}")?;
        write_msvc_build_script(&package, target_arch, "", statement)?;
        let build = package.prepare_cargo("check").expect_success()?;

        let mut linker = tools::create_command("lld-link-19")?;
        linker.current_dir(&package.root).args(["-dll", "-noentry", "-out:k.dll", machine_flag]);
        linker.arg(format!("-export:{},DATA", read_image_symbol(&build, "hip")?));
        tools::run_command(linker.arg(find_static_library(&build)?))?;

        let mut objdump = tools::create_command("llvm-objdump-19")?;
        objdump.args(["-s", "-h"]).arg(package.root.join("k.dll"));
        let dump = tools::capture_stdout(&mut objdump)?;
        // Section names in a PE file are truncated to 8 characters.
        let wrapper_tokens = tokenize_section_dump(&dump, ".hipFatB");
        let image_tokens = tokenize_section_dump(&dump, ".hip_fat");
        assert_eq!(wrapper_tokens[1], "46504948", "wrapper magic for {target_arch}");
        let image_pointer = u64::from_str_radix(&wrapper_tokens[3..5].concat(), 16)?.swap_bytes();
        assert_eq!(format!("{image_pointer:x}"), image_tokens[0], "address for {target_arch}");
        assert_contains(&image_tokens[..6].join(" "), "__CLANG_OFFLOAD_");
    }
    Ok(())
}

#[test]
fn windows_c_object_matches_crt_and_tracks_headers() -> Result<()> {
    // `emit` adds nothing to the executable, which cargo builds for the host.
    let emit_object =
        r#"Build::new().file("a.c").std("c11").emit("kernels", gpu_build::Stop::Object);"#;
    let emit_assembly = emit_object.replace("Object", "Assembly");
    for (target_features, crt_name) in [("sse2", "msvcrt"), ("crt-static,sse2", "libcmt")] {
        let package = Package::new("windows-c")?;
        package.write_file("a.c", "#include \"a.h\"\nint get_value(void) { return VALUE; }")?;
        package.write_file("a.h", "#define VALUE 1")?;
        package.write_file("src/main.rs", "fn main() {}")?;
        write_msvc_build_script(&package, "x86_64", target_features, emit_object)?;
        let build = package.prepare_cargo("check").expect_success()?;
        let jobs = build.read_jobs()?;
        let object_name = Path::new(jobs[0]["outputs"][0].as_str().unwrap()).file_name().unwrap();
        let object = fs::read(build.get_kernels_directory().join(object_name))?;
        assert_contains(&String::from_utf8_lossy(&object), &format!("/DEFAULTLIB:{crt_name}.lib"));

        package.write_file("a.h", "#error edited")?;
        assert_contains(&package.prepare_cargo("check").expect_failure()?, "error: edited");

        write_msvc_build_script(&package, "x86_64", target_features, &emit_assembly)?;
        let stderr = package.prepare_cargo("check").expect_failure()?;
        assert_contains(&stderr, "supports only `Stop::Object`");
    }
    Ok(())
}

#[test]
fn nvcc_jobs_for_windows_have_msvc_flags() -> Result<()> {
    let package = Package::new("windows-nvcc")?;
    // nvcc for Linux does not support MSVC, so this wrapper removes the flags that select it.
    let shell_code = format!(
        r#"for arg; do
            shift
            case $arg in -ccbin=*|--use-local-env) ;; *) set -- "$@" "$arg";; esac
        done
        exec {} "$@""#,
        find_nvcc()?.display()
    );
    let mut command = Command::new(env!("CARGO_BIN_EXE_xtask"));
    command.args(["jobs", "--compile", "k.cu", "--offload-arch=sm_80"]);
    command.arg("--target=x86_64-pc-windows-msvc");
    command.env("NVCC", write_mock_tool(&package, "nvcc", &shell_code)?);
    command.env("CXX", "clang-cl-19").env("AR", "llvm-lib-19");
    let jobs = tools::capture_stdout(&mut command)?;
    for expected_arg in [
        "clang-cl-19",
        "--use-local-env",
        "-Xcompiler=/Zc:preprocessor",
        "-Xcompiler=-MD",
        "-MF",
        "-out:kernels.lib",
    ] {
        assert_contains(&jobs, &format!("{expected_arg}\""));
    }

    let error = tools::run_command(command.arg("-fgpu-rdc")).unwrap_err();
    assert_contains(&error.to_string(), "`rdc(true)` requires a Linux target");
    Ok(())
}

#[test]
fn msrv_checks_both_crates_for_windows_and_macos() -> Result<()> {
    let package = Package::new("other-systems")?;
    let crate_directory = xtask::get_workspace_root().join("gpu-build");
    // A JSON string is also a valid TOML string.
    let path = Value::from(crate_directory.to_string_lossy());
    package.append_to_manifest(&format!("gpu-build = {{ path = {path}, features = ['cli'] }}"))?;
    package.write_file("src/lib.rs", "")?;
    package.fetch_dependencies()?;
    for target in ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"] {
        let cargo = package.prepare_msrv_cargo(&format!("check --target {target}"));
        // Without its `pure` feature, blake3 needs a C compiler for the target.
        let build = cargo.env("CARGO_FEATURE_PURE", "1").expect_success()?;
        assert!(!build.stderr.contains("warning: "), "{}", build.stderr);
    }
    Ok(())
}

#[test]
fn msrv_toolchain_matches_declared_rust_version() -> Result<()> {
    let mut rustc = Command::new(MSRV_TOOLCHAIN.get_directory().join("bin/rustc"));
    let stdout = tools::capture_stdout(rustc.arg("-V"))?;
    let (version, _) = stdout.strip_prefix("rustc ").unwrap().split_once(".0 ").unwrap();
    let manifest = fs::read_to_string(xtask::get_workspace_root().join("Cargo.toml"))?;
    assert_contains(&manifest, &format!("rust-version = \"{version}\""));
    Ok(())
}
