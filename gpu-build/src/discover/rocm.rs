//! The directory layouts of ROCm: AMD's packages and wheels, Debian, Fedora and conda-forge.
//!
//! A *root* is the directory that contains `include/hip`.

use std::env::consts;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::dry_run;
use super::machine::LocalMachine;
use super::search::{self, PathSetting};
use crate::configure::{Config, Env};
use crate::util::invocation::Invocation;
use crate::util::os;

/// Identifies a root.
pub(super) const RUNTIME_HEADER: &str = "include/hip/hip_runtime.h";

/// Identifies the directory of the device libraries.
const MATH_LIBRARY: &str = "ocml.bc";

/// The paths under a root at which ROCm has its own compiler.
const BUNDLED_COMPILERS: [&str; 5] = [
    "lib/llvm/bin/clang++",
    "llvm/bin/clang++",
    "lib64/rocm/llvm/bin/clang++",
    "bin/amdclang++",
    "bin/clang++.exe",
];

/// An arch that every clang knows, for probes whose result does not depend on the arch.
pub(super) const PROBE_ARCH_FLAG: &str = "--offload-arch=gfx906";

/// Returns the root that the user selected, if any.
pub(super) fn find_selected_root(config: &Config, env: &Env) -> Result<Option<PathBuf>> {
    let Some(setting) = find_root_setting(config, env) else { return Ok(None) };
    let package_root = &config.package.root;
    let roots = list_nested_roots(&package_root.join(&setting.path));
    match search::find_directory_containing(RUNTIME_HEADER, &roots) {
        Some(root) => Ok(Some(root)),
        None => setting.resolve_directory(package_root, RUNTIME_HEADER).map(Some),
    }
}

/// Returns the roots that the user selected, or else the default roots. They need not have headers.
pub(super) fn list_roots(config: &Config, env: &Env) -> Vec<PathBuf> {
    match find_root_setting(config, env) {
        Some(setting) => list_nested_roots(&config.package.root.join(setting.path)),
        None => list_default_roots(),
    }
}

pub(super) fn list_default_roots() -> Vec<PathBuf> {
    let mut roots = list_nested_roots(Path::new("/opt/rocm"));
    roots.extend(search::list_versioned_files(Path::new("/opt"), "rocm-"));
    roots.extend(["/usr/local".into(), "/usr".into()]);
    roots
}

pub(super) fn find_bundled_compiler(root: &Path) -> Option<PathBuf> {
    BUNDLED_COMPILERS.iter().map(|path| root.join(path)).find(|program| program.is_file())
}

/// Searches the ancestors of `clang`, the root that `clang` itself finds, and the default roots.
pub(super) fn find_root_of_compiler(clang: &Path, machine: &LocalMachine<'_>) -> Result<PathBuf> {
    // `clang` may be a script outside its installation, as in AMD's wheels.
    let resource_dir = query_resource_dir(clang, machine)?;
    let mut roots = Vec::new();
    for path in [os::real_path(&resource_dir).unwrap_or(resource_dir), os::real_path(clang)?] {
        for ancestor in path.ancestors().skip(2) {
            if !roots.iter().any(|root| root == ancestor) {
                roots.push(ancestor.to_owned());
            }
        }
    }
    if let Some(root) = search::find_directory_containing(RUNTIME_HEADER, &roots) {
        return Ok(root);
    }
    roots.extend(query_root(clang, machine));
    roots.extend(list_default_roots());
    search::find_directory_containing(RUNTIME_HEADER, &roots).with_context(|| {
        format!(
            "there is no {RUNTIME_HEADER} under {}. Install HIP's headers, or set ROCM_PATH",
            search::format_paths(&roots)
        )
    })
}

/// Finds ROCm's device libraries: the user's, those of `clang`, or those under one of `roots`.
pub(super) fn find_device_library_dir(
    clang: &Path,
    roots: &[PathBuf],
    machine: &LocalMachine<'_>,
) -> Result<PathBuf> {
    let LocalMachine { config, env, .. } = *machine;
    let builder_path = config.hip.vendor.device_lib_path.as_deref();
    let setting = PathSetting::from_builder(builder_path, "`device_lib_path` in build.rs")
        .or_else(|| PathSetting::from_variables(&["HIP_DEVICE_LIB_PATH", "DEVICE_LIB_PATH"], env));
    if let Some(setting) = setting {
        return setting.resolve_directory(&config.package.root, MATH_LIBRARY);
    }

    let resource_dir = query_resource_dir(clang, machine)?;
    let mut parents = vec![resource_dir.join("lib"), resource_dir.join("lib64"), resource_dir];
    // `HIP_PATH` may name one component of ROCm, while the libraries are under `ROCM_PATH`.
    let rocm_path = env.get_tracked("ROCM_PATH").map(PathBuf::from);
    for root in roots.iter().chain(&rocm_path) {
        parents.extend([root.clone(), root.join("lib/llvm")]);
        parents.extend(search::list_library_dirs(root, consts::ARCH));
    }
    let directories: Vec<_> = parents.iter().map(|parent| parent.join("amdgcn/bitcode")).collect();
    let directory = search::find_directory_containing(MATH_LIBRARY, &directories);
    directory.or_else(|| query_device_library_dir(clang, machine)).with_context(|| {
        format!(
            "ROCm's device libraries are not in {}. Install them, or set HIP_DEVICE_LIB_PATH",
            search::format_paths(&directories)
        )
    })
}

fn find_root_setting(config: &Config, env: &Env) -> Option<PathSetting> {
    PathSetting::from_builder(config.hip.vendor.rocm_path.as_deref(), "`rocm_path` in build.rs")
        .or_else(|| PathSetting::from_variables(&["HIP_PATH", "ROCM_PATH"], env))
}

/// AMD's newer packages install into `core` or `core-<version>`, inside the traditional `root`.
fn list_nested_roots(root: &Path) -> Vec<PathBuf> {
    let mut roots = vec![root.to_owned(), root.join("core")];
    roots.extend(search::list_versioned_files(root, "core-"));
    roots
}

fn query_resource_dir(clang: &Path, machine: &LocalMachine<'_>) -> Result<PathBuf> {
    let command = Invocation::new(clang, &machine.config.package.root).arg("-print-resource-dir");
    Ok(machine.prober.run_cached(&command)?.trim().into())
}

fn query_root(clang: &Path, machine: &LocalMachine<'_>) -> Option<PathBuf> {
    let output = run_dry_run(clang, &["-v", "-nogpulib"], machine)?;
    let (_, rest) = output.split_once("Found HIP installation: ")?;
    Some(rest.split_once(", version ")?.0.into())
}

fn query_device_library_dir(clang: &Path, machine: &LocalMachine<'_>) -> Option<PathBuf> {
    let output = run_dry_run(clang, &["-nogpuinc"], machine)?;
    let commands = dry_run::parse_clang_commands(&output, &machine.config.package.root);
    let mut paths = commands.first()?.args.iter().map(Path::new);
    Some(paths.find(|path| path.ends_with(MATH_LIBRARY))?.parent()?.to_owned())
}

/// Shows the paths that a wrapper, a configuration file or a distribution's patch gives `clang`.
fn run_dry_run(clang: &Path, flags: &[&str], machine: &LocalMachine<'_>) -> Option<String> {
    let command = Invocation::new(clang, &machine.config.package.root)
        .args([dry_run::CLANG_FLAG, "--cuda-device-only", PROBE_ARCH_FLAG])
        .args(flags.iter().copied())
        .args(["-S", "-x", "hip", os::NULL_DEVICE]);
    machine.prober.run_uncached(&command).ok()
}
