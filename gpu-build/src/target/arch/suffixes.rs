//! Copies suffixes (`a`, `f` or AMD features) from the archs in build.rs to a requested processor.

use super::{Arch, CudaArch};

/// Returns one copy of `arch` for each suffix that `listed_archs` has for its GPU. If there is
/// none, or if `arch` already has a suffix, returns `arch` unchanged.
pub(crate) fn inherit_suffixes(arch: &Arch, listed_archs: &[Arch]) -> Vec<Arch> {
    let inherited = match arch {
        Arch::Cuda(cuda) if cuda.is_baseline() => inherit_cuda_suffixes(*cuda, listed_archs),
        Arch::Amd(_) => {
            listed_archs.iter().filter(|listed| listed.to_processor() == *arch).cloned().collect()
        }
        Arch::Cuda(_) | Arch::Host => Vec::new(),
    };
    if inherited.is_empty() { vec![arch.clone()] } else { inherited }
}

fn inherit_cuda_suffixes(arch: CudaArch, listed_archs: &[Arch]) -> Vec<Arch> {
    let compatible_archs: Vec<_> = listed_archs
        .iter()
        .filter_map(Arch::as_cuda)
        .filter(|listed| listed.is_binary_compatible_with(arch.capability))
        .collect();
    // The highest capability has priority. The code kind breaks ties, so that with
    // `sm_90a compute_90`, machine code inherits `a` and PTX inherits no suffix.
    let get_priority = |listed: &CudaArch| (listed.capability, listed.code_kind == arch.code_kind);
    let max_priority = compatible_archs.iter().map(get_priority).max();
    compatible_archs
        .iter()
        .filter(|listed| Some(get_priority(listed)) == max_priority)
        .map(|listed| Arch::Cuda(CudaArch { suffix: listed.suffix, ..arch }))
        .collect()
}
