//! Finds nvcc and its host compiler.

use std::env::split_paths;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::machine::LocalMachine;
use super::search::{self, COMPILER_METHOD, PathSetting};
use super::system_headers;
use super::variables::NVCC_PROFILE_VARIABLES;
use crate::args::{Dialect, Setting};
use crate::configure::{Config, Env, Language, NvccCommand, NvccVariables, Variant};
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;
use crate::util::invocation::Invocation;
use crate::util::os;

#[derive(Debug)]
pub(crate) struct Nvcc {
    pub(crate) program: PathBuf,
    /// The clang that compiles instead of nvcc, with nvcc's toolkit.
    pub(crate) clang: Option<PathBuf>,
    /// The variables that add flags to nvcc's command line. They override the inherited ones.
    pub(crate) flag_variables: Vec<(String, String)>,
    /// `None` if the user's flags select it.
    pub(crate) host_compiler: Option<PathBuf>,
    /// The environment of MSVC, if that is the host compiler.
    pub(crate) msvc_variables: Option<Vec<(String, String)>>,
    pub(crate) supported_archs: Vec<Arch>,
}

/// The path of nvcc in a toolkit.
const NVCC_PATH: &str = if cfg!(windows) { "bin/nvcc.exe" } else { "bin/nvcc" };

/// Each names a toolkit's root directory.
const ROOT_VARIABLES: [&str; 4] = ["CUDA_PATH", "CUDA_HOME", "CUDA_ROOT", "CUDA_TOOLKIT_ROOT_DIR"];

/// Debian and Ubuntu install nvcc here, and the rest of the toolkit throughout `/usr`.
const DEBIAN_ROOT: &str = "/usr/lib/nvidia-cuda-toolkit";

/// A glob pattern for the toolkits that an installer creates.
enum DefaultRoot {
    Absolute(&'static str),
    UnderVariable { variable: &'static str, pattern: &'static str },
}

/// In search order.
const DEFAULT_ROOTS: [DefaultRoot; 10] = {
    use DefaultRoot::{Absolute, UnderVariable};
    const WHEELS: &str = "/lib/python*/site-packages/nvidia/cu[0-9]*";
    const USER_WHEELS: &str = "/.local/lib/python*/site-packages/nvidia/cu[0-9]*";
    [
        UnderVariable { variable: "CONDA_PREFIX", pattern: "" },
        UnderVariable { variable: "VIRTUAL_ENV", pattern: WHEELS },
        UnderVariable { variable: "CONDA_PREFIX", pattern: WHEELS },
        Absolute("/usr/local/cuda"),
        Absolute("/opt/cuda"),
        Absolute("/usr/local/cuda-*"),
        Absolute(DEBIAN_ROOT),
        UnderVariable { variable: "HOME", pattern: USER_WHEELS },
        Absolute("/usr/local/lib/python*/*-packages/nvidia/cu[0-9]*"),
        UnderVariable {
            variable: "ProgramFiles",
            pattern: "/NVIDIA GPU Computing Toolkit/CUDA/v*",
        },
    ]
};

impl Nvcc {
    /// Returns nvcc with the flags that select its host compiler.
    pub(crate) fn create_command(&self, working_directory: &Path) -> Invocation {
        let mut nvcc = Invocation::new(&self.program, working_directory);
        if let Some(host_compiler) = &self.host_compiler {
            nvcc = nvcc.path_arg("-ccbin=", host_compiler);
        }
        if let Some(variables) = &self.msvc_variables {
            // Without this flag, nvcc runs the setup script of whichever MSVC it finds itself.
            nvcc = nvcc.arg("--use-local-env");
            nvcc.env_vars.clone_from(variables);
        }
        nvcc.env_vars.extend_from_slice(&self.flag_variables);
        nvcc
    }

    /// Returns the flag that makes clang use this toolkit.
    pub(crate) fn format_cuda_path_flag(&self) -> String {
        let root = self.program.ancestors().nth(2).unwrap_or(&self.program);
        let root = if root == Path::new(DEBIAN_ROOT) { Path::new("/usr/lib/cuda") } else { root };
        format!("--cuda-path={}", root.display())
    }

    pub(super) fn discover(machine: &LocalMachine<'_>, log: &mut BuildLog) -> Result<Self> {
        let LocalMachine { config, env, .. } = *machine;
        env.track_variables(NVCC_PROFILE_VARIABLES);
        let variables = NvccVariables::from_env(&config.cuda, env);
        let flag_variables = variables.to_env_vars();
        let unresolved_program = find_nvcc(config, env)?;
        track_symlinks(&unresolved_program, log);
        let program = resolve_nvcc(unresolved_program);
        if program.starts_with(DEBIAN_ROOT) {
            system_headers::ensure_not_shadowed("cuda_runtime.h", "CUDA_PATH")?;
        }
        let supported_archs = probe_supported_archs(&program, &flag_variables, machine)?;

        let host_compiler = find_host_compiler(&program, &variables, machine)?;
        log.inputs.track_tool(&program);
        if let Some(path) = &host_compiler
            && path.is_file()
        {
            log.inputs.track_path(path);
        }
        let clang = match PathSetting::from_builder(config.cuda.get_clang(), COMPILER_METHOD) {
            Some(setting) => Some(setting.resolve_program(&config.package.root, env)?),
            None => None,
        };
        let mut msvc_variables = None;
        if config.package.is_for_msvc() {
            msvc_variables = Some(machine.host_tools.find_compiler(Language::Cpp)?.variables);
        }
        Ok(Self { program, clang, flag_variables, host_compiler, msvc_variables, supported_archs })
    }
}

/// Returns the directories in `CUDAToolkit_ROOT`: the components of a split toolkit, as in Nix, or
/// of a toolkit for another CPU.
pub(super) fn list_component_roots(env: &Env) -> Result<Vec<PathBuf>> {
    let origin = "CUDAToolkit_ROOT";
    let entries = env.get_tracked(origin).unwrap_or_default().split(';');
    let mut roots = Vec::new();
    for path in entries.filter(|entry| !entry.is_empty()).flat_map(split_paths) {
        ensure!(
            path.is_absolute() && path.is_dir(),
            PathSetting { path, origin }.create_error("is not the absolute path of a directory")
        );
        roots.push(path);
    }
    Ok(roots)
}

fn find_nvcc(config: &Config, env: &Env) -> Result<PathBuf> {
    let package_root = &config.package.root;
    let setting =
        PathSetting::from_builder(config.cuda.get_nvcc(), COMPILER_METHOD).or_else(|| {
            let command = NvccCommand::from_env(env)?;
            Some(PathSetting { path: command.program, origin: command.variable })
        });
    if let Some(setting) = setting {
        return setting.resolve_program(package_root, env);
    }
    if let Some(setting) = PathSetting::from_variables(&ROOT_VARIABLES, env) {
        return Ok(setting.resolve_directory(package_root, NVCC_PATH)?.join(NVCC_PATH));
    }
    if let Some(root) = search::find_directory_containing(NVCC_PATH, &list_component_roots(env)?) {
        return Ok(root.join(NVCC_PATH));
    }
    match env.find_program("nvcc", package_root) {
        Some(program) => Ok(program),
        None => search_default_roots(env),
    }
}

/// Returns every directory that may contain a part of a toolkit, in search order.
pub(super) fn list_root_candidates(env: &Env) -> Vec<PathBuf> {
    let named_roots = ROOT_VARIABLES.into_iter().filter_map(|name| env.get_tracked(name));
    let mut roots: Vec<_> = named_roots.map(PathBuf::from).collect();
    roots.extend(list_component_roots(env).unwrap_or_default());
    for (prefix, pattern) in iter_default_patterns(env) {
        roots.extend(search::glob_newest_first(prefix, pattern));
    }
    roots
}

/// Iterates over the literal prefix and the glob pattern of each default root that applies.
fn iter_default_patterns(env: &Env) -> impl Iterator<Item = (&str, &'static str)> {
    DEFAULT_ROOTS.into_iter().filter_map(|root| match root {
        DefaultRoot::Absolute(pattern) => Some(("", pattern)),
        DefaultRoot::UnderVariable { variable, pattern } => {
            Some((env.get_tracked(variable)?, pattern))
        }
    })
}

fn search_default_roots(env: &Env) -> Result<PathBuf> {
    let mut searched_patterns = Vec::new();
    for (prefix, pattern) in iter_default_patterns(env) {
        let roots = search::glob_newest_first(prefix, pattern);
        if let Some(root) = search::find_directory_containing(NVCC_PATH, &roots) {
            return Ok(root.join(NVCC_PATH));
        }
        searched_patterns.push(format!("{prefix}{pattern}"));
    }
    bail!(
        "nvcc was not found. None of NVCC, CUDACXX, {} is set, and it is not under \
         CUDAToolkit_ROOT, on PATH, or under {}.\nInstall the CUDA toolkit from NVIDIA, with \
         `conda install -c conda-forge cuda-nvcc`, or with `pip install cuda-toolkit[nvcc,cudart,cccl]`; \
         or set CUDA_PATH to its directory. To check or document this crate without kernels, set \
         GPU_BUILD_SKIP=1",
        ROOT_VARIABLES.join(", "),
        searched_patterns.join(", ")
    )
}

/// Users switch toolkits by retargeting `/usr/local/cuda` or a symlink to nvcc. The new files are
/// older than the last build, and cargo reads a symlink's own mtime only when it scans a directory.
fn track_symlinks(nvcc: &Path, log: &mut BuildLog) {
    log.inputs.track_path(nvcc);
    if nvcc.is_symlink()
        && let Some(directory) = nvcc.parent()
    {
        log.inputs.track_path(directory);
    }
    let Some(root) = nvcc.ancestors().nth(2).filter(|root| root.join("nvvm").is_dir()) else {
        return;
    };
    let mut path = root.to_owned();
    while let Ok(target) = path.read_link() {
        log.inputs.track_path(&path);
        path.pop();
        path.push(target);
    }
}

/// nvcc locates its toolkit relative to the path that it was started with, so a symlink to it does
/// not work. A symlink to another program, such as ccache, is not resolved.
fn resolve_nvcc(program: PathBuf) -> PathBuf {
    let is_nvcc = |path: &PathBuf| path.file_stem().is_some_and(|stem| stem == "nvcc");
    let real_path = os::real_path(&program).ok().filter(is_nvcc).unwrap_or(program);
    // Debian's is a script, which does not change when the toolkit does.
    let debian_nvcc = Path::new(DEBIAN_ROOT).join(NVCC_PATH);
    if real_path == Path::new("/usr/bin/nvcc") && debian_nvcc.exists() {
        debian_nvcc
    } else {
        real_path
    }
}

fn probe_supported_archs(
    nvcc: &Path,
    flag_variables: &[(String, String)],
    machine: &LocalMachine<'_>,
) -> Result<Vec<Arch>> {
    let mut command = Invocation::new(nvcc, &machine.config.package.root).arg("--list-gpu-code");
    command.env_vars = flag_variables.to_vec();
    let output = machine.prober.run_cached(&command)?;
    let mut archs: Vec<_> = output.lines().flat_map(Arch::parse).collect();
    ensure!(
        !archs.is_empty(),
        "{} is not nvcc: `--list-gpu-code` lists no archs; set NVCC to the path of nvcc",
        nvcc.display()
    );
    archs.sort();
    Ok(archs)
}

/// Returns `None` if the user's flags select the host compiler.
fn find_host_compiler(
    nvcc: &Path,
    variables: &NvccVariables,
    machine: &LocalMachine<'_>,
) -> Result<Option<PathBuf>> {
    let LocalMachine { config, env, .. } = *machine;
    if let Some(setting) = find_host_compiler_flag(config, variables) {
        ensure_compiles_for_target(&setting, machine)?;
        return Ok(None);
    }
    let builder_path = config.cuda.vendor.host_compiler.as_deref();
    let setting = PathSetting::from_builder(builder_path, "`host_compiler` in build.rs")
        .or_else(|| PathSetting::from_variables(&["NVCC_CCBIN", "CUDAHOSTCXX"], env));
    if let Some(setting) = setting {
        ensure_compiles_for_target(&setting, machine)?;
        return resolve_host_compiler(&setting, machine).map(Some);
    }
    // The system's gcc is usually too new for Debian's toolkit, whose `g++` selects an older one.
    let default_program =
        if nvcc.starts_with(DEBIAN_ROOT) { nvcc.with_file_name("g++") } else { "c++".into() };
    machine.host_tools.find_cpp_program(&default_program).map(Some)
}

fn find_host_compiler_flag(config: &Config, variables: &NvccVariables) -> Option<PathSetting> {
    let builder_flags = config.variants.iter().flat_map(Variant::iter_flags);
    let flags = builder_flags.chain(variables.iter_tokens());
    let tokens = flags.flat_map(|flag| flag.split_whitespace());
    let tokens: Vec<_> = tokens.map(str::to_owned).collect();
    let mut args = Dialect::Nvcc.parse_args(&tokens).into_iter();
    let arg = args.find(|arg| arg.get_setting() == Some(Setting::HostCompiler))?;
    Some(PathSetting { path: arg.value?.into(), origin: "the flag -ccbin" })
}

/// nvcc accepts either the compiler or its directory.
fn resolve_host_compiler(setting: &PathSetting, machine: &LocalMachine<'_>) -> Result<PathBuf> {
    let package_root = &machine.config.package.root;
    let path = package_root.join(&setting.path);
    if path.is_dir() { Ok(path) } else { setting.resolve_program(package_root, machine.env) }
}

/// In a cross build, rejects a host compiler for another CPU than the target's.
fn ensure_compiles_for_target(setting: &PathSetting, machine: &LocalMachine<'_>) -> Result<()> {
    let package = &machine.config.package;
    let target_cpu = package.get_target_cpu();
    if package.host.starts_with(target_cpu) || package.is_for_msvc() {
        return Ok(());
    }
    let mut program = resolve_host_compiler(setting, machine)?;
    if program.is_dir() {
        program.push("gcc");
    }
    let command = Invocation::new(program, &package.root).arg("-dumpmachine");
    let triple = machine.prober.run_cached(&command)?;
    ensure!(
        triple.starts_with(target_cpu),
        setting.create_error(&format!(
            "compiles for {}, not for {}",
            triple.trim(),
            package.target
        ))
    );
    Ok(())
}
