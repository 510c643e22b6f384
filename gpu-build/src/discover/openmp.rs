//! Finds a clang that has OpenMP's offload runtime, and the vendor files that it needs.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::machine::LocalMachine;
use super::search::{self, COMPILER_METHOD, PathSetting};
use super::{Nvcc, rocm};
use crate::configure::{Config, Env, Package};
use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;
use crate::util::invocation::Invocation;
use crate::util::os;

#[derive(Debug)]
pub(crate) struct OpenMpClang {
    pub(crate) program: PathBuf,
    /// Contains the host and device runtimes.
    pub(crate) runtime_dir: PathBuf,
    /// The CUDA toolkit, if an NVIDIA arch is built.
    pub(crate) nvcc: Option<Nvcc>,
    /// ROCm's device libraries, if an AMD arch is built.
    pub(crate) device_library_dir: Option<PathBuf>,
    /// The files that the linker wrapper runs or reads, besides clang itself.
    pub(crate) link_tools: Vec<PathBuf>,
}

pub(super) const RUNTIME_LIBRARY: &str = "libomptarget.so";

impl OpenMpClang {
    /// Returns clang with the flags that offload to `archs`.
    pub(crate) fn create_command(&self, archs: &[Arch], package: &Package) -> Invocation {
        let get_triple = |arch| Kind::OpenMp.get_device_triple(Some(arch), &package.target);
        let mut triples: Vec<_> = archs.iter().map(get_triple).collect();
        triples.dedup();
        let mut clang = Invocation::new(&self.program, &package.root)
            .arg("-fopenmp=libomp")
            .arg(format!("-fopenmp-targets={}", triples.join(",")));
        for arch in archs.iter().filter(|arch| **arch != Arch::Host) {
            clang = clang
                .arg(format!("-Xopenmp-target={}", get_triple(arch)))
                .arg(format!("--offload-arch={arch}"));
        }
        if let Some(nvcc) = &self.nvcc {
            clang = clang.arg(nvcc.format_cuda_path_flag());
        }
        if let Some(directory) = &self.device_library_dir {
            clang = clang.path_arg("--rocm-device-lib-path=", directory);
        }
        // Debian's clang does not search the directory in which its package has the device runtime.
        clang.env("LIBRARY_PATH", &self.runtime_dir.to_string_lossy())
    }

    pub(super) fn discover(
        archs: &[Arch],
        machine: &LocalMachine<'_>,
        log: &mut BuildLog,
    ) -> Result<Self> {
        let LocalMachine { config, env, .. } = *machine;
        let candidates = list_candidates(config, env)?;
        let selected = candidates.iter().find_map(|program| {
            Some((program.clone(), find_runtime_dir(program, &config.package)?))
        });
        let Some((program, runtime_dir)) = selected else {
            let cause = if candidates.is_empty() {
                "there is no clang on PATH".to_owned()
            } else {
                format!(
                    "there is no {RUNTIME_LIBRARY} beside {}",
                    search::format_paths(&candidates)
                )
            };
            bail!(
                "no clang can offload OpenMP: {cause}. Install clang with its offload runtime, such \
                 as Debian's clang-19 and libomp-19-dev, or set GPU_BUILD_OPENMP_CLANG"
            );
        };
        log.inputs.track_path(&program);

        let has_archs_of = |kind| archs.iter().any(|arch| arch.get_kind() == kind);
        let mut device_library_dir = None;
        if has_archs_of(Kind::Hip) {
            let roots = rocm::list_roots(config, env);
            device_library_dir = Some(rocm::find_device_library_dir(&program, &roots, machine)?);
        }
        let nvcc = has_archs_of(Kind::Cuda).then(|| Nvcc::discover(machine, log)).transpose()?;
        let link_tools = list_link_tools(&program, &runtime_dir, nvcc.as_ref());
        Ok(Self { program, runtime_dir, nvcc, device_library_dir, link_tools })
    }
}

/// Returns the compilers to try, in order of preference.
fn list_candidates(config: &Config, env: &Env) -> Result<Vec<PathBuf>> {
    let package_root = &config.package.root;
    let setting = PathSetting::from_builder(config.openmp.compiler.as_deref(), COMPILER_METHOD)
        .or_else(|| PathSetting::from_variables(&["GPU_BUILD_OPENMP_CLANG"], env));
    if let Some(setting) = setting {
        return Ok(vec![setting.resolve_program(package_root, env)?]);
    }
    let mut candidates = search::list_program_versions("clang", package_root, env);
    candidates.extend(search::list_program_versions("amdclang", package_root, env));
    Ok(candidates)
}

fn find_runtime_dir(clang: &Path, package: &Package) -> Option<PathBuf> {
    let real_path = os::real_path(clang).ok()?;
    let root = real_path.ancestors().nth(2)?;
    let directories =
        [root.join("lib").join(&package.target), root.join("lib64"), root.join("lib")];
    search::find_directory_containing(RUNTIME_LIBRARY, &directories)
}

fn list_link_tools(clang: &Path, runtime_dir: &Path, nvcc: Option<&Nvcc>) -> Vec<PathBuf> {
    let real_path = os::real_path(clang).unwrap_or_default();
    let mut tools =
        vec![real_path.with_file_name("clang-linker-wrapper"), real_path.with_file_name("ld.lld")];
    if let Some(nvcc) = nvcc {
        tools.push(nvcc.program.with_file_name("nvlink"));
    }
    tools.push(runtime_dir.join(RUNTIME_LIBRARY));
    tools.retain(|tool| tool.exists());
    tools
}
