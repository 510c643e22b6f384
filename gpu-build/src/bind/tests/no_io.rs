//! Enforces that the bind stage performs I/O only through `Machine`.

use std::fs;
use std::path::Path;

/// Text by which code reaches the file system, the environment or a process.
const IO_PATTERNS: [&str; 23] = [
    "fs::",
    "std::fs",
    "std::io",
    "std::env",
    "std::process",
    "util::files",
    " files::",
    "which::",
    "glob::",
    "cc::Build",
    "cache::store",
    "cache::fingerprint",
    "cache::tool",
    "flag_values",
    "probe",
    "real_path(",
    ".exists()",
    ".is_file()",
    ".is_dir()",
    ".metadata()",
    ".read_link()",
    ".to_command()",
    ".find_library(",
];

fn list_io_patterns(source: &str) -> Vec<&'static str> {
    let code_lines: Vec<_> =
        source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let is_used = |pattern: &&str| code_lines.iter().any(|line| line.contains(pattern));
    IO_PATTERNS.into_iter().filter(is_used).collect()
}

#[test]
fn bind_performs_no_io_itself() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/bind");
    let pattern = glob::Pattern::escape(&directory.to_string_lossy()) + "/**/*.rs";
    let mut paths: Vec<_> = glob::glob(&pattern).unwrap().map(Result::unwrap).collect();
    paths.retain(|path| !path.starts_with(directory.join("tests")));
    assert!(!paths.is_empty());
    for path in paths {
        let patterns = list_io_patterns(&fs::read_to_string(&path).unwrap());
        assert!(patterns.is_empty(), "{} uses {patterns:?}; use `Machine` instead", path.display());
    }
}

#[test]
fn io_is_detected_in_code_but_not_in_comments() {
    let source = "// std::fs\nif path.exists() || machine.is_file(path) {}";
    assert_eq!(list_io_patterns(source), [".exists()"]);
}
