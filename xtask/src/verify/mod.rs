//! `cargo xtask verify`: the comparisons with the vendors' compilers that are too slow for the
//! tests, or that need more toolchains.

mod candle;
mod cuda;
pub mod hip;
mod rocprim;

use std::path::Path;

use anyhow::{Result, ensure};

use crate::setup::{CUDA_VERSIONS, HipToolchain};

/// A check that can be selected by its name, or by the prefix before the name's hyphen.
struct Part<'a> {
    name: String,
    check: Box<dyn Fn() -> Result<()> + 'a>,
}

/// Runs the parts that `selectors` name, or all parts if there are no selectors. A failure does not
/// stop the remaining parts.
pub fn verify_parts(nvcc: &Path, selectors: &[String]) -> Result<()> {
    let mut parts = list_parts(nvcc);
    for selector in selectors {
        ensure!(
            parts.iter().any(|part| part.is_selected_by(selector)),
            "unknown part `{selector}`; expected `clang`, `cuda` or one of {}",
            Vec::from_iter(parts.iter().map(|part| part.name.as_str())).join(", ")
        );
    }
    if !selectors.is_empty() {
        parts.retain(|part| selectors.iter().any(|selector| part.is_selected_by(selector)));
    }

    let mut failed_names = Vec::new();
    for Part { name, check } in parts {
        println!("== {name}");
        if let Err(error) = check() {
            println!("error: {error:#}");
            failed_names.push(name);
        }
    }
    ensure!(failed_names.is_empty(), "these parts failed: {}", failed_names.join(", "));
    Ok(())
}

fn list_parts(nvcc: &Path) -> Vec<Part<'_>> {
    let mut parts = vec![
        Part::new("candle", || candle::verify_libraries(nvcc)),
        Part::new("rocprim", rocprim::verify_algorithms),
    ];
    for toolchain in HipToolchain::ALL {
        let name = format!("clang-{}", toolchain.clang_version);
        parts.push(Part::new(&name, move || hip::verify_toolchain(&toolchain)));
    }
    for toolkit in CUDA_VERSIONS {
        parts.push(Part::new(toolkit.directory_name, move || cuda::verify_toolkit(&toolkit)));
    }
    parts
}

impl<'a> Part<'a> {
    fn new(name: &str, check: impl Fn() -> Result<()> + 'a) -> Self {
        Self { name: name.to_owned(), check: Box::new(check) }
    }

    fn is_selected_by(&self, selector: &str) -> bool {
        self.name == selector || self.name.split('-').next() == Some(selector)
    }
}
