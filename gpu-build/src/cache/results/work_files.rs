//! The files that the jobs of one build read and write, whether on disk or only in the store.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;

use super::entry::ContentDigests;
use crate::cache::MissReason;
use crate::cache::store::Store;
use crate::util::digest::Digest;
use crate::util::files;
use crate::util::sync::lock_mutex;

/// A blob that existed at lookup has since been evicted, or is corrupt. The jobs must run again.
#[derive(Debug)]
pub(crate) struct MissingBlobError {
    path: PathBuf,
}

pub(super) struct WorkFiles<'a> {
    store: &'a Store,
    /// Keyed by `OsString`, which hashes far faster than `PathBuf`.
    files: Mutex<HashMap<OsString, WorkFile>>,
}

#[derive(Clone)]
pub(super) struct WorkFile {
    pub(super) digests: ContentDigests,
    pub(super) origin: Origin,
}

#[derive(Clone)]
pub(super) enum Origin {
    /// No job wrote it.
    External,
    /// An output of a cache hit.
    Cached { record_key: Digest, is_restored: bool },
    /// An output of a job that ran in this build.
    Executed {
        record_key: Digest,
        reason: MissReason,
        /// Whether it makes a later tool read an untracked file, as `.incbin` does. Nothing that is
        /// derived from such a file is cacheable.
        reads_untracked_files: bool,
    },
}

impl<'a> WorkFiles<'a> {
    pub(super) fn new(store: &'a Store) -> Self {
        Self { store, files: Mutex::default() }
    }

    pub(super) fn insert_file(&self, path: &Path, file: WorkFile) {
        lock_mutex(&self.files).insert(path.into(), file);
    }

    /// Reads the file if no job declares it as an output, like those that `nvcc --keep` writes.
    pub(super) fn get_file(&self, path: &Path) -> Result<WorkFile> {
        if let Some(file) = lock_mutex(&self.files).get(path.as_os_str()) {
            return Ok(file.clone());
        }
        Ok(WorkFile::from_external(&files::read_file(path)?))
    }

    pub(super) fn restore_file(&self, path: &Path) -> Result<()> {
        // The mutex is held while writing, so that no other job reads a partial file.
        let mut work_files = lock_mutex(&self.files);
        let Some(file) = work_files.get_mut(path.as_os_str()) else { return Ok(()) };
        if let Origin::Cached { is_restored: is_restored @ false, .. } = &mut file.origin {
            let blob = self.store.read_blob(&file.digests.exact);
            files::write_file(path, blob.ok_or_else(|| MissingBlobError { path: path.into() })?)?;
            *is_restored = true;
        }
        Ok(())
    }

    pub(super) fn evict_record(&self, path: &Path) {
        match lock_mutex(&self.files).get(path.as_os_str()).map(|file| &file.origin) {
            Some(Origin::Cached { record_key, .. } | Origin::Executed { record_key, .. }) => {
                self.store.remove_record(record_key);
            }
            Some(Origin::External) | None => {}
        }
    }

    pub(super) fn evict_executed_records(&self) {
        for file in lock_mutex(&self.files).values() {
            if let Origin::Executed { record_key, .. } = &file.origin {
                self.store.remove_record(record_key);
            }
        }
    }
}

impl WorkFile {
    pub(super) fn from_external(contents: &[u8]) -> Self {
        let digests = ContentDigests::from_exact(Digest::from_bytes(contents));
        Self { digests, origin: Origin::External }
    }
}

impl fmt::Display for MissingBlobError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the cached contents of {} are missing or corrupt", self.path.display())
    }
}

impl std::error::Error for MissingBlobError {}
