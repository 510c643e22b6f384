//! Detects that a tool or its configuration changed.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use super::key::KeyBuilder;
use super::store::Store;
use super::{Relocations, fingerprint, probe, tool_contents};
use crate::args::flag_values::{self, FlagValue};
use crate::util::digest::Digest;
use crate::util::invocation::{Invocation, is_clang};
use crate::util::os;

/// Where distributions make clang search for configuration files, besides its own directory.
const CLANG_SYSTEM_CONFIG_DIRECTORY: &str = "/etc/clang";

const WRAPPER_NAMES: [&str; 4] = ["ccache", "sccache", "distcc", "icecc"];

/// Hashes the fingerprints of `tool` and its configuration files. It starts no process.
pub(super) fn hash_tool_fingerprints(tool: &Path) -> Digest {
    let mut key = KeyBuilder::new("tool fingerprints");
    key.add_field(&fingerprint::hash_fingerprints(tool));
    for config_file in find_config_files(tool) {
        key.add_field(&fingerprint::hash_fingerprints(&config_file));
    }
    key.to_digest()
}

/// Returns the files from which a compiler driver reads flags implicitly, and the response files
/// that they reference.
pub(crate) fn find_config_files(tool: &Path) -> Vec<PathBuf> {
    let real_path = os::real_path(tool).unwrap_or_default();
    let tool_directory = real_path.with_file_name("");
    let mut config_files = Vec::new();
    if real_path.file_stem().is_some_and(|stem| stem == "nvcc") {
        config_files.push(real_path.with_extension("profile"));
    } else if is_clang(&real_path) && real_path.is_file() {
        config_files.extend(list_cfg_files(&tool_directory));
        config_files.extend(list_cfg_files(Path::new(CLANG_SYSTEM_CONFIG_DIRECTORY)));
    }

    let args: Vec<_> = config_files.iter().map(|file| format!("@{}", file.display())).collect();
    let values = flag_values::find_flag_values(&args, &tool_directory);
    let response_files = values
        .iter()
        .filter(|value| value.is_response_file())
        .flat_map(FlagValue::list_candidate_paths);
    config_files.extend(response_files.filter(|path| path.is_absolute()));
    config_files.retain(|file| file.is_file());
    config_files.sort();
    config_files.dedup();
    config_files
}

/// Whether `program` delegates to another tool, which can change while its own fingerprint does
/// not.
pub(crate) fn is_wrapper(program: &Path) -> bool {
    let real_path = os::real_path(program).unwrap_or_default();
    starts_with_magic(program, b"#!") || WRAPPER_NAMES.iter().any(|name| real_path.ends_with(name))
}

/// Splits a value of `LD_LIBRARY_PATH`, and omits the directories that cargo adds for the profile
/// of `out_dir`.
pub(crate) fn list_library_directories<'a>(library_path: &'a str, out_dir: &Path) -> Vec<&'a str> {
    let profile_directory = out_dir.ancestors().nth(3).unwrap_or(out_dir);
    library_path.split(':').filter(|path| !Path::new(path).starts_with(profile_directory)).collect()
}

/// Identifies a program, library or directory of the toolchain in a job's key.
pub(super) fn compute_tool_digest(tool: &Path, relocations: &Relocations, store: &Store) -> Digest {
    let mut key = KeyBuilder::new("tool");
    // A program can behave differently under another name, and finds its files from its path.
    key.add_field(&*relocations.to_portable_path(&tool.to_string_lossy()));
    if !store.is_persistent() {
        // No other build reads the key, and the tool is the same for all jobs of this one.
        return key.to_digest();
    }
    key.add_field(&tool_contents::hash_tool_contents(tool, relocations.get_out_dir(), store));
    for config_file in find_config_files(tool) {
        let contents = fs::read(&config_file).unwrap_or_default();
        key.add_field(&*relocations.to_portable_path(&config_file.to_string_lossy()));
        key.add_field(&Digest::from_bytes(&contents));
        // The file still refers to this path after the root has moved.
        let roots = relocations.find_mentioned_roots(&contents);
        key.add_field(&roots.map(|root| &root.path).collect::<Vec<_>>());
    }
    if is_wrapper(tool) {
        // The second command shows the flags that the wrapper adds, as Nix's does.
        for args in [&["--version"][..], &["-###", "-E", "-x", "c++", os::NULL_DEVICE]] {
            let command = Invocation::new(tool, Path::new("/")).args(args.iter().copied());
            key.add_field(&probe::query_tool(&command));
        }
    }
    key.to_digest()
}

pub(super) fn starts_with_magic<const LENGTH: usize>(path: &Path, expected: &[u8; LENGTH]) -> bool {
    let mut magic = [0; LENGTH];
    let read_result = File::open(path).and_then(|mut file| file.read_exact(&mut magic));
    read_result.is_ok() && magic == *expected
}

fn list_cfg_files(directory: &Path) -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.as_os_str().as_encoded_bytes().ends_with(b".cfg"))
}
