//! Patches the static CUDA runtime, so that another copy in the same program overrides it.
//!
//! cudarc's static mode links the whole of `libcudart_static.a`. A linker that has already loaded
//! our copy then reports duplicate symbols, and cargo lets a library neither order the link line
//! nor inspect its dependents. So each symbol in our copy is weak. Only the symbol table changes.

use std::mem::offset_of;
use std::ptr;

use anyhow::Result;
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, elf};

/// The names of the runtime's private symbols contain this, and those of its public API do not.
const PRIVATE_NAME_MARKER: &str = "cudart";

/// Returns a copy of `archive` in which global symbols are weak and private symbols are renamed.
pub(crate) fn weaken_symbols(archive: &[u8]) -> Result<Vec<u8>> {
    let mut patched = archive.to_vec();
    let archive_address = archive.as_ptr().addr();
    for member in ArchiveFile::parse(archive)?.members() {
        let object = ElfFile64::<Endianness>::parse(member?.data(archive)?)?;
        for symbol in object.symbols().filter(|symbol| !symbol.is_undefined()) {
            if symbol.is_global() {
                let entry = symbol.elf_symbol();
                let entry_offset = ptr::from_ref(entry).addr() - archive_address;
                let info_offset = entry_offset + offset_of!(elf::Sym64<Endianness>, st_info);
                patched[info_offset] = elf::SymbolInfo::new(elf::STB_WEAK, entry.st_type()).0;
            }
            // The overridden copy still runs its constructors, so it must share no private data or
            // code. Local symbols are renamed too: the linker merges section groups by name.
            let name = symbol.name()?;
            if let Some(marker_index) = name.find(PRIVATE_NAME_MARKER) {
                let name_offset = name.as_ptr().addr() - archive_address;
                patched[name_offset + marker_index].make_ascii_uppercase();
            }
        }
    }
    Ok(patched)
}
