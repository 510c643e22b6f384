//! Caches the output of probes: short runs of a tool, such as a driver's dry run.

use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Context, Result};

use super::key::KeyBuilder;
use super::store::Store;
use super::{fingerprint, tool};
use crate::util::digest::Digest;
use crate::util::invocation::Invocation;

pub(crate) struct ProbeCache<'a> {
    store: &'a Store,
    /// Covers the environment variables and response files that any probe may read.
    environment_digest: Digest,
}

/// Everything besides the environment that one probe's output depends on.
pub(crate) struct ProbeKey<'a> {
    /// Its working directory is not hashed, so that all checkouts share an entry.
    pub(crate) command: &'a Invocation,
    /// A compiler that the command runs in turn.
    pub(crate) host_compiler: Option<&'a Path>,
    /// Files and directories that the tool inspects, whether or not they exist.
    pub(crate) inspected_paths: Vec<PathBuf>,
}

/// The stored result of one probe, which may be absent.
pub(crate) struct ProbeCacheEntry<'a> {
    store: &'a Store,
    key: Digest,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum ProbeResult {
    /// Contains the output.
    Success(String),
    /// Contains the error message.
    Failure(String),
}

impl<'a> ProbeCache<'a> {
    pub(crate) fn new(store: &'a Store, environment_digest: Digest) -> Self {
        Self { store, environment_digest }
    }

    /// Returns `None` if a tool is a wrapper, whose fingerprint does not cover the wrapped
    /// compiler.
    pub(crate) fn find_entry(&self, key: &ProbeKey<'_>) -> Option<ProbeCacheEntry<'a>> {
        let ProbeKey { command, host_compiler, inspected_paths } = key;
        let Invocation { program, args, env_vars, working_directory: _ } = command;
        let mut key = KeyBuilder::new("probe");
        key.add_field(env!("SOURCES_HASH")).add_field(&self.environment_digest);
        key.add_field(program).add_field(&compute_tool_digest(program)?);
        key.add_field(args).add_field(env_vars);
        if let Some(host_compiler) = host_compiler {
            key.add_tag("host compiler").add_field(&compute_tool_digest(host_compiler)?);
        }
        let key = key.add_field(&fingerprint::read_fingerprints(inspected_paths)).to_digest();
        Some(ProbeCacheEntry { store: self.store, key })
    }
}

impl ProbeCacheEntry<'_> {
    pub(crate) fn read_result(&self) -> Option<ProbeResult> {
        let record = self.store.read_record(&self.key)?;
        match record.split_once('\n')? {
            (SUCCESS_TAG, output) => Some(ProbeResult::Success(output.to_owned())),
            (FAILURE_TAG, message) => Some(ProbeResult::Failure(message.to_owned())),
            _ => None,
        }
    }

    pub(crate) fn write_result(&self, result: &ProbeResult) {
        let record = match result {
            ProbeResult::Success(output) => format!("{SUCCESS_TAG}\n{output}"),
            ProbeResult::Failure(message) => format!("{FAILURE_TAG}\n{message}"),
        };
        self.store.write_record(&self.key, &record);
    }
}

/// Runs `command`, and returns its exit status and its stdout followed by its stderr.
pub(crate) fn capture_output(command: &Invocation) -> Result<(ExitStatus, String)> {
    let output = command.to_command().output();
    let output = output.with_context(|| format!("cannot run {}", command.program.display()))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Ok((output.status, text))
}

/// Returns `None` if `command` fails, which means that the tool does not support it.
pub(super) fn query_tool(command: &Invocation) -> Option<String> {
    let (status, text) = capture_output(command).ok()?;
    status.success().then_some(text)
}

/// The first line of a record.
const SUCCESS_TAG: &str = "success";
const FAILURE_TAG: &str = "failure";

fn compute_tool_digest(program: &Path) -> Option<Digest> {
    let is_identifiable = program.is_absolute() && program.is_file() && !tool::is_wrapper(program);
    is_identifiable.then(|| tool::hash_tool_fingerprints(program))
}
