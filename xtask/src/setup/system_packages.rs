//! The Debian packages that are installed system-wide.

use std::path::Path;

use anyhow::Result;

use super::apt;
use crate::tools;

/// The packages that are required to compile HIP.
pub(super) const HIP_PACKAGES: [SystemPackage; 5] = [
    SystemPackage::with_program("clang-19", tools::CLANG),
    SystemPackage::with_program("lld-19", "ld.lld-19"),
    SystemPackage::with_program("clang-tools-19", "clang-offload-bundler-19"),
    SystemPackage::with_path("libamdhip64-dev", "/usr/include/hip/hip_runtime.h"),
    SystemPackage::with_path("rocm-device-libs", "/usr/lib/cmake/AMDDeviceLibs"),
];

/// The additional packages that the tests and benchmarks use.
pub(super) const TEST_PACKAGES: [SystemPackage; 12] = [
    SystemPackage::with_program("llvm-19", "llvm-objdump-19"),
    SystemPackage::with_program("hipcc", "hipcc"),
    SystemPackage::with_path("librocprim-dev", "/usr/include/rocprim"),
    SystemPackage::with_program("clang-22", tools::CUDA_CLANG),
    SystemPackage::with_path("libomp-19-dev", "/usr/lib/llvm-19/lib/libomptarget.so"),
    SystemPackage::with_program("g++-aarch64-linux-gnu", "aarch64-linux-gnu-g++"),
    SystemPackage::with_program("g++-11", "g++-11"),
    SystemPackage::with_program("qemu-user", "qemu-aarch64"),
    SystemPackage::with_program("graphviz", "dot"),
    SystemPackage::with_program("ninja-build", "ninja"),
    SystemPackage::with_program("ccache", "ccache"),
    SystemPackage::with_program("redis-server", "redis-server"),
];

/// Adapts programs of a newer Debian release to run on this one.
pub(super) const PATCHELF: SystemPackage = SystemPackage::with_program("patchelf", "patchelf");

#[derive(Clone, Copy)]
pub(super) struct SystemPackage {
    name: &'static str,
    probe: Probe,
}

/// A file whose existence shows that a package is installed, with or without apt.
#[derive(Clone, Copy)]
enum Probe {
    Program(&'static str),
    Path(&'static str),
}

/// Installs those of `packages` that are missing. Does not run apt if none is.
pub(super) fn install_missing(packages: &[SystemPackage]) -> Result<()> {
    let missing_packages = packages.iter().filter(|package| !package.is_installed());
    let names: Vec<&str> = missing_packages.map(|package| package.name).collect();
    if names.is_empty() {
        return Ok(());
    }
    apt::install_packages(&names)
}

impl SystemPackage {
    const fn with_program(name: &'static str, program: &'static str) -> Self {
        Self { name, probe: Probe::Program(program) }
    }

    const fn with_path(name: &'static str, path: &'static str) -> Self {
        Self { name, probe: Probe::Path(path) }
    }

    fn is_installed(&self) -> bool {
        match self.probe {
            Probe::Program(program) => tools::find_program(program).is_ok(),
            Probe::Path(path) => Path::new(path).exists(),
        }
    }
}
