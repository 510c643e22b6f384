//! OpenMP offloading. Target regions for the arch `host` are executed.

use std::fs;
use std::path::Path;
use std::process::Command;

use xtask::{tools, vendor};

use crate::support::*;

/// `axpy` returns whether its target regions ran on a device with separate memory.
const AXPY_SOURCE: &str = r#"
#include <omp.h>
#include "scale.h"
int axpy(int n, float a, const float* x, float* y) {
    int has_separate_memory = 1;
#pragma omp target teams distribute parallel for map(to: x[:n]) map(tofrom: y[:n])
    for (int i = 0; i < n; i++) y[i] += scale_value(a, x[i]);
#pragma omp target map(to: has_separate_memory)
    has_separate_memory = 0;
    return has_separate_memory && omp_get_num_devices() > 0;
}"#;

const SCALE_SOURCE: &str = r#"
#pragma omp declare target
extern "C" float scale_value(float a, float x) { return a * x; }
#pragma omp end declare target"#;

/// `run_region` returns 7 from a target region.
const CONSTANT_REGION_SOURCE: &str = "
int run_region(void) {
    int x = 0;
#pragma omp target map(from: x)
    x = 7;
    return x;
}";

/// A `src/main.rs` that prints the result of `run_region`.
const RUN_REGION_MAIN: &str = r#"
    unsafe extern "C" { safe fn run_region() -> i32; }
    fn main() { print!("{}", run_region()); }"#;

/// Rust statements that call `axpy` and check its results.
const AXPY_ASSERTIONS: &str = r#"
    let mut y = [1.0, 2.0, 3.0];
    assert!(axpy(2.0, &[10.0, 20.0, 30.0], &mut y), "the target region was not offloaded");
    assert_eq!(y, [21.0, 42.0, 63.0]);"#;

/// Creates a library crate that exports `axpy` and has a unit test for it.
fn create_axpy_library(name: &str, archs: &str) -> Result<Package> {
    let package = Package::new(name)?;
    package.write_file("axpy.c", AXPY_SOURCE)?;
    package.write_file("scale.cpp", SCALE_SOURCE)?;
    package.write_file("scale.h", "float scale_value(float a, float x);\n")?;
    package.write_build_script(&format!(
        r#"Build::new().files(["axpy.c", "scale.cpp"]).openmp(true).arch("{archs}").compile("kernels");"#
    ))?;
    let library_source = format!(
        r#"mod ffi {{ unsafe extern "C" {{ pub fn axpy(n: i32, a: f32, x: *const f32, y: *mut f32) -> i32; }} }}
        pub fn axpy(a: f32, x: &[f32; 3], y: &mut [f32; 3]) -> bool {{
            unsafe {{ ffi::axpy(3, a, x.as_ptr(), y.as_mut_ptr()) == 1 }}
        }}
        #[test]
        fn axpy_is_offloaded() {{ {AXPY_ASSERTIONS} }}"#
    );
    package.write_file("src/lib.rs", library_source)?;
    Ok(package)
}

fn build_unit_test(package: &Package) -> Result<BuildResult> {
    package.prepare_cargo("test --lib --no-run").expect_success()
}

/// Runs `executable` with mandatory offloading and without cargo's `LD_LIBRARY_PATH`. Returns its
/// stdout.
fn run_with_offloading(executable: &Path) -> Result<String> {
    let mut command = Command::new(executable);
    command.env_clear().env("OMP_TARGET_OFFLOAD", "mandatory");
    tools::capture_stdout(&mut command)
}

#[test]
fn library_and_dependent_crate_offload_to_host() -> Result<()> {
    let library = create_axpy_library("openmp", "host")?;
    assert_contains(&run_with_offloading(&build_unit_test(&library)?.executable)?, "1 passed");

    // The dependent has a second OpenMP library, whose offload entries must stay separate.
    let dependent = Package::new("openmp-dependent")?;
    dependent.append_to_manifest("openmp = { path = '../openmp' }")?;
    dependent.write_file("region.c", CONSTANT_REGION_SOURCE)?;
    let main_source = format!(
        r#"use openmp::axpy;
        unsafe extern "C" {{ safe fn run_region() -> i32; }}
        fn main() {{ {AXPY_ASSERTIONS} print!("{{}}", run_region()); }}"#
    );
    dependent.write_file("src/main.rs", main_source)?;
    dependent.write_build_script(
        r#"Build::new().file("region.c").openmp(true).arch("host").compile("region");"#,
    )?;
    let build = dependent.prepare_cargo("build").expect_success()?;
    assert_eq!(run_with_offloading(&build.executable)?, "7");
    let cargo = dependent.prepare_cargo("rustc").forward_arg("-Clink-arg=-fuse-ld=bfd");
    assert_eq!(run_with_offloading(&cargo.expect_success()?.executable)?, "7");

    touch_build_script(&library)?;
    assert_eq!(build_unit_test(&library)?.read_jobs()?.len(), 0);
    Ok(())
}

#[test]
fn host_and_device_kernel_names_match_after_inode_change() -> Result<()> {
    // clang derives kernel names from the inode of the source, or of the file in a `#line`
    // directive.
    for (directive, replaced_file) in [("", "axpy.c"), ("#line 1 \"axpy.in\"", "axpy.in")] {
        let package = create_axpy_library("openmp-new-inode", "host")?;
        let source = format!("{directive}{AXPY_SOURCE}");
        package.write_file("axpy.c", &source)?;
        package.write_file(replaced_file, &source)?;
        package.prepare_cargo("check").expect_success()?;

        let temporary_path = package.write_file("new", &source)?;
        fs::rename(temporary_path, package.root.join(replaced_file))?;
        // This reruns the device job, whose new kernel names are absent from the previous host IR.
        let script = fs::read_to_string(package.root.join("build.rs"))?;
        let script = script.replace(".openmp(", ".device(|device| device.fast_math(true)).openmp(");
        package.write_file("build.rs", script)?;
        assert_contains(&run_with_offloading(&build_unit_test(&package)?.executable)?, "1 passed");
    }
    Ok(())
}

#[test]
fn offloaded_code_uses_cflags_and_static_libraries() -> Result<()> {
    let source = "
        int get_external_value(void);
        int run_region(void) {
            char c = -1;
            int widened = 0;
            long double sum = 0;
            #pragma omp target map(from: widened)
            widened = c;
            #pragma omp target parallel for reduction(+: sum)
            for (int i = 0; i < 5; i++) sum += i;
            #pragma omp parallel for reduction(+: sum)
            for (int i = 0; i < 5; i++) sum += i;
            return widened + sum + get_external_value();
        }";
    // With `-funsigned-char`, `widened` is 255. Each loop adds 10.
    let expected_sum = 275;
    let package = Package::new("openmp-flags")?;
    package.write_file("o.c", source)?;
    package.write_file("src/main.rs", RUN_REGION_MAIN)?;

    let whole_archive = "-Wl,--whole-archive,-l:libexternal.a,--no-whole-archive";
    for (link_flag, value) in
        [("-lexternal", 1000), ("-lexternal", 2000), (whole_archive, 3000), (whole_archive, 4000)]
    {
        package.write_build_script(&format!(
            r#"Build::new().file("o.c").openmp(true).arch("host")
                .flag("-Lsrc").flag("{link_flag}").compile("kernels");"#
        ))?;
        let external_source = format!("int get_external_value(void) {{ return {value}; }}");
        package.write_file("external.c", external_source)?;
        let shell_code = "cc -fPIC -c external.c && ar rc src/libexternal.a external.o";
        tools::run_command(Command::new("sh").current_dir(&package.root).args(["-c", shell_code]))?;

        let cargo = package.prepare_cargo("build").env("CFLAGS", "-funsigned-char -flto=auto");
        let stdout = run_with_offloading(&cargo.expect_success()?.executable)?;
        assert_eq!(stdout, (expected_sum + value).to_string(), "{link_flag}");
    }
    Ok(())
}

#[test]
fn host_code_is_compiled_if_all_archs_are_excluded() -> Result<()> {
    let package = Package::new("openmp-archs-excluded")?;
    package.write_file("o.c", CONSTANT_REGION_SOURCE)?;
    package.write_build_script(
        r#"Build::new().file("o.c").openmp(true)
            .arch("sm_75").min_arch("sm_80").allow_no_archs(true).compile("kernels");"#,
    )?;
    package.write_file("src/main.rs", RUN_REGION_MAIN)?;
    let build = package.prepare_cargo("run").expect_success()?;
    assert_eq!(build.stdout, "7");
    let build = package.prepare_cargo("run").env("GPU_BUILD_KINDS", "hip").expect_success()?;
    assert_eq!(build.stdout, "7");
    Ok(())
}

#[test]
fn executable_contains_one_image_per_selected_arch() -> Result<()> {
    let package = create_axpy_library("openmp-gpus", "sm_80 gfx90a host")?;
    let executable = build_unit_test(&package)?.executable;
    let mut objdump = tools::create_command("llvm-objdump-19")?;
    let listing = tools::capture_stdout(objdump.arg("--offloading").arg(&executable))?;
    let archs: Vec<_> =
        listing.lines().filter_map(|line| line.strip_prefix("arch")).map(str::trim).collect();
    // The image for `host` has an empty arch.
    assert_eq!(archs, ["", "sm_80", "gfx90a"], "{listing}");
    assert_contains(&run_with_offloading(&executable)?, "1 passed");

    let cargo = package.prepare_cargo("check").env("GPU_BUILD_ARCHS", "host");
    let host_only_build = cargo.env("NVCC", "/missing").expect_success()?;
    assert_eq!(count_tool_runs("ptxas", &host_only_build)?, 0);
    Ok(())
}

#[test]
fn one_build_combines_cuda_hip_and_openmp() -> Result<()> {
    let package = create_axpy_library("three-kinds", "")?;
    package.write_file("k.cu", format_launcher_source("launch_cuda"))?;
    let hip_launcher = format_launcher_source("launch_hip");
    package.write_file("h.hip", format!("#include <hip/hip_runtime.h>\n{hip_launcher}"))?;
    package.write_build_script(
        r#"let output = Build::new().files(["k.cu", "h.hip", "axpy.c", "scale.cpp"]).openmp(true)
            .cuda(|cuda| cuda.flag("--expt-relaxed-constexpr"))
            .openmp_options(|openmp| openmp.flag("-fopenmp-assume-no-thread-state"))
            .arch("sm_80 gfx90a host").compile("kernels");
        assert_eq!(output.archs(), ["sm_80", "compute_80", "gfx90a", "host"]);"#,
    )?;
    let main_source = format!(
        r#"use three_kinds::axpy;
        unsafe extern "C" {{ safe fn launch_cuda() -> i32; safe fn launch_hip() -> i32; }}
        fn main() {{
            {AXPY_ASSERTIONS}
            std::hint::black_box(launch_hip as extern "C" fn() -> i32);
            print!("{{}}", launch_cuda());
        }}"#
    );
    package.write_file("src/main.rs", main_source)?;
    let executable = package.prepare_cargo("build").expect_success()?.executable;
    let status = run_with_offloading(&executable)?;
    assert!(is_expected_cuda_status(&status), "unexpected status {status}");
    assert_eq!(vendor::disassemble_sass(&[&executable])?.len(), 1);
    let code_object = vendor::extract_code_object(&executable, "gfx90a")?;
    assert_contains(&vendor::disassemble_amd_code_object(&code_object)?, "s_endpgm");
    Ok(())
}

#[test]
fn unsupported_openmp_configuration_is_rejected() -> Result<()> {
    let package = create_axpy_library("openmp-rejected", "sm_120")?;
    let stderr = package.prepare_cargo("check").expect_failure()?;
    assert_contains(&stderr, "unsupported CUDA gpu architecture: sm_120");

    let cargo = package.prepare_cargo("check").env("GPU_BUILD_OPENMP_CLANG", "clang-22");
    assert_contains(&cargo.expect_failure()?, "there is no libomptarget.so beside");

    package.write_build_script(
        r#"Build::new().file("axpy.c").file_with("scale.cpp", |file| file.arch("sm_80"))
            .openmp(true).arch("host sm_80").compile("kernels");"#,
    )?;
    let stderr = package.prepare_cargo("check").expect_failure()?;
    assert_contains(&stderr, "scale.cpp is built for sm_80, but is linked with sources for host");

    let statement = r#"Build::new().file("axpy.c").arch("host").compile("kernels");"#;
    package.write_build_script(statement)?;
    let stderr = package.prepare_cargo("check").expect_failure()?;
    assert_contains(&stderr, "the arch `host` requires OpenMP; call `openmp(true)`");
    Ok(())
}
