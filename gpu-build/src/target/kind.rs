//! Offload kinds: the programming models of device code.

use std::fmt;
use std::str::FromStr;

use anyhow::anyhow;

use super::arch::Arch;
use crate::util::Error;

/// A GPU programming model.
///
/// It can be parsed from `cuda`, `hip` or `openmp`, ignoring case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// CUDA, for NVIDIA GPUs.
    Cuda,
    /// HIP, for AMD GPUs.
    Hip,
    /// OpenMP `target` regions in C and C++, for NVIDIA GPUs, AMD GPUs or the CPU.
    OpenMp,
}

impl Kind {
    pub(crate) const ALL: [Self; 3] = [Self::Cuda, Self::Hip, Self::OpenMp];

    /// Returns the name that is used in action graphs, file names and `GPU_BUILD_KINDS`.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::OpenMp => "openmp",
        }
    }

    /// Whether code of this kind can be compiled for `arch`.
    pub(crate) fn supports_arch(self, arch: &Arch) -> bool {
        self == Self::OpenMp || self == arch.get_kind()
    }

    /// Returns the target triple of this kind's device code for `arch`, which is `None` for an
    /// image that contains several archs.
    pub(crate) fn get_device_triple<'a>(
        self,
        arch: Option<&Arch>,
        host_triple: &'a str,
    ) -> &'a str {
        match arch.map_or(self, Arch::get_kind) {
            Self::Cuda => "nvptx64-nvidia-cuda",
            Self::Hip => "amdgcn-amd-amdhsa",
            Self::OpenMp => host_triple,
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cuda => "CUDA",
            Self::Hip => "HIP",
            Self::OpenMp => "OpenMP",
        })
    }
}

impl FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let kind = Self::ALL.into_iter().find(|kind| kind.as_str().eq_ignore_ascii_case(name));
        kind.ok_or_else(|| {
            Error(anyhow!("`{name}` is not an offload kind; expected `cuda`, `hip` or `openmp`"))
        })
    }
}
