//! Finds a kernel by name at run time.

use super::Module;

/// Returns the index in `module.kernels` of the kernel whose Rust name is `name`, or else of the
/// kernel whose CUDA or HIP symbol is `name`.
pub(crate) fn find_kernel_index(module: &Module, name: &str) -> Option<usize> {
    if let Ok(index) = module.kernels.binary_search_by(|kernel| kernel.name.cmp(name)) {
        return Some(index);
    }
    module
        .kernels
        .iter()
        .position(|kernel| kernel.cuda_symbol() == Some(name) || kernel.hip_symbol() == Some(name))
}

pub(crate) const fn filter_non_empty(name: &'static str) -> Option<&'static str> {
    if name.is_empty() { None } else { Some(name) }
}
