//! Resolves the requested archs to the list that is built.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::link_archs;
use crate::configure::{ArchOrigin, ArchSelection, Config, VariantId};
use crate::target::Kind;
use crate::target::arch::{self, Arch, ArchRequest, CodeKind};
use crate::util::build_log::BuildLog;

/// The default if no arch is requested and no GPU is found, limited to what the toolchain supports.
const PORTABLE_ARCHS: &str = "sm_75 sm_80 sm_90 sm_100 sm_120 \
                              gfx906 gfx908 gfx90a gfx942 gfx950 gfx1030 \
                              gfx1100 gfx1101 gfx1102 gfx1150 gfx1151 gfx1200 gfx1201";

/// The properties of the build machine that arch selection depends on.
pub(crate) struct BuildMachine<'a> {
    /// The toolchains' processors, oldest first. `None` accepts every arch.
    pub(crate) supported_archs: Option<&'a [Arch]>,
    /// Detects the local GPUs. It is called only if the result is needed.
    pub(crate) detect_local_gpus: &'a dyn Fn() -> Vec<Arch>,
}

/// Returns the archs of each variant.
pub(crate) fn resolve_archs(
    config: &Config,
    machine: &BuildMachine<'_>,
    log: &mut BuildLog,
) -> Result<Vec<Vec<Arch>>> {
    let mut archs = Vec::new();
    for (index, variant) in config.variants.iter().enumerate() {
        let Some(mut selection) = variant.archs.clone() else {
            archs.push(Vec::new());
            continue;
        };
        // A variant without sources only selects a toolkit, so its arch list may be empty.
        selection.allows_no_archs |=
            config.iter_sources().all(|source| !source.variants.contains(&VariantId(index)));
        // clang itself rejects an arch that it cannot offload to.
        let supported = machine.supported_archs.filter(|_| selection.kind != Kind::OpenMp);
        archs.push(resolve_selection(
            &selection,
            &BuildMachine { supported_archs: supported, ..*machine },
            log,
        )?);
    }
    for kind in Kind::ALL.into_iter().filter(|kind| config.mode.has_device_link(*kind)) {
        link_archs::ensure_complete_images(config, kind, &archs)?;
    }
    Ok(archs)
}

fn resolve_selection(
    selection: &ArchSelection,
    machine: &BuildMachine<'_>,
    log: &mut BuildLog,
) -> Result<Vec<Arch>> {
    let kind = selection.kind;
    let (origin, requested) = expand_requests(selection, machine)?;
    let is_too_old = |arch: &Arch| is_below_minimum(arch, &selection.min_archs);
    let mut archs: BTreeSet<_> =
        requested.iter().filter(|arch| !is_too_old(arch)).cloned().collect();
    if archs.is_empty() {
        ensure_no_archs_allowed(selection, origin, &requested)?;
        // OpenMP sources have host code too, so they cannot be left out.
        return Ok(if kind == Kind::OpenMp { vec![Arch::Host] } else { Vec::new() });
    }
    ensure_supported(&archs, kind, origin, machine)?;
    ensure_no_conflict(&archs, origin)?;
    if origin == ArchOrigin::PortableSet {
        let warning = format!(
            "no {kind} arch was specified and no such GPU was found, so this builds for {}; \
             name fewer in GPU_BUILD_ARCHS to build faster",
            arch::format_list(&archs)
        );
        log.diagnostics.add_keyed_warning(kind.as_str(), &warning);
    }

    if !selection.allows_ptx {
        return Ok(remove_ptx(archs, kind, origin)?.into_iter().collect());
    }
    let requests_ptx = selection.requests.iter().any(|request| match request {
        ArchRequest::Exact(arch) => arch.is_ptx() && !is_too_old(arch),
        ArchRequest::Native | ArchRequest::All | ArchRequest::AllMajor => false,
    });
    if selection.adds_fallback_ptx && !requests_ptx {
        archs.extend(arch::select_fallback_ptx(&archs));
    }
    Ok(archs.into_iter().collect())
}

/// Returns the origin of the archs, and the archs before `min_arch` applies.
fn expand_requests(
    selection: &ArchSelection,
    machine: &BuildMachine<'_>,
) -> Result<(ArchOrigin, BTreeSet<Arch>)> {
    let (kind, origin) = (selection.kind, selection.origin);
    if selection.requests.is_empty() {
        return Ok(select_default_archs(selection, machine));
    }
    let mut archs = BTreeSet::new();
    for request in &selection.requests {
        let inherits_suffixes =
            origin != ArchOrigin::BuildScript || *request == ArchRequest::Native;
        for arch in machine.expand_request(request, kind) {
            // PTX with the suffix `a` or `f` does not run on a GPU that is newer than the toolkit.
            let is_for_newer_gpu = *request == ArchRequest::Native && arch.is_ptx();
            if inherits_suffixes && !is_for_newer_gpu {
                archs.extend(selection.apply_listed_suffixes(&arch));
            } else {
                archs.insert(arch);
            }
        }
    }
    if !archs.is_empty() {
        return Ok((origin, archs));
    }
    // `native` found no GPU of this vendor.
    archs.extend(
        selection.script_requests.iter().flat_map(|request| machine.expand_request(request, kind)),
    );
    ensure!(
        !archs.is_empty(),
        "{origin} requests `native`, but no {kind} GPU was found; specify an arch in \
         GPU_BUILD_ARCHS, or exclude {kind} with GPU_BUILD_KINDS"
    );
    Ok((ArchOrigin::BuildScript, archs))
}

/// Returns the local GPUs, or else the portable set, which OpenMP does not have.
fn select_default_archs(
    selection: &ArchSelection,
    machine: &BuildMachine<'_>,
) -> (ArchOrigin, BTreeSet<Arch>) {
    let local_archs = machine.list_native_archs(selection.kind);
    if !local_archs.is_empty() || selection.kind == Kind::OpenMp {
        return (ArchOrigin::LocalGpus, local_archs);
    }
    // Adds the `min_arch`, so that the GPUs between it and the next portable arch have code.
    let minimum = selection.min_archs.last().map(Arch::to_binary);
    let archs = iter_portable_archs(selection.kind)
        .chain(minimum)
        .filter(|arch| machine.supports_arch(arch));
    (ArchOrigin::PortableSet, archs.collect())
}

fn is_below_minimum(arch: &Arch, minimums: &[Arch]) -> bool {
    minimums.iter().any(|minimum| arch.is_older_than(minimum))
}

/// Fails unless build.rs accepts that none of the `requested` archs is built.
fn ensure_no_archs_allowed(
    selection: &ArchSelection,
    origin: ArchOrigin,
    requested: &BTreeSet<Arch>,
) -> Result<()> {
    if selection.allows_no_archs {
        return Ok(());
    }
    let kind = selection.kind;
    let alternative = match kind {
        Kind::OpenMp => "To offload to the CPU instead, name the arch `host` or call",
        Kind::Cuda | Kind::Hip => "To exclude the sources instead, call",
    };
    let alternative = format!("{alternative} `allow_no_archs(true)` in build.rs");
    ensure!(
        !requested.is_empty(),
        "no {kind} arch was specified and no GPU was found; specify an arch in GPU_BUILD_ARCHS or with \
         `archs` in build.rs. {alternative}"
    );
    ensure!(
        requested.iter().all(|arch| is_below_minimum(arch, &selection.file_min_archs)),
        "`min_arch` in build.rs requires at least {}, which excludes every {kind} arch that \
         {origin} requests: {}; specify a newer arch in GPU_BUILD_ARCHS, or exclude {kind} with \
         GPU_BUILD_KINDS. {alternative}",
        arch::format_list(&selection.min_archs),
        arch::format_list(requested)
    );
    Ok(())
}

fn ensure_supported(
    archs: &BTreeSet<Arch>,
    kind: Kind,
    origin: ArchOrigin,
    machine: &BuildMachine<'_>,
) -> Result<()> {
    let Some(arch) = archs.iter().find(|arch| !machine.supports_arch(arch)) else { return Ok(()) };
    let supported = machine.list_supported_archs(kind);
    let nearest = supported.iter().rfind(|other| other.is_older_than(arch)).or(supported.first());
    bail!(
        "the {kind} toolchain cannot build {arch}, which {origin} requests; the nearest is {}. It \
         supports {}; choose among them with GPU_BUILD_ARCHS, or use another toolchain",
        arch::format_list(nearest),
        arch::format_list(&supported)
    )
}

fn ensure_no_conflict(archs: &BTreeSet<Arch>, origin: ArchOrigin) -> Result<()> {
    for first in archs {
        if let Some(second) = archs.iter().find(|other| other.conflicts_with(first)) {
            bail!(
                "{origin} requests both {first} and {second}, which are ambiguous at load time; specify each feature for all target ids of that processor, or for none"
            );
        }
    }
    Ok(())
}

/// Prepares `archs` for a device link, which produces no PTX. Fails if that loses a requested GPU.
fn remove_ptx(mut archs: BTreeSet<Arch>, kind: Kind, origin: ArchOrigin) -> Result<BTreeSet<Arch>> {
    let linker = match kind {
        Kind::OpenMp => {
            // OpenMP shares its list with the build's CUDA sources, which `8.0+PTX` is meant for.
            let requested = archs.clone();
            archs.retain(|arch| !(arch.is_ptx() && requested.contains(&arch.to_binary())));
            "OpenMP"
        }
        Kind::Cuda | Kind::Hip => "`embed` with `rdc`",
    };
    if let Some(ptx) = archs.iter().find(|arch| arch.is_ptx()) {
        bail!(
            "{origin} requests the PTX {ptx}, but the device link of {linker} produces machine code \
             only; name an `sm_` arch for each GPU instead, in build.rs or in GPU_BUILD_ARCHS. A GPU \
             that is newer than the toolkit needs a newer toolkit"
        );
    }
    Ok(archs)
}

impl BuildMachine<'_> {
    fn supports_arch(&self, arch: &Arch) -> bool {
        self.supported_archs.is_none_or(|supported| supported.contains(&arch.to_processor()))
    }

    fn list_supported_archs(&self, kind: Kind) -> Vec<Arch> {
        match self.supported_archs {
            Some(supported) => {
                supported.iter().filter(|arch| arch.get_kind() == kind).cloned().collect()
            }
            None => iter_portable_archs(kind).collect(),
        }
    }

    fn expand_request(&self, request: &ArchRequest, kind: Kind) -> BTreeSet<Arch> {
        let mut supported = self.list_supported_archs(kind);
        // A generic target would only repeat the code of its processors.
        supported.retain(|arch| !arch.is_generic());
        match request {
            ArchRequest::Exact(arch) => [arch.clone()].into(),
            ArchRequest::Native => self.list_native_archs(kind),
            ArchRequest::All => supported.into_iter().collect(),
            ArchRequest::AllMajor => {
                supported.dedup_by_key(|arch| arch.get_major_version());
                supported.into_iter().collect()
            }
        }
    }

    /// Returns the archs of the local GPUs. An NVIDIA GPU that the toolkit does not know gets the
    /// nearest older PTX.
    fn list_native_archs(&self, kind: Kind) -> BTreeSet<Arch> {
        let select_arch = |gpu: Arch| {
            let supported = self.supported_archs.unwrap_or_default();
            match supported.iter().rfind(|arch| arch.is_older_than(&gpu)) {
                Some(older) if gpu.get_kind() == Kind::Cuda && !self.supports_arch(&gpu) => {
                    older.with_code_kind(CodeKind::Ptx)
                }
                _ => gpu,
            }
        };
        (self.detect_local_gpus)()
            .into_iter()
            .filter(|gpu| kind.supports_arch(gpu))
            .map(select_arch)
            .collect()
    }
}

fn iter_portable_archs(kind: Kind) -> impl Iterator<Item = Arch> {
    arch::split_list(PORTABLE_ARCHS)
        .flat_map(Arch::parse)
        .filter(move |arch| arch.get_kind() == kind)
}

#[cfg(test)]
mod tests;
