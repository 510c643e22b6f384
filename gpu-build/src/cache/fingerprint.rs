//! Detects that a file changed from its metadata alone. This is for tools, which are too large to
//! hash in every build.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::key::{KeyBuilder, KeyField};
use crate::util::digest::Digest;
use crate::util::os;

/// The maximum lag of file timestamps behind the system clock.
pub(crate) const CLOCK_TICK: Duration = Duration::from_millis(20);

/// The timestamp resolution of file systems that store no fraction of a second.
const COARSE_CLOCK_TICK: Duration = Duration::from_secs(2);

/// Changes whenever the file does, because no program can set a file's ctime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FileFingerprint {
    device: u64,
    inode: u64,
    size: u64,
    /// Since the Unix epoch.
    ctime: Duration,
}

impl FileFingerprint {
    pub(crate) fn read(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let (device, inode) = os::get_file_id(&metadata);
        Some(Self { device, inode, size: metadata.len(), ctime: os::get_ctime(&metadata)? })
    }

    /// Whether the last change certainly preceded `time`, given the resolution of the timestamp.
    pub(super) fn is_older_than(self, time: SystemTime) -> bool {
        let margin = if self.ctime.subsec_nanos() == 0 { COARSE_CLOCK_TICK } else { CLOCK_TICK };
        SystemTime::UNIX_EPOCH + self.ctime + margin <= time
    }
}

impl KeyField for FileFingerprint {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        let Self { device, inode, size, ctime } = self;
        key.add_field(device).add_field(inode).add_field(size);
        key.add_field(&ctime.as_secs()).add_field(&u64::from(ctime.subsec_nanos()));
    }
}

/// Hashes the fingerprints of `path` and, for a directory, of its entries.
pub(crate) fn hash_fingerprints(path: &Path) -> Digest {
    let fingerprints = read_fingerprints(&list_with_entries(path));
    KeyBuilder::new("fingerprints").add_field(&fingerprints).to_digest()
}

pub(super) fn read_fingerprints(paths: &[PathBuf]) -> Vec<Option<FileFingerprint>> {
    paths.iter().map(|path| FileFingerprint::read(path)).collect()
}

/// Returns `path` and, for a directory, its entries in sorted order.
pub(super) fn list_with_entries(path: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(path).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).chain([path.to_owned()]).collect();
    paths.sort();
    paths
}
