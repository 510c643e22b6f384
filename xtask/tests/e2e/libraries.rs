//! The contents of the static library that `compile` creates.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use xtask::{tools, vendor};

use crate::support::*;

const KERNELS_OF_EVERY_LINKAGE: &str = r#"
#ifndef __HIP__
#include <thrust/execution_policy.h>
#include <thrust/sequence.h>
#endif
static __device__ int counter;
static __global__ void local(int* out) { *out = ++counter; }
namespace { __global__ void hidden(int* out) { *out = 2; } }
template <int N> __global__ void templated(int* out) { *out = N; }
extern "C" __global__ void plain(int* out) { *out = 4; }

void* volatile address = &counter;
extern "C" int launch() {
    if (address) return 0;
    local<<<1, 1>>>(nullptr);
    hidden<<<1, 1>>>(nullptr);
    templated<3><<<1, 1>>>(nullptr);
#ifndef __HIP__
    thrust::sequence(thrust::device, (int*)address, (int*)address + 9);
#endif
    return 1;
}"#;

/// Mocks of the CUDA and HIP registration functions, which print each registered symbol name.
const REGISTRATION_MOCKS: &str = r#"
#include <stdio.h>
#define DEFINE_MOCK(f) extern "C" void __wrap_##f(void* handle, void* host, void* address, const char* name) { puts(name); fflush(stdout); }
DEFINE_MOCK(__cudaRegisterFunction) DEFINE_MOCK(__cudaRegisterVar)
DEFINE_MOCK(__hipRegisterFunction) DEFINE_MOCK(__hipRegisterVar)"#;

/// Builds and runs a program that prints the symbol names that it registers, and then `0`.
fn run_registration_program(name: &str, builder_calls: &str) -> Result<BuildResult> {
    let package = create_launcher_package(name, "")?;
    package.write_file("k.cu", [KERNELS_OF_EVERY_LINKAGE, REGISTRATION_MOCKS].concat())?;
    package.write_build_script(&format!(
        r#"Build::new().file("k.cu"){builder_calls}.compile("kernels");
        for function in ["cudaRegisterFunction", "cudaRegisterVar", "hipRegisterFunction", "hipRegisterVar"] {{
            println!("cargo::rustc-link-arg=-Wl,--wrap=__{{function}}");
        }}"#
    ))?;
    package.prepare_cargo("run").expect_success()
}

fn get_registered_names(build: &BuildResult) -> BTreeSet<&str> {
    build
        .stdout
        .lines()
        .map(|line| line.trim_start_matches('0'))
        .filter(|name| !name.is_empty())
        .collect()
}

#[test]
fn cuda_library_matches_nvcc_and_defines_registered_symbols_for_every_arch() -> Result<()> {
    let build = run_registration_program("registered-cuda", r#".arch("sm_80 sm_90")"#)?;
    let names = get_registered_names(&build);
    for substring in ["local", "_GLOBAL__N_", "templated", "plain", "cub", "counter"] {
        assert!(names.iter().any(|name| name.contains(substring)), "{substring}: {names:?}");
    }
    for arch in ["sm_80", "sm_90"] {
        let mut cuobjdump = tools::create_command("cuobjdump")?;
        cuobjdump.args(["-symbols", "-arch", arch]).arg(&build.executable);
        let symbol_table = tools::capture_stdout(&mut cuobjdump)?;
        let symbols: BTreeSet<_> = symbol_table.split_whitespace().collect();
        assert_eq!(names.difference(&symbols).next(), None, "{arch}");
    }

    let reference = Package::new("registered-by-nvcc")?;
    let source_path = reference.write_file("k.cu", KERNELS_OF_EVERY_LINKAGE)?;
    let arch_flags = vendor::get_gencode_flags(&["sm_80", "sm_90", "compute_80", "compute_90"]);
    let mut nvcc = Command::new(find_nvcc()?);
    tools::run_command(
        nvcc.current_dir(&reference.root).args(arch_flags).arg("-c").arg(source_path),
    )?;
    assert_eq!(
        vendor::disassemble_sass(&[&build.executable])?,
        vendor::disassemble_sass(&[reference.root.join("k.o")])?
    );
    Ok(())
}

#[test]
fn hip_library_defines_registered_symbols_for_every_arch() -> Result<()> {
    for (name, builder_calls) in
        [("registered-hip", ""), ("registered-hip-intermediates", ".keep_intermediates(true)")]
    {
        let build =
            run_registration_program(name, &format!(r#".arch("gfx906 gfx90a"){builder_calls}"#))?;
        let names = get_registered_names(&build);
        assert_eq!(names.len(), 5, "{names:?}");
        for arch in ["gfx906", "gfx90a"] {
            let code_object = vendor::extract_code_object(&build.executable, arch)?;
            let mut nm = tools::create_command("llvm-nm-19")?;
            let symbol_table = tools::capture_stdout(nm.arg("-D").arg(code_object))?;
            let symbols: BTreeSet<_> = symbol_table.split_whitespace().collect();
            assert_eq!(names.difference(&symbols).next(), None, "{arch}");
        }
    }
    Ok(())
}

#[test]
fn launcher_returns_runtime_error_without_gpu() -> Result<()> {
    for (name, builder_calls) in [("status-cuda", ""), ("status-plain-nvcc", r#".flag("-MD")"#)] {
        let package = create_launcher_package(name, &format!(r#".arch("sm_80"){builder_calls}"#))?;
        let build = hide_gpus(&package, package.prepare_cargo("run"))?.expect_success()?;
        assert_eq!(build.stdout, CUDA_NO_DRIVER_STATUS, "{name}");
        assert_eq!(vendor::disassemble_sass(&[&build.executable])?.len(), 1);
    }
    let package = create_launcher_package("status-hip", r#".arch("gfx90a")"#)?;
    let status_code = hide_gpus(&package, package.prepare_cargo("run"))?.expect_success()?.stdout;
    // `hipErrorNoDevice`, or `hipErrorInvalidDevice` in older versions of the runtime.
    assert!(status_code == "100" || status_code == "101", "{status_code}");
    Ok(())
}

#[test]
fn library_with_debug_info_is_identical_across_checkouts() -> Result<()> {
    let build_archive = |directory: &str, codegen_units: u32| {
        let package = Package::from_directory(directory, "same-library", "1.0.0")?;
        let internal_kernel = "#include <assert.h>\nnamespace { __global__ void k(int* p) { assert(p); } }\n\
                        void* kernel_address = (void*)k;";
        package.write_file("a/k.cu", internal_kernel)?;
        package.write_file("b/k.cu", format_launcher_source("other"))?;
        package.write_file(
            "amd.hip",
            format!("#include <hip/hip_runtime.h>\n{}", format_launcher_source("amd")),
        )?;
        package.write_file("c.cpp", "const char* file = __FILE__;")?;
        package.write_build_script(
            r#"Build::new().files(["a/k.cu", "b/k.cu", "c.cpp"]).file_with("amd.hip", |f| f.arch("gfx90a"))
                .arch("sm_80").line_info(true).compile("kernels");"#,
        )?;
        package.write_file("src/lib.rs", "")?;
        // Each `codegen_units` value has its own `OUT_DIR`.
        let profile = "--config=profile.dev.package.same-library";
        let args = format!("build {profile}.debug=true {profile}.codegen-units={codegen_units}");
        let build = package.prepare_cargo(&args).expect_success()?;
        anyhow::Ok(fs::read(build.get_kernels_directory().join("libkernels.a"))?)
    };
    let first_archive = build_archive("same-library-first", 1)?;
    assert_contains(&String::from_utf8_lossy(&first_archive), ".debug_info");
    assert!(first_archive == build_archive("same-library-second-checkout", 2)?);
    Ok(())
}

#[test]
fn c_and_cpp_sources_follow_cc_crate_conventions() -> Result<()> {
    let builder_calls =
        r#".files(["c.c", "cpp.cpp"]).arch("sm_80").std("c++17").flag("--expt-relaxed-constexpr")"#;
    let package = create_launcher_package("mixed", builder_calls)?;
    package.write_file("c.c", "int from_c(void) { int class = 1; return class; }")?;
    package.write_file(
        "cpp.cpp",
        r#"#include <cuda_runtime.h>
        #include <string>
        extern "C" int from_cpp() { return std::stoi(std::to_string(FROM_CXXFLAGS + FROM_CXX + cudaSuccess)); }"#,
    )?;
    package.write_file(
        "k.cu",
        r#"static_assert(FROM_CXXFLAGS == 20, "CXXFLAGS must apply to host and device code");
        #if defined __OPTIMIZE__ == defined __CUDA_ARCH__
        #error the optimization level must apply only to host code
        #endif
        extern "C" { int from_c(); int from_cpp(); }
        extern "C" int launch() { return from_c() + from_cpp(); }"#,
    )?;
    let cargo = package.prepare_cargo("run --config=profile.dev.package.mixed.opt-level=2");
    let cargo = cargo.env("CXXFLAGS", "-D FROM_CXXFLAGS=20 -std=c++11 -include cstdint");
    let build = cargo.env("CXX", "g++ -DFROM_CXX=300").expect_success()?;
    assert_eq!(build.stdout, "321");
    assert!(!build.stderr.contains("warning"), "{}", build.stderr);
    Ok(())
}

#[test]
fn cpp_only_library_links_requested_toolkit_and_cpp_stdlib() -> Result<()> {
    let package = create_launcher_package("cpp-only-library", "")?;
    package.write_file(
        "w.cpp",
        "#include <cuda_runtime.h>\nextern \"C\" int launch() { return cudaFree(0); }",
    )?;
    package
        .write_build_script(r#"Build::new().file("w.cpp").arch("sm_80").compile("kernels");"#)?;
    let cargo = package.prepare_cargo("run").env("CXXSTDLIB", "").env("HOST_CXXSTDLIB", "dylib=m");
    let build = hide_gpus(&package, cargo)?.expect_success()?;
    assert_eq!(build.stdout, CUDA_NO_DRIVER_STATUS);
    assert_eq!(build.read_manifest()?["libraries"][2]["name"], "m");
    Ok(())
}

#[test]
fn modules_report_supported_gpus_per_source() -> Result<()> {
    let package = Package::new("per-file-archs")?;
    for name in ["all", "ampere", "hopper", "blackwell"] {
        package.write_file(&format!("{name}.cu"), format_launcher_source(name))?;
    }
    package.write_build_script(
        r#"let output = Build::new().arch("sm_75 sm_80").file("all.cu")
            .file_with("ampere.cu", |file| file.min_arch("sm_80"))
            .file_with("hopper.cu", |file| file.arch("sm_90a"))
            .file_with("blackwell.cu", |file| file.min_arch("sm_100"))
            .compile("kernels");
        assert_eq!(output.left_out(), [std::path::Path::new("blackwell.cu")]);
        assert_eq!(output.archs(), ["sm_75", "sm_80", "sm_90a", "compute_80"]);"#,
    )?;
    // If the package has a library target, the binary gets only the macro's `#[link]` attributes.
    package.write_file("src/lib.rs", "")?;
    package.write_main(
        r#"unsafe extern "C" { safe fn all() -> i32; safe fn ampere() -> i32; safe fn hopper() -> i32; }
        std::hint::black_box([all, ampere, hopper]);
        for module in kernels::MODULES {
            println!("{} {:?}", module.name(), [(7, 5), (8, 6), (9, 0)].map(|gpu| module.runs_on_cuda(gpu)));
        }"#,
    )?;
    let build = package.prepare_cargo("run").expect_success()?;
    assert_eq!(
        build.stdout,
        "all [true, true, true]\nampere [false, true, true]\n\
         hopper [false, false, true]\nblackwell [false, false, false]\n"
    );
    let archs: Vec<_> =
        vendor::disassemble_sass(&[&build.executable])?.into_iter().map(|sass| sass.arch).collect();
    assert_eq!(archs, ["sm_75", "sm_80", "sm_80", "sm_90a"]);
    assert!(!build.stderr.contains("warning"), "{}", build.stderr);
    Ok(())
}
