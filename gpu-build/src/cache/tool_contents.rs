//! Identifies a tool by its contents, so that a reinstalled copy has the same digest.
//!
//! Each file is hashed once per installation: the store has a record from its fingerprint to its
//! digest.

use std::env;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use object::Endianness;
use object::elf::{FileHeader64, PT_INTERP};
use object::read::ReadCache;
use object::read::elf::{FileHeader, ProgramHeader};

use super::key::KeyBuilder;
use super::store::Store;
use super::{fingerprint, probe};
use crate::util::digest::Digest;
use crate::util::invocation::{Invocation, is_clang};
use crate::util::os;

/// The C and C++ runtimes, which every update of a distribution replaces.
const IGNORED_LIBRARIES: [&str; 7] =
    ["libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libstdc++"];

/// The file name of gcc's driver has one of these between dashes.
const GCC_NAMES: [&str; 4] = ["gcc", "g++", "cc", "c++"];

const GCC_COMPILERS: [&str; 2] = ["cc1", "cc1plus"];

/// These select gcc's compilers.
const GCC_SEARCH_VARIABLES: [&str; 2] = ["COMPILER_PATH", "GCC_EXEC_PREFIX"];

const READ_BUFFER_SIZE: usize = 1 << 20;

/// Hashes a program, library or directory, together with the code that it loads or runs.
pub(super) fn hash_tool_contents(tool: &Path, out_dir: &Path, store: &Store) -> Digest {
    let mut key = KeyBuilder::new("tool contents");
    key.add_field(&hash_contents(tool, store));
    #[expect(clippy::disallowed_methods, reason = "the queries inherit this process's variables")]
    let record_key = create_components_key(out_dir, |name| env::var(name).unwrap_or_default());
    let components = memoize(record_key, tool, store, || Some(find_components(tool)?.join("\n")));
    for component in components.unwrap_or_default().lines() {
        key.add_field(&hash_contents(Path::new(component), store));
    }
    key.to_digest()
}

/// Starts a key with the variables that select a tool's components.
fn create_components_key(
    out_dir: &Path,
    get_variable: impl Fn(&str) -> String,
) -> KeyBuilder<'static> {
    let mut key = KeyBuilder::new("tool components");
    for name in GCC_SEARCH_VARIABLES {
        key.add_field(&get_variable(name));
    }
    let library_path = get_variable("LD_LIBRARY_PATH");
    key.add_field(&super::tool::list_library_directories(&library_path, out_dir));
    key
}

/// Hashes a file, or the names and files of a directory.
fn hash_contents(path: &Path, store: &Store) -> Option<String> {
    memoize(KeyBuilder::new("file contents"), path, store, || {
        let mut key = KeyBuilder::new("file contents");
        for file in fingerprint::list_with_entries(path) {
            key.add_field(&file.strip_prefix(path).ok());
            if file.is_file() {
                // A program can be executable without being readable.
                let digest = hash_file(&file);
                key.add_field(&digest.unwrap_or_else(|_| fingerprint::hash_fingerprints(&file)));
            }
        }
        Some(key.to_digest().to_string())
    })
}

/// Calls `compute` unless `store` has its result for `key` and the current fingerprints of `path`.
/// A result of `None` is not stored.
fn memoize(
    mut key: KeyBuilder<'_>,
    path: &Path,
    store: &Store,
    compute: impl FnOnce() -> Option<String>,
) -> Option<String> {
    let start_time = SystemTime::now();
    let files = fingerprint::list_with_entries(path);
    let fingerprints = fingerprint::read_fingerprints(&files);
    let key =
        key.add_field(env!("SOURCES_HASH")).add_field(path).add_field(&fingerprints).to_digest();
    if let Some(value) = store.read_record(&key) {
        return Some(value);
    }
    let value = compute()?;
    // A second change within one clock tick may leave a fingerprint as it was.
    let is_stable = fingerprints.iter().flatten().all(|file| file.is_older_than(start_time));
    if is_stable && fingerprint::read_fingerprints(&files) == fingerprints {
        store.write_record(&key, &value);
    }
    Some(value)
}

/// Lists the files that do the work of a small driver, and can differ while the driver does not:
/// LLVM's shared libraries and gcc's compilers. Returns `None` if a query cannot be spawned.
fn find_components(tool: &Path) -> Option<Vec<String>> {
    if !super::tool::starts_with_magic(tool, b"\x7fELF") {
        return Some(Vec::new());
    }
    let create_command = |arg: &str| Invocation::new(tool, Path::new("/")).arg(arg);
    let mut components = Vec::new();
    if File::open(tool).ok().and_then(has_interpreter) == Some(true) {
        // As for `ldd`, glibc's loader then prints the libraries instead of running the program.
        let command = create_command("--version").env("LD_TRACE_LOADED_OBJECTS", "1");
        let (_, trace) = probe::capture_output(&command).ok()?;
        components = parse_loader_trace(&trace);
    }
    if is_gcc(&os::real_path(tool).unwrap_or_else(|_| PathBuf::from(tool))) {
        for name in GCC_COMPILERS {
            let command = create_command(&format!("-print-prog-name={name}"));
            let (status, path) = probe::capture_output(&command).ok()?;
            components.extend(status.success().then(|| path.trim_end().to_owned()));
        }
    }
    components.retain(|path| Path::new(path).is_absolute());
    Some(components)
}

/// Whether `file` names a dynamic loader. A shared library does not, and crashes if it is run.
/// Returns `None` unless `file` is a 64-bit ELF file.
fn has_interpreter(file: impl Read + Seek) -> Option<bool> {
    let data = ReadCache::new(file);
    let header = FileHeader64::<Endianness>::parse(&data).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, &data).ok()?;
    Some(segments.iter().any(|segment| segment.p_type(endian) == PT_INTERP))
}

/// Parses lines of the form `libLLVM.so.19.1 => /lib/libLLVM.so.19.1 (0x7f00)`.
fn parse_loader_trace(trace: &str) -> Vec<String> {
    let parse_line = |line: &str| {
        let (name, location) = line.trim_start().split_once(" => ")?;
        let is_ignored = IGNORED_LIBRARIES.contains(&name.split('.').next()?);
        Some(location.rsplit_once(" (")?.0.to_owned()).filter(|_| !is_ignored)
    };
    trace.lines().filter_map(parse_line).collect()
}

fn is_gcc(real_path: &Path) -> bool {
    let file_name = real_path.file_name().unwrap_or_default().to_string_lossy();
    !is_clang(real_path) && file_name.split('-').any(|component| GCC_NAMES.contains(&component))
}

fn hash_file(path: &Path) -> io::Result<Digest> {
    let mut file = File::open(path)?;
    let mut hasher = blake3::Hasher::new();
    let mut buffer = vec![0; READ_BUFFER_SIZE];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize().into()),
            length => hasher.update(&buffer[..length]),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loader_trace_lists_libraries_except_the_runtimes() {
        let trace = "\tlinux-vdso.so.1 (0x1)\n\tlibLLVM.so.19.1 => /my (llvm)/libLLVM.so.19.1 (0x2)\n\
                     \tlibc.so.6 => /lib/libc.so.6 (0x3)\n\tlibz.so.1 => not found\n";
        assert_eq!(parse_loader_trace(trace), ["/my (llvm)/libLLVM.so.19.1"]);
    }

    #[test]
    fn components_key_covers_search_paths_outside_the_profile_directory() {
        let compute_key = |variable: &str, value: &str| {
            let get_variable = |name: &str| String::from(if name == variable { value } else { "" });
            create_components_key(Path::new("/debug/build/user/out"), get_variable).to_digest()
        };
        for variable in ["LD_LIBRARY_PATH", "COMPILER_PATH", "GCC_EXEC_PREFIX"] {
            assert_ne!(compute_key(variable, "/a"), compute_key(variable, "/b"), "{variable}");
        }
        let expected = compute_key("LD_LIBRARY_PATH", "/a");
        assert_eq!(compute_key("LD_LIBRARY_PATH", "/debug/deps:/a"), expected);
    }

    #[test]
    fn interpreter_is_detected_by_segment_type() {
        // The segment types are `PT_DYNAMIC` and `PT_INTERP`.
        for (segment_type, expected) in [(2, false), (3, true)] {
            let mut elf = [0_u8; 120];
            elf[..7].copy_from_slice(b"\x7fELF\x02\x01\x01");
            // The fields are `e_phoff`, `e_phentsize`, `e_phnum` and `p_type`.
            for (offset, value) in [(32, 64), (54, 56), (56, 1), (64, segment_type)] {
                elf[offset] = value;
            }
            assert_eq!(has_interpreter(io::Cursor::new(elf)), Some(expected));
        }
    }

    #[test]
    fn gcc_is_recognized_by_name() {
        for name in ["x86_64-linux-gnu-g++-12", "gcc", "x86_64-conda-linux-gnu-cc"] {
            assert!(is_gcc(Path::new(name)), "{name}");
        }
        for name in ["nvcc", "cicc", "clang++-19", "ptxas"] {
            assert!(!is_gcc(Path::new(name)), "{name}");
        }
    }
}
