//! Everything that the cache knows about a job.

use std::path::{Path, PathBuf};

use crate::cache::CachePolicy;
use crate::cache::key::KeyField;
use crate::util::invocation::Invocation;

/// Describes one job. `keys.rs` destructures it, so a new field must be hashed or ignored there.
#[derive(Clone, Copy)]
pub(crate) struct CacheRequest<'a> {
    pub(crate) task: CachedTask<'a>,
    /// The programs, libraries and directories of the toolchain on which the result depends.
    pub(crate) tools: &'a [PathBuf],
    pub(crate) inputs: &'a [PathBuf],
    /// The user's source file. It is tracked by the include manifest, even if it is among `inputs`.
    pub(crate) source: Option<&'a Path>,
    pub(crate) outputs: &'a [PathBuf],
    pub(crate) policy: &'a CachePolicy,
    /// Whether the first output is preprocessed source, which later jobs may compare by tokens.
    pub(crate) has_token_digest: bool,
    /// Whether the line markers of the first output were given portable paths.
    pub(crate) relocates_line_markers: bool,
    /// Whether the result contains the inodes of source files, as OpenMP's kernel names do.
    pub(crate) depends_on_inodes: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum CachedTask<'a> {
    Command(&'a Invocation),
    /// The parameters of a task that runs in this process.
    Builtin(&'a dyn KeyField),
}

impl<'a> CacheRequest<'a> {
    pub(super) fn get_args(&self) -> &'a [String] {
        match self.task {
            CachedTask::Command(invocation) => &invocation.args,
            CachedTask::Builtin(_) => &[],
        }
    }

    /// The inputs whose digests are part of the key.
    pub(super) fn iter_hashed_inputs(&self) -> impl Iterator<Item = &'a Path> {
        self.inputs.iter().map(PathBuf::as_path).filter(|input| Some(*input) != self.source)
    }
}
