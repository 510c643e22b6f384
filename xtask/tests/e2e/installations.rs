//! If a machine has several toolkit installations, a build uses only the selected one.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use xtask::{tools, vendor};

use crate::support::*;

const HIP_SOURCE: &str = r#"
#include <hip/hip_runtime.h>
#ifndef SELECTED_ROCM
#error "expected the headers of the selected ROCm"
#endif
"#;

/// Copies the system's ROCm into the package. The copy's headers define `SELECTED_ROCM`.
fn copy_system_rocm(package: &Package) -> Result<PathBuf> {
    let root = package.root.join("rocm");
    package.write_file("rocm/share/hip/version", fs::read("/usr/share/hip/version")?)?;
    fs::create_dir(root.join("include"))?;
    let mut copy_command = Command::new("cp");
    copy_command.args(["-rL", "/usr/include/hip"]).arg(root.join("include"));
    tools::run_command(&mut copy_command)?;
    let header = fs::read_to_string("/usr/include/hip/hip_runtime.h")?;
    package.write_file("rocm/include/hip/hip_runtime.h", header + "\n#define SELECTED_ROCM\n")?;

    let library_directory = PathBuf::from(format!("/usr/lib/{}-linux-gnu", env::consts::ARCH));
    fs::create_dir(root.join("lib"))?;
    symlink(library_directory.join("libamdhip64.so"), root.join("lib/libamdhip64.so"))?;
    symlink(library_directory.join("amdgcn"), root.join("amdgcn"))?;
    Ok(root)
}

#[test]
fn selected_rocm_headers_override_system_headers() -> Result<()> {
    let package = Package::new("selected-rocm")?;
    let root = copy_system_rocm(&package)?;
    package.write_file("k.hip", HIP_SOURCE.to_owned() + &format_kernel_source("k"))?;
    package.write_file("host.cpp", HIP_SOURCE)?;
    package.write_build_script(
        r#"let mut build = Build::new();
        build.file("k.hip").arch("gfx90a");
        build.embed("kernels");
        build.clone().rdc(true).embed("linked");
        build.file("host.cpp").compile("library");"#,
    )?;
    package.write_main(LIST_KERNELS)?;
    let build = package.prepare_cargo("run").env("ROCM_PATH", root).expect_success()?;
    assert_eq!(build.stdout, "k::k gfx90a\n");
    Ok(())
}

#[test]
fn symlink_to_usr_is_valid_rocm_root() -> Result<()> {
    let package = Package::new("rocm-alias")?;
    let root = package.root.join("rocm");
    symlink("/usr", &root)?;
    // `<cmath>` fails to compile after `-isystem /usr/include`.
    package.write_file("k.hip", "#include <hip/hip_runtime.h>\n#include <cmath>")?;
    let host_source = "#include <cmath>\nextern \"C\" int get_value() { return 7; }";
    package.write_file("host.cpp", host_source)?;
    package.write_build_script(
        r#"Build::new().files(["k.hip", "host.cpp"]).arch("gfx90a").compile("kernels");"#,
    )?;
    package.write_main(
        r#"unsafe extern "C" { safe fn get_value() -> i32; } print!("{}", get_value());"#,
    )?;
    let build = package.prepare_cargo("run").env("ROCM_PATH", root).expect_success()?;
    assert_eq!(build.stdout, "7");
    Ok(())
}

#[test]
fn openmp_uses_device_libraries_of_selected_rocm() -> Result<()> {
    let package = Package::new("selected-rocm-openmp")?;
    let root = copy_system_rocm(&package)?;
    package.write_file("o.c", "void run(int* x) {\n#pragma omp target map(x[:1])\n*x = 1;\n}")?;
    package.write_build_script(
        r#"Build::new().file("o.c").openmp(true).arch("gfx90a").compile("kernels");"#,
    )?;
    package.write_main("")?;
    let build = package.prepare_cargo("check").env("ROCM_PATH", &root).expect_success()?;
    let jobs = build.read_jobs()?;
    let expected = format!("--rocm-device-lib-path={}/amdgcn/bitcode", root.display());
    assert_contains(&format!("{jobs:?}"), &expected);
    Ok(())
}

#[test]
fn selected_cuda_headers_override_system_headers() -> Result<()> {
    let package = Package::new("selected-cuda")?;
    // `C_INCLUDE_PATH` and `CPLUS_INCLUDE_PATH` make this a system directory like /usr/include.
    let system_directory = &package.root.join("system");
    package
        .write_file("system/cuda_runtime.h", "#error \"included the system's cuda_runtime.h\"")?;
    package.write_file("k.cu", format_kernel_source("k"))?;
    package.write_file("host.c", "#include <cuda_runtime.h>")?;
    package.write_file("host.cpp", "#include <cuda_runtime.h>")?;
    package.write_build_script(&format!(
        r#"let mut build = Build::new();
        build.file("k.cu").arch("sm_80");
        build.clone(){}.embed("kernels");
        build.files(["host.c", "host.cpp"]).compile("library");
        build.openmp(true).compile("offloaded");"#,
        vendor::format_clang_cuda_call()
    ))?;
    package.write_main(LIST_KERNELS)?;
    let cargo = package
        .prepare_cargo("run")
        .env("C_INCLUDE_PATH", system_directory)
        .env("CPLUS_INCLUDE_PATH", system_directory);
    assert_eq!(cargo.expect_success()?.stdout, "k::k sm_80 compute_80\n");
    Ok(())
}
