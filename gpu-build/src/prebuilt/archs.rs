//! Decides whether a variant's code covers the archs that a source build would compile.

use anyhow::{Result, bail};

use crate::configure::ArchSelection;
use crate::target::arch::{self, Arch, ArchRequest};

/// `requested` are the resolved archs of `selection`, for the source that `unit_name` describes.
pub(super) fn ensure_covered(
    requested: &[Arch],
    selection: &ArchSelection,
    recorded: &[Arch],
    unit_name: &str,
) -> Result<()> {
    // The variant's own fallback PTX covers the GPUs around its cubins, which include those requested.
    let is_covered = |arch: &&Arch| {
        let is_fallback =
            arch.is_ptx() && !selection.requests.contains(&ArchRequest::Exact((*arch).clone()));
        recorded.contains(arch) || is_fallback && recorded.iter().any(is_baseline_ptx)
    };
    match requested.iter().find(|arch| !is_covered(arch)) {
        Some(missing) => bail!(
            "{unit_name} is needed for {missing}, but the variant has {}; GPU_BUILD_ARCHS selects \
             other archs",
            if recorded.is_empty() { "no arch".to_owned() } else { arch::format_list(recorded) }
        ),
        None => Ok(()),
    }
}

fn is_baseline_ptx(arch: &Arch) -> bool {
    arch.is_ptx() && arch.to_binary() == arch.to_processor()
}
