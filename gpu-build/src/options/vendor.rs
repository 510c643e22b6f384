//! Options for one offload kind: its compiler options and the location of its toolchain.

use std::path::{Path, PathBuf};

use super::{Options, Scope, option_setters};
use crate::target::arch::CrossAssembly;
use crate::util::invocation::is_clang;

/// Options that apply only to CUDA. See [`Build::cuda`](crate::Build::cuda).
pub type CudaOptions = VendorOptions<Cuda>;

/// Options that apply only to HIP. See [`Build::hip`](crate::Build::hip).
pub type HipOptions = VendorOptions<Hip>;

/// Options that apply only to OpenMP. See [`Build::openmp_options`](crate::Build::openmp_options).
pub type OpenMpOptions = VendorOptions<OpenMp>;

/// Options for the compiler of one kind: [`CudaOptions`], [`HipOptions`] or [`OpenMpOptions`].
#[derive(Clone, Debug, Default)]
pub struct VendorOptions<Vendor> {
    pub(crate) compiler: Option<PathBuf>,
    pub(crate) options: Options,
    pub(crate) vendor: Vendor,
}

/// CUDA-specific settings.
#[derive(Clone, Debug, Default)]
pub struct Cuda {
    pub(crate) host_compiler: Option<PathBuf>,
    pub(crate) no_ptx_fallback: bool,
    pub(crate) no_compression: bool,
    pub(crate) lto: bool,
    /// The configure stage sets this from the `-gencode` flags of the build.
    pub(crate) cross_assemblies: Vec<CrossAssembly>,
}

/// HIP-specific settings.
#[derive(Clone, Debug, Default)]
pub struct Hip {
    pub(crate) rocm_path: Option<PathBuf>,
    pub(crate) device_lib_path: Option<PathBuf>,
}

/// A marker type: there are no OpenMP-specific settings.
#[derive(Clone, Debug, Default)]
pub struct OpenMp;

impl<Vendor> VendorOptions<Vendor> {
    /// Sets the compiler: nvcc or clang for CUDA, clang or hipcc for HIP, and clang for OpenMP.
    ///
    /// `program` is a path, or a name to search for in `PATH`. It overrides the environment
    /// variables that select a compiler.
    pub fn compiler(&mut self, program: impl AsRef<Path>) -> &mut Self {
        self.compiler = Some(program.as_ref().to_owned());
        self
    }

    option_setters!();

    fn get_options_mut(&mut self) -> &mut Options {
        &mut self.options
    }
}

impl CudaOptions {
    /// Sets the C++ compiler that nvcc uses for host code. Overrides `NVCC_CCBIN` and `CXX`.
    pub fn host_compiler(&mut self, program: impl AsRef<Path>) -> &mut Self {
        self.vendor.host_compiler = Some(program.as_ref().to_owned());
        self
    }

    /// Enables link-time optimization of device code across source files. Disabled by default.
    ///
    /// Requires [`rdc`](crate::Build::rdc), and nvcc as the compiler.
    pub fn lto(&mut self, enabled: bool) -> &mut Self {
        self.vendor.lto = enabled;
        self
    }

    /// Compresses all images in a fatbin. Enabled by default.
    ///
    /// If disabled, nvcc's default applies, which does not compress machine code.
    pub fn compress(&mut self, enabled: bool) -> &mut Self {
        self.vendor.no_compression = !enabled;
        self
    }

    /// Adds PTX for the GPUs that are not compatible with any listed arch. Enabled by default.
    ///
    /// Has no effect if the arch list already contains a PTX arch, such as `compute_80`.
    pub fn ptx_fallback(&mut self, enabled: bool) -> &mut Self {
        self.vendor.no_ptx_fallback = !enabled;
        self
    }

    /// Returns the configured compiler if it is nvcc.
    pub(crate) fn get_nvcc(&self) -> Option<&Path> {
        self.compiler.as_deref().filter(|program| !is_clang(program))
    }

    /// Returns the configured compiler if it is clang.
    pub(crate) fn get_clang(&self) -> Option<&Path> {
        self.compiler.as_deref().filter(|program| is_clang(program))
    }
}

impl HipOptions {
    /// Sets the root of the ROCm installation, which contains `include/hip`. Overrides `HIP_PATH`
    /// and `ROCM_PATH`.
    pub fn rocm_path(&mut self, directory: impl AsRef<Path>) -> &mut Self {
        self.vendor.rocm_path = Some(directory.as_ref().to_owned());
        self
    }

    /// Sets the directory of the ROCm device libraries, such as `ocml.bc`. Overrides
    /// `HIP_DEVICE_LIB_PATH`.
    pub fn device_lib_path(&mut self, directory: impl AsRef<Path>) -> &mut Self {
        self.vendor.device_lib_path = Some(directory.as_ref().to_owned());
        self
    }
}
