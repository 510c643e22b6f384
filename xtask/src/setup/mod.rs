//! Installs missing toolchains, and writes their paths to a cargo configuration file.

mod apt;
mod bundle;
mod cargo_config;
mod hip;
mod system_packages;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use gpu_build::{Kind, cli};

pub use bundle::{
    ARM_CUDA, Bundle, CONDA_CUDA, CUDA, CUDA_TOOLS, CUDA_VERSIONS, CURAND, CUTLASS, DEBIAN_CUDA,
    MSRV_TOOLCHAIN, NEWEST_CUDA, SCCACHE,
};
pub use hip::{CLANG_21, HipToolchain, ROCM};
use system_packages::{HIP_PACKAGES, TEST_PACKAGES};

use crate::tools;

/// The bundles that only [`Requirement::AllToolchains`] installs unconditionally.
const TEST_BUNDLES: [Bundle; 11] = [
    CUDA,
    CONDA_CUDA,
    DEBIAN_CUDA,
    ARM_CUDA,
    CURAND,
    CUTLASS,
    MSRV_TOOLCHAIN,
    SCCACHE,
    CLANG_21,
    ROCM,
    NEWEST_CUDA,
];

/// The environment variables that select a CUDA installation.
const CUDA_ENV_VARS: [&str; 3] = ["NVCC", "CUDA_PATH", "CUDA_HOME"];

/// The toolchains that a command requires.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Requirement {
    /// Only nvcc is required. A failure to install HIP or the disassemblers is a warning.
    Cuda,
    /// Every toolchain and tool that the tests use is required.
    AllToolchains,
}

/// The result of [`ensure_toolchains`].
pub struct Toolchains {
    /// The path of the CUDA compiler.
    pub nvcc: PathBuf,
    user_env_vars: Vec<(OsString, OsString)>,
}

/// Finds the installed toolchains, installs the missing ones, and updates `.cargo/toolchains.toml`.
pub fn ensure_toolchains(requirement: Requirement) -> Result<Toolchains> {
    let user_env_vars = cargo_config::read_user_env_vars();
    let nvcc = ensure_nvcc(&user_env_vars)?;
    requirement.check_component("cuobjdump", ensure_disassemblers())?;

    let mut packages = HIP_PACKAGES.to_vec();
    if requirement == Requirement::AllToolchains {
        for bundle in TEST_BUNDLES {
            bundle.ensure_installed()?;
        }
        packages.extend(TEST_PACKAGES);
    }
    requirement.check_component("system packages", system_packages::install_missing(&packages))?;

    let hip_result =
        cli::find_compiler(Kind::Hip, user_env_vars.clone()).map_err(anyhow::Error::from);
    let hip_compiler = requirement.check_component("HIP, so only CUDA is built", hip_result)?;
    cargo_config::write_toolchain_paths(&nvcc, hip_compiler.as_deref())?;
    Ok(Toolchains { nvcc, user_env_vars })
}

impl Toolchains {
    /// Creates a cargo command that runs in the workspace root.
    ///
    /// It does not inherit the variables of the previous `.cargo/toolchains.toml`, which would
    /// override the updated file.
    pub fn create_cargo_command(&self) -> Command {
        let mut cargo = tools::create_cargo_command();
        cargo.current_dir(crate::get_workspace_root());
        cargo.env_clear().envs(self.user_env_vars.iter().cloned());
        cargo
    }
}

impl Requirement {
    /// Checks the `result` of setting up a component other than nvcc. For [`Self::Cuda`], an error
    /// becomes a warning and `None`.
    fn check_component<T>(self, description: &str, result: Result<T>) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error) if self == Self::Cuda => {
                eprintln!("warning: continuing without {description}: {error:#}");
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

/// Returns the nvcc that gpu-build finds with `env_vars`, or else installs [`CUDA`].
fn ensure_nvcc(env_vars: &[(OsString, OsString)]) -> Result<PathBuf> {
    let is_set = |name: &str| env_vars.iter().any(|(key, value)| key == name && !value.is_empty());
    match cli::find_compiler(Kind::Cuda, env_vars.to_vec()) {
        Ok(nvcc) => Ok(nvcc),
        // Installing another toolkit would hide the user's invalid setting.
        Err(error) if CUDA_ENV_VARS.into_iter().any(is_set) => Err(error.into()),
        Err(_) => {
            CUDA.ensure_installed()?;
            Ok(CUDA.get_toolkit_directory().join("bin/nvcc"))
        }
    }
}

fn ensure_disassemblers() -> Result<()> {
    if tools::find_program("cuobjdump").is_ok() && tools::find_program("nvdisasm").is_ok() {
        return Ok(());
    }
    CUDA_TOOLS.ensure_installed()
}
