//! The discover stage: finds a toolchain for each active kind, and resolves the archs.
//!
//! It reads the file system and runs probes, but only for the toolchains that a source needs. Its
//! results are plain data, plus a [`Machine`] for the queries that depend on a job's flags.

pub(crate) mod archs;
mod cuda;
pub(crate) mod dry_run;
mod flag_inputs;
pub(crate) mod gpus;
mod hip;
mod host;
pub(crate) mod inputs;
mod installation;
mod link_archs;
mod machine;
mod openmp;
pub(crate) mod probe;
mod relocation;
mod rocm;
pub(crate) mod runtime;
pub(crate) mod search;
mod system_headers;
pub(crate) mod variables;

use std::cell::LazyCell;

use anyhow::Result;

pub(crate) use cuda::Nvcc;
pub(crate) use hip::HipClang;
pub(crate) use host::{CompilerFamily, HostCompiler};
pub(crate) use installation::Installation;
pub(crate) use link_archs::select_link_archs;
pub(crate) use machine::Machine;
pub(crate) use openmp::OpenMpClang;

use crate::cache::Relocations;
use crate::cache::probe::ProbeCache;
use crate::cache::store::Store;
use crate::configure::{Config, Env};
use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;
use crate::util::digest::Digest;
use archs::BuildMachine;
use machine::LocalMachine;

/// Everything that a build needs from this machine.
pub(crate) struct Toolchains<'a> {
    pub(crate) machine: Box<dyn Machine + 'a>,
    /// Covers the environment variables and the files named by flags, which any job may read.
    pub(crate) environment_digest: Digest,
    pub(crate) relocations: Relocations,
    pub(crate) nvcc: Option<Nvcc>,
    pub(crate) hip: Option<HipClang>,
    pub(crate) openmp: Option<OpenMpClang>,
    /// The sorted archs of each variant. Empty for host code, and if `min_arch` excludes every
    /// arch.
    pub(crate) archs: Vec<Vec<Arch>>,
    /// One for each active kind whose headers or libraries are needed outside its own compiler.
    pub(crate) installations: Vec<Installation>,
}

impl Toolchains<'_> {
    pub(crate) fn find_installation(&self, kind: Kind) -> Option<&Installation> {
        self.installations.iter().find(|installation| installation.kind == kind)
    }
}

/// Probes are cached in `store`, if there is one.
pub(crate) fn discover_toolchains<'a>(
    config: &'a Config,
    env: &'a Env,
    store: Option<&'a Store>,
    log: &mut BuildLog,
) -> Result<Toolchains<'a>> {
    let package = &config.package;
    let flag_inputs_digest = flag_inputs::track_flag_inputs(config, env, log);
    let environment_digest = variables::compute_environment_digest(&flag_inputs_digest, env);
    let probe_cache = store.map(|store| {
        ProbeCache::new(store, variables::compute_probe_digest(&environment_digest, package, env))
    });
    let machine = LocalMachine::new(config, env, probe_cache);

    let is_active = |kind| config.iter_variants(kind).next().is_some();
    let nvcc = is_active(Kind::Cuda).then(|| Nvcc::discover(&machine, log)).transpose()?;
    let mut hip = is_active(Kind::Hip).then(|| HipClang::discover(&machine, log)).transpose()?;

    let mut supported_archs = Vec::new();
    supported_archs.extend(nvcc.iter().flat_map(|nvcc| nvcc.supported_archs.clone()));
    supported_archs.extend(hip.iter().flat_map(|clang| clang.supported_archs.clone()));
    let archs = resolve_local_archs(config, &supported_archs, env, log)?;
    if let Some(clang) = &mut hip {
        clang.enable_generic_targets(&select_link_archs(config, Kind::Hip, &archs), &machine)?;
    }

    // OpenMP needs a vendor's toolkit only for that vendor's archs, so it is discovered last.
    let mut installations = Vec::new();
    let mut openmp = None;
    if is_active(Kind::OpenMp) {
        let openmp_archs = select_link_archs(config, Kind::OpenMp, &archs);
        let clang = OpenMpClang::discover(&openmp_archs, &machine, log)?;
        installations.push(Installation::from_openmp(&clang, package));
        openmp = Some(clang);
    }
    if config.mode.has_host_side || config.mode.is_relocatable || config.cuda.get_clang().is_some()
    {
        if let Some(nvcc) = &nvcc {
            installations.push(Installation::from_cuda(nvcc, &machine)?);
        }
        if let Some(clang) = &hip {
            installations.push(Installation::from_hip(clang, package)?);
        }
    }
    let machine = Box::new(machine);
    let relocations = relocation::find_relocations(nvcc.as_ref(), hip.as_ref(), package, env);
    Ok(Toolchains {
        machine,
        environment_digest,
        relocations,
        nvcc,
        hip,
        openmp,
        archs,
        installations,
    })
}

/// Returns the archs of each variant, for this machine's GPUs and compilers with `supported_archs`.
pub(crate) fn resolve_local_archs(
    config: &Config,
    supported_archs: &[Arch],
    env: &Env,
    log: &mut BuildLog,
) -> Result<Vec<Vec<Arch>>> {
    let local_gpus = LazyCell::new(|| gpus::detect_default_gpus(supported_archs, env));
    let machine = BuildMachine {
        supported_archs: Some(supported_archs),
        detect_local_gpus: &|| LazyCell::force(&local_gpus).clone(),
    };
    archs::resolve_archs(config, &machine, log)
}

/// Finds only the compiler for `kind`.
#[cfg(feature = "cli")]
pub(crate) fn find_compiler(kind: Kind, config: &Config, env: &Env) -> Result<std::path::PathBuf> {
    let machine = LocalMachine::new(config, env, None);
    let log = &mut BuildLog::default();
    Ok(match kind {
        Kind::Cuda => Nvcc::discover(&machine, log)?.program,
        Kind::Hip => HipClang::discover(&machine, log)?.program,
        Kind::OpenMp => OpenMpClang::discover(&[], &machine, log)?.program,
    })
}
