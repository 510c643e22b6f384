//! Flags and variables that users pass to nvcc, clang and the host compiler.

mod archs;
mod host_flags;
mod languages;
mod nvcc_options;
mod rejections;
mod wrappers;

use std::path::{Path, PathBuf};
use std::process::Command;

use xtask::setup::NEWEST_CUDA;
use xtask::tools;

use crate::support::*;

fn get_newest_nvcc() -> PathBuf {
    NEWEST_CUDA.get_toolkit_directory().join("bin/nvcc")
}

/// Returns the object that `nvcc -c` creates from `k.cu` with the space-separated `flags`.
fn compile_with_nvcc(nvcc: &Path, package: &Package, flags: &str) -> Result<PathBuf> {
    let mut command = Command::new(nvcc);
    command.current_dir(&package.root).args(flags.split(' ')).args(["-c", "k.cu", "-o", "k.o"]);
    tools::run_command(&mut command)?;
    Ok(package.root.join("k.o"))
}

/// Returns one call of `flag` for each of the space-separated `flags`, as Rust code.
fn format_flag_calls(flags: &str) -> String {
    flags.split(' ').map(|flag| format!(".flag({flag:?})")).collect()
}
