//! Looks up and stores the results of jobs.
//!
//! Jobs pass digests to each other, not files. A cached file is restored to disk only if a job that
//! has to run reads it, or if it is an output of the build.

mod entry;
mod keys;
mod request;
mod token_digest;
mod work_files;

use std::path::Path;

use anyhow::Result;

pub(crate) use request::{CacheRequest, CachedTask};
pub(crate) use work_files::MissingBlobError;

use super::include_manifest::{Freshness, IncludeTracker, ManifestRequest};
use super::store::{KeyLock, LockAttempt, Store};
use super::{CachePolicy, IncludeTrace, MissReason, Relocations};
use crate::args;
use crate::formats::validate::WrittenFile;
use crate::util::build_log::BuildLog;
use crate::util::digest::Digest;
use crate::util::files;
use entry::{ContentDigests, ResultEntry};
use keys::{JobKeys, KeyFactory};
use work_files::{Origin, WorkFile, WorkFiles};

/// How many results one key keeps, for different contents of the headers.
const MAX_ENTRIES_PER_RECORD: usize = 8;

/// The view of the store that all jobs of one build share.
pub(crate) struct ResultCache<'a> {
    store: &'a Store,
    relocations: &'a Relocations,
    is_lookup_enabled: bool,
    key_factory: KeyFactory<'a>,
    work_files: WorkFiles<'a>,
    includes: IncludeTracker<'a>,
}

pub(crate) struct ResultCacheOptions<'a> {
    /// The base of relative paths.
    pub(crate) package_root: &'a Path,
    pub(crate) relocations: &'a Relocations,
    /// Where jobs write their outputs.
    pub(crate) work_directory: &'a Path,
    /// The digest of what affects every job, besides its own command, tools and inputs.
    pub(crate) environment_digest: Digest,
    /// If false, every lookup misses. Results are still stored.
    pub(crate) is_lookup_enabled: bool,
}

pub(crate) enum CacheLookup {
    Hit { diagnostics: String },
    Miss(CacheMiss),
}

/// The state that a job carries from its lookup until its result is stored.
pub(crate) struct CacheMiss {
    keys: JobKeys,
    reason: Option<MissReason>,
    /// Whether the job reads or writes untracked files, which makes its result uncacheable.
    reads_untracked_files: bool,
    /// Whether the job would accept a result that another job stores.
    is_shareable: bool,
    lock: Option<KeyLock>,
}

pub(crate) enum LockOutcome {
    /// The caller has to execute the job.
    Execute,
    /// Another job has stored the result since the lookup.
    Hit {
        diagnostics: String,
    },
    HeldByOtherBuild,
}

/// What a job has just produced.
pub(crate) struct JobResult<'a> {
    /// In the order of [`CacheRequest::outputs`].
    pub(crate) outputs: &'a [WrittenFile<'a>],
    pub(crate) diagnostics: &'a str,
    pub(crate) include_trace: &'a IncludeTrace,
}

impl<'a> ResultCache<'a> {
    pub(crate) fn new(store: &'a Store, options: ResultCacheOptions<'a>) -> Self {
        let ResultCacheOptions {
            package_root,
            relocations,
            work_directory,
            environment_digest,
            is_lookup_enabled,
        } = options;
        Self {
            store,
            relocations,
            is_lookup_enabled,
            key_factory: KeyFactory::new(store, relocations, work_directory, environment_digest),
            work_files: WorkFiles::new(store),
            includes: IncludeTracker::new(store, relocations, package_root, work_directory),
        }
    }

    pub(crate) fn get_relocations(&self) -> &'a Relocations {
        self.relocations
    }

    /// The jobs that write `request.inputs` must have finished.
    pub(crate) fn look_up_result(&self, request: &CacheRequest<'_>) -> Result<CacheLookup> {
        let mut input_digests = Vec::new();
        let mut reason = None;
        let mut reads_untracked_files = args::has_auxiliary_files(request.get_args());
        for path in request.iter_hashed_inputs() {
            let WorkFile { digests, origin } = self.work_files.get_file(path)?;
            input_digests.push(digests);
            if let Origin::Executed {
                reason: input_reason,
                reads_untracked_files: input_reads_untracked_files,
                ..
            } = origin
            {
                reason.get_or_insert(input_reason);
                reads_untracked_files |= input_reads_untracked_files;
            }
        }

        let keys = self.key_factory.compute_keys(request, &input_digests);
        let is_shareable = self.is_lookup_enabled
            && !reads_untracked_files
            && !matches!(request.policy, CachePolicy::Never);
        let mut miss = CacheMiss { keys, reason, reads_untracked_files, is_shareable, lock: None };
        if is_shareable && let Some(diagnostics) = self.load_fresh_entry(request, &mut miss) {
            return Ok(CacheLookup::Hit { diagnostics });
        }
        Ok(CacheLookup::Miss(miss))
    }

    /// Whether a concurrent build is executing a job that may produce the missing result.
    pub(crate) fn is_locked_by_other_build(&self, miss: &CacheMiss) -> bool {
        miss.get_shared_key().is_some_and(|key| self.store.is_locked_by_other_build(key))
    }

    /// Makes concurrent builds wait for this job until `miss` is dropped. Call it just before
    /// executing, so that they do not wait for a job that is only queued.
    pub(crate) fn lock_result(
        &self,
        request: &CacheRequest<'_>,
        miss: &mut CacheMiss,
    ) -> LockOutcome {
        if !miss.is_shareable || miss.lock.is_some() {
            return LockOutcome::Execute;
        }
        match self.store.try_lock_key(miss.keys.get_most_shared_key()) {
            LockAttempt::Acquired(lock) => miss.lock = Some(lock),
            LockAttempt::HeldByOtherBuild => return LockOutcome::HeldByOtherBuild,
            LockAttempt::Unavailable => {}
        }
        match self.load_fresh_entry(request, miss) {
            Some(diagnostics) => LockOutcome::Hit { diagnostics },
            None => LockOutcome::Execute,
        }
    }

    /// Call this several times a second, or other builds assume that this one is suspended.
    pub(crate) fn renew_locks(&self) {
        self.store.renew_locks();
    }

    /// Makes a job's outputs available to later jobs and, if they are cacheable, to later builds.
    pub(crate) fn store_result(
        &self,
        request: &CacheRequest<'_>,
        miss: CacheMiss,
        result: &JobResult<'_>,
    ) {
        let manifest = self.includes.record_manifest(&ManifestRequest {
            args: request.get_args(),
            depends_on_inodes: request.depends_on_inodes,
            trace: result.include_trace,
            source: request.source,
            outputs: result.outputs,
        });
        let reads_untracked_files = miss.reads_untracked_files || manifest.reads_untracked_files;
        let reachable_code = find_reachable_code(request.policy, result.outputs);
        let key = miss.keys.select_storage_key(reachable_code, !result.diagnostics.is_empty());

        let mut outputs = Vec::new();
        for (index, WrittenFile { path, bytes }) in result.outputs.iter().enumerate() {
            let mut digests = ContentDigests::from_exact(self.store.write_blob(bytes));
            if index == 0
                && request.has_token_digest
                && let Some(tokens) = token_digest::compute_token_digest(bytes)
            {
                digests.tokens = tokens;
            }
            digests.provenance = manifest
                .header_state
                .as_ref()
                .map(|state| Digest::from_parts([key.as_str(), state.as_str()]));
            let reason = miss.reason.clone().unwrap_or_else(|| MissReason::InputRebuilt {
                file_name: path.file_name().unwrap_or_default().display().to_string(),
            });
            let origin =
                Origin::Executed { record_key: key.clone(), reason, reads_untracked_files };
            self.work_files.insert_file(path, WorkFile { digests: digests.clone(), origin });
            outputs.push(digests);
        }

        let is_cacheable = match request.policy {
            CachePolicy::Never => false,
            CachePolicy::ByIncludeManifest => manifest.digest.is_some(),
            CachePolicy::ByInputs | CachePolicy::IgnoringArch(_) | CachePolicy::ByTokens { .. } => {
                true
            }
        };
        if is_cacheable && !reads_untracked_files {
            let diagnostics = self.store_diagnostics(result.diagnostics);
            let entry = ResultEntry { include_manifest: manifest.digest, diagnostics, outputs };
            self.store_entry(key, &entry, request.policy);
        }
    }

    /// Writes a file that jobs read but no job produces.
    pub(crate) fn write_generated_file(&self, path: &Path, contents: &str) -> Result<()> {
        files::write_file(path, contents)?;
        self.work_files.insert_file(path, WorkFile::from_external(contents.as_bytes()));
        Ok(())
    }

    /// Does not restore the file.
    pub(crate) fn is_empty_file(&self, path: &Path) -> Result<bool> {
        Ok(self.work_files.get_file(path)?.digests.exact == Digest::from_bytes(""))
    }

    /// Ensures that the output of a finished job is on disk. May fail with [`MissingBlobError`].
    pub(crate) fn restore_file(&self, path: &Path) -> Result<()> {
        self.work_files.restore_file(path)
    }

    /// Removes the result that contains `output` from the store.
    pub(crate) fn evict_result(&self, output: &Path) {
        self.work_files.evict_record(output);
    }

    /// Removes the result of every job that ran in this build from the store.
    pub(crate) fn evict_new_results(&self) {
        self.work_files.evict_executed_records();
    }

    /// Adds the headers and include directories of all jobs, cached or not, to `log.inputs`.
    pub(crate) fn report_tracked_paths(&self, log: &mut BuildLog) {
        self.includes.report_tracked_paths(log);
    }

    /// Loads the first entry that is fresh and complete, and returns its diagnostics. A stale entry
    /// supplies `miss.reason`.
    fn load_fresh_entry(&self, request: &CacheRequest<'_>, miss: &mut CacheMiss) -> Option<String> {
        for key in miss.keys.iter_keys() {
            let Some(record) = self.store.read_record(key) else { continue };
            for entry in record.lines().filter_map(ResultEntry::parse) {
                let freshness = match &entry.include_manifest {
                    Some(manifest) => self.includes.verify_manifest(manifest),
                    None => Freshness::Fresh,
                };
                match freshness {
                    Freshness::Fresh => {
                        if let Some(diagnostics) = self.load_entry(request, key, entry) {
                            return Some(diagnostics);
                        }
                    }
                    Freshness::Stale(reason) => _ = miss.reason.get_or_insert(reason),
                    Freshness::Unknown => {}
                }
            }
        }
        None
    }

    /// Registers the entry's outputs and returns its diagnostics, unless a blob has been evicted.
    fn load_entry(
        &self,
        request: &CacheRequest<'_>,
        key: &Digest,
        entry: ResultEntry,
    ) -> Option<String> {
        let diagnostics = match &entry.diagnostics {
            Some(digest) => self.load_diagnostics(digest)?,
            None => String::new(),
        };
        let is_complete = entry.outputs.len() == request.outputs.len()
            && entry.outputs.iter().all(|output| self.store.has_blob(&output.exact));
        if !is_complete {
            return None;
        }
        for (path, digests) in request.outputs.iter().zip(entry.outputs) {
            let origin = Origin::Cached { record_key: key.clone(), is_restored: false };
            self.work_files.insert_file(path, WorkFile { digests, origin });
        }
        Some(diagnostics)
    }

    fn store_entry(&self, key: &Digest, entry: &ResultEntry, policy: &CachePolicy) {
        // Headers are not part of the key, so only then can one key have several valid results.
        let previous_record = match policy {
            CachePolicy::ByIncludeManifest => self.store.read_record(key).unwrap_or_default(),
            _ => String::new(),
        };
        let new_line = entry.to_string();
        let mut lines = vec![new_line.as_str()];
        lines.extend(previous_record.lines().filter(|line| *line != new_line));
        lines.truncate(MAX_ENTRIES_PER_RECORD);
        self.store.write_record(key, &lines.join("\n"));
    }

    fn store_diagnostics(&self, diagnostics: &str) -> Option<Digest> {
        if diagnostics.is_empty() {
            return None;
        }
        Some(self.store.write_blob(self.relocations.to_portable_text(diagnostics).as_bytes()))
    }

    fn load_diagnostics(&self, digest: &Digest) -> Option<String> {
        let blob = self.store.read_blob(digest)?;
        Some(self.relocations.to_local_text(&String::from_utf8_lossy(&blob)))
    }
}

impl CacheMiss {
    /// Jobs with equal shared keys may have the same result, so only one should run at a time.
    pub(crate) fn get_shared_key(&self) -> Option<&Digest> {
        self.is_shareable.then(|| self.keys.get_most_shared_key())
    }

    /// The digest of the job's tools, arguments and environment variables.
    pub(crate) fn get_command_digest(&self) -> &Digest {
        &self.keys.command_digest
    }

    /// `previous_command_digest` is the job's command digest when it last ran, if it ever did.
    pub(crate) fn get_reason(&self, previous_command_digest: Option<&Digest>) -> MissReason {
        match previous_command_digest {
            None => MissReason::FirstRun,
            Some(digest) if digest != self.get_command_digest() => MissReason::CommandChanged,
            Some(_) => self.reason.clone().unwrap_or(MissReason::NotCached),
        }
    }
}

fn find_reachable_code<'a>(
    policy: &CachePolicy,
    outputs: &'a [WrittenFile<'_>],
) -> Option<&'a [u8]> {
    let CachePolicy::ByTokens { reachable_code, .. } = policy else { return None };
    let output = outputs.iter().find(|output| output.path == reachable_code)?;
    Some(&output.bytes)
}
