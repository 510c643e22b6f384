//! Parses, sorts and formats lists of archs.

use anyhow::Result;

use super::{Arch, CodeKind};

/// One element of an arch list: an arch, or a keyword that the discover stage expands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ArchRequest {
    Exact(Arch),
    /// `native`: the archs of the local GPUs.
    Native,
    /// `all`: every arch that the toolchain supports.
    All,
    /// `all-major`: the oldest supported NVIDIA arch of each major version.
    AllMajor,
}

/// Parses a list such as `sm_80,gfx90a`, CMake's `80-real;90` or PyTorch's `8.0 8.6+PTX`.
pub(crate) fn parse_list(text: &str) -> Result<Vec<ArchRequest>> {
    let mut requests = Vec::new();
    for token in split_list(text) {
        let lowercase_token = token.to_ascii_lowercase();
        if let Some(name) = lowercase_token.strip_suffix("+ptx") {
            let arch = Arch::parse(name)?;
            for code_kind in CodeKind::ALL {
                requests.push(ArchRequest::Exact(arch.with_code_kind(code_kind)));
            }
            continue;
        }
        requests.push(match lowercase_token.as_str() {
            "native" => ArchRequest::Native,
            "all" => ArchRequest::All,
            "all-major" => ArchRequest::AllMajor,
            _ => ArchRequest::Exact(Arch::parse(token)?),
        });
    }
    Ok(requests)
}

/// Splits `text` at commas, semicolons and whitespace, and skips empty tokens.
pub(crate) fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |c: char| c == ',' || c == ';' || c.is_whitespace();
    text.split(is_separator).filter(|token| !token.is_empty())
}

/// Sorts `archs` and removes duplicates.
pub(crate) fn sort_unique(mut archs: Vec<Arch>) -> Vec<Arch> {
    archs.sort();
    archs.dedup();
    archs
}

/// Returns the distinct [binary archs](Arch::to_binary) of `archs`, sorted.
pub(crate) fn list_binary_archs(archs: &[Arch]) -> Vec<Arch> {
    sort_unique(archs.iter().map(Arch::to_binary).collect())
}

pub(crate) fn list_names<'a>(archs: impl IntoIterator<Item = &'a Arch>) -> Vec<String> {
    archs.into_iter().map(Arch::to_string).collect()
}

/// Formats `archs` as a comma-separated list for a diagnostic.
pub(crate) fn format_list<'a>(archs: impl IntoIterator<Item = &'a Arch>) -> String {
    list_names(archs).join(", ")
}
