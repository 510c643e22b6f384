//! NVIDIA architectures.

use std::fmt;

use super::ProcessorVersion;

/// The compute capabilities of Tegra GPUs. A Tegra cubin runs only on its own GPU, and no other
/// cubin runs on that GPU.
pub(super) const TEGRA_CAPABILITIES: [u32; 6] = [53, 62, 72, 87, 101, 110];

/// A larger number is assumed to be a value of `__CUDA_ARCH__`, such as 860, and is rejected.
const MAX_CAPABILITY: u32 = 299;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct CudaArch {
    pub(super) code_kind: CodeKind,
    /// The compute capability as `10 * major + minor`.
    pub(crate) capability: u32,
    pub(super) suffix: FeatureSuffix,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum CodeKind {
    /// Machine code: `sm_*`.
    Binary,
    /// PTX, which the driver compiles at load time: `compute_*`.
    Ptx,
}

/// The suffix of an arch name. It enables more instructions and restricts the compatible GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum FeatureSuffix {
    /// The baseline feature set, which all later GPUs support.
    None,
    /// `f`: the code runs only on GPUs of the same family.
    FamilySpecific,
    /// `a`: the code runs only on this GPU.
    ArchSpecific,
}

impl CudaArch {
    /// Whether the arch has no feature suffix.
    pub(crate) fn is_baseline(self) -> bool {
        self.suffix == FeatureSuffix::None
    }

    pub(super) fn from_capability(capability: u32) -> Self {
        Self { code_kind: CodeKind::Binary, capability, suffix: FeatureSuffix::None }
    }

    /// Parses a lowercase name such as `sm_90a`, `compute_86`, `86-real` or `8.6`.
    pub(super) fn parse(name: &str) -> Option<Self> {
        let (code_kind, version) = split_code_kind(name);
        let (number, suffix) = split_suffix(version);
        let capability = parse_capability(number)?;
        let is_valid = (suffix.get_min_capability()..=MAX_CAPABILITY).contains(&capability);
        is_valid.then_some(Self { code_kind, capability, suffix })
    }

    pub(super) fn get_version(self) -> ProcessorVersion {
        ProcessorVersion { major: self.capability / 10, minor: self.capability % 10, stepping: 0 }
    }

    /// Whether a cubin for this arch runs on a GPU of compute capability `gpu_capability`.
    pub(super) fn is_binary_compatible_with(self, gpu_capability: u32) -> bool {
        // CUDA 13.0 renumbered Thor from 10.1 to 11.0.
        let is_renumbered_thor = self.capability == 101 && gpu_capability == 110;
        if self.capability == gpu_capability || is_renumbered_thor {
            return true;
        }
        let involves_tegra = TEGRA_CAPABILITIES.contains(&self.capability)
            || TEGRA_CAPABILITIES.contains(&gpu_capability);
        if involves_tegra || self.suffix == FeatureSuffix::ArchSpecific {
            return false;
        }
        let has_same_major_version = self.capability / 10 == gpu_capability / 10;
        has_same_major_version && self.capability < gpu_capability
    }
}

impl fmt::Display for CudaArch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.code_kind {
            CodeKind::Binary => "sm",
            CodeKind::Ptx => "compute",
        };
        let suffix = match self.suffix {
            FeatureSuffix::None => "",
            FeatureSuffix::FamilySpecific => "f",
            FeatureSuffix::ArchSpecific => "a",
        };
        write!(f, "{prefix}_{}{suffix}", self.capability)
    }
}

impl CodeKind {
    pub(super) const ALL: [Self; 2] = [Self::Binary, Self::Ptx];
}

impl FeatureSuffix {
    /// Returns the first compute capability for which this suffix exists.
    fn get_min_capability(self) -> u32 {
        match self {
            Self::None => 10,
            Self::ArchSpecific => 90,
            Self::FamilySpecific => 100,
        }
    }
}

/// Strips the nvcc prefix or CMake suffix that selects the code kind. The default is machine code.
fn split_code_kind(name: &str) -> (CodeKind, &str) {
    if let Some(version) = name.strip_prefix("compute_").or(name.strip_suffix("-virtual")) {
        return (CodeKind::Ptx, version);
    }
    let version =
        name.strip_prefix("sm_").or(name.strip_prefix("sm")).or(name.strip_suffix("-real"));
    (CodeKind::Binary, version.unwrap_or(name))
}

fn split_suffix(version: &str) -> (&str, FeatureSuffix) {
    if let Some(number) = version.strip_suffix('a') {
        (number, FeatureSuffix::ArchSpecific)
    } else if let Some(number) = version.strip_suffix('f') {
        (number, FeatureSuffix::FamilySpecific)
    } else {
        (version, FeatureSuffix::None)
    }
}

/// Parses `86` or `8.6` as 86.
fn parse_capability(number: &str) -> Option<u32> {
    let digits = match number.split_once('.') {
        Some((major, minor)) if minor.len() == 1 => format!("{major}{minor}"),
        _ => number.to_owned(),
    };
    if !(2..=3).contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    digits.parse().ok()
}
