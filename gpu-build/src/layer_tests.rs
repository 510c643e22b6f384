//! Enforces that imports point one way: each layer uses only those that `lib.rs` declares before
//! it.

use std::fs;
use std::path::{Path, PathBuf};

/// The modules of `lib.rs`, in order, except those for tests.
fn list_layers() -> Vec<&'static str> {
    let declarations = include_str!("lib.rs")
        .lines()
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'));
    declarations.filter(|name| !name.ends_with("_tests")).collect()
}

fn list_source_files(layer: &str) -> Vec<PathBuf> {
    let source_directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let escaped = glob::Pattern::escape(&source_directory.to_string_lossy());
    let patterns = [format!("{escaped}/{layer}.rs"), format!("{escaped}/{layer}/**/*.rs")];
    let paths = patterns.iter().flat_map(|pattern| glob::glob(pattern).unwrap());
    paths.map(Result::unwrap).filter(|path| !is_test_file(path)).collect()
}

fn is_test_file(path: &Path) -> bool {
    let mut components = path.iter().rev().take_while(|component| *component != "src");
    components
        .any(|component| component.to_string_lossy().trim_end_matches(".rs").ends_with("tests"))
}

/// The first segment of each path that starts at the crate's root, outside of comments and tests.
///
/// A grouped import, `crate::{…}`, gives an empty name and so is reported.
fn find_imported_layers(source: &str) -> Vec<&str> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let paths = lines.flat_map(|line| line.split("crate::").skip(1));
    let is_separator = |character: char| !character.is_alphanumeric() && character != '_';
    paths.filter_map(|path| path.split(is_separator).next()).collect()
}

#[test]
fn each_layer_imports_only_from_earlier_layers() {
    let layers = list_layers();
    let mut violations = Vec::new();
    for (index, layer) in layers.iter().enumerate() {
        let files = list_source_files(layer);
        assert!(!files.is_empty(), "the layer `{layer}` has no source files");
        for file in files {
            let source = fs::read_to_string(&file).unwrap();
            for imported in find_imported_layers(&source) {
                if !layers[..=index].contains(&imported) {
                    violations.push(format!("{} uses `crate::{imported}`", file.display()));
                }
            }
            // `super` of a layer's own module is the crate's root.
            let is_layer_root = file.ends_with(format!("{layer}/mod.rs"))
                || file.ends_with(format!("src/{layer}.rs"));
            if is_layer_root && source.contains("\nuse super::") {
                violations.push(format!("{} imports through `super`", file.display()));
            }
        }
    }
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}

#[test]
fn imports_are_found_in_code_alone() {
    let source = "//! [`crate::api`]\nuse crate::util::files;\nuse crate::{run, job};\n\
                  fn f() { crate::bind::g() }\n#[cfg(test)]\nmod tests {\nuse crate::cli;\n}";
    assert_eq!(find_imported_layers(source), ["util", "", "bind"]);
}
