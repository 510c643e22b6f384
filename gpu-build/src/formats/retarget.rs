//! Rewrites the target arch of PTX.

use anyhow::{Context, Result};

use crate::target::arch::Arch;
use crate::util::byte_search;

const TARGET_DIRECTIVE: &str = "\n.target ";

/// Replaces the arch in a directive such as `.target sm_86, debug` with `arch`.
pub(crate) fn retarget_ptx(ptx: &[u8], arch: &Arch) -> Result<Vec<u8>> {
    let directive_offset = byte_search::find_first(ptx, TARGET_DIRECTIVE)
        .context("the PTX has no `.target` directive")?;
    let (before_arch, rest) = ptx.split_at(directive_offset + TARGET_DIRECTIVE.len());
    let arch_length = rest.iter().take_while(|byte| !matches!(byte, b',' | b'\r' | b'\n')).count();
    Ok([before_arch, arch.to_string().as_bytes(), &rest[arch_length..]].concat())
}
