//! Writes the include manifest of a job that has just run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::format::{self, ManifestLine};
use super::include_dirs::IncludeSearch;
use super::pinned_roots::RootUses;
use super::source_scan::{self, SourceScan};
use super::{IncludeTracker, duplicate_headers};
use crate::cache::relocation::{Relocations, Root};
use crate::formats::validate::WrittenFile;
use crate::util::digest::Digest;
use crate::util::os;
use crate::util::sync::lock_mutex;

/// What a compiler reported about the files that it read.
pub(crate) struct IncludeTrace {
    /// A file that changed after this time may differ from what the compiler read.
    pub(crate) start_time: SystemTime,
    /// The source and its headers.
    pub(crate) files: Vec<PathBuf>,
    /// The include directories, whether or not they exist. `None` if the compiler printed none.
    pub(crate) search_path: Option<Vec<String>>,
}

pub(in crate::cache) struct ManifestRequest<'a> {
    /// The compiler's arguments, which can define macros.
    pub(in crate::cache) args: &'a [String],
    pub(in crate::cache) depends_on_inodes: bool,
    pub(in crate::cache) trace: &'a IncludeTrace,
    pub(in crate::cache) source: Option<&'a Path>,
    pub(in crate::cache) outputs: &'a [WrittenFile<'a>],
}

pub(in crate::cache) struct RecordedManifest {
    /// The manifest's blob. `None` if no manifest can describe the job's dependencies.
    pub(in crate::cache) digest: Option<Digest>,
    /// For a precompiled header with a manifest: the digest of its headers, wherever they are.
    pub(in crate::cache) header_state: Option<Digest>,
    /// Whether the output makes the assembler read a file that no depfile lists.
    pub(in crate::cache) reads_untracked_files: bool,
}

/// What one job depends on, according to its trace and a scan of its arguments and files.
struct Dependencies {
    files: BTreeSet<String>,
    /// A subset of `files`.
    duplicate_headers: BTreeSet<String>,
    /// The names whose existence the preprocessor may have tested.
    has_include_operands: BTreeSet<String>,
    /// The names of the relocated roots whose paths occur in `files`.
    mentioned_roots: BTreeSet<&'static str>,
    has_indirect_has_include: bool,
    reads_untracked_files: bool,
    /// False if the result also depends on something that no manifest can list, such as the clock.
    is_deterministic: bool,
}

impl IncludeTracker<'_> {
    /// Tracks the job's dependencies and, if possible, stores them as a manifest.
    pub(in crate::cache) fn record_manifest(
        &self,
        request: &ManifestRequest<'_>,
    ) -> RecordedManifest {
        // The portable arguments define no macro, and their paths must stay out of the manifest.
        let args = request.args.iter().filter(|arg| !self.relocations.is_portable_arg(arg));
        let args_text = args.map(String::as_str).collect::<Vec<_>>().join("\n");
        let search_path = request.trace.get_search_path();
        let mut dependencies = self.scan_dependencies(request, &args_text);
        if dependencies.has_indirect_has_include {
            for text in self.read_user_texts(&dependencies.files, &args_text) {
                dependencies
                    .has_include_operands
                    .extend(source_scan::find_operand_candidates(&text));
            }
        }
        if dependencies.reads_untracked_files {
            let texts = self.read_user_texts(&dependencies.files, &args_text);
            self.track_assembler_inputs(&texts, search_path);
        }
        self.track_dependencies(&dependencies, search_path);

        // Manifests assume that slashes separate the components of a path.
        let is_supported = request.trace.search_path.is_some() && !cfg!(windows);
        // This also tracks the searched directories, which an uncacheable result needs too.
        let text = if is_supported { self.format_manifest(request, &dependencies) } else { None };
        let is_cacheable = dependencies.is_deterministic && !dependencies.reads_untracked_files;
        let mut text = text.filter(|_| is_cacheable);
        let mut header_state = None;
        if let Some(text) = &mut text
            && request.is_for_precompiled_header()
        {
            header_state = format::hash_conditions(text);
            // clang opens the headers again, at the paths that they have now.
            let contains_header =
                |root: &_| dependencies.files.iter().any(|file| Root::contains(root, file));
            append_pinned_roots(&self.relocations.select_roots(contains_header), text);
        }
        RecordedManifest {
            digest: text.map(|text| self.store.write_blob(text.as_bytes())),
            header_state,
            reads_untracked_files: dependencies.reads_untracked_files,
        }
    }

    fn scan_dependencies(&self, request: &ManifestRequest<'_>, args_text: &str) -> Dependencies {
        let trace = request.trace;
        let mut files = BTreeSet::new();
        for file in &trace.files {
            // Files in `work_directory` are hashed as job inputs. The null device is recreated in
            // each container.
            if !file.starts_with(self.work_directory) && file != Path::new(os::NULL_DEVICE) {
                files.insert(file.display().to_string());
            }
        }
        let duplicate_headers = duplicate_headers::find_duplicate_headers(
            &self.file_cache,
            &files,
            trace.get_search_path(),
        );
        files.extend(duplicate_headers.iter().cloned());

        let args_scan = SourceScan::from_text(args_text.as_bytes());
        let mut dependencies = Dependencies {
            files,
            duplicate_headers,
            has_include_operands: BTreeSet::from_iter(args_scan.has_include_operands),
            mentioned_roots: BTreeSet::new(),
            has_indirect_has_include: args_scan.has_indirect_has_include,
            reads_untracked_files: false,
            is_deterministic: !args_scan.reads_clock,
        };
        for file in &dependencies.files {
            let snapshot = match self.file_cache.read_stable_snapshot(file, trace.start_time) {
                Some(snapshot) => snapshot,
                None => {
                    dependencies.is_deterministic = false;
                    self.file_cache.read_snapshot(file)
                }
            };
            let scan = self.file_cache.scan_source(file, &snapshot);
            // With `#line`, the result contains the inode of a file that the trace does not list.
            if scan.reads_clock || (request.depends_on_inodes && scan.has_line_directive) {
                dependencies.is_deterministic = false;
            }
            dependencies.mentioned_roots.extend(&scan.mentioned_roots);
            dependencies.has_indirect_has_include |= scan.has_indirect_has_include;
            dependencies.reads_untracked_files |= scan.has_assembler_include;
            dependencies.has_include_operands.extend(scan.has_include_operands.iter().cloned());
        }
        dependencies
    }

    /// Returns the contents of the `files` that are not system headers, and `args_text`.
    fn read_user_texts(&self, files: &BTreeSet<String>, args_text: &str) -> Vec<Vec<u8>> {
        let user_files = files.iter().filter(|file| !self.file_cache.is_system_header(file));
        let texts = user_files.filter_map(|file| self.file_cache.read_contents(file));
        texts.chain([args_text.into()]).collect()
    }

    fn track_dependencies(&self, dependencies: &Dependencies, search_path: &[String]) {
        let mut tracked = lock_mutex(&self.tracked_paths);
        tracked.files.extend(dependencies.files.iter().cloned());
        tracked.directories.extend(search_path.iter().cloned());
        tracked.has_include_operands.extend(dependencies.has_include_operands.iter().cloned());
    }

    /// Tracks the files that `.incbin` may read. Macros can build its operand, so each literal in
    /// `texts` is tried alone, in each include directory, and in each directory that a literal
    /// names.
    fn track_assembler_inputs(&self, texts: &[Vec<u8>], search_path: &[String]) {
        let literals: BTreeSet<_> =
            texts.iter().flat_map(|text| source_scan::find_literals(text)).collect();
        let literal_directories =
            literals.iter().filter(|literal| self.file_cache.is_directory(literal));
        let directories: Vec<_> = search_path.iter().chain(literal_directories).collect();
        let mut files = Vec::new();
        for literal in &literals {
            let joined_paths = directories.iter().map(|directory| format!("{directory}/{literal}"));
            let candidates = joined_paths.chain([literal.clone()]);
            files.extend(candidates.filter(|path| self.file_cache.is_file(path)));
        }
        lock_mutex(&self.tracked_paths).files.extend(files);
    }

    /// Returns `None` if a file or directory may have changed since the job started.
    fn format_manifest(
        &self,
        request: &ManifestRequest<'_>,
        dependencies: &Dependencies,
    ) -> Option<String> {
        let Dependencies { files, duplicate_headers, has_include_operands, .. } = dependencies;
        let file_cache = &self.file_cache;
        let start_time = request.trace.start_time;
        let search_path = request.trace.get_search_path();
        let search = IncludeSearch { file_cache, files, search_path, start_time };
        let directories = search.list_searched_directories(has_include_operands)?;
        lock_mutex(&self.tracked_paths).directories.extend(directories.keys().cloned());

        let uses = RootUses {
            request,
            files,
            directories: &directories,
            mentioned_roots: &dependencies.mentioned_roots,
            relocations: self.relocations,
            work_directory: &self.work_directory.to_string_lossy(),
        };
        let pinned_roots = self.relocations.select_roots(|root| uses.depends_on_path(root));
        let portable_roots = self
            .relocations
            .select_roots(|root| pinned_roots.iter_roots().all(|pinned| pinned.name != root.name));
        let portable_files: Vec<_> =
            files.iter().map(|path| portable_roots.to_portable_path(path)).collect();

        let mut text = String::new();
        append_pinned_roots(&pinned_roots, &mut text);
        for (file, path) in files.iter().zip(&portable_files) {
            let snapshot = file_cache.read_stable_snapshot(file, start_time)?;
            ManifestLine::File { path, digest: snapshot.digest.as_str() }.append_to(&mut text);
            if request.depends_on_inodes {
                let file_id = &file_cache.read_file_id(file);
                ManifestLine::Inode { path, file_id }.append_to(&mut text);
            }
            if duplicate_headers.contains(file) {
                let mtime = &file_cache.read_mtime(file);
                ManifestLine::Mtime { path, mtime }.append_to(&mut text);
            }
        }
        for name in has_include_operands {
            ManifestLine::HasInclude { name }.append_to(&mut text);
        }
        for directory in search_path {
            self.append_symlink(&format!("{directory}/"), files, &portable_roots, &mut text);
        }

        let relevant_names = format::collect_relevant_names(
            portable_files
                .iter()
                .map(AsRef::as_ref)
                .chain(has_include_operands.iter().map(String::as_str)),
        );
        for (directory, snapshot) in &directories {
            let relevant_digest = snapshot.compute_relevant_digest(&relevant_names);
            let line = ManifestLine::Directory {
                directory: &portable_roots.to_portable_path(directory),
                digest: snapshot.digest.as_str(),
                relevant_digest: relevant_digest.as_str(),
            };
            line.append_to(&mut text);
        }
        if dependencies.has_indirect_has_include {
            for (directory, snapshot) in &search.list_directory_trees(self.work_directory)? {
                let directory = &portable_roots.to_portable_path(directory);
                let digest = snapshot.digest.as_str();
                ManifestLine::FullDirectory { directory, digest }.append_to(&mut text);
            }
        }
        Some(text)
    }

    /// Records where the include `directory` leads, if gcc may list one of `files` by its real path.
    fn append_symlink(
        &self,
        directory: &str,
        files: &BTreeSet<String>,
        portable_roots: &Relocations,
        text: &mut String,
    ) {
        let real_path = self.file_cache.resolve_directory(directory);
        let portable_path = portable_roots.to_portable_path(directory);
        // A root may be behind a symlink on another machine.
        let may_be_symlink = real_path != directory || portable_path != directory;
        if may_be_symlink && files.iter().any(|file| file.starts_with(&real_path)) {
            let digest = self.hash_real_path(directory);
            ManifestLine::Symlink { directory: &portable_path, real_path_digest: digest.as_str() }
                .append_to(text);
        }
    }
}

impl ManifestRequest<'_> {
    pub(super) fn is_for_precompiled_header(&self) -> bool {
        self.args.iter().any(|arg| arg == "-emit-pch")
    }
}

impl IncludeTrace {
    fn get_search_path(&self) -> &[String] {
        self.search_path.as_deref().unwrap_or_default()
    }
}

fn append_pinned_roots(roots: &Relocations, text: &mut String) {
    for Root { name, path, .. } in roots.iter_roots() {
        ManifestLine::PinnedRoot { name, path }.append_to(text);
    }
}
