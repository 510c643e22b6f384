//! Parses an AMD code object: an ELF file with a note that describes its kernels in MessagePack.

use std::collections::HashSet;

use anyhow::{Context, Result};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, Object, ObjectSymbol, SymbolKind};
use serde_json::Value;

use super::{CodeMetadata, Kernel, ResourceUsage, Slot, Variable, message_pack};

const REGISTER_SIZE: u64 = 4;

pub(super) fn parse_code_object(code: &[u8]) -> Result<CodeMetadata> {
    let elf = ElfFile64::<Endianness>::parse(code)?;
    let mut kernels = Vec::new();
    for segment in elf.elf_program_headers() {
        for note in segment.notes(elf.endian(), code)?.into_iter().flatten() {
            let note = note?;
            if note.name() == b"AMDGPU" {
                kernels.extend(parse_metadata_note(note.desc())?);
            }
        }
    }
    Ok(CodeMetadata { kernels, variables: list_variables(&elf)? })
}

fn parse_metadata_note(note: &[u8]) -> Result<Vec<Kernel>> {
    let metadata = message_pack::decode_value(note)
        .context("the `AMDGPU` note contains corrupt or unsupported MessagePack")?;
    let entries = metadata["amdhsa.kernels"].as_array().into_iter().flatten();
    let kernels: Option<_> = entries.map(parse_kernel).collect();
    kernels
        .context("an `amdhsa.kernels` entry lacks `.name`, or an argument's `.offset` or `.size`")
}

fn parse_kernel(entry: &Value) -> Option<Kernel> {
    let mut slots = Vec::new();
    for argument in entry[".args"].as_array().into_iter().flatten() {
        // The runtime supplies the hidden arguments.
        let value_kind = argument[".value_kind"].as_str().unwrap_or_default();
        if !value_kind.starts_with("hidden") {
            let offset = argument[".offset"].as_u64()?;
            let size = argument[".size"].as_u64()?;
            slots.push(Slot { offset, size });
        }
    }
    let spill_count = entry[".vgpr_spill_count"].as_u64();
    let resources = ResourceUsage {
        max_thread_count: entry[".max_flat_workgroup_size"].as_u64(),
        register_count: entry[".vgpr_count"].as_u64(),
        shared_bytes: entry[".group_segment_fixed_size"].as_u64(),
        spilled_bytes: spill_count.map(|count| count.saturating_mul(REGISTER_SIZE)),
    };
    Some(Kernel { symbol: entry[".name"].as_str()?.to_owned(), slots, resources })
}

fn list_variables(elf: &ElfFile64<'_, Endianness>) -> Result<Vec<Variable>> {
    let mut variables = Vec::new();
    let mut managed_symbols = HashSet::new();
    for symbol in elf.dynamic_symbols().filter(|symbol| symbol.kind() == SymbolKind::Data) {
        let name = symbol.name()?;
        if let Some(managed_symbol) = name.strip_suffix(".managed") {
            managed_symbols.insert(managed_symbol);
        }
        variables.push(Variable { symbol: name.to_owned(), size: symbol.size() });
    }
    // A managed variable's symbol names a pointer that the runtime initializes, not the data.
    variables.retain(|variable| !managed_symbols.contains(variable.symbol.as_str()));
    Ok(variables)
}
