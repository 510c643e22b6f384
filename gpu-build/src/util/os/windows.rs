//! The implementation for Windows. It is type-checked but has never been run.

use std::fs::Metadata;
use std::io;
use std::os::windows::fs::MetadataExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, SystemTime};

pub(crate) use std::fs::create_dir_all as create_private_directory;
pub(crate) use std::os::windows::fs::symlink_file as symlink;

// nvcc and cl.exe do not accept the verbatim paths that `std::fs::canonicalize` returns.
pub(crate) use dunce::{canonicalize as real_path, simplified as simplify_path};
pub(in crate::util) use memchr::memmem::find as find_bytes;

/// The null device, which reads as an empty file.
pub(crate) const NULL_DEVICE: &str = "NUL";

/// Does not group processes. Cargo's job object terminates all tools if cargo is interrupted, but
/// after a failed job the other tools run to completion.
pub(crate) struct GroupLeader;

impl GroupLeader {
    pub(crate) fn spawn_leader() -> io::Result<Self> {
        Ok(Self)
    }

    pub(crate) fn spawn_member(&self, mut command: Command) -> io::Result<Child> {
        command.spawn()
    }

    pub(crate) fn kill_group(self) {}
}

/// Reports a peak memory usage of 0 bytes, because it is not measured.
pub(crate) fn wait_for_child(mut child: Child) -> io::Result<(ExitStatus, u64)> {
    Ok((child.wait()?, 0))
}

/// Always false: when memory is exhausted, Windows fails the allocation and kills no process.
pub(crate) fn was_killed(_status: ExitStatus) -> bool {
    false
}

/// Uses the creation time as the inode number, because stable Rust does not expose the file index.
pub(crate) fn get_file_id(metadata: &Metadata) -> (u64, u64) {
    (0, metadata.creation_time())
}

/// Returns the mtime, because stable Rust does not expose the status change time.
pub(crate) fn get_ctime(metadata: &Metadata) -> Option<Duration> {
    metadata.modified().ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()
}

/// Unsupported. It is needed only for symlinks, whose creation requires a privilege on Windows.
pub(crate) fn reset_mtime(_path: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Always `None`: the standard library accepts long paths, so padding cannot limit cargo's scan.
pub(crate) fn pad_to_max_length(_directory: &str) -> Option<String> {
    None
}

/// Always true: a directory inherits the access rights of its parent, which by default belongs to
/// the current user.
pub(crate) fn is_private(_directory: &Metadata, _reference_file: &Metadata) -> bool {
    true
}
