//! Builds the kernels in every configuration that the executable checks.

use gpu_build::Build;

// `cargo xtask gpu-check` generates these two files.
const CLANG: &str = include_str!("clang.txt");
const CURAND_INCLUDE_DIRECTORY: &str = include_str!("curand_include_directory.txt");

fn main() {
    build_parameter_modules();
    build_launch_modules();
    build_host_launchers();
    build_relocatable_code();
    build_compression_modules();
    build_register_limit_modules();
    build_image_selection_modules();
}

fn build_parameter_modules() {
    create_nvcc_build().file("parameters.cu").embed("machine_code");
    create_clang_build().file("parameters.cu").embed("clang");
    Build::new().file_with("parameters.cu", |file| file.arch("compute_75")).embed("ptx");
    // These archs share one front-end job, and a newer GPU JIT-compiles the compute_87 PTX.
    Build::new()
        .file_with("parameters.cu", |file| file.arch("compute_80 compute_87"))
        .embed("shared_front_end");
}

fn build_launch_modules() {
    create_nvcc_build().file("launch_forms.cu").embed("launch_forms");
    create_nvcc_build().file("launch_time.cu").embed("launch_time");
}

fn build_host_launchers() {
    create_nvcc_build().file("launcher.cu").compile("nvcc_launcher");
    create_clang_build()
        .file("launcher.cu")
        .define("launch_square", "launch_square_with_clang")
        .compile("clang_launcher");
}

fn build_relocatable_code() {
    create_nvcc_build().files(["counter.cu", "adder.cu"]).rdc(true).embed("variables");
    create_rdc_build("rdc").embed("linked");
    create_rdc_build("rdc").compile("rdc_launcher");
    create_rdc_build("lto").cuda(|cuda| cuda.lto(true)).compile("lto_launcher");
    create_rdc_build("nested").define("NESTED", None).compile("nested_launcher");
}

fn build_compression_modules() {
    create_nvcc_build().file("many.cu").embed("compressed");
    create_nvcc_build().file("many.cu").cuda(|cuda| cuda.compress(false)).embed("uncompressed");
}

fn build_register_limit_modules() {
    Build::new()
        .arch("compute_75 compute_80")
        .file_with("registers.cu", |file| file.module("unlimited"))
        .file_with("registers.cu", |file| {
            file.module("limited").for_arch("sm_80", |arch| arch.max_registers(32))
        })
        .embed("jit");
}

/// Each module has several images, of which the driver of an sm_90 GPU must select one.
fn build_image_selection_modules() {
    let mut build = Build::new();
    let mut add_module = |name: &str, archs: &str| {
        build.file_with("selection.cu", |file| file.module(name).arch(archs));
    };
    add_module("newest_ptx", "compute_75 compute_80");
    add_module("ptx_over_older_cubin", "compute_75 sm_80");
    add_module("cubin_over_ptx", "sm_90 compute_90a compute_75");
    add_module("specific_cubin", "sm_90 sm_90a compute_75");
    add_module("specific_ptx", "compute_90 compute_90a compute_75");
    build.embed("selection");
}

fn create_nvcc_build() -> Build {
    let mut build = Build::new();
    build.std("c++17").archs(["sm_75", "sm_80", "sm_90"]);
    build
}

fn create_clang_build() -> Build {
    let mut build = create_nvcc_build();
    build.cuda(|cuda| cuda.compiler(CLANG).include(CURAND_INCLUDE_DIRECTORY));
    build
}

/// Appends `suffix` to every external symbol, so that one executable can link several such builds.
fn create_rdc_build(suffix: &str) -> Build {
    let mut build = create_nvcc_build();
    build.files(["caller.cu", "callee.cu"]).rdc(true);
    for symbol in ["multiply_by_three", "compute_triple", "launch_triple"] {
        build.define(symbol, format!("{symbol}_{suffix}").as_str());
    }
    build
}
