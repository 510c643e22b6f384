//! Arch flags give the machine code that nvcc generates for them.

use xtask::vendor;

use super::{compile_with_nvcc, format_flag_calls};
use crate::support::*;

/// The machine code depends on the virtual arch, and on the arch list.
const SOURCE: &str = r#"
    extern "C" __global__ void k(int* out, float* x) {
    #ifdef __CUDA_ARCH__
        int list[] = {__CUDA_ARCH_LIST__};
        out[0] = __CUDA_ARCH__;
        out[1] = sizeof list;
    #endif
    #ifdef __CUDA_ARCH_FAMILY_SPECIFIC__
        out[2] = __CUDA_ARCH_FAMILY_SPECIFIC__;
    #endif
        *x = sinpif(*x);
    }"#;

/// sm_86 shares its PTX with sm_80, and sm_90a is the only user of another arch's PTX.
const GENCODE_FLAGS: &str = "-gencode=arch=compute_80,code=[sm_80,sm_86] \
    -gencode=arch=compute_90,code=sm_90a -gencode=arch=compute_100f,code=sm_100";

#[test]
fn gencode_with_another_virtual_arch_gives_the_machine_code_of_nvcc() -> Result<()> {
    let package = create_embed_package("gencode", SOURCE, &format_flag_calls(GENCODE_FLAGS))?;
    let reference = [compile_with_nvcc(&find_nvcc()?, &package, GENCODE_FLAGS)?];
    for is_plain in ["off", "on"] {
        let build = package.prepare_cargo("run").env("GPU_BUILD_PLAIN", is_plain);
        let build = build.expect_success()?;
        assert_eq!(build.stdout, "k::k sm_80 sm_86 sm_90a sm_100f\n");
        assert_eq!(count_tool_runs("nvcc", &build)? > 0, is_plain == "on");
        let kernel = &build.read_manifest()?["modules"][0]["interface"]["kernels"]["k"];
        assert_eq!(kernel["parameters"][0], "out: *mut i32");
        vendor::ensure_same_sass(&build.executable, &reference)?;
    }
    Ok(())
}

#[test]
fn library_takes_its_archs_from_nvcc_append_flags() -> Result<()> {
    let package = create_launcher_package("gencode-variable", "")?;
    package.write_file("k.cu", format!("{SOURCE}\n{}", format_launcher_source("launch")))?;
    for flags in [
        "--generate-code arch=compute_86,code=sm_86",
        "--generate-code arch=compute_80,code=[sm_86,sm_89] --threads 2",
    ] {
        let cargo = package.prepare_cargo("run").env("NVCC_APPEND_FLAGS", flags);
        let build = hide_gpus(&package, cargo)?.expect_success()?;
        assert_eq!(build.stdout, CUDA_NO_DRIVER_STATUS);
        assert_eq!(count_tool_runs("nvcc", &build)?, 0);
        let reference = compile_with_nvcc(&find_nvcc()?, &package, flags)?;
        vendor::ensure_same_sass(&build.executable, &[reference])?;
    }
    Ok(())
}

#[test]
fn lto_arch_inlines_across_sources() -> Result<()> {
    let source = r#"
        __device__ int get_value();
        extern "C" __global__ void k(int* out) { *out = get_value(); }"#;
    let builder_calls =
        r#".file("value.cu").flag("-dc").flag("-gencode=arch=compute_80,code=lto_80")"#;
    let package = create_embed_package("gencode-lto", source, builder_calls)?;
    package.write_file("value.cu", "__device__ int get_value() { return 7; }")?;
    let build = package.prepare_cargo("run").expect_success()?;
    assert_eq!(build.stdout, "k::k sm_80\n");
    let functions = vendor::disassemble_sass(&[build.executable])?;
    assert_eq!(Vec::from_iter(functions.iter().map(|function| &function.symbol)), ["k"]);
    Ok(())
}

#[test]
fn relocatable_cubin_may_have_more_shared_memory_than_bytes() -> Result<()> {
    let source = r#"
        __shared__ int tile[8000];
        extern "C" __global__ void k(int* out) { tile[*out] = 1; __syncthreads(); *out = *tile; }"#;
    let package = create_launcher_package("rdc-shared", r#".arch("sm_80").flag("-dc")"#)?;
    package.write_file("k.cu", format!("{source}\n{}", format_launcher_source("launch")))?;
    let build = hide_gpus(&package, package.prepare_cargo("run"))?.expect_success()?;
    assert_eq!(build.stdout, CUDA_NO_DRIVER_STATUS);
    Ok(())
}
