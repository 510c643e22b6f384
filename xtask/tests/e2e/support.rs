//! Fixtures, assertions and helpers that the test modules share.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

pub(crate) use anyhow::Result;
use xtask::process::DEFAULT_TIMEOUT;
pub(crate) use xtask::random::SeededRng;
use xtask::scratch::CargoCommand;
pub(crate) use xtask::scratch::{BuildResult, Package};
use xtask::tools;

/// The builder call that selects one NVIDIA arch and one AMD arch.
pub(crate) const BOTH_VENDORS: &str = r#".archs(["sm_80", "gfx90a"])"#;

/// A `main` body that prints one line per kernel: `module::kernel arch arch`.
pub(crate) const LIST_KERNELS: &str = r#"
    for module in kernels::MODULES {
        for kernel in module.kernels() {
            println!("{}::{} {}", module.name(), kernel.name(), kernel.archs().join(" "));
        }
    }"#;

/// The source of the kernel `heavy`, which needs more than 48 registers.
pub(crate) const HIGH_REGISTER_KERNEL: &str = r#"
extern "C" __global__ void heavy(volatile float* x) {
    float values[48];
    _Pragma("unroll") for (int i = 0; i < 48; i++) values[i] = x[i * threadIdx.x];
    _Pragma("unroll") for (int i = 0; i < 48; i++) x[i] = values[47 - i] / x[0];
}"#;

/// `cudaErrorInsufficientDriver`, which every CUDA runtime call returns under [`hide_gpus`].
pub(crate) const CUDA_NO_DRIVER_STATUS: &str = "35";

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The contents of output files, by file name.
pub(crate) type Artifacts = BTreeMap<OsString, Vec<u8>>;

/// Returns a source that defines the kernel `name`.
pub(crate) fn format_kernel_source(name: &str) -> String {
    format!("extern \"C\" __global__ void {name}(int* out) {{ *out = 1; }}\n")
}

/// Returns a source with the host function `name`, which launches a kernel and returns the
/// runtime's status code.
pub(crate) fn format_launcher_source(name: &str) -> String {
    format!(
        "#ifdef __HIP__\n#define cudaGetLastError hipGetLastError\n#endif\n\
         static __global__ void fill(int* out) {{ *out = 1; }}\n\
         extern \"C\" int {name}() {{ fill<<<1, 1>>>(nullptr); return cudaGetLastError(); }}\n"
    )
}

/// Creates a package that embeds `source` as `k.cu` and prints its kernels. `builder_calls` is Rust
/// code that is chained to `Build::new()`.
pub(crate) fn create_embed_package(
    name: &str,
    source: &str,
    builder_calls: &str,
) -> Result<Package> {
    let package = Package::new(name)?;
    package.write_file("k.cu", source)?;
    write_embed_build(&package, &format!(r#".file("k.cu"){builder_calls}"#))?;
    Ok(package)
}

/// Creates a package that compiles the launcher `launch` in `k.cu` into a library, calls it and
/// prints the status code.
pub(crate) fn create_launcher_package(name: &str, builder_calls: &str) -> Result<Package> {
    let package = Package::new(name)?;
    package.write_file("k.cu", format_launcher_source("launch"))?;
    let statement = format!(r#"Build::new().file("k.cu"){builder_calls}.compile("kernels");"#);
    package.write_build_script(&statement)?;
    let main_source =
        r#"unsafe extern "C" { safe fn launch() -> i32; } fn main() { print!("{}", launch()); }"#;
    package.write_file("src/main.rs", main_source)?;
    Ok(package)
}

/// Writes a build script that calls `embed` after `builder_calls`, and a `main` that prints the
/// kernels.
pub(crate) fn write_embed_build(package: &Package, builder_calls: &str) -> Result<()> {
    package.write_build_script(&format!(r#"Build::new(){builder_calls}.embed("kernels");"#))?;
    package.write_main(LIST_KERNELS)
}

/// Updates the mtime of `build.rs`, so that cargo reruns it even if no tracked input changed.
pub(crate) fn touch_build_script(package: &Package) -> Result<()> {
    let source = fs::read(package.root.join("build.rs"))?;
    package.write_file("build.rs", source)?;
    Ok(())
}

/// Writes `shell_code` as an executable script and returns its absolute path.
pub(crate) fn write_mock_tool(
    package: &Package,
    relative_path: &str,
    shell_code: &str,
) -> Result<PathBuf> {
    let path = package.write_file(relative_path, format!("#!/bin/sh\n{shell_code}\n"))?;
    fs::set_permissions(&path, Permissions::from_mode(0o755))?;
    Ok(path)
}

/// Writes a wrapper for `c++` that runs the shell code `preprocess_hook` before each preprocessing
/// job, and returns its absolute path.
pub(crate) fn write_host_compiler_wrapper(
    package: &Package,
    preprocess_hook: &str,
) -> Result<PathBuf> {
    let shell_code = format!("case \"$*\" in *-MD*) {preprocess_hook};; esac\nexec c++ \"$@\"");
    write_mock_tool(package, "bin/g++", &shell_code)
}

/// Creates or replaces the symlink at `relative_path`, creating its parent directories.
pub(crate) fn write_symlink(
    package: &Package,
    relative_path: &str,
    target: impl AsRef<Path>,
) -> Result<()> {
    let path = package.root.join(relative_path);
    fs::create_dir_all(path.with_file_name(""))?;
    if path.is_symlink() {
        fs::remove_file(&path)?;
    }
    Ok(symlink(target, path)?)
}

/// Creates a git repository with one commit of all files in `directory`.
pub(crate) fn commit_directory(directory: &Path) -> Result<()> {
    // With a fixed timestamp, the same files give the same commit, so cargo reuses its checkout.
    let timestamp = "2000-01-01T00:00:00Z";
    let commit_args = "-c user.name=test -c user.email= -c commit.gpgsign=false commit -m test";
    for args in ["init", "add .", commit_args] {
        let mut git = Command::new("git");
        git.env("GIT_AUTHOR_DATE", timestamp).env("GIT_COMMITTER_DATE", timestamp);
        tools::run_command(git.current_dir(directory).args(args.split(' ')))?;
    }
    Ok(())
}

/// Returns the nvcc that builds use by default.
pub(crate) fn find_nvcc() -> Result<PathBuf> {
    Ok(gpu_build::cli::find_compiler(gpu_build::Kind::Cuda, env::vars_os().collect())?)
}

/// Returns the output of `cuobjdump -ptx` for `executable`.
pub(crate) fn dump_ptx(executable: &Path) -> Result<String> {
    tools::capture_stdout(tools::create_command("cuobjdump")?.arg("-ptx").arg(executable))
}

/// Returns the number of jobs in `build` that ran `tool`.
pub(crate) fn count_tool_runs(tool: &str, build: &BuildResult) -> Result<usize> {
    Ok(build.read_jobs()?.iter().filter(|job| job["tool"] == tool).count())
}

/// Returns the contents of each file in `output_directory` by name, except for the timing reports.
pub(crate) fn read_artifacts(output_directory: &Path) -> Result<Artifacts> {
    let mut artifacts = BTreeMap::new();
    for entry in fs::read_dir(output_directory)? {
        let entry = entry?;
        let file_name = entry.file_name();
        if file_name != "jobs.json" && file_name != "trace.json" {
            artifacts.insert(file_name, fs::read(entry.path())?);
        }
    }
    assert!(
        artifacts.len() >= 2,
        "expected at least 2 artifacts in {}, found {}",
        output_directory.display(),
        artifacts.len()
    );
    Ok(artifacts)
}

/// Returns the stdout of the build script's last run, which contains its cargo directives.
pub(crate) fn read_cargo_directives(build: &BuildResult) -> Result<String> {
    Ok(fs::read_to_string(build.out_dir.with_file_name("output"))?)
}

/// Makes the program that `cargo` runs find no CUDA driver and no AMD GPU, on any machine.
pub(crate) fn hide_gpus(package: &Package, cargo: CargoCommand) -> Result<CargoCommand> {
    // `dlopen` fails on an empty file and does not continue its search.
    let driver_path = package.write_file("invalid-driver/libcuda.so.1", "")?;
    let mut library_directories = vec![driver_path.with_file_name("")];
    if let Some(inherited_path) = env::var_os("LD_LIBRARY_PATH") {
        library_directories.extend(env::split_paths(&inherited_path));
    }
    let cargo = cargo.env("LD_LIBRARY_PATH", env::join_paths(library_directories)?);
    Ok(cargo.env("HIP_VISIBLE_DEVICES", "-1"))
}

/// Returns whether a CUDA launch should return `status_code` on this machine, with its GPUs
/// visible.
pub(crate) fn is_expected_cuda_status(status_code: &str) -> bool {
    const SUCCESS: &str = "0";
    const NO_DEVICE: &str = "100";
    if Path::new("/dev/nvidia0").exists() {
        status_code == SUCCESS
    } else {
        status_code == CUDA_NO_DRIVER_STATUS || status_code == NO_DEVICE
    }
}

/// Polls until `condition` returns `true`. Panics with `description` after [`DEFAULT_TIMEOUT`].
#[track_caller]
pub(crate) fn wait_until(description: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + DEFAULT_TIMEOUT;
    while !condition() {
        assert!(
            Instant::now() < deadline,
            "timeout after {DEFAULT_TIMEOUT:?} waiting until {description}"
        );
        thread::sleep(POLL_INTERVAL);
    }
}

#[track_caller]
pub(crate) fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}

#[track_caller]
pub(crate) fn assert_contains_once(text: &str, expected: &str) {
    assert_eq!(text.matches(expected).count(), 1, "expected {expected:?} once in:\n{text}");
}
