//! Which image of a module the driver selects for a GPU, and what `runs_on_cuda` reports.

use xtask::tools;

use crate::mock_driver::build_with_mock_driver;
use crate::support::*;

#[test]
fn runs_on_cuda_checks_symbol_in_selected_image() -> Result<()> {
    let source = r#"
        extern "C" __global__ void every_arch() {}
        #if __CUDA_ARCH__ < 860
        __device__ int counter;
        extern "C" __global__ void before_86() { counter++; }
        #endif"#;
    let package = create_embed_package("selected-image", source, r#".arch("sm_80 sm_86")"#)?;
    package.write_main(
        r#"let module = kernels::k::MODULE;
        for symbol in module.kernels().iter().chain(module.variables()) {
            let results = [(8, 0), (8, 6), (9, 0)].map(|capability| symbol.runs_on_cuda(capability));
            println!("{} {results:?}", symbol.name());
        }"#,
    )?;
    assert_eq!(
        package.prepare_cargo("run").expect_success()?.stdout,
        "before_86 [true, false, false]\n\
         every_arch [true, true, true]\n\
         counter [true, false, false]\n"
    );
    Ok(())
}

#[test]
fn build_for_desktop_archs_includes_ptx_for_jetson_orin() -> Result<()> {
    let source = format_kernel_source("k");
    let package = create_embed_package("orin-fallback", &source, r#".arch("sm_80 sm_90")"#)?;
    package.write_main(r#"print!("{}", kernels::k::MODULE.runs_on_cuda((8, 7)));"#)?;
    let build = package.prepare_cargo("run").expect_success()?;
    assert_eq!(build.stdout, "true");
    assert_contains(&dump_ptx(&build.executable)?, ".target sm_80");
    Ok(())
}

#[test]
fn loading_desktop_cubin_on_orin_returns_driver_result() -> Result<()> {
    let builder_calls = r#".arch("sm_80").cuda(|cuda| cuda.ptx_fallback(false))"#;
    let package = create_embed_package("orin-cubin", &format_kernel_source("k"), builder_calls)?;
    package.add_cudarc()?;
    package.write_file(
        "src/main.rs",
        r#"mod kernels { gpu_build_macros::include_kernels!("kernels", runtime = cudarc); }
        fn main() {
            let context = cudarc::driver::CudaContext::new(0).unwrap();
            let result = kernels::k::load(&context).map(drop);
            print!("{} {result:?}", kernels::k::MODULE.runs_on_cuda((8, 7)));
        }"#,
    )?;
    let mut command = build_with_mock_driver(&package)?.command;
    command.env("COMPUTE_CAPABILITY", "87");
    assert_eq!(tools::capture_stdout(&mut command)?, "false Ok(())");

    let stdout = tools::capture_stdout(command.env("NO_BINARY", "1"))?;
    assert_contains(&stdout, "false Err(`k` has no code for this GPU, which is sm_87");
    Ok(())
}
