//! Finds what is installed of a kind's toolkit, for a build that may not need its compiler.

use std::env::split_paths;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::host::HostTools;
use super::machine::LocalMachine;
use super::{HipClang, Installation, Nvcc, cuda, probe, rocm, search, variables};
use crate::cache::probe::ProbeCache;
use crate::cache::store::Store;
use crate::configure::{Config, CudaRuntime, Env, Language, LinkOptions};
use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;
use crate::util::digest::Digest;
use crate::util::invocation::Invocation;
use crate::util::{files, os};

/// A toolkit, or only its runtime library.
pub(crate) struct InstalledToolkit {
    pub(crate) installation: Installation,
    /// `None` if there is no usable compiler.
    pub(crate) compiler: Option<InstalledCompiler>,
}

pub(crate) struct InstalledCompiler {
    /// The compiler, and the host compiler that it runs.
    pub(crate) programs: Vec<PathBuf>,
    pub(crate) supported_archs: Vec<Arch>,
}

/// Returns `None` if neither a compiler nor, for a build with host code, a runtime is installed.
pub(crate) fn find_installed_toolkit(
    kind: Kind,
    config: &Config,
    env: &Env,
    store: &Store,
    log: &mut BuildLog,
) -> Option<InstalledToolkit> {
    let environment_digest = variables::compute_environment_digest(&Digest::from_bytes(""), env);
    let probe_digest = variables::compute_probe_digest(&environment_digest, &config.package, env);
    let machine = LocalMachine::new(config, env, Some(ProbeCache::new(store, probe_digest)));
    if let Ok(toolkit) = find_complete_toolkit(kind, &machine, log) {
        return Some(toolkit);
    }
    let installation = config.mode.has_host_side.then(|| find_runtime(kind, config, env))??;
    Some(InstalledToolkit { installation, compiler: None })
}

/// Returns the file that the target's linker finds for `file_name`, such as `libc.so.6`.
pub(crate) fn find_system_library(file_name: &str, config: &Config, env: &Env) -> Option<PathBuf> {
    let compiler = HostTools::new(config, env).find_compiler(Language::C).ok()?;
    let command = Invocation::new(compiler.program, &config.package.root)
        .args(&compiler.flags[..compiler.leading_arg_count])
        .arg(format!("-print-file-name={file_name}"));
    Some(PathBuf::from(probe::run_probe(&command).ok()?.trim())).filter(|path| path.is_absolute())
}

fn find_complete_toolkit(
    kind: Kind,
    machine: &LocalMachine<'_>,
    log: &mut BuildLog,
) -> Result<InstalledToolkit> {
    let (installation, programs, supported_archs) = if kind == Kind::Cuda {
        let nvcc = Nvcc::discover(machine, log)?;
        let installation = Installation::from_cuda(&nvcc, machine)?;
        let programs = [Some(nvcc.program), nvcc.clang, nvcc.host_compiler];
        (installation, programs.into_iter().flatten().collect(), nvcc.supported_archs)
    } else {
        let clang = HipClang::discover(machine, log)?;
        let installation = Installation::from_hip(&clang, &machine.config.package)?;
        (installation, vec![clang.program], clang.supported_archs)
    };
    let compiler = Some(InstalledCompiler { programs, supported_archs });
    Ok(InstalledToolkit { installation, compiler })
}

/// Searches the toolkits' directories for the runtime library alone.
pub(crate) fn find_runtime(kind: Kind, config: &Config, env: &Env) -> Option<Installation> {
    let package = &config.package;
    let mut roots = match kind {
        Kind::Cuda => cuda::list_root_candidates(env),
        Kind::Hip | Kind::OpenMp => rocm::list_roots(config, env),
    };
    roots.push("/usr".into());

    let library_path = env.get_tracked("LIBRARY_PATH").unwrap_or_default();
    let mut directories = Vec::from_iter(split_paths(library_path));
    for root in roots {
        let root = package.root.join(root);
        directories.extend(search::list_library_dirs(&root, package.get_target_cpu()));
    }
    let cuda_runtime = LinkOptions::new(package, env).ok()?.cuda_runtime;
    if kind == Kind::Cuda && cuda_runtime == CudaRuntime::Static {
        directories.retain(|directory| directory.join("libcudart_static.a").exists());
    }
    directories.into_iter().filter(|path| path.is_absolute()).find_map(|directory| {
        let version = read_runtime_version(kind, &directory)?;
        let library_dirs = vec![os::real_path(directory).ok()?];
        Some(Installation { library_dirs, ..Installation::without_files(kind, version, config) })
    })
}

/// Returns the major version of the runtime in `directory`. The minor version is always 0.
fn read_runtime_version(kind: Kind, directory: &Path) -> Option<(u32, u32)> {
    let prefix = if kind == Kind::Cuda { "libcudart.so." } else { "libamdhip64.so." };
    if let Some(path) = search::list_versioned_files(directory, prefix).first() {
        let version = path.file_name()?.to_str()?.strip_prefix(prefix)?;
        return Some((version.split('.').next()?.parse().ok()?, 0));
    }
    // A static library's name has no version.
    let has_static_runtime = kind == Kind::Cuda && directory.join("libcudart_static.a").exists();
    let header = has_static_runtime.then(|| directory.join("../include/cuda_runtime_api.h"))?;
    let text = files::read_text(&header).ok()?;
    let (_, rest) = text.split_once("#define CUDART_VERSION")?;
    Some((rest.split_whitespace().next()?.parse::<u32>().ok()? / 1000, 0))
}
