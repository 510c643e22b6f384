//! Device architectures (archs): parsing, ordering and compatibility.

mod amd;
mod cmake;
mod cross_assembly;
mod cuda;
mod fallback;
mod list;
mod suffixes;
mod suggest;
#[cfg(test)]
mod tests;

use std::fmt;

use anyhow::{Context, Result};

pub(crate) use amd::AmdArch;
pub(crate) use cmake::CmakeArchs;
pub(crate) use cross_assembly::{CrossAssembly, resolve_code_arch};
pub(crate) use cuda::{CodeKind, CudaArch};
pub(crate) use fallback::select_fallback_ptx;
pub(crate) use list::{
    ArchRequest, format_list, list_binary_archs, list_names, parse_list, sort_unique, split_list,
};
pub(crate) use suffixes::inherit_suffixes;

use super::Kind;

/// One compilation target for device code, such as `sm_80`, `compute_80` or `gfx90a:xnack+`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Arch {
    Cuda(CudaArch),
    Amd(AmdArch),
    /// The CPU, as an OpenMP offload target.
    Host,
}

/// Orders the processors of one vendor from oldest to newest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct ProcessorVersion {
    major: u32,
    minor: u32,
    stepping: u32,
}

impl Arch {
    /// Parses one arch name, ignoring case and surrounding whitespace.
    pub(crate) fn parse(name: &str) -> Result<Self> {
        let lowercase_name = name.trim().to_ascii_lowercase();
        Self::parse_lowercase(&lowercase_name).with_context(|| {
            let hint = match suggest::suggest_name(&lowercase_name) {
                Some(suggestion) => format!("; did you mean `{suggestion}`?"),
                None => String::new(),
            };
            format!(
                "`{name}` is not a GPU arch; expected a name such as sm_86 (NVIDIA machine code), \
                 compute_86 (PTX) or gfx90a (AMD){hint}"
            )
        })
    }

    /// Returns the kind that this arch selects. OpenMP also [supports](Kind::supports_arch) the
    /// archs of the other kinds.
    pub(crate) fn get_kind(&self) -> Kind {
        match self {
            Self::Cuda(_) => Kind::Cuda,
            Self::Amd(_) => Kind::Hip,
            Self::Host => Kind::OpenMp,
        }
    }

    pub(crate) fn get_major_version(&self) -> u32 {
        self.get_version().major
    }

    /// Returns the names of this arch as machine code and as PTX. They differ only for NVIDIA.
    pub(crate) fn list_spellings(&self) -> [String; 2] {
        CodeKind::ALL.map(|code_kind| self.with_code_kind(code_kind).to_string())
    }

    pub(crate) fn as_cuda(&self) -> Option<CudaArch> {
        match self {
            Self::Cuda(arch) => Some(*arch),
            Self::Amd(_) | Self::Host => None,
        }
    }

    /// Returns the arch that the front end compiles for: `sm_80` for both `sm_80` and `compute_80`.
    pub(crate) fn to_binary(&self) -> Self {
        self.with_code_kind(CodeKind::Binary)
    }

    /// Returns the GPU model: the binary arch without an NVIDIA suffix or AMD features.
    pub(crate) fn to_processor(&self) -> Self {
        match self {
            Self::Cuda(arch) => Self::Cuda(CudaArch::from_capability(arch.capability)),
            Self::Amd(arch) => Self::Amd(arch.without_features()),
            Self::Host => Self::Host,
        }
    }

    /// Sets the code kind of an NVIDIA arch. Returns any other arch unchanged.
    pub(crate) fn with_code_kind(&self, code_kind: CodeKind) -> Self {
        match self {
            Self::Cuda(arch) => Self::Cuda(CudaArch { code_kind, ..*arch }),
            Self::Amd(_) | Self::Host => self.clone(),
        }
    }

    pub(crate) fn is_ptx(&self) -> bool {
        self.as_cuda().is_some_and(|arch| arch.code_kind == CodeKind::Ptx)
    }

    /// Whether `self` has the same vendor as `other` and a lower version.
    pub(crate) fn is_older_than(&self, other: &Self) -> bool {
        self.get_kind() == other.get_kind() && self.get_version() < other.get_version()
    }

    /// Whether a runtime cannot choose between the two archs, such as `gfx90a` and `gfx90a:xnack+`.
    pub(crate) fn conflicts_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Amd(first), Self::Amd(second)) => first.conflicts_with(second),
            _ => false,
        }
    }

    fn parse_lowercase(name: &str) -> Option<Self> {
        if name == "host" {
            return Some(Self::Host);
        }
        CudaArch::parse(name).map(Self::Cuda).or_else(|| AmdArch::parse(name).map(Self::Amd))
    }

    fn get_version(&self) -> ProcessorVersion {
        match self {
            Self::Cuda(arch) => arch.get_version(),
            Self::Amd(arch) => arch.version,
            Self::Host => ProcessorVersion::default(),
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cuda(arch) => arch.fmt(f),
            Self::Amd(arch) => arch.fmt(f),
            Self::Host => f.write_str("host"),
        }
    }
}
