//! Prepares the objects of a device link for cargo's final link.

use std::collections::BTreeSet;
use std::mem::offset_of;
use std::ptr;

use anyhow::{Context, Result, ensure};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SectionKind, elf};

use super::wrapper::{self, ObjectFormat};
use crate::target::Kind;
use crate::util::byte_search;

/// clang 19 and later append a source's id to each of these symbols.
const BUNDLE_SYMBOL_PREFIX: &str = "__hip_fatbin";
const HANDLE_SYMBOL_PREFIX: &str = "__hip_gpubin_handle";

const SOURCE_ID_PREFIX: &str = "__nv_";

const OFFLOAD_ENTRY_SECTIONS: [&str; 2] = ["omp_offloading_entries", "llvm_offload_entries"];

/// Writes an object that contains the linked HIP `bundle` and one registration handle, under each
/// of the symbols that `host_objects` reference.
pub(crate) fn create_bundle_object(
    bundle: &[u8],
    host_objects: &[Vec<u8>],
    format: ObjectFormat,
) -> Result<Vec<u8>> {
    let undefined_symbols = list_undefined_symbols(host_objects)?;
    ensure!(
        !undefined_symbols.contains(BUNDLE_SYMBOL_PREFIX),
        "this clang uses the symbol `{BUNDLE_SYMBOL_PREFIX}` for the device code of every rdc \
         library, so a program that links two would lose the kernels of one; set HIPCXX to clang \
         19 or later"
    );
    ensure!(
        !host_objects.iter().any(|object| has_offload_entries(object)),
        "this clang ignores `--no-offload-new-driver`, so nothing would register the kernels of \
         `compile` with `rdc`; use `embed`, or set HIPCXX to clang 19 to 23"
    );
    let mut object = format.create_object();
    let image = wrapper::add_image(&mut object, Kind::Hip, bundle);
    let handle = object.add_section(Vec::new(), b".hip_gpubin_handle".into(), SectionKind::Data);
    object.set_section_data(handle, &[0; 8], 8);
    for (prefix, section) in [(BUNDLE_SYMBOL_PREFIX, image), (HANDLE_SYMBOL_PREFIX, handle)] {
        for symbol in undefined_symbols.iter().filter(|symbol| symbol.starts_with(prefix)) {
            wrapper::add_symbol(&mut object, symbol, section);
        }
    }
    Ok(object.write()?)
}

/// Replaces the hash in each `__nv_<hash>` with a prefix of `id`. nvlink and the CUDA runtime
/// identify an object's device code by that hash.
pub(crate) fn replace_source_id(object: &[u8], id: &str) -> Result<Vec<u8>> {
    let elf = ElfFile64::<Endianness>::parse(object)?;
    let mut patched = object.to_vec();
    let mut symbols = elf.symbols().filter_map(|symbol| symbol.name().ok());
    let Some(hash) = symbols.find_map(|symbol| symbol.strip_prefix("__fatbinwrap__nv_")) else {
        // The object has neither kernels nor variables.
        return Ok(patched);
    };
    let replacement = id.get(..hash.len()).with_context(|| {
        format!(
            "cannot replace clang's source id `{hash}`: expected at most {} characters, found {}",
            id.len(),
            hash.len()
        )
    })?;
    for offset in byte_search::find_all(object, &format!("{SOURCE_ID_PREFIX}{hash}")) {
        let hash_offset = offset + SOURCE_ID_PREFIX.len();
        patched[hash_offset..][..hash.len()].copy_from_slice(replacement.as_bytes());
    }
    Ok(patched)
}

/// Sets `SHF_GNU_RETAIN` on OpenMP's kernel table.
///
/// Only `__start_` and `__stop_` symbols reference that section, so lld would discard it. A linker
/// flag would not reach dependent crates.
pub(crate) fn retain_offload_entries(object: &[u8]) -> Result<Vec<u8>> {
    let mut patched = object.to_vec();
    for section in ElfFile64::<Endianness>::parse(object)?.sections() {
        let name = section.name()?;
        if !OFFLOAD_ENTRY_SECTIONS.iter().any(|prefix| name.starts_with(prefix)) {
            continue;
        }
        let header = section.elf_section_header();
        let header_offset = ptr::from_ref(header).addr() - object.as_ptr().addr();
        let flags_offset = header_offset + offset_of!(elf::SectionHeader64<Endianness>, sh_flags);
        let flags = header.sh_flags.get(Endianness::Little) | elf::SHF_GNU_RETAIN;
        patched[flags_offset..][..8].copy_from_slice(&flags.0.to_le_bytes());
    }
    Ok(patched)
}

/// Whether `object` leaves the registration of its kernels to `clang-linker-wrapper`.
fn has_offload_entries(object: &[u8]) -> bool {
    ElfFile64::<Endianness>::parse(object)
        .is_ok_and(|elf| elf.sections().any(|section| section.name() == Ok("llvm_offload_entries")))
}

fn list_undefined_symbols(objects: &[Vec<u8>]) -> Result<BTreeSet<&str>> {
    let mut names = BTreeSet::new();
    for object in objects {
        let elf = ElfFile64::<Endianness>::parse(object.as_slice())?;
        let undefined_symbols = elf.symbols().filter(ObjectSymbol::is_undefined);
        names.extend(undefined_symbols.filter_map(|symbol| symbol.name().ok()));
    }
    Ok(names)
}
