//! Machine code that is assembled from the PTX of another arch, as nvcc's `-gencode` allows.

use super::cuda::FeatureSuffix;
use super::{Arch, CudaArch};

/// What `-gencode arch=compute_80,code=sm_86` requests.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CrossAssembly {
    /// The arch that the front end compiles for.
    pub(crate) ptx: Arch,
    pub(crate) binary: Arch,
}

/// Returns the arch that nvcc generates for `arch=ptx,code=code`, or `None` if it rejects the pair.
pub(crate) fn resolve_code_arch(ptx: &Arch, code: &Arch) -> Option<Arch> {
    if code.is_ptx() {
        return (code == ptx).then(|| code.clone());
    }
    let (source, target) = (ptx.as_cuda()?, code.as_cuda()?);
    let is_compatible = match source.suffix {
        FeatureSuffix::None => source.capability <= target.capability,
        FeatureSuffix::FamilySpecific => source.is_binary_compatible_with(target.capability),
        FeatureSuffix::ArchSpecific => *code == ptx.to_binary(),
    };
    // Code from family-specific PTX is family-specific, even if its name has no suffix.
    let suffix = source.suffix.max(target.suffix);
    is_compatible.then_some(Arch::Cuda(CudaArch { suffix, ..target }))
}
