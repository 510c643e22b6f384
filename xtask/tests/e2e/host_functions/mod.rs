//! Declarations of `extern "C"` host functions.

mod declarations;
mod random_signatures;
mod random_types;
mod signatures_file;

use xtask::vendor;

/// Returns the builder calls that compile a `.cu` source with nvcc, with clang, and as HIP.
fn list_gpu_compilers() -> [(&'static str, String); 3] {
    [
        ("nvcc", r#".arch("sm_80")"#.to_owned()),
        ("clang_cuda", format!(r#".arch("sm_80"){}"#, vendor::format_clang_cuda_call())),
        ("hip", r#".arch("gfx90a")"#.to_owned()),
    ]
}
