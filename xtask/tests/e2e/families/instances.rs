//! `instantiate` with each compiler.

use xtask::vendor;

use crate::support::*;

const SOURCE: &str = r#"
#include "tags.h"
/// Adds.
template <class T, int N> __global__ void sum(const T* x, T* total) { *total = x[N]; }
namespace ns {
template <class Op, unsigned N, bool B> static __global__ void apply(int* x) { *x = N; }
}
template <class T> __device__ void helper(T*) {}
template <class T> void launch(T*) {}
template __global__ void sum<float, 4>(const float*, float*);
using Index = unsigned long long;
"#;

const INSTANTIATE_CALLS: &str = r#"
    .instantiate("sum", ["float, 4", "Index, (1 << 3)"])
    .instantiate("ns::apply", ["Max, 3, true"])"#;

const MAIN_BODY: &str = r#"
    use kernels::k::{Max, families::{NsApply, Sum}};
    let kernels = [<f32 as Sum<4>>::KERNEL, <u64 as Sum<8>>::KERNEL, <Max as NsApply<3, true>>::KERNEL];
    assert_eq!(kernels::k::MODULE.kernels().len(), kernels.len());
    for kernel in kernels {
        assert_eq!(kernel.archs(), kernels::k::MODULE.archs());
        println!("{}", kernel.name());
    }"#;

const EXPECTED_NAMES: &str =
    "sum_float_4\nsum_unsigned_long_long_8\nns_apply_Max_unsigned_int_3_true\n";

fn create_package(directory: &str, name: &str) -> Result<Package> {
    let package = Package::from_directory(directory, name, "0.1.0")?;
    package.write_file("kernels/k.cu", SOURCE)?;
    package.write_file("kernels/tags.h", "struct Max {};\n")?;
    package.write_main(MAIN_BODY)?;
    Ok(package)
}

fn write_build_script(package: &Package, file_calls: &str, builder_calls: &str) -> Result<()> {
    package.write_build_script(&format!(
        r#"Build::new().file_with("kernels/k.cu", |file| file{file_calls}){builder_calls};"#
    ))
}

#[test]
fn every_compiler_builds_the_requested_instances() -> Result<()> {
    let package = create_package("instances", "instances")?;
    let clang_calls = format!(r#".arch("sm_80"){}"#, vendor::format_clang_cuda_call());
    for (builder_calls, is_plain) in [
        (BOTH_VENDORS.to_owned(), "0"),
        (BOTH_VENDORS.to_owned(), "1"),
        (format!("{BOTH_VENDORS}.rdc(true)"), "0"),
        (clang_calls, "0"),
    ] {
        let builder_calls = format!(r#"{builder_calls}.embed("kernels")"#);
        write_build_script(&package, INSTANTIATE_CALLS, &builder_calls)?;
        let build =
            package.prepare_cargo("run").env("GPU_BUILD_PLAIN", is_plain).expect_success()?;
        assert_eq!(build.stdout, EXPECTED_NAMES, "{builder_calls}");
        let comments = &build.read_manifest()?["modules"][0]["comments"];
        assert_eq!(comments["_Z3sumIyLi8EEvPKT_PS0_"], "Adds.", "{builder_calls}");
    }
    Ok(())
}

#[test]
fn instances_are_reproducible_and_follow_edits() -> Result<()> {
    let builder_calls = format!(r#"{BOTH_VENDORS}.line_info(true).embed("kernels")"#);
    let package = create_package("instances-first", "instances-edited")?;
    write_build_script(&package, INSTANTIATE_CALLS, &builder_calls)?;
    let first_build = package.prepare_cargo("run").expect_success()?;
    let artifacts = read_artifacts(&first_build.get_kernels_directory())?;

    // The other profile has another `OUT_DIR`, and so another path of the generated main file.
    package.clear_cache()?;
    let cargo =
        package.prepare_cargo("check --config profile.dev.package.instances-edited.opt-level=1");
    let other_build = cargo.expect_success()?;
    assert_ne!(other_build.out_dir, first_build.out_dir);
    assert!(read_artifacts(&other_build.get_kernels_directory())? == artifacts);
    touch_build_script(&package)?;
    assert_eq!(package.prepare_cargo("check").expect_success()?.read_jobs()?.len(), 0);

    package.write_main(LIST_KERNELS)?;
    package.write_file("kernels/k.cu", SOURCE.replace("unsigned long long", "short"))?;
    assert_contains(&package.prepare_cargo("run").expect_success()?.stdout, "k::sum_short_8 ");
    write_build_script(&package, r#".instantiate("sum", ["double, 2"])"#, &builder_calls)?;
    let stdout = package.prepare_cargo("run").expect_success()?.stdout;
    assert_eq!(stdout.replace(" sm_80 compute_80 gfx90a", ""), "k::sum_double_2\nk::sum_float_4\n");
    Ok(())
}

#[test]
fn invalid_instance_is_an_error_that_names_it() -> Result<()> {
    let package = create_package("instances-invalid", "instances-invalid")?;
    for (template, arguments, method, expected) in [
        (
            "sum",
            "Missing, 4",
            "embed",
            "instantiate(1): error: identifier \"Missing\" is undefined",
        ),
        (
            "launch",
            "int",
            "embed",
            "`instantiate` names `launch`, but kernels/k.cu has no instance",
        ),
        ("helper", "int", "embed", "helper"),
        ("sum", "int, 1>; int x<", "embed", "is not a list of template arguments for `sum`"),
        ("sum", "int, 1", "compile", "expected a CUDA or HIP source in `embed`"),
    ] {
        let file_calls = format!(".instantiate({template:?}, [{arguments:?}])");
        write_build_script(
            &package,
            &file_calls,
            &format!(r#".arch("sm_80").{method}("kernels")"#),
        )?;
        assert_contains(&package.prepare_cargo("check").expect_failure()?, expected);
    }
    Ok(())
}
