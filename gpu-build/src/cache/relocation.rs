//! The directories whose paths differ between machines and profiles: `OUT_DIR` and the toolkits.
//!
//! Compilers are told to write a name in place of each such *root*, so a result does not depend on
//! its path, and keys and include manifests can contain the name too. Where the path may matter
//! anyway, the manifest pins the root: see `include_manifest/pinned_roots.rs`.

use std::borrow::Cow;
use std::path::Path;

use crate::util::{OUT_DIR_PLACEHOLDER, byte_search};

/// Precedes a root's name in keys and stored text. No argument or path can contain it.
const MARKER: char = '\0';

/// The flags of gcc and clang whose joined value is a path, and no more than that. The empty one
/// matches an input file or a separate value.
const PATH_FLAGS: [&str; 9] = [
    "",
    "-I",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-include",
    "--cuda-path=",
    "--rocm-path=",
    "--rocm-device-lib-path=",
];

/// A build's roots. None contains another.
#[derive(Clone, Debug, Default)]
pub(crate) struct Relocations {
    roots: Vec<Root>,
}

#[derive(Clone, Debug)]
pub(super) struct Root {
    pub(super) name: &'static str,
    /// Absolute, without a trailing slash.
    pub(super) path: String,
    /// Whether every result that uses the root is valid only for this `path`.
    pub(super) is_pinned: bool,
    /// The value of `-ffile-prefix-map`.
    prefix_map: String,
}

impl Relocations {
    pub(crate) fn new(out_dir: &Path) -> Self {
        let path = out_dir.display().to_string();
        let prefix_map = format!("{path}={OUT_DIR_PLACEHOLDER}");
        let is_pinned = !is_plain_path(&path);
        Self { roots: vec![Root { name: OUT_DIR_PLACEHOLDER, path, is_pinned, prefix_map }] }
    }

    /// Does nothing if `directory` overlaps another root, or if compilers could not map it.
    pub(crate) fn add_toolkit(&mut self, name: &'static str, directory: &Path) {
        let overlaps = |root: &Root| {
            directory.starts_with(&root.path) || Path::new(&root.path).starts_with(directory)
        };
        let path = directory.display().to_string().trim_end_matches('/').to_owned();
        if path.starts_with('/') && is_plain_path(&path) && !self.roots.iter().any(overlaps) {
            // Compilers compare text, so without the slash `/opt/rocm` would match `/opt/rocm-7`.
            let prefix_map = format!("{path}/={name}/");
            self.roots.push(Root { name, path, is_pinned: false, prefix_map });
        }
    }

    /// Pins the roots in `text`, which compilers read and keys contain verbatim.
    pub(crate) fn pin_mentioned_roots(&mut self, text: &str) {
        for root in &mut self.roots {
            root.is_pinned |= text.contains(&root.path);
        }
    }

    /// Returns the flags `-f{category}-prefix-map`, with which gcc and clang write the roots' names
    /// to `__FILE__` and to debug information.
    pub(crate) fn format_prefix_maps(&self, category: &str) -> Vec<String> {
        let format_flag = |root: &Root| format!("-f{category}-prefix-map={}", root.prefix_map);
        self.roots.iter().map(format_flag).collect()
    }

    /// Replaces the roots' names with their paths in the file names of a tool's `output`.
    pub(crate) fn resolve_diagnostic_paths(&self, mut output: String) -> String {
        for Root { name, path, .. } in &self.roots {
            let starts: Vec<_> = byte_search::find_all(output.as_bytes(), name).collect();
            for start in starts.into_iter().rev() {
                let end = start + name.len();
                let starts_token = start == 0 || output[..start].ends_with(['\n', ' ', '"']);
                if starts_token && output[end..].starts_with('/') {
                    output.replace_range(start..end, path);
                }
            }
        }
        output
    }

    pub(super) fn get_out_dir(&self) -> &Path {
        let root = self.roots.iter().find(|root| root.name == OUT_DIR_PLACEHOLDER);
        Path::new(root.map_or(OUT_DIR_PLACEHOLDER, |root| root.path.as_str()))
    }

    pub(super) fn iter_roots(&self) -> impl Iterator<Item = &Root> {
        self.roots.iter()
    }

    pub(super) fn select_roots(&self, is_selected: impl Fn(&Root) -> bool) -> Self {
        Self { roots: self.roots.iter().filter(|root| is_selected(root)).cloned().collect() }
    }

    /// Iterates over the roots whose path occurs anywhere in `text`.
    pub(super) fn find_mentioned_roots(&self, text: &[u8]) -> impl Iterator<Item = &Root> {
        self.roots.iter().filter(|root| byte_search::find_first(text, &root.path).is_some())
    }

    pub(super) fn is_in_toolkit(&self, path: &str) -> bool {
        self.roots.iter().any(|root| root.name != OUT_DIR_PLACEHOLDER && root.contains(path))
    }

    /// Replaces the root with which `path` starts, if any.
    pub(super) fn to_portable_path<'a>(&self, path: &'a str) -> Cow<'a, str> {
        match self.roots.iter().find(|root| root.contains(path)) {
            Some(root) => format!("{MARKER}{}{}", root.name, &path[root.path.len()..]).into(),
            None => path.into(),
        }
    }

    /// Returns `None` unless `arg` is from [`Self::format_prefix_maps`].
    pub(super) fn to_portable_prefix_map(&self, arg: &str) -> Option<String> {
        let (category, value) = arg.strip_prefix("-f")?.split_once("-prefix-map=")?;
        let root = self.roots.iter().find(|root| root.prefix_map == value)?;
        Some(format!("{MARKER}{category} {}", root.name))
    }

    /// Returns `None` unless `arg` names a file or an include directory in a root. Any other
    /// argument, such as a define, may put the path itself into the result.
    pub(super) fn to_portable_path_arg(&self, arg: &str) -> Option<String> {
        let (flag, path) = arg.split_at(arg.find('/')?);
        match self.to_portable_path(path) {
            Cow::Owned(path) if PATH_FLAGS.contains(&flag) => Some(format!("{flag}{path}")),
            _ => None,
        }
    }

    pub(super) fn is_portable_arg(&self, arg: &str) -> bool {
        self.to_portable_prefix_map(arg).is_some() || self.to_portable_path_arg(arg).is_some()
    }

    /// Replaces the roots anywhere in `text`.
    pub(super) fn to_portable_text(&self, text: &str) -> String {
        self.roots.iter().fold(text.to_owned(), |text, Root { name, path, .. }| {
            text.replace(&format!("{path}/"), &format!("{MARKER}{name}/"))
        })
    }

    /// The inverse of [`Self::to_portable_text`], and of [`Self::to_portable_path`] for a file.
    pub(super) fn to_local_text(&self, text: &str) -> String {
        let mut parts = text.split(MARKER);
        let mut local_text = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            match self.roots.iter().find(|root| part.starts_with(root.name)) {
                Some(root) => local_text.extend([&root.path, &part[root.name.len()..]]),
                None => local_text.extend([&MARKER.to_string(), part]),
            }
        }
        local_text
    }
}

impl Root {
    /// Compares text, as compilers do when they apply a prefix map.
    pub(super) fn contains(&self, path: &str) -> bool {
        path.strip_prefix(&self.path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

/// Whether compilers write `path` without escapes, and agree on where it ends in a prefix map.
fn is_plain_path(path: &str) -> bool {
    path.bytes().all(|byte| matches!(byte, b' '..=b'~') && !b"\"'\\=,$`".contains(&byte))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn create_relocations(out_dir: &str, toolkit: &str) -> Relocations {
        let mut relocations = Relocations::new(Path::new(out_dir));
        relocations.add_toolkit("CUDA_PATH", Path::new(toolkit));
        relocations
    }

    #[test]
    fn only_path_arguments_are_portable() {
        let [first, second] = [("/out", "/cuda"), ("/a/b", "/opt/13")]
            .map(|(out, cuda)| create_relocations(out, cuda));
        for (first_arg, second_arg) in [
            ("-I/out", "-I/a/b"),
            ("/out/k.cu", "/a/b/k.cu"),
            ("-isystem/cuda/include", "-isystem/opt/13/include"),
        ] {
            let expected = second.to_portable_path_arg(second_arg).unwrap();
            assert_eq!(first.to_portable_path_arg(first_arg), Some(expected));
        }
        for arg in ["-DDIR=/out", "DIR=/out", "-I/output", "-I/home/out", "-fplugin=/cuda/a.so"] {
            assert_eq!(first.to_portable_path_arg(arg), None, "{arg}");
        }
    }

    #[test]
    fn only_generated_prefix_maps_are_portable() {
        let relocations = create_relocations("/out", "/cuda");
        for flag in relocations.format_prefix_maps("debug") {
            assert!(!relocations.to_portable_prefix_map(&flag).unwrap().contains('/'));
        }
        assert_eq!(relocations.to_portable_prefix_map("-ffile-prefix-map=/out=."), None);
    }

    #[test]
    fn overlapping_or_unmappable_toolkit_is_no_root() {
        for toolkit in ["/a", "/a/out/cuda", "/cuda=13", "/cudé", "cuda"] {
            assert_eq!(create_relocations("/a/out", toolkit).iter_roots().count(), 1, "{toolkit}");
        }
    }

    #[test]
    fn stored_text_gets_the_current_paths() {
        let text =
            create_relocations("/out", "/cuda").to_portable_text("/cuda/a.h /out/b /output/c");
        let local_text = create_relocations("/new", "/opt").to_local_text(&text);
        assert_eq!(local_text, "/opt/a.h /new/b /output/c");
    }

    #[test]
    fn diagnostics_get_real_paths() {
        let output = "OUT_DIR/k.cu(1): from CUDA_PATH/a.h, not $OUT_DIR/x or OUT_DIR".to_owned();
        assert_eq!(
            create_relocations("/out", "/cuda").resolve_diagnostic_paths(output),
            "/out/k.cu(1): from /cuda/a.h, not $OUT_DIR/x or OUT_DIR"
        );
    }
}
