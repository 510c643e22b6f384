//! The cache on disk: blobs, named by the digest of their contents, and records, named by a key.
//!
//! Any number of builds may use it concurrently, and any of them may be killed. So files are
//! created by renaming, every read is verified against a digest, and a missing or corrupt file is a
//! miss. A failed write is only a warning, because the build already has its results.

mod eviction;
mod lock;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

pub(super) use lock::{KeyLock, LockAttempt};

use super::CacheSettings;
use super::fingerprint::CLOCK_TICK;
use crate::util::build_log::BuildLog;
use crate::util::digest::Digest;
use crate::util::os;
use eviction::Retention;
use lock::HeldLocks;

/// Contains the format version, so a cache of another format is never read. Eviction deletes files
/// in this directory, so its name must be one that a user's own directory is unlikely to contain.
const ROOT_NAME: &str = "gpu-build-v1";

const BLOBS: &str = "blobs";
const RECORDS: &str = "records";
const LOCKS: &str = "locks";
const TEMPORARY: &str = "temporary";
const SUBDIRECTORIES: [&str; 4] = [BLOBS, RECORDS, LOCKS, TEMPORARY];

pub(crate) struct Store {
    root: PathBuf,
    retention: Retention,
    /// The disk usage of the files written since the limit was last enforced.
    added_bytes: AtomicU64,
    /// The disk usage of the files that could not be written.
    rejected_bytes: AtomicU64,
    first_write_error: OnceLock<io::Error>,
    /// Once one blob is corrupt, others probably are too, so lookups verify them.
    has_corrupt_blob: AtomicBool,
    temporary_file_count: AtomicU64,
    held_locks: HeldLocks,
}

impl Store {
    /// Opens the per-user cache or, if that is disabled or not writable, the fallback in `OUT_DIR`.
    pub(crate) fn open(settings: &CacheSettings, log: &mut BuildLog) -> Self {
        if let Some(directory) = &settings.shared_directory {
            let store = Self::new(directory, Retention::MaxSize(settings.max_size));
            log.inputs.written_paths.push(store.root.clone());
            match store.create_directories() {
                Ok(()) => return store,
                Err(error) => log.diagnostics.add_warning(format!(
                    "cannot use the cache in {}: {error}; set GPU_BUILD_CACHE_DIR to a private, \
                     writable directory, or set GPU_BUILD_CACHE=off",
                    directory.display()
                )),
            }
        }
        let retention = if settings.is_enabled {
            Retention::UsedSince(SystemTime::now() - CLOCK_TICK)
        } else {
            Retention::CurrentBuildOnly
        };
        let store = Self::new(&settings.local_directory, retention);
        if !settings.is_enabled {
            let _ = fs::remove_dir_all(&store.root);
        }
        // If `OUT_DIR` is not writable either, the build reports that when it writes an output.
        let _ = store.create_directories();
        store
    }

    /// Whether a later build can read what this one writes.
    pub(super) fn is_persistent(&self) -> bool {
        !matches!(self.retention, Retention::CurrentBuildOnly)
    }

    pub(crate) fn read_record(&self, key: &Digest) -> Option<String> {
        let file = open_and_touch(&self.get_path(RECORDS, key))?;
        let text = io::read_to_string(file).ok()?;
        let (checksum, body) = text.split_once('\n')?;
        (checksum == compute_checksum(key, body).as_str()).then(|| body.to_owned())
    }

    pub(crate) fn write_record(&self, key: &Digest, body: &str) {
        let text = format!("{}\n{body}", compute_checksum(key, body));
        self.write_atomically(&self.get_path(RECORDS, key), text.as_bytes());
    }

    pub(super) fn remove_record(&self, key: &Digest) {
        let _ = fs::remove_file(self.get_path(RECORDS, key));
    }

    /// Removes the blob if it is corrupt, so that the next write replaces it.
    pub(super) fn read_blob(&self, digest: &Digest) -> Option<Vec<u8>> {
        let path = self.get_path(BLOBS, digest);
        let mut bytes = Vec::new();
        open_and_touch(&path)?.read_to_end(&mut bytes).ok()?;
        if Digest::from_bytes(&bytes) != *digest {
            self.has_corrupt_blob.store(true, Relaxed);
            let _ = fs::remove_file(path);
            return None;
        }
        Some(bytes)
    }

    /// Marks the blob as recently used. Most hits never read their blobs, so the contents are
    /// verified only after a corrupt blob has been found.
    pub(super) fn has_blob(&self, digest: &Digest) -> bool {
        if self.has_corrupt_blob.load(Relaxed) {
            return self.read_blob(digest).is_some();
        }
        open_and_touch(&self.get_path(BLOBS, digest)).is_some()
    }

    pub(super) fn write_blob(&self, bytes: &[u8]) -> Digest {
        let digest = Digest::from_bytes(bytes);
        if self.read_blob(&digest).is_none() {
            self.write_atomically(&self.get_path(BLOBS, &digest), bytes);
        }
        digest
    }

    /// Call this after a build. Only a successful build has used every file that it still needs.
    pub(crate) fn finish_build(&self, has_succeeded: bool, log: &mut BuildLog) {
        self.enforce_limit(has_succeeded);
        let Some(error) = self.first_write_error.get() else { return };
        log.diagnostics.add_warning(format!(
            "cannot write to the cache in {}: {error}; the next build will compile again. Free \
             some space, or set GPU_BUILD_CACHE_DIR to a directory on another disk",
            self.root.display()
        ));
        if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) {
            self.free_space(self.rejected_bytes.load(Relaxed));
        }
    }

    fn new(directory: &Path, retention: Retention) -> Self {
        Self {
            root: directory.join(ROOT_NAME),
            retention,
            added_bytes: AtomicU64::new(0),
            rejected_bytes: AtomicU64::new(0),
            first_write_error: OnceLock::new(),
            has_corrupt_blob: AtomicBool::new(false),
            temporary_file_count: AtomicU64::new(0),
            held_locks: HeldLocks::default(),
        }
    }

    /// Fails unless this user, and only this user, can write to the store.
    fn create_directories(&self) -> io::Result<()> {
        for subdirectory in SUBDIRECTORIES {
            os::create_private_directory(&self.root.join(subdirectory))?;
        }
        let probe_path = self.allocate_temporary_path();
        let probe_metadata = File::create(&probe_path)?.metadata()?;
        fs::remove_file(probe_path)?;
        // Anyone who can write to the cache can inject code into the user's programs.
        if !os::is_private(&self.root.metadata()?, &probe_metadata) {
            return Err(io::Error::other("other users can write to it"));
        }
        Ok(())
    }

    fn write_atomically(&self, path: &Path, bytes: &[u8]) {
        let temporary_path = self.allocate_temporary_path();
        let disk_usage = eviction::estimate_disk_usage(bytes.len() as u64);
        match fs::write(&temporary_path, bytes).and_then(|()| fs::rename(&temporary_path, path)) {
            Ok(()) => _ = self.added_bytes.fetch_add(disk_usage, Relaxed),
            Err(error) => {
                let _ = fs::remove_file(temporary_path);
                // A concurrent build's eviction may have removed the temporary file.
                if error.kind() != io::ErrorKind::NotFound {
                    self.rejected_bytes.fetch_add(disk_usage, Relaxed);
                    let _ = self.first_write_error.set(error);
                }
            }
        }
    }

    /// The name contains the time, because containers that share a cache may have equal process
    /// ids.
    fn allocate_temporary_path(&self) -> PathBuf {
        let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let index = self.temporary_file_count.fetch_add(1, Relaxed);
        self.root.join(TEMPORARY).join(format!("{}-{timestamp}-{index}", process::id()))
    }

    fn get_path(&self, subdirectory: &str, name: &Digest) -> PathBuf {
        self.root.join(subdirectory).join(name.as_str())
    }
}

fn compute_checksum(key: &Digest, body: &str) -> Digest {
    Digest::from_parts([key.as_str(), body])
}

/// Opens a file and updates its mtime, which eviction reads as the time of last use.
fn open_and_touch(path: &Path) -> Option<File> {
    let file = File::options().read(true).write(true).open(path).ok()?;
    file.set_modified(SystemTime::now()).ok()?;
    Some(file)
}
