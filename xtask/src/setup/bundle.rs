//! The toolchains that are installed under `.toolchains`, and their installers.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::apt;
use crate::tools;

/// The default CUDA toolkit, in pip's directory layout.
pub const CUDA: Bundle = Bundle {
    directory_name: "cuda-13.0",
    source: Source::Wheels,
    version_constraint: "==13.0.*",
    packages: &[
        "nvidia-cuda-nvcc",
        "nvidia-nvvm",
        "nvidia-cuda-crt",
        "nvidia-cuda-runtime",
        "nvidia-cuda-cccl",
    ],
};

/// An older CUDA toolkit, in conda's directory layout.
pub const CONDA_CUDA: Bundle = Bundle {
    directory_name: "cuda-12.9",
    source: Source::CondaForge,
    version_constraint: "=12.9",
    packages: &[
        "cuda-nvcc-impl",
        "cuda-nvcc-tools",
        "cuda-nvcc-dev_linux-64",
        "cuda-nvvm-impl",
        "cuda-nvvm-tools",
        "cuda-nvvm-dev_linux-64",
        "cuda-crt-dev_linux-64",
        "cuda-crt-tools",
        "cuda-cudart-dev_linux-64",
        "cuda-cudart-static_linux-64",
    ],
};

/// The newest CUDA toolkit, with the assembler for Tile kernels.
pub const NEWEST_CUDA: Bundle = Bundle {
    directory_name: "cuda-13.5",
    source: Source::Wheels,
    version_constraint: "<13.6",
    packages: &[
        "nvidia-cuda-nvcc",
        "nvidia-nvvm",
        "nvidia-cuda-crt",
        "nvidia-cuda-runtime",
        "nvidia-cuda-cccl",
        "nvidia-cuda-tileiras",
        "nvidia-nvjitlink",
    ],
};

/// Debian's CUDA toolkit. It works only if its directories are mounted over the system's.
pub const DEBIAN_CUDA: Bundle = Bundle {
    directory_name: "cuda-debian",
    source: Source::DebianNonFree,
    version_constraint: "",
    packages: &["nvidia-cuda-toolkit", "nvidia-cuda-dev"],
};

/// The CUDA runtime for cross-compiling to aarch64.
pub const ARM_CUDA: Bundle = Bundle {
    directory_name: "cuda-aarch64",
    source: Source::CrossWheels { platform: "manylinux2014_aarch64" },
    version_constraint: "==13.0.*",
    packages: &["nvidia-cuda-runtime"],
};

/// The disassemblers, which are a separate bundle because the user's toolkit may not include them.
pub const CUDA_TOOLS: Bundle = Bundle {
    directory_name: "cuda-tools",
    source: Source::Wheels,
    version_constraint: "==13.2.*",
    packages: &["nvidia-cuda-cuobjdump", "nvidia-cuda-nvdisasm"],
};

/// cuRAND, which has a header that clang includes in every CUDA source.
pub const CURAND: Bundle = Bundle {
    directory_name: "curand",
    source: Source::Wheels,
    version_constraint: "==10.4.0.*",
    packages: &["nvidia-curand"],
};

/// The CUTLASS headers, which flash attention includes.
pub const CUTLASS: Bundle = Bundle {
    directory_name: "cutlass",
    source: Source::Wheels,
    version_constraint: "==3.8.*",
    packages: &["nvidia-cutlass"],
};

/// sccache, from its official wheel.
pub const SCCACHE: Bundle = Bundle {
    directory_name: "sccache",
    source: Source::Wheels,
    version_constraint: "==0.16.*",
    packages: &["sccache"],
};

/// The minimum supported Rust version, with standard libraries for cross-compiling.
pub const MSRV_TOOLCHAIN: Bundle = Bundle {
    directory_name: "rust-1.90",
    source: Source::CondaForge,
    version_constraint: "=1.90.0",
    packages: &[
        "rust",
        "rust-std-x86_64-unknown-linux-gnu",
        "rust-std-aarch64-unknown-linux-gnu",
        "rust-std-x86_64-pc-windows-msvc",
        "rust-std-aarch64-apple-darwin",
    ],
};

/// Every minor CUDA version from 12.0 on that can be installed, for `cargo xtask verify`.
pub const CUDA_VERSIONS: [Bundle; 13] = [
    define_conda_toolkit("cuda-12.0", "=12.0"),
    define_conda_toolkit("cuda-12.1", "=12.1"),
    define_conda_toolkit("cuda-12.2", "=12.2"),
    define_conda_toolkit("cuda-12.4", "=12.4"),
    define_conda_toolkit("cuda-12.6", "=12.6"),
    define_conda_toolkit("cuda-12.8", "=12.8"),
    CONDA_CUDA,
    CUDA,
    Bundle { directory_name: "cuda-13.1", version_constraint: "<13.2", ..CUDA },
    Bundle { directory_name: "cuda-13.2", version_constraint: "<13.3", ..CUDA },
    Bundle { directory_name: "cuda-13.3", version_constraint: "<13.4", ..CUDA },
    Bundle { directory_name: "cuda-13.4", version_constraint: "<13.5", ..CUDA },
    NEWEST_CUDA,
];

/// The names of the packages that `cuda-nvcc-impl` depends on differ between versions.
const fn define_conda_toolkit(name: &'static str, version_constraint: &'static str) -> Bundle {
    Bundle {
        directory_name: name,
        source: Source::CondaEnvironment,
        version_constraint,
        packages: &["cuda-version", "cuda-nvcc-impl", "cuda-cudart-static"],
    }
}

/// A set of packages that is installed into its own directory.
pub struct Bundle {
    /// The name of its directory in `.toolchains`.
    pub directory_name: &'static str,
    pub(super) source: Source,
    /// Appended to each package name, in the installer's syntax.
    pub(super) version_constraint: &'static str,
    pub(super) packages: &'static [&'static str],
}

/// Dependencies are not installed, unless the variant says so.
pub(super) enum Source {
    /// Python wheels for the host.
    Wheels,
    /// Python wheels for another platform.
    CrossWheels { platform: &'static str },
    /// Conda packages from the conda-forge channel.
    CondaForge,
    /// The `non-free` component of the system's Debian release.
    DebianNonFree,
    /// Conda packages from the conda-forge channel, with their dependencies.
    CondaEnvironment,
    /// A function that installs the bundle into the given staging directory.
    Custom(fn(&Bundle, &Path) -> Result<()>),
}

impl Bundle {
    /// Returns the installation directory.
    pub fn get_directory(&self) -> PathBuf {
        crate::get_workspace_root().join(".toolchains").join(self.directory_name)
    }

    /// Returns the toolkit root of a bundle that consists of NVIDIA's packages.
    pub fn get_toolkit_directory(&self) -> PathBuf {
        match self.source {
            Source::Wheels | Source::CrossWheels { .. } => self.get_directory().join("nvidia/cu13"),
            _ => self.get_directory(),
        }
    }

    /// Installs the bundle, unless its directory exists.
    pub fn ensure_installed(&self) -> Result<()> {
        let directory = self.get_directory();
        if directory.exists() {
            return Ok(());
        }
        eprintln!("Installing {} into {}", self.packages.join(", "), directory.display());
        // The rename is atomic, so an interrupted installation never appears complete.
        let staging_directory = directory.with_added_extension("partial");
        if staging_directory.exists() {
            fs::remove_dir_all(&staging_directory)?;
        }
        self.install_packages(&staging_directory)?;
        fs::rename(staging_directory, directory)?;
        Ok(())
    }

    fn install_packages(&self, directory: &Path) -> Result<()> {
        match self.source {
            Source::Wheels => self.run_pip(&[], directory),
            Source::CrossWheels { platform } => {
                self.run_pip(&["--only-binary=:all:", "--platform", platform], directory)
            }
            Source::CondaForge => {
                run_micromamba(&["--no-deps"], self.format_package_specs(), directory)
            }
            Source::CondaEnvironment => run_micromamba(&[], self.format_package_specs(), directory),
            Source::Custom(install) => install(self, directory),
            Source::DebianNonFree => apt::extract_non_free_packages(self.packages, directory),
        }
    }

    fn run_pip(&self, extra_args: &[&str], directory: &Path) -> Result<()> {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--no-deps"]).args(extra_args);
        pip.arg("--target").arg(directory).args(self.format_package_specs());
        tools::run_interactive(&mut pip)
            .with_context(|| format!("cannot install {} with pip", self.directory_name))
    }

    pub(super) fn format_package_specs(&self) -> impl Iterator<Item = String> {
        self.packages.iter().map(|name| format!("{name}{}", self.version_constraint))
    }
}

/// Creates a conda environment with `package_specs` in `directory`.
pub(super) fn run_micromamba(
    extra_args: &[&str],
    package_specs: impl IntoIterator<Item: AsRef<OsStr>>,
    directory: &Path,
) -> Result<()> {
    let mut micromamba = Command::new("micromamba");
    micromamba.args(["create", "--quiet", "--yes", "--channel=conda-forge"]).args(extra_args);
    micromamba.arg("--prefix").arg(directory).args(package_specs);
    tools::run_interactive(&mut micromamba)
        .with_context(|| format!("cannot install {} with micromamba", directory.display()))
}
