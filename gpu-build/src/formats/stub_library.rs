//! Writes a link-time stub of a shared library: its function symbols, under another `SONAME`.
//!
//! A program records the `SONAME`, and the dynamic loader does no search for an absolute path.

use anyhow::Result;
use object::read::elf::ElfFile64;
use object::write::elf::{FileHeader, Sym, Writer};
use object::{Endianness, Object, ObjectSymbol, ReadRef, SymbolKind, elf};

/// `DT_SONAME` and `DT_NULL`.
const DYNAMIC_ENTRY_COUNT: usize = 2;

/// Returns the name by which programs load `library`, if it has one.
pub(crate) fn read_soname<'a>(library: impl ReadRef<'a>) -> Result<Option<String>> {
    let table = ElfFile64::<Endianness, _>::parse(library)?.elf_dynamic_table()?;
    let Some(entry) = table.iter().find(|entry| entry.tag == elf::DT_SONAME) else {
        return Ok(None);
    };
    Ok(Some(str::from_utf8(table.string(entry)?)?.to_owned()))
}

pub(crate) fn create_stub_library<'a>(library: impl ReadRef<'a>, soname: &str) -> Result<Vec<u8>> {
    let library = ElfFile64::<Endianness, _>::parse(library)?;
    let functions = list_exported_functions(&library)?;

    let mut stub = Vec::new();
    let mut writer = Writer::new(library.endian(), true, &mut stub);
    let soname_id = writer.add_dynamic_string(soname.as_bytes());
    let name_ids: Vec<_> = functions.iter().map(|name| writer.add_dynamic_string(name)).collect();

    writer.reserve_file_header();
    // A defined symbol needs a section index, but the linker does not read that section.
    let symbol_section = writer.reserve_dynsym_section_index();
    writer.reserve_dynstr_section_index();
    writer.reserve_dynamic_section_index();
    writer.reserve_shstrtab_section_index();
    for _ in &name_ids {
        writer.reserve_dynamic_symbol_index();
    }
    writer.reserve_dynsym();
    writer.reserve_dynstr()?;
    writer.reserve_dynamic(DYNAMIC_ENTRY_COUNT);
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();

    writer.write_file_header(&FileHeader {
        e_type: elf::ET_DYN,
        e_machine: library.elf_header().e_machine.get(library.endian()),
        ..FileHeader::default()
    })?;
    writer.write_null_dynamic_symbol();
    for name_id in name_ids {
        let symbol = Sym {
            section: Some(symbol_section.0),
            st_name: writer.dynamic_string_offset(Some(name_id)),
            st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, elf::STT_FUNC),
            st_other: elf::SymbolOther(0),
            st_shndx: elf::SHN_UNDEF,
            st_value: 0,
            st_size: 0,
        };
        writer.write_dynamic_symbol(&symbol);
    }
    writer.write_dynstr();
    writer.write_align_dynamic();
    writer.write_dynamic_string(elf::DT_SONAME, soname_id)?;
    writer.write_dynamic(elf::DT_NULL, 0)?;
    writer.write_shstrtab();

    writer.write_null_section_header();
    writer.write_dynsym_section_header(0, 1);
    writer.write_dynstr_section_header(0);
    writer.write_dynamic_section_header(0);
    writer.write_shstrtab_section_header();
    Ok(stub)
}

/// Returns the names in sorted order.
fn list_exported_functions<'a>(
    library: &ElfFile64<'a, Endianness, impl ReadRef<'a>>,
) -> Result<Vec<&'a [u8]>> {
    let mut names = Vec::new();
    for symbol in library.dynamic_symbols() {
        if symbol.is_definition() && symbol.kind() == SymbolKind::Text {
            names.push(symbol.name_bytes()?);
        }
    }
    names.sort();
    // With symbol versioning, a name can occur several times.
    names.dedup();
    Ok(names)
}
