//! clang as the CUDA compiler.

use xtask::vendor::{self, KernelSass};
use xtask::{candle, tools};

use crate::support::*;

/// Runs clang directly on `k.cu` with the space-separated `flags`, and disassembles the object.
fn compile_reference_sass(package: &Package, flags: &str) -> Result<Vec<KernelSass>> {
    let mut clang = tools::create_command(tools::CUDA_CLANG)?;
    clang.current_dir(&package.root).args(vendor::get_cuda_flags(&find_nvcc()?));
    clang.args(["-O3", "-c", "k.cu"]).args(flags.split(' '));
    tools::run_command(&mut clang)?;
    vendor::disassemble_sass(&[package.root.join("k.o")])
}

#[test]
fn embed_produces_typed_kernels_with_clang_machine_code() -> Result<()> {
    let source = format!(
        "#include <cuda_fp16.h>
        struct Pair {{ __half a; double b; }};
        {HIGH_REGISTER_KERNEL}
        __global__ void k(Pair pair, int* archs) {{
            int arch_list[] = {{__CUDA_ARCH_LIST__}};
            *archs = sizeof arch_list + sin(pair.b);
        }}"
    );
    let clang_call = vendor::format_clang_cuda_call();
    let builder_calls = format!(r#".arch("sm_80 sm_90a").max_registers(40){clang_call}"#);
    let package = create_embed_package("clang-modules", &source, &builder_calls)?;
    let build = package.prepare_cargo("run").expect_success()?;
    assert_eq!(build.stdout, "k::heavy sm_80 sm_90a compute_80\nk::k sm_80 sm_90a compute_80\n");
    assert_eq!(candle::count_typed_kernels(&build)?, 2);
    let manifest = build.read_manifest()?.to_string();
    assert_contains(&manifest, "__global__ void k(Pair pair, int *archs)");
    assert_eq!(count_tool_runs("cicc", &build)?, 0);

    let flags = "--offload-arch=sm_80,sm_90a -Xcuda-ptxas --maxrregcount=40";
    let expected_sass = compile_reference_sass(&package, flags)?;
    assert_eq!(vendor::disassemble_sass(&[&build.executable])?, expected_sass);

    touch_build_script(&package)?;
    let warm_build = package.prepare_cargo("build").expect_success()?;
    assert_eq!(warm_build.read_jobs()?.len(), 0);
    Ok(())
}

#[test]
fn library_launches_kernel_with_clang_machine_code() -> Result<()> {
    let clang_call = vendor::format_clang_cuda_call();
    for (name, option) in [("default", ""), ("lines", ".line_info(true)"), ("rdc", ".rdc(true)")] {
        let builder_calls = format!(r#".arch("sm_80"){option}{clang_call}"#);
        let package = create_launcher_package(&format!("clang-library-{name}"), &builder_calls)?;
        let build = package.prepare_cargo("run").expect_success()?;
        assert!(is_expected_cuda_status(&build.stdout), "{name}: status {}", build.stdout);
        if name != "rdc" {
            let expected_sass = compile_reference_sass(&package, "--offload-arch=sm_80")?;
            assert_eq!(vendor::disassemble_sass(&[&build.executable])?, expected_sass, "{name}");
        }
    }
    Ok(())
}

#[test]
fn unsupported_clang_configuration_is_rejected() -> Result<()> {
    let clang_call = vendor::format_clang_cuda_call();
    let old_clang_call = clang_call.replace(tools::CUDA_CLANG, tools::CLANG);
    for (builder_calls, expected) in [
        (
            format!(r#".arch("sm_80"){old_clang_call}"#),
            "this clang does not support this version of CUDA",
        ),
        (
            format!(r#".arch("sm_120"){old_clang_call}"#),
            "unsupported CUDA gpu architecture: sm_120",
        ),
        (format!(".rdc(true){clang_call}.cuda(|cuda| cuda.lto(true))"), "`lto` requires nvcc"),
        (
            format!(r#".arch("sm_80").cuda(|cuda| cuda.compiler("{}"))"#, tools::CUDA_CLANG),
            "clang needs cuRAND's headers",
        ),
    ] {
        let package = create_launcher_package("clang-cuda-rejected", &builder_calls)?;
        assert_contains(&package.prepare_cargo("check").expect_failure()?, expected);
    }
    Ok(())
}
