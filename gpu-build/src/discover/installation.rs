//! The parts of a toolkit that host code uses: its version, headers and libraries.

use std::env::split_paths;
use std::fs::File;
use std::io::Read;
use std::mem::offset_of;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use object::{Endianness, elf};

use super::dry_run::{self, NvccPlan};
use super::machine::LocalMachine;
use super::system_headers::SYSTEM_INCLUDE_DIR;
use super::{HipClang, Nvcc, OpenMpClang, cuda, openmp, search};
use crate::configure::{Config, Env, Package};
use crate::target::Kind;
use crate::util::{byte_search, files, os};

#[derive(Clone, Debug)]
pub(crate) struct Installation {
    pub(crate) kind: Kind,
    /// Major and minor.
    pub(crate) version: (u32, u32),
    pub(crate) include_dirs: Vec<PathBuf>,
    pub(crate) library_dirs: Vec<PathBuf>,
    pub(crate) package: Package,
}

/// How many bytes of a library are searched for an ELF header.
const MAX_SCAN_SIZE: u64 = 16 << 20;

impl Installation {
    /// Describes a toolkit that is not installed.
    pub(crate) fn without_files(kind: Kind, version: (u32, u32), config: &Config) -> Self {
        let package = config.package.clone();
        Self { kind, version, include_dirs: Vec::new(), library_dirs: Vec::new(), package }
    }

    /// Finds the library's file. A shared library is preferred, even one with only a versioned
    /// name.
    pub(crate) fn find_library(&self, name: &str) -> Result<PathBuf> {
        let package = &self.package;
        let is_native = package.target == package.host;
        for directory in &self.library_dirs {
            for path in self.list_library_candidates(directory, name) {
                if path.is_file() && (is_native || !is_for_other_cpu(&path, package)) {
                    return Ok(path);
                }
            }
        }
        let hint = match self.kind {
            Kind::Cuda => ", and if it is elsewhere, add its directory to CUDAToolkit_ROOT",
            Kind::Hip | Kind::OpenMp => "",
        };
        bail!(
            "the {} toolkit has no library {name:?} for {} in {}; install that component{hint}",
            self.kind,
            package.target,
            search::format_paths(&self.library_dirs)
        )
    }

    pub(super) fn from_cuda(nvcc: &Nvcc, machine: &LocalMachine<'_>) -> Result<Self> {
        let package = &machine.config.package;
        let command = nvcc.create_command(&package.root).args([
            dry_run::NVCC_FLAG,
            "-E",
            "-x",
            "cu",
            os::NULL_DEVICE,
        ]);
        let output = machine.prober.run_cached(&command)?;
        let plan = NvccPlan::parse(&output);
        let include_dirs = list_cuda_include_dirs(&plan, machine.env);
        let library_dirs = list_cuda_library_dirs(&plan, &include_dirs, package, machine.env)?;
        let version = parse_version(&output, "__CUDACC_VER_MAJOR__", "__CUDACC_VER_MINOR__")
            .context("unsupported `nvcc --dryrun` output: it does not define the CUDA version")?;
        Ok(Self { kind: Kind::Cuda, version, include_dirs, library_dirs, package: package.clone() })
    }

    pub(super) fn from_hip(clang: &HipClang, package: &Package) -> Result<Self> {
        let library_dirs = search::list_library_dirs(&clang.rocm_root, package.get_target_cpu());
        Ok(Self {
            kind: Kind::Hip,
            version: read_hip_version(&clang.rocm_root)?,
            include_dirs: vec![clang.include_dir.clone()],
            library_dirs: resolve_existing_dirs(&library_dirs),
            package: package.clone(),
        })
    }

    pub(super) fn from_openmp(clang: &OpenMpClang, package: &Package) -> Self {
        // The version is the suffix of the runtime's real name: `libomptarget.so.19.1`.
        let runtime = os::real_path(clang.runtime_dir.join(openmp::RUNTIME_LIBRARY));
        let runtime = runtime.unwrap_or_default().display().to_string();
        let suffix = runtime.rsplit(".so.").next().unwrap_or_default();
        let mut numbers = suffix.split('.').flat_map(str::parse);

        // LLVM's directory comes first. libatomic is in the system's.
        let mut library_dirs = vec![clang.runtime_dir.clone()];
        library_dirs.extend(search::list_library_dirs("/usr".as_ref(), package.get_target_cpu()));
        Self {
            kind: Kind::OpenMp,
            version: (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)),
            include_dirs: Vec::new(),
            library_dirs: resolve_existing_dirs(&library_dirs),
            package: package.clone(),
        }
    }

    /// In order of preference.
    fn list_library_candidates(&self, directory: &Path, name: &str) -> Vec<PathBuf> {
        if self.package.is_for_windows() {
            return vec![directory.join(format!("{name}.lib"))];
        }
        let mut paths = vec![directory.join(format!("lib{name}.so"))];
        paths.extend(search::list_versioned_files(directory, &format!("lib{name}.so.")));
        paths.push(directory.join(format!("lib{name}.a")));
        paths
    }
}

pub(super) fn read_hip_version(rocm_root: &Path) -> Result<(u32, u32)> {
    let header = rocm_root.join("include/hip/hip_version.h");
    let text = files::read_text(&header)?;
    parse_version(&text, "define HIP_VERSION_MAJOR", "define HIP_VERSION_MINOR").with_context(
        || format!("{} does not define HIP_VERSION_MAJOR and HIP_VERSION_MINOR", header.display()),
    )
}

fn list_cuda_include_dirs(plan: &NvccPlan, env: &Env) -> Vec<PathBuf> {
    let mut directories = parse_search_dirs(plan, "INCLUDES");
    directories.extend(parse_search_dirs(plan, "SYSTEM_INCLUDES"));

    // In a split toolkit, a variable supplies the directory of the runtime's headers.
    let args = plan.commands.iter().filter_map(|command| shlex::split(command)).flatten();
    let candidates = args
        .map(|arg| PathBuf::from(arg.trim_start_matches("-I")))
        .chain(split_paths(env.get_tracked("CPATH").unwrap_or_default()));
    directories.extend(
        candidates.filter(|path| path.is_absolute() && path.join("cuda_runtime.h").exists()),
    );

    let directories = resolve_existing_dirs(&directories);
    // A distribution's nvcc names no directory, since its headers are among the system's.
    if directories.is_empty() { vec![SYSTEM_INCLUDE_DIR.into()] } else { directories }
}

fn list_cuda_library_dirs(
    plan: &NvccPlan,
    include_dirs: &[PathBuf],
    package: &Package,
    env: &Env,
) -> Result<Vec<PathBuf>> {
    let mut directories = parse_search_dirs(plan, "LIBRARIES");

    // The plan of NVIDIA's wheels names `lib64`, but their libraries are in `lib`.
    let mut roots: Vec<_> =
        include_dirs.iter().filter_map(|path| path.parent()).map(Path::to_owned).collect();
    roots.extend(cuda::list_component_roots(env)?);
    for root in &roots {
        directories.extend(search::list_library_dirs(root, package.get_target_cpu()));
    }
    let library_path = split_paths(env.get_tracked("LIBRARY_PATH").unwrap_or_default());
    directories.extend(library_path.filter(|path| path.is_absolute()));

    // A stub has the name of a real library, and is used only if that is missing.
    directories.sort_by_key(|path| path.ends_with("stubs"));
    Ok(resolve_existing_dirs(&directories))
}

/// Parses the `-I` or `-L` flags in a variable of `plan`.
fn parse_search_dirs(plan: &NvccPlan, variable: &str) -> Vec<PathBuf> {
    let flags = plan.get_variable(variable).and_then(shlex::split).unwrap_or_default();
    flags.iter().map(|flag| flag.trim_start_matches("-I").trim_start_matches("-L").into()).collect()
}

/// Tests the first ELF header in a shared library or archive. Returns false if there is none.
fn is_for_other_cpu(library: &Path, package: &Package) -> bool {
    let mut bytes = Vec::new();
    let _ = File::open(library).and_then(|file| file.take(MAX_SCAN_SIZE).read_to_end(&mut bytes));
    let Some(header_offset) = byte_search::find_first(&bytes, "\x7fELF") else { return false };
    let machine_offset = header_offset + offset_of!(elf::FileHeader64<Endianness>, e_machine);
    let expected =
        if package.get_target_cpu() == "aarch64" { elf::EM_AARCH64 } else { elf::EM_X86_64 };
    bytes.get(machine_offset..).is_some_and(|rest| !rest.starts_with(&expected.0.to_le_bytes()))
}

/// Returns the real paths of the `directories` that exist, without duplicates.
fn resolve_existing_dirs(directories: &[PathBuf]) -> Vec<PathBuf> {
    let mut real_paths = Vec::new();
    for path in directories.iter().flat_map(os::real_path) {
        if !real_paths.contains(&path) {
            real_paths.push(path);
        }
    }
    real_paths
}

/// Parses the numbers that follow two names, as in `NAME=13` or `NAME 13`.
fn parse_version(text: &str, major_name: &str, minor_name: &str) -> Option<(u32, u32)> {
    let parse_number = |name| {
        let (_, rest) = text.split_once(name)?;
        rest.trim_start_matches('=').split_whitespace().next()?.parse().ok()
    };
    Some((parse_number(major_name)?, parse_number(minor_name)?))
}
