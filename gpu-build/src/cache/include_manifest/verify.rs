//! Compares an include manifest with the file system.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use super::IncludeTracker;
use super::format::{self, ManifestLine};
use crate::cache::MissReason;
use crate::util::digest::Digest;
use crate::util::sync::lock_mutex;

#[derive(Clone)]
pub(in crate::cache) enum Freshness {
    Fresh,
    Stale(MissReason),
    /// The manifest is missing or corrupt.
    Unknown,
}

impl IncludeTracker<'_> {
    /// If the manifest is fresh, its paths are tracked as if the job had run.
    pub(in crate::cache) fn verify_manifest(&self, manifest: &Digest) -> Freshness {
        // The archs of a source usually share a manifest. Holding the mutex avoids checking it
        // twice.
        let mut freshness_by_manifest = lock_mutex(&self.freshness_by_manifest);
        let entry = freshness_by_manifest.entry(manifest.clone());
        entry.or_insert_with(|| self.compute_freshness(manifest)).clone()
    }

    fn compute_freshness(&self, manifest: &Digest) -> Freshness {
        let text = self.store.read_blob(manifest).and_then(|blob| String::from_utf8(blob).ok());
        let Some(stored_text) = text else { return Freshness::Unknown };
        let local_text = self.relocations.to_local_text(&stored_text);
        let Some(lines) = format::parse_manifest(&local_text) else { return Freshness::Unknown };
        if let Some(reason) = self.find_first_change(&lines, &stored_text) {
            return Freshness::Stale(reason);
        }
        self.track_manifest_paths(&lines);
        Freshness::Fresh
    }

    fn find_first_change(
        &self,
        lines: &[ManifestLine<'_>],
        stored_text: &str,
    ) -> Option<MissReason> {
        let file_cache = &self.file_cache;
        // Needed only if the entries of a directory have changed.
        let relevant_names = LazyCell::new(|| collect_relevant_names(stored_text));
        for line in lines {
            match *line {
                ManifestLine::PinnedRoot { name, path } => {
                    let mut roots = self.relocations.iter_roots();
                    if !roots.any(|root| root.name == name && root.path == path) {
                        return Some(MissReason::RootMoved { path: path.into() });
                    }
                }
                ManifestLine::File { path, digest } => {
                    if file_cache.read_snapshot(path).digest.as_str() != digest {
                        return Some(MissReason::FileChanged { path: path.into() });
                    }
                }
                ManifestLine::Inode { path, file_id } => {
                    if file_cache.read_file_id(path) != file_id {
                        return Some(MissReason::InodeChanged { path: path.into() });
                    }
                }
                ManifestLine::Mtime { path, mtime } => {
                    if file_cache.read_mtime(path) != mtime {
                        return Some(MissReason::DuplicateHeaderMtimeChanged { path: path.into() });
                    }
                }
                ManifestLine::HasInclude { name: _ } => {}
                ManifestLine::Symlink { directory, real_path_digest } => {
                    if self.hash_real_path(directory).as_str() != real_path_digest {
                        let directory = directory.into();
                        return Some(MissReason::SymlinkTargetChanged { directory });
                    }
                }
                ManifestLine::Directory { directory, digest, relevant_digest } => {
                    let snapshot = file_cache.read_snapshot(directory);
                    if snapshot.digest.as_str() != digest
                        && snapshot.compute_relevant_digest(&relevant_names).as_str()
                            != relevant_digest
                    {
                        let directory = directory.into();
                        return Some(MissReason::HeaderAddedOrRemoved { directory });
                    }
                }
                ManifestLine::FullDirectory { directory, digest } => {
                    if file_cache.read_snapshot(directory).digest.as_str() != digest {
                        let directory = directory.into();
                        return Some(MissReason::DirectoryEntriesChanged { directory });
                    }
                }
            }
        }
        None
    }

    fn track_manifest_paths(&self, lines: &[ManifestLine<'_>]) {
        let mut tracked = lock_mutex(&self.tracked_paths);
        for line in lines {
            let (paths, path) = match *line {
                ManifestLine::File { path, .. } => (&mut tracked.files, path),
                ManifestLine::HasInclude { name } => (&mut tracked.has_include_operands, name),
                ManifestLine::Directory { directory, .. } => (&mut tracked.directories, directory),
                ManifestLine::PinnedRoot { .. }
                | ManifestLine::Inode { .. }
                | ManifestLine::Mtime { .. }
                | ManifestLine::Symlink { .. }
                | ManifestLine::FullDirectory { .. } => continue,
            };
            // Most paths are in every manifest, so testing first avoids most allocations.
            if !paths.contains(path) {
                paths.insert(path.to_owned());
            }
        }
    }
}

/// The names come from the stored paths, so they do not change when a root moves.
fn collect_relevant_names(stored_text: &str) -> BTreeSet<&str> {
    let lines = format::parse_manifest(stored_text).unwrap_or_default();
    format::collect_relevant_names(lines.iter().filter_map(|line| match *line {
        ManifestLine::File { path, .. } => Some(path),
        ManifestLine::HasInclude { name } => Some(name),
        _ => None,
    }))
}
