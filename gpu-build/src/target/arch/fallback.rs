//! Selects fallback PTX for the NVIDIA GPUs that have no compatible cubin.

use std::collections::BTreeSet;

use super::cuda::TEGRA_CAPABILITIES;
use super::{Arch, CodeKind};

/// Returns PTX for the newest cubin in `archs`, and for the newest cubin below each GPU that has no
/// compatible one. Archs with the suffix `a` or `f` are ignored, because their PTX runs on few
/// GPUs.
pub(crate) fn select_fallback_ptx(archs: &BTreeSet<Arch>) -> BTreeSet<Arch> {
    let cubins: Vec<_> = archs
        .iter()
        .filter_map(Arch::as_cuda)
        .filter(|arch| arch.code_kind == CodeKind::Binary && arch.is_baseline())
        .collect();
    let Some(&newest_cubin) = cubins.last() else { return BTreeSet::new() };

    // Code that runs on X.0 runs on every desktop GPU X.y, so checking X.0 is sufficient.
    let desktop_capabilities = (10..newest_cubin.capability).step_by(10);
    let mut selected = vec![newest_cubin];
    for gpu_capability in desktop_capabilities.chain(TEGRA_CAPABILITIES) {
        if cubins.iter().any(|cubin| cubin.is_binary_compatible_with(gpu_capability)) {
            continue;
        }
        if let Some(&cubin) = cubins.iter().rfind(|cubin| cubin.capability < gpu_capability) {
            selected.push(cubin);
        }
    }
    selected.into_iter().map(|cubin| Arch::Cuda(cubin).with_code_kind(CodeKind::Ptx)).collect()
}
