//! Keeps the store within its size limit by removing the least recently used files.

use std::fs::{self, DirEntry, File};
use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use super::{SUBDIRECTORIES, Store};

/// Contains a [`SizeEstimate`], so that most builds need not scan the store.
const SIZE_FILE_NAME: &str = "size";

/// A killed build adds files without updating the size file, so the store is rescanned
/// periodically.
const RESCAN_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);

const BLOCK_SIZE: u64 = 4096;

/// Which files remain after a build.
#[derive(Clone, Copy)]
pub(super) enum Retention {
    /// The most recently used files, up to this many bytes.
    MaxSize(u64),
    UsedSince(SystemTime),
    /// None: the store only shares results between the jobs of one build.
    CurrentBuildOnly,
}

/// Ordered from least to most recently used.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct StoredFile {
    last_used: SystemTime,
    disk_usage: u64,
    path: PathBuf,
}

struct SizeEstimate {
    bytes: u64,
    /// When the store was last scanned, in seconds since the Unix epoch.
    scan_timestamp: u64,
}

impl Store {
    pub(super) fn enforce_limit(&self, has_succeeded: bool) {
        let added_bytes = self.added_bytes.swap(0, Relaxed);
        if added_bytes == 0 {
            return;
        }
        match self.retention {
            Retention::MaxSize(max_size) => _ = self.enforce_max_size(max_size, added_bytes),
            Retention::UsedSince(start_time) if has_succeeded => {
                self.evict_unused_since(start_time)
            }
            Retention::UsedSince(_) => {}
            Retention::CurrentBuildOnly => _ = fs::remove_dir_all(&self.root),
        }
    }

    /// Removes at least `byte_count` bytes, so that old entries do not fill a small disk for good.
    pub(super) fn free_space(&self, byte_count: u64) {
        let size = self.evict_lru_entries(u64::MAX);
        self.evict_lru_entries(size.saturating_sub(byte_count));
    }

    /// Shrinks the store if it exceeds `max_size` bytes, and returns its remaining size.
    pub(crate) fn evict_lru_entries(&self, max_size: u64) -> u64 {
        let mut files = self.list_files();
        let mut size: u64 = files.iter().map(|file| file.disk_usage).sum();
        if size <= max_size {
            return size;
        }
        // The headroom saves the next builds from evicting again.
        let target_size = max_size / 10 * 9;
        files.sort();
        for file in files {
            if size > target_size && fs::remove_file(&file.path).is_ok() {
                size -= file.disk_usage;
            }
        }
        size
    }

    fn enforce_max_size(&self, max_size: u64, added_bytes: u64) -> io::Result<()> {
        let mut size_file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(self.root.join(SIZE_FILE_NAME))?;
        size_file.lock()?;

        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let previous = SizeEstimate::parse(&io::read_to_string(&size_file).unwrap_or_default());
        let estimate = match previous {
            Some(SizeEstimate { bytes, scan_timestamp })
                if bytes.saturating_add(added_bytes) <= max_size
                    && now.abs_diff(scan_timestamp) < RESCAN_INTERVAL.as_secs() =>
            {
                SizeEstimate { bytes: bytes.saturating_add(added_bytes), scan_timestamp }
            }
            _ => SizeEstimate { bytes: self.evict_lru_entries(max_size), scan_timestamp: now },
        };

        size_file.set_len(0)?;
        size_file.rewind()?;
        write!(size_file, "{} {}", estimate.bytes, estimate.scan_timestamp)
    }

    fn evict_unused_since(&self, time: SystemTime) {
        for file in self.list_files() {
            if file.last_used < time {
                let _ = fs::remove_file(file.path);
            }
        }
    }

    fn list_files(&self) -> Vec<StoredFile> {
        let mut files = Vec::new();
        for subdirectory in SUBDIRECTORIES {
            let Ok(entries) = fs::read_dir(self.root.join(subdirectory)) else { continue };
            files.extend(entries.flatten().filter_map(StoredFile::from_entry));
        }
        files
    }
}

pub(super) fn estimate_disk_usage(file_size: u64) -> u64 {
    file_size.next_multiple_of(BLOCK_SIZE)
}

impl StoredFile {
    fn from_entry(entry: DirEntry) -> Option<Self> {
        let metadata = entry.metadata().ok()?;
        Some(Self {
            last_used: metadata.modified().ok()?,
            disk_usage: estimate_disk_usage(metadata.len()),
            path: entry.path(),
        })
    }
}

impl SizeEstimate {
    fn parse(text: &str) -> Option<Self> {
        let (bytes, scan_timestamp) = text.split_once(' ')?;
        Some(Self { bytes: bytes.parse().ok()?, scan_timestamp: scan_timestamp.parse().ok()? })
    }
}
