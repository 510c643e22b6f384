//! Records and checks the files that a build read, and those whose absence it relied on.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::record::{Digests, Inputs};
use super::roots::{self, Roots};
use crate::discover::search;
use crate::util::build_log::{BuildLog, TrackedInputs};
use crate::util::digest::Digest;
use crate::util::{files, os};

/// Git may convert the line endings of these. Another file may be data that `.incbin` reads.
const TEXT_EXTENSIONS: &[&str] = &[
    "c", "c++", "cc", "cpp", "cu", "cuh", "cxx", "def", "h", "h++", "hh", "hip", "hpp", "hxx",
    "inc", "inl", "ipp", "json", "ptx", "tcc", "tpp",
];

/// `tracked` are the inputs of a build that has just succeeded.
pub(super) fn record_inputs(
    tracked: &TrackedInputs,
    package_root: &Path,
    roots: &Roots<'_>,
) -> Result<Inputs> {
    let to_package_path = |path| strip_package_root(path, package_root, tracked, roots);
    let paths = tracked.paths.iter().map(|path| to_package_path(path.as_ref()));
    let file_paths: Vec<_> = paths.filter(|path| package_root.join(path).is_file()).collect();
    let mut portable_paths = BTreeSet::new();
    for path in &file_paths {
        match roots.to_portable_path(path) {
            Some(portable_path) => _ = portable_paths.insert(portable_path),
            None => ensure!(
                !roots.is_escaping(path),
                "{} is outside the package and the include directories, so users would not have \
                 it; move it into the package, or pass its directory to `include`",
                path.display()
            ),
        }
    }

    let directories = tracked.searched_directories.iter();
    let directories =
        directories.filter_map(|path| roots.to_portable_path(to_package_path(path.as_ref())));
    let mut inputs = Inputs {
        files: Digests::new(),
        searched_directories: Vec::from_iter(BTreeSet::from_iter(directories)),
        header_names: list_header_names(&file_paths, tracked),
    };
    portable_paths.extend(find_reachable_files(&inputs, roots)?);
    for path in portable_paths {
        let digest = compute_file_digest(&roots.resolve_path(&path)?)?;
        inputs.files.insert(path, digest.to_string());
    }
    Ok(inputs)
}

/// Fails with the first file that differs. Has cargo track everything that could change the answer.
pub(super) fn ensure_unchanged(
    inputs: &Inputs,
    roots: &Roots<'_>,
    log: &mut BuildLog,
) -> Result<()> {
    for directory in &inputs.searched_directories {
        log.inputs.searched_directories.insert(roots.resolve_path(directory)?.into());
    }
    let names = inputs.header_names.iter().filter(|name| is_valid_header_name(name));
    let first_components = names.filter_map(|name| name.split('/').next());
    log.inputs.searched_names.extend(first_components.map(str::to_owned));

    for (portable_path, expected) in &inputs.files {
        let path = roots.resolve_path(portable_path)?;
        log.inputs.track_path(&path);
        ensure!(path.is_file(), "{} is missing", path.display());
        ensure!(compute_file_digest(&path)?.as_str() == expected, "{} has changed", path.display());
    }
    let reachable_files = find_reachable_files(inputs, roots)?;
    match reachable_files.iter().find(|path| !inputs.files.contains_key(*path)) {
        Some(path) => bail!(
            "{} is new, and can shadow a header or satisfy `__has_include`",
            roots.resolve_path(path)?.display()
        ),
        None => Ok(()),
    }
}

/// Reads a file, with the line endings of a text file converted to LF.
pub(super) fn read_normalized_file(path: &Path) -> Result<Vec<u8>> {
    let bytes = files::read_file(path)?;
    let extension = path.extension().unwrap_or_default();
    let is_text = TEXT_EXTENSIONS.iter().any(|text| extension.eq_ignore_ascii_case(text));
    if !is_text || !bytes.contains(&b'\r') {
        return Ok(bytes);
    }
    let lines = bytes.split_inclusive(|&byte| byte == b'\n');
    let parts = lines.flat_map(|line| match line.strip_suffix(b"\r\n") {
        Some(text) => [text, b"\n"],
        None => [line, b""],
    });
    Ok(Vec::from_iter(parts).concat())
}

fn compute_file_digest(path: &Path) -> Result<Digest> {
    read_normalized_file(path).map(Digest::from_bytes)
}

/// Makes `path` relative if it is in the package, except in `OUT_DIR` or in a directory that also
/// contains a tool, such as a virtual environment with the toolkit.
fn strip_package_root<'a>(
    path: &'a Path,
    package_root: &Path,
    tracked: &TrackedInputs,
    roots: &Roots<'_>,
) -> &'a Path {
    let Ok(relative) = path.strip_prefix(package_root) else { return path };
    let top_directory: PathBuf = package_root.iter().chain(relative.iter().take(1)).collect();
    let has_tool = top_directory != package_root
        && tracked.tools.iter().any(|tool| Path::new(tool).starts_with(&top_directory));
    if has_tool || roots.to_portable_path(path).is_some() { path } else { relative }
}

/// Returns each operand that `#include` and `__has_include` may have had.
fn list_header_names(file_paths: &[&Path], tracked: &TrackedInputs) -> Vec<String> {
    let mut directories: HashSet<_> =
        tracked.searched_directories.iter().map(PathBuf::from).collect();
    // gcc may list a system header by its real path.
    let absolute_directories = directories.iter().filter(|path| path.is_absolute());
    directories.extend(Vec::from_iter(absolute_directories.flat_map(os::real_path)));
    directories.insert(PathBuf::new());

    let mut names = tracked.has_include_operands.clone();
    for path in file_paths.iter().filter(|path| !tracked.tools.contains(path.as_os_str())) {
        let bases = path.ancestors().filter(|ancestor| directories.contains(*ancestor));
        for name in bases.flat_map(|base| path.strip_prefix(base)).filter(|name| name.is_relative())
        {
            names.insert(roots::join_components("", name).trim_start_matches('/').to_owned());
        }
    }
    names.into_iter().filter(|name| is_valid_header_name(name)).collect()
}

fn is_valid_header_name(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('/') && !name.contains(char::is_control)
}

/// Returns the portable path of each file that is one of the header names in a searched directory.
fn find_reachable_files(inputs: &Inputs, roots: &Roots<'_>) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for directory in &inputs.searched_directories {
        let entries = search::list_file_names(&roots.resolve_path(directory)?);
        let entries: HashSet<_> =
            entries.iter().map(OsStr::new).chain([OsStr::new("..")]).collect();
        for name in inputs.header_names.iter().map(Path::new) {
            if name.iter().find(|part| *part != ".").is_some_and(|first| entries.contains(first)) {
                let path = roots::join_components(directory, name);
                paths.extend(
                    roots.resolve_path(&path).is_ok_and(|path| path.is_file()).then_some(path),
                );
            }
        }
    }
    Ok(paths)
}
