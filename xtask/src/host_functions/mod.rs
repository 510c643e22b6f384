//! `cargo xtask host-functions`: compares the declarations that gpu-build generates for
//! mistralrs-quant with those that its authors wrote.

mod differences;
mod handwritten;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::candle;
use crate::scratch::{self, Package};
use differences::Cause;

/// The number of declarations in the crate's Rust code.
const HANDWRITTEN_COUNT: usize = 278;

/// The flags of the crate's build script, and the one that makes device code compile fastest.
const NVCC_FLAGS: [&str; 4] =
    ["-std=c++17", "--expt-relaxed-constexpr", "--expt-extended-lambda", "-Ofc=max"];

/// Types are in Rust syntax.
struct Declaration {
    /// Each parameter's name and type.
    parameters: Vec<(String, String)>,
    /// `()` for `void`.
    result: String,
}

type Declarations = BTreeMap<String, Declaration>;

/// Prints each difference under its cause. Fails if a function has no generated declaration, or if
/// a difference has no known cause.
pub fn compare_declarations(nvcc: &Path) -> Result<()> {
    let crate_directory = scratch::fetch_published_crate("mistralrs-quant", "0.8.1")?;
    let handwritten = handwritten::read_declarations(&crate_directory)?;
    let count = handwritten.len();
    ensure!(count == HANDWRITTEN_COUNT, "expected {HANDWRITTEN_COUNT} declarations, found {count}");

    // For GPUs before sm_80, the crate replaces some sources with dummies.
    let (dummy_sources, sources): (Vec<_>, Vec<_>) =
        list_sources(&crate_directory)?.into_iter().partition(|path| {
            path.file_name().is_some_and(|name| name.to_string_lossy().contains("dummy"))
        });
    let generated = generate_declarations("mistralrs-quant-ffi", &sources, nvcc)?;
    let missing = Vec::from_iter(handwritten.keys().filter(|name| !generated.contains_key(*name)));
    ensure!(missing.is_empty(), "no declaration was generated for {missing:?}");
    println!("\n# Sources for sm_80: all {count} handwritten functions have a declaration");
    print_differences(&handwritten, &generated)?;

    let generated = generate_declarations("mistralrs-quant-dummies", &dummy_sources, nvcc)?;
    println!("\n# Dummy sources for older GPUs");
    print_differences(&handwritten, &generated)
}

/// Lists `kernels/*/*.cu`.
fn list_sources(crate_directory: &Path) -> Result<Vec<PathBuf>> {
    let mut sources = list_nested_files(&crate_directory.join("kernels"))?;
    sources.retain(|path| path.extension().is_some_and(|extension| extension == "cu"));
    Ok(sources)
}

/// Lists `directory/*/*`, sorted.
fn list_nested_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for child in directory.read_dir()? {
        let child = child?.path();
        if child.is_dir() {
            for entry in child.read_dir()? {
                paths.push(entry?.path());
            }
        }
    }
    paths.sort();
    Ok(paths)
}

/// Compiles `sources`, checks the expansion of their bindings, and prints the build's warnings.
fn generate_declarations(name: &str, sources: &[PathBuf], nvcc: &Path) -> Result<Declarations> {
    let package = Package::new(name)?;
    let flag_calls = candle::format_flag_calls(&NVCC_FLAGS);
    package.write_build_script(&format!(
        r#"Build::new().files({sources:?}).arch("compute_80"){flag_calls}
            .generate_bindings(true).compile("kernels");"#
    ))?;
    package.write_main("")?;
    let build = package.prepare_cargo("check").env("NVCC", nvcc).expect_success()?;
    for line in build.stderr.lines() {
        if line.contains("different definitions") || line.contains("has no declaration") {
            println!("{line}");
        }
    }
    let manifest = build.read_manifest()?;
    parse_functions(&manifest["host_functions"]["functions"]).context("the manifest is corrupt")
}

fn parse_functions(functions: &Value) -> Option<Declarations> {
    let mut declarations = Declarations::new();
    for (name, function) in functions.as_object()? {
        let parameters = function["parameters"].as_array()?.iter().map(Value::as_str);
        let declaration = Declaration::parse(parameters.flatten(), function["result"].as_str())?;
        declarations.insert(name.clone(), declaration);
    }
    Some(declarations)
}

fn print_differences(handwritten: &Declarations, generated: &Declarations) -> Result<()> {
    // For each cause and difference, the functions that have it.
    let mut groups = BTreeMap::<Cause, BTreeMap<String, Vec<&str>>>::new();
    let mut equal_count = 0;
    for (name, declaration) in generated {
        let differences = differences::list_differences(handwritten.get(name), declaration)
            .with_context(|| format!("in `{name}`"))?;
        equal_count += usize::from(differences.is_empty());
        for (cause, description) in differences {
            groups.entry(cause).or_default().entry(description).or_default().push(name);
        }
    }
    println!(
        "{} functions are defined; {equal_count} have the handwritten types.",
        generated.len()
    );
    for (cause, functions_by_description) in groups {
        let mut functions = Vec::from_iter(functions_by_description.values().flatten());
        functions.sort();
        functions.dedup();
        println!("\n## {} functions: {}", functions.len(), cause.get_explanation());
        for (description, functions) in &functions_by_description {
            println!("- {description}: {}", functions.join(", "));
        }
    }
    Ok(())
}

impl Declaration {
    /// Each of `parameters` is `name: type`.
    fn parse<'a>(parameters: impl Iterator<Item = &'a str>, result: Option<&str>) -> Option<Self> {
        let parse_parameter = |text: &str| {
            let (name, ty) = text.split_once(':')?;
            Some((name.trim().to_owned(), differences::normalize_type(ty)))
        };
        Some(Self {
            parameters: parameters.map(parse_parameter).collect::<Option<_>>()?,
            result: differences::normalize_type(result.unwrap_or("()")),
        })
    }
}
