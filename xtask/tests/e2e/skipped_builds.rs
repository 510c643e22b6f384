//! `GPU_BUILD_SKIP` and `DOCS_RS`: builds that need no toolkit.

use crate::support::*;

#[test]
fn skipped_build_has_typed_api_but_does_not_run() -> Result<()> {
    let package = create_embed_package("skipped", &format_kernel_source("k"), "")?;
    package.write_file("launch.cu", format_launcher_source("launch"))?;
    package.add_cudarc()?;
    package.write_build_script(
        r#"let mut build = Build::new();
        let cuda = build.arch("sm_80").toolkit(gpu_build::Kind::Cuda);
        cuda.link("cudart");
        let output = build.clone().file("k.cu").signatures("kernels.json").embed("kernels");
        assert_eq!(output.is_skipped(), cuda.include_dirs().is_empty());
        build.file("launch.cu").compile("launch");"#,
    )?;
    package.write_file(
        "src/main.rs",
        r#"//! A program that uses the typed API.
        /// The generated items.
        pub mod kernels { gpu_build_macros::include_kernels!("kernels", runtime = cudarc); }
        use cudarc::driver::{CudaSlice, CudaStream, LaunchConfig};
        /// Launches `k`.
        pub fn launch_kernel(module: &kernels::k::Loaded, stream: &CudaStream, out: &mut CudaSlice<i32>) -> bool {
            unsafe { module.k(stream, LaunchConfig::for_num_elems(1), out) }.is_ok()
        }
        fn main() { print!("{}", kernels::k::MODULE.cuda_image().is_some()); }"#,
    )?;
    package.prepare_cargo("check").env("GPU_BUILD_WRITE_SIGNATURES", "skipped").expect_success()?;

    let prepare_without_nvcc = |args| package.prepare_cargo(args).env("NVCC", "/missing");
    assert_contains(&prepare_without_nvcc("check").expect_failure()?, "NVCC names /missing");
    for (variable, cargo_args) in [("GPU_BUILD_SKIP", "clippy"), ("DOCS_RS", "doc --no-deps")] {
        let stderr = prepare_without_nvcc(cargo_args).env(variable, "1").expect_success()?.stderr;
        let expected = format!("{variable} is set, so the build `kernels` has no kernels");
        assert_contains(&stderr, &expected);
        assert_eq!(stderr.matches("warning").count(), 3, "{stderr}");
    }

    let stderr = prepare_without_nvcc("run").env("GPU_BUILD_SKIP", "1").expect_failure()?;
    assert_contains(&stderr, "this program has no kernels: it was built with GPU_BUILD_SKIP");
    let stderr = prepare_without_nvcc("check")
        .env("GPU_BUILD_SKIP", "1")
        .env("GPU_BUILD_WRITE_SIGNATURES", "skipped")
        .expect_failure()?;
    assert_contains(&stderr, "unset GPU_BUILD_SKIP");

    assert_eq!(package.prepare_cargo("run").expect_success()?.stdout, "true");
    Ok(())
}

#[test]
fn macos_target_requires_skipped_build() -> Result<()> {
    let package = create_embed_package("skipped-macos", &format_kernel_source("k"), "")?;
    let cargo_args = "check --target aarch64-apple-darwin";
    let stderr = package.prepare_msrv_cargo(cargo_args).expect_failure()?;
    let expected = "cannot build kernels for aarch64-apple-darwin, only for Linux and Windows";
    assert_contains(&stderr, expected);
    package.prepare_msrv_cargo(cargo_args).env("GPU_BUILD_SKIP", "1").expect_success()?;
    Ok(())
}
