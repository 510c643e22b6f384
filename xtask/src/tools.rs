//! Finds and runs external programs. A missing program is an error; no test is skipped for it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::process::ChildProcess;
use crate::setup;

/// The clang that the tests use as the reference implementation.
pub const CLANG: &str = "clang++-19";

/// A clang that supports CUDA 13.
pub const CUDA_CLANG: &str = "clang++-22";

static IS_TIMEOUT_ENABLED: AtomicBool = AtomicBool::new(true);

/// Finds the program `name` in the installed toolkits or on `PATH`.
pub fn find_program(name: &str) -> Result<PathBuf> {
    which::which_in(name, Some(get_search_path()?), crate::get_workspace_root())
        .with_context(|| format!("cannot find `{name}`; run `cargo xtask test` to install it"))
}

/// Creates a command for the program that [`find_program`] returns for `name`.
pub fn create_command(name: &str) -> Result<Command> {
    let mut command = Command::new(find_program(name)?);
    // cuobjdump searches `PATH` for nvdisasm.
    command.env("PATH", get_search_path()?);
    Ok(command)
}

/// Creates a command for the cargo that started the current process.
pub fn create_cargo_command() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
}

/// Runs `command` and returns its output, whatever its exit status.
///
/// Fails after [`crate::process::DEFAULT_TIMEOUT`], unless [`disable_timeout`] was called.
pub fn capture_output(command: &mut Command) -> Result<Output> {
    if IS_TIMEOUT_ENABLED.load(Ordering::Relaxed) {
        return ChildProcess::spawn(command)?.wait();
    }
    command.output().with_context(|| format!("cannot spawn {command:?}"))
}

/// Runs `command` with [`capture_output`] and returns its stdout. Fails unless it exits with 0.
pub fn capture_stdout(command: &mut Command) -> Result<String> {
    let output = capture_output(command)?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed with {}\n{stderr}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// Runs `command` with [`capture_stdout`] and discards the output.
pub fn run_command(command: &mut Command) -> Result<()> {
    capture_stdout(command)?;
    Ok(())
}

/// Copies the contents of `source` to `destination`, with new inodes and mtimes. Follows symlinks.
pub fn copy_directory(source: &Path, destination: &Path) -> Result<()> {
    fs::create_dir_all(destination.parent().unwrap_or(destination))?;
    run_command(Command::new("cp").arg("-rLT").arg(source).arg(destination))
}

/// Spawns `command`, with the same timeout as [`capture_output`], to stream its stdout.
pub fn spawn_process(command: &mut Command) -> Result<ChildProcess> {
    if IS_TIMEOUT_ENABLED.load(Ordering::Relaxed) {
        return ChildProcess::spawn(command);
    }
    ChildProcess::spawn_with_timeout(command, Duration::MAX)
}

/// Runs `command` with inherited stdio and no timeout, so it is not for tests. Fails unless it
/// exits with 0.
pub fn run_interactive(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot spawn `{program}`"))?;
    ensure!(status.success(), "`{program}` failed with {status}");
    Ok(())
}

/// Makes [`capture_output`] spawn commands directly, with no timeout and no extra process or
/// thread.
///
/// `cargo xtask` calls this: downloads and benchmarks can take hours, and timings must be exact.
pub fn disable_timeout() {
    IS_TIMEOUT_ENABLED.store(false, Ordering::Relaxed);
}

/// The directory of `NVCC` is first, since the newest cuobjdump cannot read the oldest toolkits'
/// code.
fn get_search_path() -> Result<OsString> {
    let mut directories = Vec::new();
    if let Some(nvcc) = env::var_os("NVCC")
        && let Some(nvcc_directory) = Path::new(&nvcc).parent()
    {
        directories.push(nvcc_directory.to_owned());
    }
    directories.push(setup::CUDA_TOOLS.get_toolkit_directory().join("bin"));
    directories.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    Ok(env::join_paths(directories)?)
}
