//! A build script for the CUDA configuration of the crate `risc0-sys`.

use std::env;

fn main() {
    let root = env!("CARGO_MANIFEST_DIR");
    println!("cargo::metadata=cxx_root={root}/cxx");
    if env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return;
    }
    println!("cargo::metadata=cuda_root={root}/kernels/zkp/cuda");

    let dependency_dirs = ["DEP_BLST_C_SRC", "DEP_SPPARK_ROOT"]
        .map(|name| env::var(name).expect("the feature `cuda` enables blst and sppark"));
    gpu_build::Build::new()
        .glob("kernels/zkp/cuda/**/*.cu")
        .include("cxx")
        .includes(dependency_dirs)
        .define("FEATURE_BABY_BEAR", None)
        .flag("-diag-suppress=177,2922")
        // The original script uses `cc`, which enables this for several sources.
        .rdc(true)
        .compile("risc0_zkp_cuda");
}
