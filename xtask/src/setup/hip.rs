//! Current HIP toolchains. AMD's own releases are in no public registry, so each is assembled from
//! packages of conda-forge and Debian.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::bundle::{self, Bundle, Source};
use super::{apt, system_packages};
use crate::tools;

/// A ROCm root in conda's layout: the headers of HIP and rocPRIM from Debian unstable, which has
/// 6.4, and the device libraries, runtime and comgr from conda-forge.
pub const ROCM: Bundle = Bundle {
    directory_name: "rocm-6.4",
    source: Source::Custom(install_rocm_6),
    version_constraint: "",
    packages: &["libamdhip64-dev", "librocprim-dev"],
};

/// The headers and device libraries from Debian experimental. clang 23 rejects those of HIP 6.4.
const ROCM_7: Bundle = Bundle {
    directory_name: "rocm-7",
    source: Source::Custom(install_rocm_7),
    version_constraint: "",
    packages: &["libamdhip64-dev", "rocm-device-libs-22"],
};

/// The newest runtime that runs with the system's C library.
const RUNTIME_SPEC: &str = "hip-runtime-amd=6.3.3";

const CLANG_20: Bundle = Bundle {
    directory_name: "clang-20",
    source: Source::Custom(install_conda_clang),
    version_constraint: "=20.1.8",
    packages: &["clang-20", "clang-tools", "lld", "llvm-tools"],
};

/// clang, lld and the other tools of LLVM 21.
pub const CLANG_21: Bundle = Bundle {
    directory_name: "clang-21",
    version_constraint: "=21.1.8",
    packages: &["clang-21", "clang-tools", "lld", "llvm-tools"],
    ..CLANG_20
};

const CLANG_22: Bundle = Bundle {
    directory_name: "clang-22",
    version_constraint: "=22.1.0",
    packages: &["clang-22", "clang-tools", "lld", "llvm-tools"],
    ..CLANG_20
};

/// From Debian unstable with its own C library, since conda-forge lacks the tools of this version.
const CLANG_23: Bundle = Bundle {
    directory_name: "clang-23",
    source: Source::Custom(install_debian_clang),
    version_constraint: "",
    packages: &[
        "clang-23",
        "clang-tools-23",
        "lld-23",
        "llvm-23",
        "libclang-common-23-dev",
        "libclang-cpp23",
        "libllvm23",
        "libc6",
        "libgcc-s1",
        "libstdc++6",
        "libxml2-16",
        "libz3-4",
    ],
};

/// A clang together with a ROCm whose headers it can compile.
pub struct HipToolchain {
    /// The major version of clang.
    pub clang_version: u32,
    /// `None` for the system's clang.
    clang: Option<Bundle>,
    rocm: Bundle,
}

impl HipToolchain {
    /// clang 21 and HIP 6.4, which `cargo xtask test` installs.
    pub const CURRENT: Self = Self { clang_version: 21, clang: Some(CLANG_21), rocm: ROCM };

    /// The toolchains of `cargo xtask verify`.
    pub const ALL: [Self; 5] = [
        Self::CLANG_19,
        Self { clang_version: 20, clang: Some(CLANG_20), rocm: ROCM },
        Self::CURRENT,
        Self { clang_version: 22, clang: Some(CLANG_22), rocm: ROCM_7 },
        Self { clang_version: 23, clang: Some(CLANG_23), rocm: ROCM_7 },
    ];

    /// The system's clang 19 and HIP 6.4, which `cargo xtask test` installs.
    pub const CLANG_19: Self = Self { clang_version: 19, clang: None, rocm: ROCM };

    /// Installs the missing bundles.
    pub fn ensure_installed(&self) -> Result<()> {
        self.clang.iter().chain([&self.rocm]).try_for_each(Bundle::ensure_installed)
    }

    /// Returns the path or name of `clang++`.
    pub fn get_compiler(&self) -> PathBuf {
        match &self.clang {
            Some(clang) => {
                clang.get_directory().join(format!("bin/clang++-{}", self.clang_version))
            }
            None => tools::CLANG.into(),
        }
    }

    /// Returns the directory that contains `include/hip` and `lib`.
    pub fn get_rocm_root(&self) -> PathBuf {
        self.rocm.get_directory()
    }

    /// Returns the variables that make gpu-build select this toolchain.
    pub fn get_env_vars(&self) -> [(&'static str, PathBuf); 2] {
        [("HIPCXX", self.get_compiler()), ("ROCM_PATH", self.get_rocm_root())]
    }

    /// Creates a command that runs this toolchain without gpu-build.
    pub fn create_command(&self) -> Command {
        let root = self.get_rocm_root();
        let mut clang = Command::new(self.get_compiler());
        // conda's clang has another default target than Rust.
        clang.arg("--target=x86_64-unknown-linux-gnu");
        clang.arg("-isystem").arg(root.join("include"));
        clang.arg(format!("--rocm-path={}", root.display()));
        clang.arg(format!("--rocm-device-lib-path={}", root.join(BITCODE_DIRECTORY).display()));
        clang
    }
}

/// The location of the device libraries in conda's layout.
const BITCODE_DIRECTORY: &str = "lib/amdgcn/bitcode";

fn install_rocm_6(rocm: &Bundle, root: &Path) -> Result<()> {
    bundle::run_micromamba(&[], [RUNTIME_SPEC, "rocm-device-libs=6.4.3"], root)?;
    let moves = [
        ("include/hip", "include/hip"),
        ("include/rocprim", "include/rocprim"),
        ("share/hip", "share/hip"),
    ];
    add_debian_directories("sid", rocm.packages, &moves, root)
}

fn install_rocm_7(rocm: &Bundle, root: &Path) -> Result<()> {
    bundle::run_micromamba(&[], [RUNTIME_SPEC], root)?;
    let moves = [
        ("include/hip", "include/hip"),
        ("share/hip", "share/hip"),
        ("lib/llvm-22/lib/clang/22/amdgcn", "lib/amdgcn"),
    ];
    add_debian_directories("experimental", rocm.packages, &moves, root)
}

/// Each of `moves` has a directory under the packages' `/usr`, and its destination under `root`.
fn add_debian_directories(
    suite: &str,
    packages: &[&str],
    moves: &[(&str, &str)],
    root: &Path,
) -> Result<()> {
    let extraction_directory = root.join("debian");
    apt::extract_suite_packages(suite, packages, &extraction_directory)?;
    for (source, destination) in moves {
        fs::rename(extraction_directory.join("usr").join(source), root.join(destination))?;
    }
    Ok(fs::remove_dir_all(extraction_directory)?)
}

fn install_conda_clang(clang: &Bundle, directory: &Path) -> Result<()> {
    bundle::run_micromamba(&[], clang.format_package_specs(), directory)?;
    // `clang-linker-wrapper` runs `clang`, whose package would also install a sysroot.
    Ok(symlink(clang.directory_name, directory.join("bin/clang"))?)
}

/// Extracts the packages, and makes the tools load the C library that is among them.
fn install_debian_clang(clang: &Bundle, directory: &Path) -> Result<()> {
    const LIBRARY_DIRECTORY: &str = "usr/lib/x86_64-linux-gnu";
    const TOOLS: [&str; 6] = [
        "clang",
        "clang-linker-wrapper",
        "clang-offload-bundler",
        "lld",
        "llvm-objcopy",
        "llvm-offload-binary",
    ];

    system_packages::install_missing(&[system_packages::PATCHELF])?;
    apt::extract_suite_packages("sid", clang.packages, directory)?;
    symlink("usr/bin", directory.join("bin"))?;
    // The `RUNPATH` of LLVM's libraries is `$ORIGIN/../lib`.
    symlink("x86_64-linux-gnu", directory.join("usr/lib/lib"))?;

    let installed_library_directory = clang.get_directory().join(LIBRARY_DIRECTORY);
    let interpreter = installed_library_directory.join("ld-linux-x86-64.so.2");
    for tool in TOOLS {
        let mut patchelf = tools::create_command("patchelf")?;
        patchelf.arg("--set-interpreter").arg(&interpreter);
        patchelf.arg("--set-rpath").arg(&installed_library_directory);
        tools::run_command(patchelf.arg(directory.join("usr/lib/llvm-23/bin").join(tool)))?;
    }
    Ok(())
}
