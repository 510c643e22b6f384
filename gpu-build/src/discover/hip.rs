//! Finds a clang that can compile HIP, and the archs and code object version that it can build.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::machine::LocalMachine;
use super::rocm::{self, PROBE_ARCH_FLAG, RUNTIME_HEADER};
use super::search::{self, COMPILER_METHOD, PathSetting};
use super::system_headers::{self, SYSTEM_INCLUDE_DIR};
use super::{dry_run, installation};
use crate::cache::fingerprint;
use crate::configure::{Config, Env};
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;
use crate::util::invocation::Invocation;
use crate::util::os;

#[derive(Debug)]
pub(crate) struct HipClang {
    pub(crate) program: PathBuf,
    /// The directory that contains `include/hip`.
    pub(crate) rocm_root: PathBuf,
    pub(crate) include_dir: PathBuf,
    pub(crate) device_library_dir: PathBuf,
    /// Overrides clang's default, if that is too new for the runtime or too old for an arch.
    pub(crate) code_object_version: Option<u32>,
    /// The processors that clang knows and that have device libraries, oldest first.
    pub(crate) supported_archs: Vec<Arch>,
}

/// The first code object version that has generic targets, such as `gfx11-generic`.
const GENERIC_CODE_OBJECT_VERSION: u32 = 6;

impl HipClang {
    /// Returns clang with the flags that select this installation.
    pub(crate) fn create_command(&self, working_directory: &Path) -> Invocation {
        let mut clang = Invocation::new(&self.program, working_directory);
        if !self.uses_system_include_dir() {
            // With `--rocm-path` alone, clang searches these headers after the system's.
            clang = clang.path_arg("-isystem", &self.include_dir);
        }
        clang = clang
            .path_arg("--rocm-path=", &self.rocm_root)
            .path_arg("--rocm-device-lib-path=", &self.device_library_dir);
        if let Some(version) = self.code_object_version {
            clang = clang.arg(format!("-mcode-object-version={version}"));
        }
        // In clang, this variable overrides `--rocm-path`. `rocm_root` already reflects it.
        clang.env("HIP_PATH", "")
    }

    pub(super) fn discover(machine: &LocalMachine<'_>, log: &mut BuildLog) -> Result<Self> {
        let LocalMachine { config, env, .. } = *machine;
        env.track_variables(["HIP_CLANG_PATH"]);
        let rocm_root = rocm::find_selected_root(config, env)?;
        let candidates = list_candidates(rocm_root.as_deref(), config, env)?;
        ensure!(
            !candidates.is_empty(),
            "no HIP compiler was found: HIPCXX is not set, there is no amdclang++, hipcc or \
             clang++ on PATH, and none under {}.\nInstall ROCm from AMD or Debian's hipcc, or set \
             HIPCXX to its clang++. To build for NVIDIA alone, set GPU_BUILD_KINDS=cuda",
            search::format_paths(&rocm::list_default_roots())
        );

        let try_candidate = |candidate| {
            let clang = Self::detect_installation(candidate, rocm_root.as_deref(), machine)?;
            // Not every clang can compile the installed headers. The test takes a second, so it
            // runs only if there is an alternative.
            if candidates.len() > 1 {
                clang.run_test_compile(machine)?;
            }
            anyhow::Ok(clang)
        };
        let mut errors = String::new();
        for candidate in &candidates {
            match try_candidate(candidate) {
                Ok(clang) => {
                    if clang.uses_system_include_dir() {
                        system_headers::ensure_not_shadowed("hip/hip_runtime.h", "ROCM_PATH")?;
                    }
                    log.inputs.track_path(candidate);
                    log.inputs.track_path(&clang.program);
                    log.inputs.track_path(&clang.device_library_dir);
                    return Ok(clang);
                }
                Err(error) => errors += &format!("\n{}: {error:#}", candidate.display()),
            }
        }
        bail!("no compiler that was found can build HIP; set HIPCXX to one that can{errors}")
    }

    /// Raises the code object version if one of `archs`, which are those of the whole build, is a
    /// generic target. A device link cannot combine versions.
    pub(super) fn enable_generic_targets(
        &mut self,
        archs: &[Arch],
        machine: &LocalMachine<'_>,
    ) -> Result<()> {
        let Some(generic_arch) = archs.iter().find(|arch| arch.is_generic()) else { return Ok(()) };
        if let Some(max_version) = self.get_max_code_object_version() {
            bail!(
                "{generic_arch} needs code object version {GENERIC_CODE_OBJECT_VERSION}, but the \
                 HIP in {} loads at most version {max_version}; name the individual processors, \
                 or use ROCm 6.4 or later",
                self.rocm_root.display()
            );
        }
        if self.query_code_object_version(machine) < Some(GENERIC_CODE_OBJECT_VERSION) {
            self.code_object_version = Some(GENERIC_CODE_OBJECT_VERSION);
        }
        Ok(())
    }

    /// Finds the headers and device libraries that belong to `compiler`.
    fn detect_installation(
        compiler: &Path,
        rocm_root: Option<&Path>,
        machine: &LocalMachine<'_>,
    ) -> Result<Self> {
        let program = resolve_hipcc_clang(compiler, machine)?;
        let rocm_root = match rocm_root {
            Some(root) => root.to_owned(),
            None => rocm::find_root_of_compiler(&program, machine)?,
        };
        let device_library_dir =
            rocm::find_device_library_dir(&program, std::slice::from_ref(&rocm_root), machine)?;
        let supported_archs = list_supported_archs(&program, &device_library_dir, machine)?;
        let mut clang = Self {
            program,
            include_dir: system_headers::get_include_dir(&rocm_root),
            rocm_root,
            supported_archs,
            device_library_dir,
            code_object_version: None,
        };
        clang.code_object_version = clang.limit_code_object_version(machine);
        Ok(clang)
    }

    fn uses_system_include_dir(&self) -> bool {
        self.include_dir == Path::new(SYSTEM_INCLUDE_DIR)
    }

    /// Returns `None` if the runtime loads every version.
    fn get_max_code_object_version(&self) -> Option<u32> {
        match installation::read_hip_version(&self.rocm_root).ok()? {
            hip_version if hip_version < (6, 0) => Some(4),
            hip_version if hip_version < (6, 3) => Some(5),
            _ => None,
        }
    }

    /// Returns `None` if the runtime can load clang's default version.
    fn limit_code_object_version(&self, machine: &LocalMachine<'_>) -> Option<u32> {
        let max_version = self.get_max_code_object_version()?;
        (self.query_code_object_version(machine)? > max_version).then_some(max_version)
    }

    /// Reads clang's default from the module flags of an empty source.
    fn query_code_object_version(&self, machine: &LocalMachine<'_>) -> Option<u32> {
        let command = Invocation::new(&self.program, &machine.config.package.root)
            .args(["--cuda-device-only", PROBE_ARCH_FLAG, "-nogpuinc", "-nogpulib"])
            .args(["-S", "-emit-llvm", "-x", "hip", os::NULL_DEVICE, "-o", "-"]);
        let ir = machine.prober.run_cached(&command).ok()?;
        let (_, rest) = ir.split_once("_code_object_version\", i32 ")?;
        Some(rest.split_once('}')?.0.parse::<u32>().ok()? / 100)
    }

    /// Compiles an empty source that includes the runtime's header.
    fn run_test_compile(&self, machine: &LocalMachine<'_>) -> Result<()> {
        // The define changes the cache key when the headers are replaced.
        let header = self.rocm_root.join(RUNTIME_HEADER);
        let header_digest = fingerprint::hash_fingerprints(&header);
        let command = self
            .create_command(&machine.config.package.root)
            .args(["--cuda-device-only", "-ferror-limit=1", "-include", "hip/hip_runtime.h"])
            .args(["-c", "-x", "hip", os::NULL_DEVICE, "-o", os::NULL_DEVICE])
            .arg(format!("-DHEADERS={header_digest}"));
        machine.prober.run_test_compile(&command)?;
        Ok(())
    }
}

/// Returns the compilers to try, in order of preference.
fn list_candidates(rocm_root: Option<&Path>, config: &Config, env: &Env) -> Result<Vec<PathBuf>> {
    let package_root = &config.package.root;
    let setting = PathSetting::from_builder(config.hip.compiler.as_deref(), COMPILER_METHOD)
        .or_else(|| PathSetting::from_variables(&["HIPCXX"], env));
    if let Some(setting) = setting {
        return Ok(vec![setting.resolve_program(package_root, env)?]);
    }
    let rocm_compiler = rocm_root
        .and_then(rocm::find_bundled_compiler)
        .or_else(|| rocm::find_bundled_compiler(env.get_tracked("ROCM_PATH")?.as_ref()))
        .or_else(|| env.find_program("amdclang++", package_root))
        .or_else(|| env.find_program("hipcc", package_root));
    if let Some(program) = rocm_compiler {
        return Ok(vec![program]);
    }
    let mut candidates = search::list_program_versions("clang++", package_root, env);
    let default_roots = rocm::list_default_roots();
    candidates.extend(default_roots.iter().filter_map(|root| rocm::find_bundled_compiler(root)));
    let mut real_paths = HashSet::new();
    candidates.retain(|program| os::real_path(program).is_ok_and(|path| real_paths.insert(path)));
    Ok(candidates)
}

/// hipcc is a wrapper that adds flags and runs a shell, so the clang that it runs is used instead.
fn resolve_hipcc_clang(compiler: &Path, machine: &LocalMachine<'_>) -> Result<PathBuf> {
    if !compiler.file_name().is_some_and(|name| name.to_string_lossy().starts_with("hipcc")) {
        return Ok(compiler.to_owned());
    }
    let package_root = &machine.config.package.root;
    // By default, hipcc selects NVIDIA's platform if it finds nvcc, and detects the local GPUs.
    let command = Invocation::new(compiler, package_root)
        .env("HIP_PLATFORM", "amd")
        .args([dry_run::CLANG_FLAG, PROBE_ARCH_FLAG])
        .args(["-c", "-x", "hip", os::NULL_DEVICE]);
    let commands =
        dry_run::parse_clang_commands(&machine.prober.run_uncached(&command)?, package_root);
    let clang = commands.into_iter().next().context("`hipcc -###` lists no clang command")?;
    Ok(clang.program)
}

/// The device libraries may be older or newer than `clang`.
fn list_supported_archs(
    clang: &Path,
    device_library_dir: &Path,
    machine: &LocalMachine<'_>,
) -> Result<Vec<Arch>> {
    let command = Invocation::new(clang, &machine.config.package.root).args([
        "--target=amdgcn-amd-amdhsa",
        "-nogpulib",
        "--print-supported-cpus",
    ]);
    let output = machine.prober.run_cached(&command)?;
    let has_library = |name: &&str| {
        let Some(model) = name.strip_prefix("gfx") else { return false };
        device_library_dir.join(format!("oclc_isa_version_{model}.bc")).exists()
    };
    let mut archs: Vec<_> =
        output.lines().map(str::trim).filter(has_library).flat_map(Arch::parse).collect();
    archs.sort();
    Ok(archs)
}
