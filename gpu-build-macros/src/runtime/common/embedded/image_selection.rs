//! Predicts which of a module's images a driver loads on a given GPU.

/// The archs of a kernel or variable.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SymbolArchs {
    /// The archs whose images contain the symbol.
    pub(crate) symbol: &'static [&'static str],
    /// The archs among which a driver selects the one image that it loads.
    pub(crate) module: &'static [&'static str],
}

/// The compute capability of an NVIDIA GPU or image.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Capability {
    major: i32,
    minor: i32,
}

/// Returns the arch of `archs` whose image the CUDA driver loads on a GPU with capability `gpu`.
pub(super) fn select_cuda_arch<'a>(archs: &[&'a str], gpu: Capability) -> Option<&'a str> {
    let parsed_archs = archs.iter().filter_map(|name| CudaArch::from_name(name));
    let selected_arch = parsed_archs.filter(|arch| arch.is_compatible_with(gpu)).max()?;
    Some(selected_arch.name)
}

/// Returns the arch of `archs` whose code object HIP loads on the GPU `target_id`.
pub(super) fn select_hip_arch<'a>(archs: &[&'a str], target_id: &str) -> Option<&'a str> {
    let processor = target_id.split(':').next()?;
    if let Some(arch) = find_hip_arch(archs, processor, target_id) {
        return Some(arch);
    }
    find_hip_arch(archs, get_generic_processor(processor)?, target_id)
}

/// Finds an arch for `processor` that requires only features that `target_id` has.
fn find_hip_arch<'a>(archs: &[&'a str], processor: &str, target_id: &str) -> Option<&'a str> {
    let has_feature = |feature: &str| target_id.split(':').any(|component| component == feature);
    archs.iter().copied().find(|arch| {
        let mut components = arch.split(':');
        components.next() == Some(processor) && components.all(has_feature)
    })
}

fn get_generic_processor(processor: &str) -> Option<&'static str> {
    let version = processor.strip_prefix("gfx")?;
    // The last digit is the stepping.
    let major_minor = version.get(..version.len().checked_sub(1)?)?;
    match (version, major_minor) {
        ("900" | "902" | "904" | "906" | "909" | "90c", _) => Some("gfx9-generic"),
        ("942" | "950", _) => Some("gfx9-4-generic"),
        (_, "101") => Some("gfx10-1-generic"),
        (_, "103") => Some("gfx10-3-generic"),
        (_, "110" | "115") => Some("gfx11-generic"),
        (_, "120") => Some("gfx12-generic"),
        _ => None,
    }
}

impl Capability {
    /// Jetson Thor before CUDA 13.0, which renumbered it.
    const THOR_CUDA_12: Self = Self { major: 10, minor: 1 };
    const THOR_CUDA_13: Self = Self { major: 11, minor: 0 };

    const TEGRA: &[Self] = &[
        Self { major: 5, minor: 3 },
        Self { major: 6, minor: 2 },
        Self { major: 7, minor: 2 },
        Self { major: 8, minor: 7 },
        Self::THOR_CUDA_12,
        Self::THOR_CUDA_13,
    ];

    /// A Tegra GPU is binary-compatible with no other GPU, even within its major version.
    fn is_same_family(self, other: Self) -> bool {
        self.major == other.major && !Self::TEGRA.contains(&self) && !Self::TEGRA.contains(&other)
    }
}

impl From<(i32, i32)> for Capability {
    fn from((major, minor): (i32, i32)) -> Self {
        Self { major, minor }
    }
}

/// The derived order is the driver's priority: it loads the greatest compatible image.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct CudaArch<'a> {
    code_kind: CodeKind,
    capability: Capability,
    suffix: FeatureSuffix,
    name: &'a str,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum CodeKind {
    Ptx,
    Cubin,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum FeatureSuffix {
    None,
    /// `f`, as in `sm_120f`.
    FamilySpecific,
    /// `a`, as in `sm_90a`.
    ArchSpecific,
}

impl<'a> CudaArch<'a> {
    /// Parses a name such as `sm_90a` or `compute_80`. Returns `None` for an AMD arch.
    fn from_name(name: &'a str) -> Option<Self> {
        let (prefix, version) = name.split_once('_')?;
        let code_kind = if prefix == "sm" { CodeKind::Cubin } else { CodeKind::Ptx };
        let digits = version.trim_end_matches(['a', 'f']);
        let suffix = match &version[digits.len()..] {
            "a" => FeatureSuffix::ArchSpecific,
            "f" => FeatureSuffix::FamilySpecific,
            _ => FeatureSuffix::None,
        };
        let number: i32 = digits.parse().ok()?;
        let capability = Capability { major: number / 10, minor: number % 10 };
        Some(Self { code_kind, capability, suffix, name })
    }

    fn is_compatible_with(&self, gpu: Capability) -> bool {
        if self.capability == gpu {
            return true;
        }
        if self.capability == Capability::THOR_CUDA_12 && gpu == Capability::THOR_CUDA_13 {
            return true;
        }
        if self.capability > gpu {
            return false;
        }
        match self.suffix {
            FeatureSuffix::None if self.code_kind == CodeKind::Ptx => true,
            FeatureSuffix::None | FeatureSuffix::FamilySpecific => {
                self.capability.is_same_family(gpu)
            }
            FeatureSuffix::ArchSpecific => false,
        }
    }
}
