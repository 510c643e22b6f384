//! Renames the global symbols through which a library's objects register their device code.
//!
//! Compilers derive them from a source's id, which versions and forks of a package share. The id
//! cannot depend on the contents, since it is an input of the slowest jobs.

use std::collections::HashSet;
use std::ops::Range;

use anyhow::Result;
use object::read::archive::ArchiveFile;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol};

use crate::util::byte_search;
use crate::util::digest::{Digest, compute_short_digest};

/// An object defines a symbol that consists of one of these and its id.
const DEFINING_PREFIXES: [&str; 2] = ["__hip_cuid_", "__fatbinwrap_"];

/// A device link defines symbols that consist of one of these and the id of an input.
const LINKED_PREFIXES: [&str; 3] =
    ["__hip_fatbin_", "__hip_gpubin_handle_", "__cudaRegisterLinkedBinary_"];

/// OpenMP's device link puts the kernel table into a section that consists of one of these and an
/// id. The linker would merge the tables of two libraries with equal ids.
const SECTION_PREFIXES: [&str; 2] = ["omp_offloading_entries_", "llvm_offload_entries_"];

/// How many leading bytes of an id are replaced. String tables share suffixes, so the end of a name
/// may also be another symbol's name.
const REPLACED_LENGTH: usize = 8;

/// Makes the generated symbols depend on the contents of `library`. Only names change.
///
/// A linked image registers itself once all its inputs have, so each library needs a private
/// `device_runtime`, which is a copy of `libcudadevrt.a`. All of its symbols are renamed.
pub(crate) fn rename_generated_symbols(
    library: &mut [u8],
    device_runtime: Option<&mut [u8]>,
) -> Result<()> {
    rename_kernel_tables(library)?;
    let mut ids = HashSet::new();
    for name in list_indexed_symbols(library)? {
        ids.extend(strip_any_prefix(name, &DEFINING_PREFIXES).map(<[u8]>::to_vec));
    }
    if let Some(device_runtime) = &device_runtime {
        ids.extend(
            list_indexed_symbols(device_runtime)?.into_iter().map(|name| get_id(name).to_vec()),
        );
    }
    ids.retain(|id| id.len() >= REPLACED_LENGTH);
    if ids.is_empty() {
        return Ok(());
    }
    let Some(library_ranges) = find_id_ranges(library, &ids)? else { return Ok(()) };

    let library_digest = Digest::from_bytes(&library);
    replace_ids(library, library_ranges, &library_digest);
    if let Some(device_runtime) = device_runtime {
        let ranges = find_id_ranges(device_runtime, &ids)?.unwrap_or_default();
        replace_ids(device_runtime, ranges, &library_digest);
    }
    Ok(())
}

/// Renames the sections with OpenMP's kernel tables, and their `__start_` and `__stop_` symbols.
fn rename_kernel_tables(library: &mut [u8]) -> Result<()> {
    let mut ranges = HashSet::new();
    for member in ArchiveFile::parse(&*library)?.members() {
        let Ok(object) = ElfFile64::<Endianness>::parse(member?.data(&*library)?) else { continue };
        for name in object.sections().flat_map(|section| section.name()) {
            if let Some(id) = strip_any_prefix(name.as_bytes(), &SECTION_PREFIXES)
                && id.len() >= REPLACED_LENGTH
            {
                let ends = byte_search::find_all(library, name).map(|start| start + name.len());
                ranges.extend(ends.map(|end| end - id.len()..end));
            }
        }
    }
    if !ranges.is_empty() {
        let library_digest = Digest::from_bytes(&library);
        replace_ids(library, ranges, &library_digest);
    }
    Ok(())
}

/// Locates `ids` in the archive's index and in its members' symbol tables. Returns `None` if a member
/// cannot be patched, such as one with LTO's IR.
fn find_id_ranges(archive: &[u8], ids: &HashSet<Vec<u8>>) -> Result<Option<HashSet<Range<usize>>>> {
    let mut names = list_indexed_symbols(archive)?;
    for member in ArchiveFile::parse(archive)?.members() {
        let Ok(object) = ElfFile64::<Endianness>::parse(member?.data(archive)?) else {
            return Ok(None);
        };
        names.extend(object.symbols().flat_map(|symbol| symbol.name_bytes()));
    }
    let get_range = |id: &[u8]| {
        let offset = id.as_ptr().addr() - archive.as_ptr().addr();
        offset..offset + id.len()
    };
    Ok(Some(names.into_iter().map(get_id).filter(|id| ids.contains(*id)).map(get_range).collect()))
}

fn replace_ids(archive: &mut [u8], ranges: HashSet<Range<usize>>, library_digest: &Digest) {
    for range in ranges {
        let id = &mut archive[range];
        let digest = compute_short_digest([library_digest.as_str().as_bytes(), id]);
        id[..REPLACED_LENGTH].copy_from_slice(&digest.as_bytes()[..REPLACED_LENGTH]);
    }
}

/// Lists the global symbols that the members of `archive` define.
fn list_indexed_symbols(archive: &[u8]) -> Result<Vec<&[u8]>> {
    let symbols = ArchiveFile::parse(archive)?.symbols()?;
    symbols.into_iter().flatten().map(|symbol| Ok(symbol?.name())).collect()
}

/// The id of a symbol without a known prefix is its whole name.
fn get_id(name: &[u8]) -> &[u8] {
    let id = strip_any_prefix(name, &DEFINING_PREFIXES);
    id.or_else(|| strip_any_prefix(name, &LINKED_PREFIXES)).unwrap_or(name)
}

fn strip_any_prefix<'a>(name: &'a [u8], prefixes: &[&str]) -> Option<&'a [u8]> {
    prefixes.iter().find_map(|prefix| name.strip_prefix(prefix.as_bytes()))
}
