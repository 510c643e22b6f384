//! Runs commands in one process group, so that they and their subprocesses can be killed at once.

use std::io::{self, Read};
use std::mem;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::util::invocation::Invocation;
use crate::util::os::{self, GroupLeader};
use crate::util::sync::lock_mutex;

pub(super) struct ProcessGroup {
    state: Mutex<GroupState>,
    temporary_directory: Option<PathBuf>,
}

pub(super) struct ProcessResult {
    pub(super) status: ExitStatus,
    /// stdout and stderr, interleaved as they were written.
    pub(super) output: String,
    pub(super) duration: Duration,
    pub(super) peak_bytes: u64,
}

/// When dropped, kills the group's processes and keeps new ones from starting.
pub(super) struct KillGuard<'a>(&'a ProcessGroup);

enum GroupState {
    /// The leader is spawned on demand, so that a warm build starts no process.
    NotStarted,
    Running(GroupLeader),
    Killed,
}

impl ProcessGroup {
    /// `temporary_directory` becomes the commands' `TMPDIR`, since a killed tool cannot clean up.
    pub(super) fn new(temporary_directory: Option<PathBuf>) -> Self {
        Self { state: Mutex::new(GroupState::NotStarted), temporary_directory }
    }

    pub(super) fn run_command(&self, invocation: &Invocation) -> Result<ProcessResult> {
        let (mut reader, writer) = io::pipe()?;
        let mut command = invocation.to_command();
        let has_own_directory = invocation.env_vars.iter().any(|(name, _)| name == "TMPDIR");
        if let Some(directory) = self.temporary_directory.as_ref().filter(|_| !has_own_directory) {
            command.env("TMPDIR", directory);
        }
        command.stdout(writer.try_clone()?).stderr(writer);
        let start_time = Instant::now();
        let child = self
            .spawn_member(command)
            .with_context(|| format!("cannot run {}", invocation.program.display()))?;

        let mut output = Vec::new();
        reader.read_to_end(&mut output)?;
        let (status, peak_bytes) = os::wait_for_child(child)?;
        Ok(ProcessResult {
            status,
            output: String::from_utf8_lossy(&output).into_owned(),
            duration: start_time.elapsed(),
            peak_bytes,
        })
    }

    pub(super) fn kill_on_drop(&self) -> KillGuard<'_> {
        KillGuard(self)
    }

    /// Holds the mutex while spawning, so that no process joins a group that has been killed.
    fn spawn_member(&self, command: Command) -> Result<Child> {
        let mut state = lock_mutex(&self.state);
        if let GroupState::NotStarted = *state {
            *state = GroupState::Running(GroupLeader::spawn_leader()?);
        }
        let GroupState::Running(leader) = &*state else { bail!("the build was cancelled") };
        Ok(leader.spawn_member(command)?)
    }
}

impl Drop for KillGuard<'_> {
    fn drop(&mut self) {
        let mut state = lock_mutex(&self.0.state);
        if let GroupState::Running(leader) = mem::replace(&mut *state, GroupState::Killed) {
            leader.kill_group();
        }
    }
}
