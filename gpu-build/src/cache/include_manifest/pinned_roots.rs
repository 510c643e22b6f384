//! Decides whether a compiler's result is still valid after a root has moved.
//!
//! The prefix maps cover `__FILE__`, its builtins and debug information. A root is pinned if its
//! path can reach the result in another way, or if the compiler would still read the old directory.

use std::collections::BTreeSet;

use super::get_parent_directory;
use super::include_dirs::DirectorySnapshots;
use super::record::ManifestRequest;
use crate::cache::relocation::{Relocations, Root};
use crate::util::byte_search;

/// Flags that record unmapped paths, possibly compressed, or that stand for unknown flags.
const PATH_RECORDING_PREFIXES: [&str; 8] = [
    "@",
    "-specs",
    "-fplugin",
    "-flto",
    "-fprofile",
    "-fsanitize",
    "-frecord-",
    "-grecord-command-line",
];

const BITCODE_MAGIC: &[u8] = b"BC\xC0\xDE";

/// Everything through which one run of a compiler can depend on a root.
pub(super) struct RootUses<'a> {
    pub(super) request: &'a ManifestRequest<'a>,
    /// The files that the compiler read.
    pub(super) files: &'a BTreeSet<String>,
    /// The directories that it may have searched.
    pub(super) directories: &'a DirectorySnapshots,
    /// The names of the roots whose paths occur in `files`.
    pub(super) mentioned_roots: &'a BTreeSet<&'static str>,
    pub(super) relocations: &'a Relocations,
    /// No key or manifest contains it, although it is in `OUT_DIR`.
    pub(super) work_directory: &'a str,
}

impl RootUses<'_> {
    pub(super) fn depends_on_path(&self, root: &Root) -> bool {
        let is_used =
            self.files.iter().chain(self.directories.keys()).any(|path| root.contains(path));
        is_used
            && (root.is_pinned
                || self.mentioned_roots.contains(root.name)
                || self.is_reachable_from_parent(root)
                || self.request.args.iter().any(|arg| self.may_expose_path(arg, root))
                || self.is_in_outputs(root))
    }

    /// With `-I/opt`, `#include <cuda/include/cuda.h>` does not follow a toolkit out of `/opt/cuda`.
    fn is_reachable_from_parent(&self, root: &Root) -> bool {
        let search_path = self.request.trace.search_path.iter().flatten().map(String::as_str);
        let mut directories =
            search_path.chain(self.files.iter().map(|file| get_parent_directory(file)));
        directories.any(|directory| root.path.starts_with(directory) && !root.contains(directory))
    }

    fn may_expose_path(&self, arg: &str, root: &Root) -> bool {
        if self.relocations.is_portable_arg(arg) {
            return false;
        }
        // The user's prefix map can override ours, and keep a part of the path.
        arg.contains("-prefix-map")
            || PATH_RECORDING_PREFIXES.iter().any(|prefix| arg.starts_with(prefix))
            || self.contains_path(arg.as_bytes(), root)
    }

    /// A precompiled header always contains paths, but does not pass them on unmapped.
    fn is_in_outputs(&self, root: &Root) -> bool {
        let has_source = self.request.source.is_some_and(|source| source.starts_with(&root.path));
        !self.request.is_for_precompiled_header()
            && self.request.outputs.iter().any(|output| {
                // Bitcode contains the unmapped path of its source, in an encoding of its own.
                has_source && output.bytes.starts_with(BITCODE_MAGIC)
                    || self.contains_path(&output.bytes, root)
            })
    }

    fn contains_path(&self, text: &[u8], root: &Root) -> bool {
        byte_search::find_all(text, &root.path)
            .any(|offset| !text[offset..].starts_with(self.work_directory.as_bytes()))
    }
}
