//! The ways in which a command fails, and the cached results that a failure makes suspect.

use std::path::PathBuf;
use std::process::ExitStatus;
use std::{fmt, io};

use anyhow::Error;

use crate::cache::results::ResultCache;
use crate::job::{Job, JobGraph};
use crate::util::os;

/// What compilers print if they or their subprocesses run out of memory.
const OUT_OF_MEMORY_MESSAGES: [&str; 5] = [
    "Killed signal terminated",
    "execute command: Killed",
    "died due to signal 9",
    "out of memory",
    "std::bad_alloc",
];

/// What tools print for `ENOSPC` and `EDQUOT`.
const DISK_FULL_MESSAGES: [&str; 2] = ["No space left", "quota exceeded"];

/// A command reported that it failed.
#[derive(Debug)]
pub(super) struct ToolError {
    pub(super) tool_name: String,
    pub(super) status: ExitStatus,
    /// Its stdout and stderr.
    pub(super) output: String,
}

/// A command reported success but did not write all its files, as NVIDIA's tools do on a full disk.
#[derive(Debug)]
pub(super) enum IncompleteOutputError {
    Missing { tool_name: String, path: PathBuf },
    Truncated { tool_name: String },
}

/// Evicts the results that may have caused `error`, and after a disk fault all new results.
///
/// Some truncations of text and of LTO IR pass validation. If they stayed in the cache, every later
/// build would fail too.
pub(super) fn evict_suspect_results(
    error: &Error,
    failed_job: &Job,
    graph: &JobGraph,
    cache: &ResultCache<'_>,
) {
    if is_disk_fault(error) {
        cache.evict_new_results();
    }
    for job in graph.iter_jobs() {
        for output in &job.outputs {
            let is_suspect = match failed_job.source {
                Some(_) => job.source == failed_job.source && job.archs == failed_job.archs,
                // A link step. LTO IR is its only input whose length cannot be validated.
                None => output.extension().is_some_and(|extension| extension == "ltoir"),
            };
            if is_suspect {
                cache.evict_result(output);
            }
        }
    }
}

impl ToolError {
    pub(super) fn is_out_of_memory(&self) -> bool {
        os::was_killed(self.status)
            || (!self.status.success() && self.has_any_message(&OUT_OF_MEMORY_MESSAGES))
    }

    fn has_any_message(&self, messages: &[&str]) -> bool {
        messages.iter().any(|message| self.output.contains(message))
    }
}

fn is_disk_fault(error: &Error) -> bool {
    if let Some(error) = error.downcast_ref::<ToolError>() {
        return error.has_any_message(&DISK_FULL_MESSAGES);
    }
    if let Some(error) = error.downcast_ref::<io::Error>() {
        return matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
    }
    error.is::<IncompleteOutputError>()
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed with {}\n\n{}", self.tool_name, self.status, self.output.trim_end())
    }
}

impl std::error::Error for ToolError {}

/// The user sees this error only after the retry has failed too.
impl fmt::Display for IncompleteOutputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing { tool_name, path } => {
                write!(f, "{tool_name} reported success but did not write {}", path.display())?;
            }
            Self::Truncated { tool_name } => write!(f, "{tool_name} wrote a truncated output")?,
        }
        write!(f, " in 2 attempts; check that the disk of OUT_DIR has free space")
    }
}

impl std::error::Error for IncompleteOutputError {}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;

    use super::*;

    #[test]
    fn own_disk_faults_are_recognized_by_type() {
        let create_io_error = |kind| Error::new(io::Error::from(kind)).context("cannot write a.o");
        assert!(is_disk_fault(&create_io_error(io::ErrorKind::StorageFull)));
        assert!(is_disk_fault(&create_io_error(io::ErrorKind::QuotaExceeded)));
        assert!(!is_disk_fault(&create_io_error(io::ErrorKind::PermissionDenied)));

        let truncation = IncompleteOutputError::Truncated { tool_name: "cicc".to_owned() };
        assert!(is_disk_fault(&anyhow!("a.ptx is incomplete").context(truncation)));
        assert!(!is_disk_fault(&anyhow!("cannot parse `No space left.cu`")));
    }

    #[test]
    fn disk_faults_of_tools_are_recognized_by_message() {
        let create_tool_error = |output: &str| {
            let tool_name = "cc".to_owned();
            Error::new(ToolError {
                tool_name,
                status: ExitStatus::default(),
                output: output.into(),
            })
        };
        assert!(is_disk_fault(&create_tool_error("cc: a.o: No space left on device")));
        assert!(!is_disk_fault(&create_tool_error("a.c:1: error: expected `;`")));
    }
}
