//! Finds the headers whose mtimes affect the preprocessor.
//!
//! gcc treats two `#pragma once` headers as one file if their contents and mtimes are equal, which
//! happens with two copies of a library. It then omits the second from the depfile.

use std::collections::{BTreeSet, HashMap};

use super::file_cache::FileCache;
use super::{get_parent_directory, normalize_directory};
use crate::util::byte_search;
use crate::util::digest::Digest;

/// Returns both headers of each pair with identical contents. System headers are not considered.
pub(super) fn find_duplicate_headers(
    file_cache: &FileCache<'_>,
    listed_files: &BTreeSet<String>,
    search_path: &[String],
) -> BTreeSet<String> {
    let user_files: Vec<_> = listed_files
        .iter()
        .map(String::as_str)
        .filter(|file| !file_cache.is_system_header(file))
        .collect();
    let files_by_digest = user_files
        .iter()
        .map(|&file| (file_cache.read_snapshot(file).digest.clone(), file))
        .collect();
    let finder = DuplicateFinder { file_cache, listed_files, search_path, files_by_digest };

    let mut duplicates = BTreeSet::new();
    for file in user_files {
        // gcc read both, so their mtimes differ. With equal mtimes it would skip one.
        if let Some(duplicate) = finder.find_listed_duplicate(file)
            && finder.may_have_pragma_once(file)
        {
            duplicates.extend([file.to_owned(), duplicate.to_owned()]);
        }
        // gcc skipped the unlisted one. With different mtimes it would read both.
        for header in finder.find_unlisted_includes(file) {
            if let Some(duplicate) = finder.find_listed_duplicate(&header) {
                duplicates.extend([header, duplicate.to_owned()]);
            }
        }
    }
    duplicates
}

struct DuplicateFinder<'a> {
    file_cache: &'a FileCache<'a>,
    /// The files in the depfile.
    listed_files: &'a BTreeSet<String>,
    search_path: &'a [String],
    files_by_digest: HashMap<Digest, &'a str>,
}

impl DuplicateFinder<'_> {
    /// Returns another listed file with the same contents as `path`.
    fn find_listed_duplicate(&self, path: &str) -> Option<&str> {
        let candidate = *self.files_by_digest.get(&self.file_cache.read_snapshot(path).digest)?;
        // Different paths may name the same file.
        let is_same_file = candidate == path
            || self.file_cache.read_file_id(candidate) == self.file_cache.read_file_id(path);
        (!is_same_file).then_some(candidate)
    }

    fn may_have_pragma_once(&self, path: &str) -> bool {
        let contents = self.file_cache.read_contents(path);
        contents.is_none_or(|contents| byte_search::contains_any(&contents, &["once"]))
    }

    /// Returns the headers that the `#include` lines of `file` resolve to but the depfile omits.
    fn find_unlisted_includes(&self, file: &str) -> Vec<String> {
        let snapshot = self.file_cache.read_snapshot(file);
        let names = &self.file_cache.scan_source(file, &snapshot).includes;
        let headers = names.iter().filter_map(|name| self.resolve_include(file, name));
        headers.filter(|header| !self.listed_files.contains(header)).collect()
    }

    fn resolve_include(&self, including_file: &str, name: &str) -> Option<String> {
        let search_path = self.search_path.iter().map(String::as_str);
        for directory in [get_parent_directory(including_file)].into_iter().chain(search_path) {
            let path = normalize_directory(directory) + name;
            let path = path.trim_start_matches("./");
            if self.listed_files.contains(path) || self.file_cache.is_file(path) {
                return Some(path.to_owned());
            }
        }
        None
    }
}
