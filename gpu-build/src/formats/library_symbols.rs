//! Reads the symbols that a static or shared library defines and uses.

use std::collections::HashSet;

use anyhow::Result;
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol};

/// The global symbols of a static library.
#[derive(Default)]
pub(crate) struct ArchiveSymbols {
    pub(crate) defined: HashSet<Vec<u8>>,
    /// Those that no member defines.
    pub(crate) undefined: HashSet<Vec<u8>>,
}

pub(crate) struct ExportedSymbol<'a> {
    pub(crate) name: &'a [u8],
    /// Such as `GLIBC_2.14`. A name can be exported once per version.
    pub(crate) version: Option<&'a [u8]>,
}

impl ArchiveSymbols {
    pub(crate) fn parse(archive: &[u8]) -> Result<Self> {
        let mut symbols = Self::default();
        for member in ArchiveFile::parse(archive)?.members() {
            // A member with LTO's IR has no symbol table.
            let Ok(object) = object::File::parse(member?.data(archive)?) else { continue };
            for symbol in object.symbols().filter(ObjectSymbol::is_global) {
                let Self { defined, undefined } = &mut symbols;
                let names = if symbol.is_undefined() { undefined } else { defined };
                names.insert(symbol.name_bytes()?.to_vec());
            }
        }
        symbols.undefined.retain(|name| !symbols.defined.contains(name));
        Ok(symbols)
    }
}

/// Lists the symbols that a linker finds in `library`, which is an archive or a shared ELF library.
pub(crate) fn list_exported_symbols(library: &[u8]) -> Result<Vec<ExportedSymbol<'_>>> {
    let mut exports = Vec::new();
    if let Ok(archive) = ArchiveFile::parse(library) {
        for symbol in archive.symbols()?.into_iter().flatten() {
            exports.push(ExportedSymbol { name: symbol?.name(), version: None });
        }
        return Ok(exports);
    }
    let elf = ElfFile64::<Endianness>::parse(library)?;
    let versions = elf.elf_section_table().versions(elf.endian(), library)?.unwrap_or_default();
    for symbol in elf.dynamic_symbols().filter(|symbol| !symbol.is_undefined()) {
        let version =
            versions.version(versions.version_index(elf.endian(), symbol.index()).index())?;
        let version = version.map(|version| version.name());
        exports.push(ExportedSymbol { name: symbol.name_bytes()?, version });
    }
    Ok(exports)
}
