//! The groups of archs that can share one run of `cicc`.
//!
//! Equal tokens do not suffice: libdevice and any source can query the arch through
//! `__nvvm_reflect`, and the optimizer is tuned per arch. The end-to-end tests compare every
//! libdevice function and a broad source within each group. A toolkit version is listed here only
//! after they have passed with it.

use crate::cache::ArchGroup;
use crate::target::arch::Arch;
use crate::util::invocation::Invocation;

/// Returns the groups that contain `arch`, largest first. The defines of the plan's `preprocessor`
/// command give the toolkit's version.
pub(super) fn list_arch_groups(arch: &Arch, preprocessor: &Invocation) -> Vec<ArchGroup> {
    let Some(arch) = arch.as_cuda().filter(|arch| arch.is_baseline()) else { return Vec::new() };
    let is_toolkit_version = |(major, minor): &(u32, u32)| {
        preprocessor.has_arg(&format!("-D__CUDACC_VER_MAJOR__={major}"))
            && preprocessor.has_arg(&format!("-D__CUDACC_VER_MINOR__={minor}"))
    };
    VERIFIED_GROUPS
        .iter()
        .filter(|verified| verified.capabilities.contains(&arch.capability))
        .filter(|verified| verified.toolkit_versions.iter().any(is_toolkit_version))
        .map(|verified| verified.group)
        .collect()
}

struct VerifiedGroup {
    group: ArchGroup,
    capabilities: &'static [u32],
    /// Major and minor.
    toolkit_versions: &'static [(u32, u32)],
}

const NVVM_REFLECT: &str = "__nvvm_reflect";

/// Largest first.
const VERIFIED_GROUPS: [VerifiedGroup; 3] = [
    VerifiedGroup {
        // libdevice implements these functions differently from sm_86 on.
        group: ArchGroup {
            name: "sm_80-to-89",
            arch_dependent_symbols: &[NVVM_REFLECT, "sinpi", "cospi", "tgamma"],
        },
        capabilities: &[80, 86, 87, 89],
        toolkit_versions: &[(12, 9), (13, 0), (13, 5)],
    },
    VerifiedGroup {
        group: ArchGroup { name: "sm_86-to-89", arch_dependent_symbols: &[NVVM_REFLECT] },
        capabilities: &[86, 87, 89],
        toolkit_versions: &[(12, 9), (13, 0), (13, 5)],
    },
    // CUDA 13.5 tunes these two differently. All three versions tune sm_103 or sm_121 differently.
    VerifiedGroup {
        group: ArchGroup { name: "blackwell", arch_dependent_symbols: &[NVVM_REFLECT] },
        capabilities: &[100, 120],
        toolkit_versions: &[(12, 9), (13, 0)],
    },
];
