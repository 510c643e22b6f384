//! Creates a scratch package and writes its files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use serde_json::Value;

use super::{CargoCommand, ownership};
use crate::setup::MSRV_TOOLCHAIN;
use crate::tools;

/// A cargo package that depends on gpu-build and has its own cache directory.
///
/// Its directory and name belong to the thread that created it. Using either from another thread,
/// and so from another test, is an error.
pub struct Package {
    /// The directory that contains `Cargo.toml`.
    pub root: PathBuf,
    cache_directory: PathBuf,
}

impl Package {
    /// Creates the package `name` in a directory of the same name. See [`Self::from_directory`].
    pub fn new(name: &str) -> Result<Self> {
        Self::from_directory(name, name, "0.1.0")
    }

    /// Creates a package with no sources and an empty cache. `directory` is relative to the
    /// packages directory, and its previous contents are deleted.
    pub fn from_directory(directory: &str, name: &str, version: &str) -> Result<Self> {
        let package = Self {
            root: super::get_packages_directory().join(directory),
            cache_directory: super::get_scratch_directory().join("caches").join(directory),
        };
        ownership::acquire_path(&package.root)?;
        ownership::acquire_package_name(name)?;
        remove_directory(&package.root)?;
        package.clear_cache()?;

        let manifest = format!(
            "[package]\nname = '{name}'\nversion = '{version}'\nedition = '2024'\n\n\
             [workspace]\n\n[build-dependencies]\n{}\n\n[dependencies]\n{}\n",
            format_workspace_dependency("gpu-build"),
            format_workspace_dependency("gpu-build-macros"),
        );
        package.write_file("Cargo.toml", manifest)?;
        fs::copy(crate::get_workspace_root().join("Cargo.lock"), package.root.join("Cargo.lock"))?;
        Ok(package)
    }

    /// Returns the `GPU_BUILD_CACHE_DIR` of this package's builds.
    pub fn get_cache_directory(&self) -> PathBuf {
        self.cache_directory.clone()
    }

    /// Deletes the cache directory.
    pub fn clear_cache(&self) -> Result<()> {
        remove_directory(&self.cache_directory)
    }

    /// Writes a file, creating its parent directories, and returns its absolute path.
    ///
    /// `relative_path` can start with `../`, unless it leads into another test's directory.
    pub fn write_file(&self, relative_path: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.root.join(relative_path);
        ownership::acquire_path(&path)?;
        fs::create_dir_all(path.parent().unwrap_or(&self.root))?;
        fs::write(&path, contents)?;
        Ok(path)
    }

    /// Appends `lines` to `Cargo.toml`, whose last table is initially `[dependencies]`.
    pub fn append_to_manifest(&self, lines: &str) -> Result<()> {
        let manifest = fs::read_to_string(self.root.join("Cargo.toml"))?;
        self.write_file("Cargo.toml", format!("{manifest}{lines}\n"))?;
        Ok(())
    }

    /// Adds a dependency on cudarc, configured to load the driver at run time.
    pub fn add_cudarc(&self) -> Result<()> {
        let features = "['std', 'driver', 'nvrtc', 'dynamic-loading', 'cuda-13000']";
        self.append_to_manifest(&format!(
            "cudarc = {{ version = '0.19', default-features = false, features = {features} }}"
        ))
    }

    /// Runs `cargo fetch`. Every other cargo command is offline, so a package with a dependency
    /// that the workspace lacks needs this first.
    pub fn fetch_dependencies(&self) -> Result<()> {
        tools::run_command(tools::create_cargo_command().current_dir(&self.root).arg("fetch"))
    }

    /// Writes a `build.rs` that imports `Build` and whose `main` contains `body`.
    pub fn write_build_script(&self, body: &str) -> Result<()> {
        let source = format!("#[allow(unused)]\nuse gpu_build::Build;\nfn main() {{\n{body}\n}}\n");
        self.write_file("build.rs", source)?;
        Ok(())
    }

    /// Writes a `src/main.rs` whose `main` contains `body`. It includes the build named `kernels`
    /// and references all its images, so that the linker retains them.
    pub fn write_main(&self, body: &str) -> Result<()> {
        let source = format!(
            "mod kernels {{ gpu_build_macros::include_kernels!(\"kernels\"); }}\n\
             fn main() {{\nstd::hint::black_box(kernels::MODULES);\n{body}\n}}\n"
        );
        self.write_file("src/main.rs", source)?;
        Ok(())
    }

    /// Creates a cargo command from space-separated `args`, such as `build --release`.
    pub fn prepare_cargo(&self, args: &str) -> CargoCommand {
        CargoCommand::new(tools::create_cargo_command(), args, &self.root, &self.cache_directory)
    }

    /// Like [`Self::prepare_cargo`], but uses [`MSRV_TOOLCHAIN`], which can also cross-compile.
    pub fn prepare_msrv_cargo(&self, args: &str) -> CargoCommand {
        let bin_directory = MSRV_TOOLCHAIN.get_directory().join("bin");
        let cargo = Command::new(bin_directory.join("cargo"));
        CargoCommand::new(cargo, args, &self.root, &self.cache_directory)
            .env("RUSTC", bin_directory.join("rustc"))
            .env("RUSTDOC", bin_directory.join("rustdoc"))
    }
}

/// Returns the `Cargo.toml` line for a path dependency on the workspace member `name`.
pub(crate) fn format_workspace_dependency(name: &str) -> String {
    let path = crate::get_workspace_root().join(name);
    // A JSON string is also a valid TOML string.
    format!("{name} = {{ path = {} }}", Value::from(path.to_string_lossy()))
}

fn remove_directory(directory: &Path) -> Result<()> {
    if directory.exists() {
        fs::remove_dir_all(directory)?;
    }
    Ok(())
}
