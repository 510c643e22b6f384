//! Snapshots of the files and directories that preprocessors read, taken once per build.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::SystemTime;

use super::source_scan::SourceScan;
use crate::cache::Relocations;
use crate::cache::fingerprint::FileFingerprint;
use crate::cache::key::{KeyBuilder, KeyField};
use crate::util::digest::Digest;
use crate::util::os;
use crate::util::sync::lock_mutex;

pub(super) struct FileCache<'a> {
    /// The base of relative paths.
    root: &'a Path,
    relocations: &'a Relocations,
    snapshots: Mutex<HashMap<String, Arc<FileSnapshot>>>,
}

/// The contents of a file, or the entries of a directory, at one point in time.
pub(super) struct FileSnapshot {
    pub(super) digest: Digest,
    /// Empty for a file.
    listing: DirectoryListing,
    /// Taken before the contents were read.
    read_time: SystemTime,
    /// Taken after the contents were read, so that it reflects any concurrent change.
    fingerprint: Option<FileFingerprint>,
    scan: OnceLock<SourceScan>,
}

#[derive(Default)]
struct DirectoryListing {
    /// A subdirectory's name ends with a slash, because compilers skip a directory that has the
    /// name of a header, such as `target` for `nv/target`. A symlink appears in both forms.
    names: BTreeSet<String>,
    /// These are always relevant, because gcc may list a header by its real path alone.
    symlinks: Vec<Symlink>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Symlink {
    name: String,
    target: Option<PathBuf>,
    is_dangling: bool,
}

impl<'a> FileCache<'a> {
    pub(super) fn new(root: &'a Path, relocations: &'a Relocations) -> Self {
        Self { root, relocations, snapshots: Mutex::default() }
    }

    /// Returns the cached snapshot of `path`, or takes one.
    pub(super) fn read_snapshot(&self, path: &str) -> Arc<FileSnapshot> {
        if let Some(snapshot) = lock_mutex(&self.snapshots).get(path) {
            return Arc::clone(snapshot);
        }
        self.refresh_snapshot(path)
    }

    /// Returns a snapshot that has been valid since `start_time`, or `None` if `path` may have
    /// changed since then.
    pub(super) fn read_stable_snapshot(
        &self,
        path: &str,
        start_time: SystemTime,
    ) -> Option<Arc<FileSnapshot>> {
        let fingerprint = FileFingerprint::read(&self.root.join(path));
        let mut snapshot = self.read_snapshot(path);
        // A second change within one clock tick may have left the fingerprint as it was.
        let is_racy = fingerprint.is_some_and(|file| !file.is_older_than(snapshot.read_time));
        if snapshot.fingerprint != fingerprint || is_racy {
            snapshot = self.refresh_snapshot(path);
        }
        let is_stable = match fingerprint {
            Some(fingerprint) => fingerprint.is_older_than(start_time),
            // An include directory need not exist, but a file that was read must.
            None => path.ends_with('/'),
        };
        (is_stable && snapshot.fingerprint == fingerprint).then_some(snapshot)
    }

    /// Returns the contents of a file, or `None` if they differ from its snapshot.
    pub(super) fn read_contents(&self, path: &str) -> Option<Vec<u8>> {
        let snapshot = self.read_snapshot(path);
        let contents = fs::read(self.root.join(path)).ok()?;
        (Digest::from_bytes(&contents) == snapshot.digest).then_some(contents)
    }

    /// Scans the file at `path` once per `snapshot` of it.
    pub(super) fn scan_source<'s>(&self, path: &str, snapshot: &'s FileSnapshot) -> &'s SourceScan {
        snapshot.scan.get_or_init(|| {
            let text = fs::read(self.root.join(path)).unwrap_or_default();
            let roots = self.relocations.find_mentioned_roots(&text);
            let mentioned_roots = roots.map(|root| root.name).collect();
            SourceScan { mentioned_roots, ..SourceScan::from_text(&text) }
        })
    }

    /// Returns `device:inode`.
    pub(super) fn read_file_id(&self, path: &str) -> String {
        let metadata = self.root.join(path).metadata();
        let (device, inode) = metadata.map(|file| os::get_file_id(&file)).unwrap_or_default();
        format!("{device}:{inode}")
    }

    /// Returns the mtime in whole seconds, which is the resolution at which gcc compares it.
    pub(super) fn read_mtime(&self, path: &str) -> String {
        let mtime = self.root.join(path).metadata().and_then(|file| file.modified()).ok();
        let timestamp = mtime.and_then(|mtime| mtime.duration_since(SystemTime::UNIX_EPOCH).ok());
        timestamp.unwrap_or_default().as_secs().to_string()
    }

    /// Returns the real path of `directory`, with a trailing slash.
    pub(super) fn resolve_directory(&self, directory: &str) -> String {
        let path = self.root.join(directory);
        format!("{}/", os::real_path(&path).unwrap_or(path).display())
    }

    /// Whether the header at `path` belongs to the operating system or a GPU toolkit.
    pub(super) fn is_system_header(&self, path: &str) -> bool {
        const SYSTEM_PREFIXES: [&str; 4] =
            ["/usr/include/", "/usr/lib", "/usr/local/cuda", "/opt/rocm"];
        SYSTEM_PREFIXES.iter().any(|prefix| path.starts_with(prefix))
            || self.relocations.is_in_toolkit(path)
            || path.contains("/bin/../")
            || path.contains("/include/cccl/")
    }

    pub(super) fn is_file(&self, path: &str) -> bool {
        self.root.join(path).is_file()
    }

    pub(super) fn is_directory(&self, path: &str) -> bool {
        self.root.join(path).is_dir()
    }

    fn refresh_snapshot(&self, path: &str) -> Arc<FileSnapshot> {
        let full_path = self.root.join(path);
        let read_time = SystemTime::now();
        let mut listing = DirectoryListing::default();
        let digest = if path.ends_with('/') {
            listing = DirectoryListing::read_directory(&full_path);
            listing.compute_digest(listing.names.iter().map(String::as_str).collect())
        } else {
            match fs::read(&full_path) {
                Ok(contents) => Digest::from_bytes(contents),
                Err(_) => KeyBuilder::new("unreadable file").to_digest(),
            }
        };
        let fingerprint = FileFingerprint::read(&full_path);
        let snapshot = Arc::new(FileSnapshot {
            digest,
            listing,
            read_time,
            fingerprint,
            scan: OnceLock::new(),
        });
        lock_mutex(&self.snapshots).insert(path.to_owned(), Arc::clone(&snapshot));
        snapshot
    }
}

impl FileSnapshot {
    /// The entries of a directory. The name of a subdirectory ends with a slash.
    pub(super) fn get_entry_names(&self) -> &BTreeSet<String> {
        &self.listing.names
    }

    /// Hashes the symlinks of a directory, and those of its entries that are in `relevant_names`.
    pub(super) fn compute_relevant_digest(&self, relevant_names: &BTreeSet<&str>) -> Digest {
        let names = &self.listing.names;
        // Iterating over the smaller set keeps a directory of many sources from being quadratic.
        let intersection = if relevant_names.len() < names.len() {
            relevant_names.iter().copied().filter(|name| names.contains(*name)).collect()
        } else {
            names.iter().map(String::as_str).filter(|name| relevant_names.contains(name)).collect()
        };
        self.listing.compute_digest(intersection)
    }
}

impl DirectoryListing {
    /// A directory that does not exist has no entries.
    fn read_directory(path: &Path) -> Self {
        let mut listing = Self::default();
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let file_type = entry.file_type().ok();
            // Hidden symlinks are skipped, because editors use them as lock files.
            if file_type.is_some_and(|file_type| file_type.is_symlink()) && !name.starts_with('.') {
                let path = entry.path();
                listing.symlinks.push(Symlink {
                    name: name.clone(),
                    target: path.read_link().ok(),
                    is_dangling: !path.exists(),
                });
            }
            if file_type.is_none_or(|file_type| !file_type.is_file()) {
                listing.names.insert(format!("{name}/"));
            }
            if file_type.is_none_or(|file_type| !file_type.is_dir()) {
                listing.names.insert(name);
            }
        }
        listing.symlinks.sort();
        listing
    }

    fn compute_digest(&self, names: Vec<&str>) -> Digest {
        KeyBuilder::new("directory").add_field(&names).add_field(&self.symlinks).to_digest()
    }
}

impl KeyField for Symlink {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        let Self { name, target, is_dangling } = self;
        key.add_field(name).add_field(target).add_field(is_dangling);
    }
}
