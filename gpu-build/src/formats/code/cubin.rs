//! Parses a cubin: an ELF file whose `.nv.info` sections contain attributes.

use std::collections::HashMap;

use anyhow::{Context, Result};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectKind, ObjectSection, ObjectSymbol, SymbolKind};

use super::{CodeMetadata, Kernel, ResourceUsage, Slot, Variable};
use crate::target::arch::CudaArch;

/// The bit in a symbol's `st_other` that marks a kernel.
const ENTRY_FLAG: u8 = 0x10;

/// The format of an attribute whose header is followed by a variable-length payload.
const SIZED_FORMAT: u8 = 0x04;

const MAX_THREADS_ID: u8 = 0x05;
const PARAMETER_ID: u8 = 0x17;
const REGISTER_COUNT_ID: u8 = 0x2F;
/// Replaces `PARAMETER_ID` in a kernel with more than 4 KiB of parameters.
const LARGE_PARAMETER_ID: u8 = 0x45;

/// From this compute capability on, a kernel's shared memory section starts with the bytes that the
/// driver reserves in each block. A relocatable cubin gets them in the device link.
const MIN_RESERVING_CAPABILITY: u32 = 90;
const RESERVED_SHARED_BYTES: u64 = 1024;

pub(super) fn parse_cubin(arch: CudaArch, code: &[u8]) -> Result<CodeMetadata> {
    let elf = ElfFile64::<Endianness>::parse(code)?;
    let sections = Sections::new(&elf)?;
    let register_counts = parse_register_counts(&sections)?;
    let has_reserved_bytes =
        arch.capability >= MIN_RESERVING_CAPABILITY && elf.kind() != ObjectKind::Relocatable;
    let reserved_shared_bytes = if has_reserved_bytes { RESERVED_SHARED_BYTES } else { 0 };

    let mut metadata = CodeMetadata::default();
    for symbol in elf.symbols().filter(|symbol| !symbol.is_undefined()) {
        let name = symbol.name()?;
        if symbol.elf_symbol().st_other.0 & ENTRY_FLAG != 0 {
            let register_count = register_counts.get(&(symbol.index().0 as u64)).copied();
            metadata.kernels.push(parse_kernel(
                name,
                register_count,
                reserved_shared_bytes,
                &sections,
            )?);
        } else if symbol.kind() != SymbolKind::Text && symbol.size() > 0 {
            metadata.variables.push(Variable { symbol: name.to_owned(), size: symbol.size() });
        }
    }
    Ok(metadata)
}

/// Maps each kernel's symbol index to its register count.
fn parse_register_counts(sections: &Sections<'_>) -> Result<HashMap<u64, u64>> {
    let mut register_counts = HashMap::new();
    for Attribute { id, values } in sections.parse_attributes(".nv.info")? {
        if let (REGISTER_COUNT_ID, &[symbol_index, count]) = (id, &values[..]) {
            register_counts.insert(symbol_index, count);
        }
    }
    Ok(register_counts)
}

fn parse_kernel(
    symbol: &str,
    register_count: Option<u64>,
    reserved_shared_bytes: u64,
    sections: &Sections<'_>,
) -> Result<Kernel> {
    let mut max_threads = None;
    let mut parameters = Vec::new();
    for Attribute { id, values } in sections.parse_attributes(&format!(".nv.info.{symbol}"))? {
        match (id, &values[..]) {
            (MAX_THREADS_ID, &[x, y, z]) => {
                max_threads = Some(x.saturating_mul(y).saturating_mul(z));
            }
            (PARAMETER_ID | LARGE_PARAMETER_ID, &[_, offset_and_index, flags]) => {
                let size = if id == PARAMETER_ID { flags >> 18 } else { flags & 0xFFFF };
                let slot = Slot { offset: offset_and_index >> 16, size };
                parameters.push(Parameter { index: offset_and_index & 0xFFFF, slot });
            }
            _ => {}
        }
    }
    parameters.sort_by_key(|parameter| parameter.index);
    let shared_section_size = sections.get_size(&format!(".nv.shared.{symbol}"));
    Ok(Kernel {
        symbol: symbol.to_owned(),
        slots: parameters.into_iter().map(|parameter| parameter.slot).collect(),
        resources: ResourceUsage {
            max_thread_count: max_threads,
            register_count,
            shared_bytes: Some(shared_section_size.saturating_sub(reserved_shared_bytes)),
            spilled_bytes: None,
        },
    })
}

struct Parameter {
    index: u64,
    slot: Slot,
}

struct Attribute {
    id: u8,
    /// The payload's 32-bit integers.
    values: Vec<u64>,
}

/// An index by name, because each kernel has its own sections. A missing section counts as empty.
struct Sections<'a>(HashMap<&'a str, Section<'a>>);

struct Section<'a> {
    /// Empty unless the section contains attributes.
    data: &'a [u8],
    /// A section for shared memory has a size but no data.
    size: u64,
}

impl<'a> Sections<'a> {
    fn new(elf: &ElfFile64<'a, Endianness>) -> Result<Self> {
        let mut sections = HashMap::new();
        for section in elf.sections() {
            let name = section.name()?;
            // In a relocatable cubin, no standard section type marks the sections without data.
            let data = if name.starts_with(".nv.info") { section.data()? } else { &[] };
            sections.insert(name, Section { data, size: section.size() });
        }
        Ok(Self(sections))
    }

    fn get_size(&self, name: &str) -> u64 {
        self.0.get(name).map_or(0, |section| section.size)
    }

    /// Parses the attributes of the section `name`, and skips those with an unknown id.
    fn parse_attributes(&self, name: &str) -> Result<Vec<Attribute>> {
        let mut remaining = self.0.get(name).map(|section| section.data).unwrap_or_default();
        let mut attributes = Vec::new();
        while let Some((&[format, id, low, high], body)) = remaining.split_first_chunk() {
            let size = if format == SIZED_FORMAT { u16::from_le_bytes([low, high]) } else { 0 };
            let (payload, rest) = body.split_at_checked(size.into()).with_context(|| {
                format!(
                    "attribute {id:#x} is truncated: expected {size} bytes, found {}",
                    body.len()
                )
            })?;
            remaining = rest;
            if matches!(id, MAX_THREADS_ID | PARAMETER_ID | REGISTER_COUNT_ID | LARGE_PARAMETER_ID)
            {
                let (chunks, _) = payload.as_chunks();
                let values = chunks.iter().map(|chunk| u32::from_le_bytes(*chunk).into()).collect();
                attributes.push(Attribute { id, values });
            }
        }
        Ok(attributes)
    }
}
