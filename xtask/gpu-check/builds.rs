//! The bindings of each build in `build.rs`.

pub mod machine_code {
    gpu_build_macros::include_kernels!("machine_code", runtime = cudarc);
}
pub mod ptx {
    gpu_build_macros::include_kernels!("ptx", runtime = cudarc);
}
pub mod shared_front_end {
    gpu_build_macros::include_kernels!("shared_front_end", runtime = cudarc);
}
pub mod clang {
    gpu_build_macros::include_kernels!("clang", runtime = cudarc);
}
pub mod launch_forms {
    gpu_build_macros::include_kernels!("launch_forms", runtime = cudarc);
}
pub mod launch_time {
    gpu_build_macros::include_kernels!("launch_time", runtime = cudarc);
}
pub mod linked {
    gpu_build_macros::include_kernels!("linked", runtime = cudarc);
}
pub mod variables {
    gpu_build_macros::include_kernels!("variables", runtime = cudarc);
}
pub mod jit {
    gpu_build_macros::include_kernels!("jit", runtime = cudarc);
}
pub mod selection {
    gpu_build_macros::include_kernels!("selection");
}
pub mod compressed {
    gpu_build_macros::include_kernels!("compressed");
}
pub mod uncompressed {
    gpu_build_macros::include_kernels!("uncompressed");
}

// These launch a kernel through the CUDA runtime, and return its result or a negated error code.
unsafe extern "C" {
    pub safe fn launch_square(x: i32) -> i32;
    pub safe fn launch_square_with_clang(x: i32) -> i32;
    pub safe fn launch_triple_rdc(x: i32) -> i32;
    pub safe fn launch_triple_lto(x: i32) -> i32;
    pub safe fn launch_triple_nested(x: i32) -> i32;
}
