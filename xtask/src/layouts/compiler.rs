//! The device compilers, and how to run each one through gpu-build and directly.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::{tools, vendor};

const CLANG_ASSEMBLY_FLAGS: [&str; 3] = ["--cuda-device-only", "-S", "-O1"];

/// A device compiler.
#[derive(Clone, Copy, Debug)]
pub enum Compiler {
    /// nvcc for sm_80.
    Nvcc,
    /// clang for sm_80.
    ClangCuda,
    /// clang for gfx90a.
    ClangHip,
}

impl Compiler {
    /// All variants.
    pub const ALL: [Self; 3] = [Self::Nvcc, Self::ClangCuda, Self::ClangHip];

    /// Returns the `Build` method calls that select this compiler, as Rust code.
    pub(super) fn format_builder_calls(self) -> String {
        match self {
            Self::Nvcc => r#".arch("sm_80")"#.to_owned(),
            Self::ClangCuda => format!(r#".arch("sm_80"){}"#, vendor::format_clang_cuda_call()),
            Self::ClangHip => r#".arch("gfx90a")"#.to_owned(),
        }
    }

    /// Compiles `source` without gpu-build and returns its device assembly.
    pub(super) fn compile_to_assembly(self, source: &Path, nvcc: &Path) -> Result<String> {
        let mut command = match self {
            Self::Nvcc => {
                let mut nvcc = Command::new(nvcc);
                nvcc.args(["-arch=sm_80", "-ptx"]);
                nvcc
            }
            Self::ClangCuda => {
                let mut clang = tools::create_command(tools::CUDA_CLANG)?;
                clang.args(vendor::get_cuda_flags(nvcc)).args(CLANG_ASSEMBLY_FLAGS);
                clang.arg("--offload-arch=sm_80");
                clang
            }
            Self::ClangHip => {
                let mut clang = tools::create_command(tools::CLANG)?;
                clang.args(vendor::get_rocm_flags()).args(CLANG_ASSEMBLY_FLAGS);
                clang.args(["--offload-arch=gfx90a", "-include", "hip/hip_runtime.h", "-x", "hip"]);
                clang
            }
        };
        command.args(["-std=c++20", "-w", "-o", "-"]).arg(source);
        tools::capture_stdout(&mut command)
    }
}
