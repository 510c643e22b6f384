//! Extracts the debug sections of a relocatable object.

use anyhow::{Context, Result, ensure};
use object::{
    CompressionFormat, File, Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget,
};

use super::reader::{OFFSET_SIZE, Reader};

/// The sections' contents, with relocations applied. A missing section is empty.
pub(super) struct Sections {
    pub(super) entries: Vec<u8>,
    pub(super) abbreviations: Vec<u8>,
    pub(super) strings: Vec<u8>,
    pub(super) string_offsets: Vec<u8>,
}

impl Sections {
    pub(super) fn from_object(object: &File<'_>) -> Result<Self> {
        ensure!(object.is_little_endian(), "big-endian objects are not supported");
        let read = |name| read_section(object, name).with_context(|| format!("in section {name}"));
        Ok(Self {
            entries: read(".debug_info")?,
            abbreviations: read(".debug_abbrev")?,
            strings: read(".debug_str")?,
            string_offsets: read(".debug_str_offsets")?,
        })
    }
}

/// Applies only the relocations of offsets. Those of addresses do not affect types.
fn read_section(object: &File<'_>, name: &str) -> Result<Vec<u8>> {
    let Some(section) = object.section_by_name(name) else { return Ok(Vec::new()) };
    let contents = section.compressed_data()?;
    ensure!(contents.format == CompressionFormat::None, "the section is compressed");
    let mut bytes = contents.data.to_vec();
    for (offset, relocation) in section.relocations() {
        let RelocationTarget::Symbol(index) = relocation.target() else { continue };
        if !matches!(relocation.kind(), RelocationKind::Absolute | RelocationKind::SectionOffset)
            || usize::from(relocation.size()) != 8 * OFFSET_SIZE
        {
            continue;
        }
        let offset = offset as usize;
        let stored_value = Reader::new(&bytes, offset).read_fixed(OFFSET_SIZE);
        let stored_value = stored_value.context("a relocation is out of bounds")?;
        let address = object.symbol_by_index(index)?.address();
        let mut value = address.wrapping_add_signed(relocation.addend());
        if relocation.has_implicit_addend() {
            value = value.wrapping_add(stored_value);
        }
        bytes[offset..offset + OFFSET_SIZE].copy_from_slice(&(value as u32).to_le_bytes());
    }
    Ok(bytes)
}
