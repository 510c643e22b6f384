//! The command `inspect`: lists the archs and kernels in a file.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};

use super::images::{self, ImageEntry};
use crate::reflect::{DeviceCode, demangle_name};

pub(super) fn format_contents(file: &[u8]) -> Result<String> {
    let images = images::parse_images(file)?;
    ensure!(!images.is_empty(), "the file contains no fatbin and no HIP bundle");
    let mut text = String::new();
    for image in images {
        writeln!(text, "{}, {} bytes", image.format_name, image.size)?;
        for entry in &image.entries {
            write_entry(entry, &mut text)?;
        }
    }
    Ok(text)
}

fn write_entry(ImageEntry { arch, code }: &ImageEntry<'_>, text: &mut String) -> Result<()> {
    let parsed_code =
        DeviceCode::parse(arch, code).with_context(|| format!("the code for {arch} is corrupt"))?;
    writeln!(text, "  {arch}, {} bytes uncompressed", code.len())?;
    for kernel in parsed_code.list_symbols(None, "") {
        // The file is untrusted, so its names must not reach the terminal as escape sequences.
        let name = demangle_name(&kernel.name).replace(char::is_control, "?");
        write!(text, "    {name}")?;
        if let Some(register_count) = kernel.resources.register_count {
            write!(text, ", {register_count} registers")?;
        }
        if let Some(shared_bytes) = kernel.resources.shared_bytes {
            write!(text, ", {shared_bytes} bytes shared")?;
        }
        text.push('\n');
    }
    Ok(())
}
