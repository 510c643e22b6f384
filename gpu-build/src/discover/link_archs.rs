//! The archs of a device link.

use anyhow::{Result, bail};

use crate::configure::Config;
use crate::target::Kind;
use crate::target::arch::{self, Arch};

/// Returns the archs for which the sources of `kind` are linked.
pub(crate) fn select_link_archs(
    config: &Config,
    kind: Kind,
    archs_by_variant: &[Vec<Arch>],
) -> Vec<Arch> {
    let variants = config.iter_variants(kind);
    let archs: Vec<_> = variants.flat_map(|(id, _)| archs_by_variant[id].clone()).collect();
    arch::list_binary_archs(&archs)
}

/// A GPU loads one linked image, so that image must contain every source that can run on the GPU.
pub(super) fn ensure_complete_images(
    config: &Config,
    kind: Kind,
    archs_by_variant: &[Vec<Arch>],
) -> Result<()> {
    let link_archs = select_link_archs(config, kind, archs_by_variant);
    for (variant_id, _) in config.iter_variants(kind) {
        let variant_archs = &archs_by_variant[variant_id];
        let is_missing = |link_arch: &&Arch| {
            let is_compiled = variant_archs.iter().any(|arch| arch.to_binary() == **link_arch);
            let is_at_least_minimum = variant_archs.iter().any(|arch| {
                arch.get_kind() == link_arch.get_kind() && !link_arch.is_older_than(arch)
            });
            // OpenMP's runtime aborts the program if the loaded image lacks a kernel.
            !is_compiled && (is_at_least_minimum || kind == Kind::OpenMp)
        };
        let mut sources = config.iter_sources();
        if let Some(missing_arch) = link_archs.iter().find(is_missing)
            && let Some(source) = sources.find(|source| source.variants.contains(&variant_id))
        {
            bail!(
                "{} is built for {}, but is linked with sources for {missing_arch}; give them the \
                 same archs, or move it to a separate build",
                source.path.display(),
                arch::format_list(variant_archs)
            );
        }
    }
    Ok(())
}
