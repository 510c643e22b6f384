//! Checks that a binary file is as long as its headers specify.

use anyhow::{Result, bail, ensure};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};

use crate::formats::container::{self, read_integer};

const LTO_IR_MAGIC: &[u8] = b"\xED\x43\x4E\x7F";
const OFFLOAD_PACKAGE_MAGIC: &[u8] = b"\x10\xFF\x10\xAD";
const ARCHIVE_MAGIC: &[u8] = b"!<arch>\n";

/// LLVM's bitcode and clang's precompiled headers.
const BITSTREAM_MAGICS: [&[u8]; 2] = [b"BC\xC0\xDE", b"CPCH"];

/// Selects the format by its magic number. `min_member_count` applies only to an archive.
pub(super) fn validate_binary(bytes: &[u8], min_member_count: usize) -> Result<()> {
    if bytes.starts_with(container::FATBIN_MAGIC) {
        container::parse_fatbin(bytes)?;
    } else if bytes.starts_with(container::BUNDLE_MAGIC) {
        container::parse_bundle(bytes)?;
    } else if bytes.starts_with(container::COMPRESSED_BUNDLE_MAGIC) {
        // The header of version 1 has no total size.
        if container::read_compressed_bundle_version(bytes)? > 1 {
            container::parse_compressed_bundle(bytes)?;
        }
    } else if bytes.starts_with(OFFLOAD_PACKAGE_MAGIC) {
        validate_records(bytes, |record| read_integer(record, 8, 8))?;
    } else if let Some(blocks) =
        BITSTREAM_MAGICS.iter().find_map(|magic| bytes.strip_prefix(*magic))
    {
        // Each block has an 8-byte header that ends with its length in 32-bit words.
        validate_records(blocks, |block| Ok(8 + 4 * read_integer(block, 4, 4)?))?;
    } else if bytes.starts_with(ARCHIVE_MAGIC) {
        validate_archive(bytes, min_member_count)?;
    } else if !bytes.starts_with(LTO_IR_MAGIC) {
        validate_object(bytes)?;
    }
    Ok(())
}

/// Checks that `bytes` are one or more records, each with the size that `read_size` returns for it.
fn validate_records(mut bytes: &[u8], read_size: fn(&[u8]) -> Result<usize>) -> Result<()> {
    loop {
        let size = read_size(bytes)?.max(1);
        match bytes.get(size..) {
            None => bail!("expected {size} bytes in the last record, found {}", bytes.len()),
            Some([]) => return Ok(()),
            Some(rest) => bytes = rest,
        }
    }
}

fn validate_archive(bytes: &[u8], min_member_count: usize) -> Result<()> {
    let mut member_count = 0;
    for member in ArchiveFile::parse(bytes)?.members() {
        member?.data(bytes)?;
        member_count += 1;
    }
    ensure!(
        member_count >= min_member_count,
        "expected at least {min_member_count} archive members, found {member_count}"
    );
    Ok(())
}

fn validate_object(bytes: &[u8]) -> Result<()> {
    for section in object::File::parse(bytes)?.sections() {
        // A cubin's sections for shared and local memory have a size but no data.
        let name = section.name()?;
        if !name.starts_with(".nv.") && name != ".nv_debug.shared" {
            section.data()?;
        }
    }
    Ok(())
}
