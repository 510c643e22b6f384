//! Reads the `extern "C"` blocks of mistralrs-quant, many of whose items come from macros.

use std::path::Path;

use anyhow::{Context, Result};

use super::{Declaration, Declarations};
use crate::scratch::Package;
use crate::tools;

/// Replaces the crates from which the declarations import types.
const STUB_CRATES: &str = "
    #![allow(warnings)]
    extern crate self as candle_core;
    extern crate self as float8;
    extern crate self as half;
    pub struct bf16;
    pub struct f16;
    pub struct F8E4M3;
    pub mod cuda { pub mod cudarc { pub mod driver { pub mod sys { pub struct CUstream; } } } }
";

pub(super) fn read_declarations(crate_directory: &Path) -> Result<Declarations> {
    let mut source = STUB_CRATES.to_owned();
    let paths = super::list_nested_files(&crate_directory.join("src"))?;
    let ffi_paths = paths.iter().filter(|path| path.to_string_lossy().ends_with("ffi.rs"));
    for (index, path) in ffi_paths.enumerate() {
        source += &format!("#[path = {path:?}] mod file{index};\n");
    }
    let package = Package::new("mistralrs-quant-handwritten")?;
    package.write_file("src/lib.rs", source)?;
    package.write_file(
        "Cargo.toml",
        "[package]\nname = 'handwritten'\nedition = '2021'\n[workspace]\n[dependencies]\npaste = '1'",
    )?;

    let mut cargo = tools::create_cargo_command();
    cargo.current_dir(&package.root).env("RUSTC_BOOTSTRAP", "1");
    cargo.args(["rustc", "--profile=check", "--", "-Zunpretty=expanded"]);
    parse_expansion(&tools::capture_stdout(&mut cargo)?).context("cannot parse rustc's expansion")
}

fn parse_expansion(expansion: &str) -> Option<Declarations> {
    let lines = expansion.lines().map(|line| line.split("//").next().unwrap_or_default().trim());
    let code = lines.collect::<Vec<_>>().join(" ");
    let mut declarations = Declarations::new();
    for item in code.split(" fn ").skip(1) {
        let (name, rest) = item.split_once('(')?;
        // The definitions of the macros remain in the expansion.
        if name.contains('$') {
            continue;
        }
        let (parameters, rest) = rest.split_once(')')?;
        let parameters = parameters.split(',').filter(|parameter| !parameter.trim().is_empty());
        let result = rest.split_once(';')?.0.trim().strip_prefix("->");
        declarations.insert(name.trim().to_owned(), Declaration::parse(parameters, result)?);
    }
    Some(declarations)
}
