//! Selects the runtime libraries for host code. The environment controls them, because the choice
//! belongs to the final application and not to each crate.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::{Env, Package};

#[derive(Clone, Debug)]
pub(crate) struct LinkOptions {
    pub(crate) cuda_runtime: CudaRuntime,
    /// The name of the C++ standard library. If it is empty, none is linked.
    pub(crate) cpp_stdlib: String,
    /// Whether the program cannot load shared libraries. On Windows, `crt-static` does not mean that.
    pub(crate) is_static_executable: bool,
    /// `GPU_BUILD_RPATH`: whether a program may load a toolkit's library by its absolute path.
    pub(crate) records_library_paths: bool,
    /// The directory for libraries that are derived from those of a toolkit.
    pub(crate) derived_library_directory: PathBuf,
}

/// How the CUDA runtime library is linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CudaRuntime {
    Static,
    Shared,
    /// The application links the library itself.
    None,
}

impl LinkOptions {
    pub(crate) fn new(package: &Package, env: &Env) -> Result<Self> {
        Ok(Self {
            cuda_runtime: CudaRuntime::from_env(env)?,
            cpp_stdlib: select_cpp_library(package, env).to_owned(),
            is_static_executable: package.has_static_crt && !package.is_for_windows(),
            records_library_paths: env.get_boolean("GPU_BUILD_RPATH")?.unwrap_or(true),
            derived_library_directory: package.get_library_directory(),
        })
    }
}

impl CudaRuntime {
    fn from_env(env: &Env) -> Result<Self> {
        let Some(value) = env.get_tracked("GPU_BUILD_CUDART") else { return Ok(Self::Static) };
        match value.to_ascii_lowercase().as_str() {
            "static" => Ok(Self::Static),
            "shared" => Ok(Self::Shared),
            "none" => Ok(Self::None),
            _ => bail!("GPU_BUILD_CUDART is `{value}`; expected `static`, `shared` or `none`"),
        }
    }
}

fn select_cpp_library<'a>(package: &Package, env: &'a Env) -> &'a str {
    match env.get_target_values("CXXSTDLIB", package).first() {
        Some(name) => name,
        // MSVC objects contain directives that link the standard library.
        None if package.is_for_msvc() => "",
        None => "stdc++",
    }
}
