//! Runs a command through a launcher such as sccache, or with all compiler caches disabled.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};

use crate::configure::Launcher;
use crate::discover::probe;
use crate::job::Job;
use crate::util::invocation::Invocation;

/// The first version of sccache that supports `cicc` and `ptxas`. Older ones fail on them.
const MIN_SCCACHE_VERSION: (u32, u32) = (0, 9);

/// A compiler may be a symlink to ccache or sccache, which do not hash all of a job's inputs.
pub(super) fn disable_compiler_caches(command: &Invocation) -> Invocation {
    command.clone().env("CCACHE_DISABLE", "1").env("SCCACHE_NO_CACHE", "1")
}

/// Prefixes `command` with the launcher, and passes it the inputs that it cannot find itself.
pub(super) fn wrap_command(
    command: &Invocation,
    job: &Job,
    launcher: &Launcher,
) -> Result<Invocation> {
    if !supports_command(launcher, command)? {
        return Ok(disable_compiler_caches(command));
    }
    let wrapped_command = Invocation {
        program: launcher.program.clone(),
        args: command.to_argv(),
        ..command.clone()
    };
    let mut extra_files = launcher.extra_files.clone();
    extra_files.extend_from_slice(&job.launcher_inputs);
    // A launcher hashes the compiler, but not the directories of device libraries among the tools.
    for tool in &job.tools {
        extra_files.extend(list_directory_files(tool));
    }
    if extra_files.is_empty() {
        return Ok(wrapped_command);
    }
    let variable = launcher.extra_files_variable;
    let value = env::join_paths(extra_files).with_context(|| format!("cannot set {variable}"))?;
    Ok(wrapped_command.env(variable, &value.to_string_lossy()))
}

/// Fails instead of returning false if the user selected the launcher for gpu-build.
fn supports_command(launcher: &Launcher, command: &Invocation) -> Result<bool> {
    let tool = command.get_tool_name();
    if tool != "cicc" && tool != "ptxas" {
        return Ok(true);
    }
    let version = launcher.sccache_version.get_or_init(|| probe_sccache_version(launcher, command));
    let Some((major, minor)) = version.filter(|version| *version < MIN_SCCACHE_VERSION) else {
        return Ok(true);
    };
    let Some(origin) = launcher.explicit_origin else { return Ok(false) };
    let (min_major, min_minor) = MIN_SCCACHE_VERSION;
    bail!(
        "{origin} names sccache {major}.{minor}, which cannot run `{tool}`; install sccache \
         {min_major}.{min_minor} or later, or remove that setting"
    )
}

/// Returns `None` for any other launcher.
fn probe_sccache_version(launcher: &Launcher, command: &Invocation) -> Option<(u32, u32)> {
    if launcher.program.file_stem()? != "sccache" {
        return None;
    }
    let probe = Invocation::new(&launcher.program, &command.working_directory).arg("--version");
    let output = probe::run_probe(&probe).ok()?;
    let mut numbers = output.strip_prefix("sccache ")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// Returns the sorted files in `path`, or none if it is not a directory.
fn list_directory_files(path: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.map(|entry| entry.path()).filter(|path| path.is_file()).collect();
    files.sort();
    files
}
