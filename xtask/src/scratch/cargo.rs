//! Runs cargo on a scratch package and parses its output.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::tools;

/// Environment variables that are not inherited, since they would change the build or its output.
const REMOVED_ENV_VARS: [&str; 15] = [
    "DOCS_RS",
    "GPU_BUILD_DUMP",
    "GPU_BUILD_SKIP",
    "GPU_BUILD_ARCHS",
    "GPU_BUILD_CACHE",
    "GPU_BUILD_FAST",
    "GPU_BUILD_KINDS",
    "GPU_BUILD_LAUNCHER",
    "GPU_BUILD_PLAIN",
    "RUSTC_WRAPPER",
    "CUDAARCHS",
    "CUDA_COMPUTE_CAP",
    "NVCC_APPEND_FLAGS",
    "NVCC_PREPEND_FLAGS",
    "CARGO_TERM_COLOR",
];

/// A cargo command for a [`Package`](super::Package).
pub struct CargoCommand {
    /// The underlying command.
    pub command: Command,
    manifest_path: PathBuf,
}

/// The output of a successful cargo command.
pub struct BuildResult {
    /// The stdout of the executables that cargo ran, without cargo's JSON messages.
    pub stdout: String,
    /// Cargo's stderr, without rustc command lines and messages about file locks.
    pub stderr: String,
    /// The package's `OUT_DIR`. Empty if it has no build script.
    pub out_dir: PathBuf,
    /// The package's last built executable. Empty if there is none.
    pub executable: PathBuf,
}

impl CargoCommand {
    pub(super) fn new(
        mut command: Command,
        args: &str,
        package_root: &Path,
        cache_directory: &Path,
    ) -> Self {
        let manifest_path = package_root.join("Cargo.toml");
        // Outside the workspace, cargo does not read `.cargo/toolchains.toml`.
        command.current_dir(env::temp_dir());
        command.args(args.split(' '));
        command.args(["--offline", "--verbose", "--message-format=json-render-diagnostics"]);
        command.arg("--manifest-path").arg(&manifest_path);
        command.env("CARGO_TARGET_DIR", super::get_target_directory());
        command.env("CARGO_INCREMENTAL", "0");
        command.env("CARGO_PROFILE_DEV_DEBUG", "false");
        command.env("HIPCXX", tools::CLANG);
        command.env("GPU_BUILD_CACHE_DIR", cache_directory);
        for name in REMOVED_ENV_VARS {
            command.env_remove(name);
        }
        Self { command, manifest_path }
    }

    /// Sets an environment variable. gpu-build treats an empty `value` as unset.
    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Appends `--` and `arg`, which cargo forwards to the program that it runs.
    pub fn forward_arg(mut self, arg: &str) -> Self {
        self.command.args(["--", arg]);
        self
    }

    /// Prefixes the command line with the program and arguments of `wrapper`.
    pub fn wrap_with(&mut self, wrapper: &mut Command) {
        let mut command = Command::new(wrapper.get_program());
        command.args(wrapper.get_args());
        command.arg(self.command.get_program()).args(self.command.get_args());
        command.current_dir(env::temp_dir());
        for (name, value) in self.command.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        self.command = command;
    }

    /// Runs the command with [`tools::capture_output`]. Returns an error unless it exits with 0.
    pub fn expect_success(mut self) -> Result<BuildResult> {
        let output = tools::capture_output(&mut self.command)?;
        let stderr = filter_stderr(str::from_utf8(&output.stderr)?);
        let mut stdout = String::new();
        let mut json_lines = Vec::new();
        for line in str::from_utf8(&output.stdout)?.split_inclusive('\n') {
            if line.starts_with("{\"reason\":") {
                json_lines.push(line);
            } else {
                stdout.push_str(line);
            }
        }
        ensure!(
            output.status.success(),
            "cargo failed with {}:\n{stderr}\n{stdout}",
            output.status
        );

        let messages = self.parse_package_messages(&json_lines)?;
        let out_dir = find_last_path(&messages, "out_dir");
        let executable = find_last_path(&messages, "executable");
        Ok(BuildResult { stdout, stderr, out_dir, executable })
    }

    /// Runs the command with [`tools::capture_output`] and returns its stderr, filtered like
    /// [`BuildResult::stderr`]. Returns an error if it exits with 0 or times out.
    pub fn expect_failure(mut self) -> Result<String> {
        let output = tools::capture_output(&mut self.command)?;
        let stderr = filter_stderr(str::from_utf8(&output.stderr)?);
        ensure!(!output.status.success(), "expected cargo to fail, but it succeeded:\n{stderr}");
        Ok(stderr)
    }

    /// Parses cargo's JSON messages and discards those about dependencies.
    fn parse_package_messages(&self, json_lines: &[&str]) -> Result<Vec<Value>> {
        let mut messages: Vec<Value> = Vec::new();
        for line in json_lines {
            messages.push(serde_json::from_str(line)?);
        }
        let artifact = messages
            .iter()
            .find(|message| message["manifest_path"].as_str() == self.manifest_path.to_str())
            .with_context(|| format!("cargo built nothing for {}", self.manifest_path.display()))?;
        let package_id = artifact["package_id"].clone();
        messages.retain(|message| message["package_id"] == package_id);
        Ok(messages)
    }
}

impl BuildResult {
    /// Returns whether this cargo command ran the package's build script.
    pub fn has_run_build_script(&self) -> bool {
        let package_name = get_package_name(&self.out_dir);
        self.stderr.lines().any(|line| {
            line.ends_with("/build-script-build`")
                && get_package_name(Path::new(line)) == package_name
        })
    }

    /// Returns the output directory of the build named `kernels`.
    pub fn get_kernels_directory(&self) -> PathBuf {
        self.out_dir.join("gpu-build/kernels")
    }

    /// Reads `manifest.json` of the build named `kernels`.
    pub fn read_manifest(&self) -> Result<Value> {
        let json = fs::read(self.get_kernels_directory().join("manifest.json"))?;
        Ok(serde_json::from_slice(&json)?)
    }

    /// Reads `jobs.json` of the build named `kernels`. The jobs are ordered by start time.
    pub fn read_jobs(&self) -> Result<Vec<Value>> {
        let json = fs::read(self.get_kernels_directory().join("jobs.json"))?;
        Ok(serde_json::from_slice(&json)?)
    }
}

/// Removes the lines that depend on other tests: waits for a file lock, and rustc command lines,
/// which appear for a shared dependency only in the first build that needs it.
fn filter_stderr(stderr: &str) -> String {
    let mut filtered_stderr = String::new();
    for line in stderr.split_inclusive('\n') {
        let message = line.trim_start();
        let is_lock_wait = message.starts_with("Blocking waiting for file lock");
        let is_rustc_command =
            message.starts_with("Running `") && message.contains(" --crate-name ");
        if !is_lock_wait && !is_rustc_command {
            filtered_stderr.push_str(line);
        }
    }
    filtered_stderr
}

/// Returns the last string value of `key` in `messages`, or an empty path.
fn find_last_path(messages: &[Value], key: &str) -> PathBuf {
    let path = messages.iter().rev().find_map(|message| message[key].as_str());
    PathBuf::from(path.unwrap_or_default())
}

/// Extracts the name from a `path` that ends with `{name}-{hash}/{file}`.
fn get_package_name(path: &Path) -> Option<&str> {
    let directory_name = path.parent()?.file_name()?.to_str()?;
    let (name, _hash) = directory_name.rsplit_once('-')?;
    Some(name)
}
