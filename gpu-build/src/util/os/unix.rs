//! The implementation for Linux. It also compiles on macOS, for builds that skip their kernels.

use std::ffi::CString;
use std::fs::{DirBuilder, Metadata};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{io, mem};

pub(crate) use std::fs::canonicalize as real_path;
pub(crate) use std::os::unix::fs::symlink;

/// The null device, which reads as an empty file.
pub(crate) const NULL_DEVICE: &str = "/dev/null";

/// The leader of the process group that contains all tools of a build.
///
/// It is a shell that kills the group when its stdin closes. The tools therefore also exit if this
/// process is interrupted or killed, without a signal handler.
pub(crate) struct GroupLeader(Child);

impl GroupLeader {
    pub(crate) fn spawn_leader() -> io::Result<Self> {
        let shell = Command::new("/bin/sh")
            .args(["-c", "read line; kill -s KILL 0"])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self(shell))
    }

    pub(crate) fn spawn_member(&self, mut command: Command) -> io::Result<Child> {
        command.process_group(self.0.id().cast_signed()).spawn()
    }

    pub(crate) fn kill_group(mut self) {
        // `wait` closes the shell's stdin. It fails only if the shell no longer exists.
        let _ = self.0.wait();
    }
}

/// Waits for `child` to exit. Returns its status, and the peak resident set size in bytes of the
/// largest process among it and its descendants.
pub(crate) fn wait_for_child(child: Child) -> io::Result<(ExitStatus, u64)> {
    let pid = child.id().cast_signed();
    let mut status = 0;
    // SAFETY: `rusage` contains only integers, so all zeros is a valid value.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: Both pointers refer to live variables, and no other code waits for this child.
    while unsafe { libc::wait4(pid, &raw mut status, 0, &raw mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    let peak_kibibytes = u64::try_from(usage.ru_maxrss).unwrap_or(0);
    Ok((ExitStatus::from_raw(status), peak_kibibytes * 1024))
}

/// Whether the process was terminated by `SIGKILL`, which the out-of-memory killer sends.
pub(crate) fn was_killed(status: ExitStatus) -> bool {
    // An intermediate shell reports a signal as the exit code 128 + its number.
    status.signal() == Some(libc::SIGKILL) || status.code() == Some(128 + libc::SIGKILL)
}

/// Removes the verbatim prefix `\\?\` on Windows. On Unix, returns `path` unchanged.
pub(crate) fn simplify_path(path: &Path) -> &Path {
    path
}

/// Returns the device number and the inode number of a file.
pub(crate) fn get_file_id(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// Returns the status change time since the Unix epoch. Unlike the mtime, programs cannot set it.
pub(crate) fn get_ctime(metadata: &Metadata) -> Option<Duration> {
    let seconds = metadata.ctime().try_into().ok()?;
    let nanoseconds = metadata.ctime_nsec().try_into().ok()?;
    Some(Duration::new(seconds, nanoseconds))
}

/// Sets the mtime of `path` to one second after the Unix epoch. Does not follow a symlink.
pub(crate) fn reset_mtime(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_encoded_bytes())?;
    let times = [libc::timespec { tv_sec: 1, tv_nsec: 0 }; 2];
    // SAFETY: `path` is NUL-terminated, and `times` has the two elements that the call reads.
    let status = unsafe {
        libc::utimensat(libc::AT_FDCWD, path.as_ptr(), times.as_ptr(), libc::AT_SYMLINK_NOFOLLOW)
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Pads the absolute path `directory` with slashes, so that the path of any entry in it exceeds
/// `PATH_MAX`. Returns `None` if `directory` is too long to pad.
///
/// Cargo skips entries that it cannot access, so it reads only the mtime of the directory itself.
/// If cargo could access the entries, it would rerun the script more often but would miss no
/// change.
pub(crate) fn pad_to_max_length(directory: &str) -> Option<String> {
    // Without this prefix, cargo would strip the package root, including the padding.
    const PREFIX: &str = "/..";
    // `PATH_MAX` includes the terminating NUL.
    let max_length = usize::try_from(libc::PATH_MAX).ok()? - 1;
    let padding = "/".repeat(max_length.checked_sub(PREFIX.len() + directory.len())?);
    Some(format!("{PREFIX}{padding}{directory}"))
}

/// Creates a directory and any missing ancestors, accessible only to the current user.
pub(crate) fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Whether only the owner of `reference_file` has write permission for `directory`.
pub(crate) fn is_private(directory: &Metadata, reference_file: &Metadata) -> bool {
    const WRITABLE_BY_GROUP_OR_OTHERS: u32 = 0o022;
    directory.uid() == reference_file.uid() && directory.mode() & WRITABLE_BY_GROUP_OR_OTHERS == 0
}

/// Returns the offset of the first occurrence of `needle`.
///
/// Calls the C library, because build scripts are compiled without optimization.
pub(in crate::util) fn find_bytes(haystack: &[u8], needle: &[u8]) -> Option<usize> {
    // SAFETY: Each pointer is passed with the length of its slice.
    let first_match = unsafe {
        libc::memmem(haystack.as_ptr().cast(), haystack.len(), needle.as_ptr().cast(), needle.len())
    };
    (!first_match.is_null()).then(|| first_match.addr() - haystack.as_ptr().addr())
}
