//! Compiles the kernels.

use gpu_build::Build;

const NVIDIA_ARCHS: [&str; 3] = ["sm_75", "sm_80", "sm_90"];
const AMD_ARCHS: [&str; 2] = ["gfx90a", "gfx1030"];

fn main() {
    let mut base_build = Build::new();
    base_build.include("kernels/include").std("c++17").archs(NVIDIA_ARCHS);

    // Loadable modules. With archs of both vendors, each source is built as CUDA and as HIP.
    let sources = ["kernels/saxpy.cu", "kernels/reduce.cu", "kernels/matmul.cu"];
    base_build.clone().files(sources).archs(AMD_ARCHS).embed("kernels");

    // A static library with a host launcher. `GPU_BUILD_KINDS=hip` excludes it.
    let library = base_build.file("kernels/squares.cu").compile("launchers");
    println!("cargo::rustc-check-cfg=cfg(has_launcher)");
    if library.left_out().is_empty() {
        println!("cargo::rustc-cfg=has_launcher");
    }
}
