//! Lock files, through which concurrent builds agree on which of them produces a result.
//!
//! A lock only avoids duplicate work. If it is unavailable or has expired, both builds run the job.
//! Jobs of one build never contend for a lock, because the scheduler runs one job per key.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use super::{LOCKS, Store};
use crate::util::digest::Digest;
use crate::util::sync::lock_mutex;

/// A build that has not renewed a lock for this long is assumed to be suspended, as by Ctrl-Z.
const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

/// The lock files that this build holds, by key.
pub(super) type HeldLocks = Arc<Mutex<HashMap<Digest, File>>>;

/// Released when it is dropped, or by the operating system if the process dies.
pub(in crate::cache) struct KeyLock {
    held_locks: HeldLocks,
    key: Digest,
    path: PathBuf,
}

pub(in crate::cache) enum LockAttempt {
    Acquired(KeyLock),
    HeldByOtherBuild,
    /// The lock file cannot be created or locked, or its holder is suspended.
    Unavailable,
}

impl Store {
    /// Keeps this build's locks from expiring. Call it far more often than `LOCK_TIMEOUT`.
    pub(in crate::cache) fn renew_locks(&self) {
        for file in lock_mutex(&self.held_locks).values() {
            renew_lock(file);
        }
    }

    pub(in crate::cache) fn try_lock_key(&self, key: &Digest) -> LockAttempt {
        let mut held_locks = lock_mutex(&self.held_locks);
        let path = self.get_path(LOCKS, key);
        let Ok(file) = File::options().append(true).create(true).open(&path) else {
            return LockAttempt::Unavailable;
        };
        match file.try_lock() {
            Ok(()) => {
                renew_lock(&file);
                held_locks.insert(key.clone(), file);
                let held_locks = Arc::clone(&self.held_locks);
                LockAttempt::Acquired(KeyLock { held_locks, key: key.clone(), path })
            }
            Err(TryLockError::WouldBlock) if !has_expired(&file) => LockAttempt::HeldByOtherBuild,
            Err(_) => LockAttempt::Unavailable,
        }
    }

    /// Tests the lock without acquiring it.
    pub(in crate::cache) fn is_locked_by_other_build(&self, key: &Digest) -> bool {
        // Held until the end, so that this build cannot acquire the lock in the meantime.
        let held_locks = lock_mutex(&self.held_locks);
        if held_locks.contains_key(key) {
            return false;
        }
        let Ok(file) = File::open(self.get_path(LOCKS, key)) else { return false };
        match file.try_lock_shared() {
            Ok(()) => {
                release_lock(&file);
                false
            }
            Err(TryLockError::WouldBlock) => !has_expired(&file),
            Err(TryLockError::Error(_)) => false,
        }
    }
}

impl Drop for KeyLock {
    fn drop(&mut self) {
        let mut held_locks = lock_mutex(&self.held_locks);
        if let Some(file) = held_locks.remove(&self.key) {
            let _ = fs::remove_file(&self.path);
            release_lock(&file);
        }
    }
}

fn renew_lock(file: &File) {
    let _ = file.set_modified(SystemTime::now());
}

/// Closing the file is not enough: a child process shares the descriptor between `fork` and `exec`.
fn release_lock(file: &File) {
    let _ = file.unlock();
}

fn has_expired(file: &File) -> bool {
    let mtime = file.metadata().and_then(|metadata| metadata.modified());
    mtime.is_ok_and(|mtime| mtime.elapsed().is_ok_and(|age| age > LOCK_TIMEOUT))
}

#[cfg(test)]
mod tests {
    use std::{env, process};

    use super::*;
    use crate::cache::store::Retention;

    #[test]
    fn lock_excludes_other_builds_until_it_is_released_or_expires() {
        let directory = env::temp_dir().join(format!("gpu-build-lock-{}", process::id()));
        let holder = Store::new(&directory, Retention::CurrentBuildOnly);
        let other = Store::new(&directory, Retention::CurrentBuildOnly);
        holder.create_directories().unwrap();
        let key = Digest::from_bytes("key");

        let lock = holder.try_lock_key(&key);
        assert!(!holder.is_locked_by_other_build(&key));
        assert!(other.is_locked_by_other_build(&key));
        assert!(matches!(other.try_lock_key(&key), LockAttempt::HeldByOtherBuild));

        let expired_mtime = SystemTime::now() - 2 * LOCK_TIMEOUT;
        lock_mutex(&holder.held_locks)[&key].set_modified(expired_mtime).unwrap();
        assert!(!other.is_locked_by_other_build(&key));
        assert!(matches!(other.try_lock_key(&key), LockAttempt::Unavailable));
        holder.renew_locks();
        assert!(other.is_locked_by_other_build(&key));

        drop(lock);
        assert!(matches!(other.try_lock_key(&key), LockAttempt::Acquired(_)));
        fs::remove_dir_all(directory).unwrap();
    }
}
