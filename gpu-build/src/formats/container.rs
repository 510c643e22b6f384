//! Parses the headers of the vendors' containers for device code: fatbins and offload bundles.

use anyhow::{Context, Result, bail};

pub(crate) const FATBIN_MAGIC: &[u8] = &0xBA55_ED50_u32.to_le_bytes();
pub(crate) const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
pub(crate) const COMPRESSED_BUNDLE_MAGIC: &[u8] = b"CCOB";

const MIN_FATBIN_HEADER_SIZE: usize = 16;

/// The code's offset, the code's size and the id's length, with 8 bytes each. The id follows.
const BUNDLE_ENTRY_HEADER_SIZE: usize = 24;

/// A container that was parsed from the start of a byte slice.
pub(crate) struct Container<Contents> {
    /// The size in bytes, including the header.
    pub(crate) size: usize,
    pub(crate) contents: Contents,
}

#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "a build only checks the bounds"))]
pub(crate) struct BundleEntry<'a> {
    pub(crate) id: &'a [u8],
    pub(crate) code: &'a [u8],
}

/// The result's `contents` are the unparsed entries, each with its own header.
pub(crate) fn parse_fatbin(bytes: &[u8]) -> Result<Container<&[u8]>> {
    let header_size = read_integer(bytes, 6, 2)?.max(MIN_FATBIN_HEADER_SIZE);
    let contents_size = read_integer(bytes, 8, 8)?;
    let contents = read_slice(bytes, header_size, contents_size)?;
    Ok(Container { size: header_size + contents_size, contents })
}

pub(crate) fn parse_bundle(bytes: &[u8]) -> Result<Container<Vec<BundleEntry<'_>>>> {
    let entry_count = read_integer(bytes, BUNDLE_MAGIC.len(), 8)?;
    let mut entry_offset = BUNDLE_MAGIC.len() + 8;
    let mut bundle = Container { size: entry_offset, contents: Vec::new() };
    for _ in 0..entry_count {
        let code_offset = read_integer(bytes, entry_offset, 8)?;
        let code_size = read_integer(bytes, entry_offset + 8, 8)?;
        let id_length = read_integer(bytes, entry_offset + 16, 8)?;
        let code = read_slice(bytes, code_offset, code_size)?;
        let id = read_slice(bytes, entry_offset + BUNDLE_ENTRY_HEADER_SIZE, id_length)?;
        entry_offset += BUNDLE_ENTRY_HEADER_SIZE + id_length;
        bundle.size = bundle.size.max(entry_offset).max(code_offset + code_size);
        bundle.contents.push(BundleEntry { id, code });
    }
    Ok(bundle)
}

/// The result's `contents` are the compressed stream.
pub(crate) fn parse_compressed_bundle(bytes: &[u8]) -> Result<Container<&[u8]>> {
    let size_width = match read_compressed_bundle_version(bytes)? {
        2 => 4,
        3 => 8,
        version => bail!("unsupported compressed bundle: expected version 2 or 3, found {version}"),
    };
    // The magic, version and method, then the total and uncompressed sizes, then a hash.
    let header_size = 8 + 2 * size_width + 8;
    let size = read_integer(bytes, 8, size_width)?;
    let contents = read_slice(bytes, 0, size)?.get(header_size..).with_context(|| {
        format!("the bundle is truncated: expected at least {header_size} bytes, found {size}")
    })?;
    Ok(Container { size, contents })
}

pub(super) fn read_compressed_bundle_version(bytes: &[u8]) -> Result<usize> {
    read_integer(bytes, COMPRESSED_BUNDLE_MAGIC.len(), 2)
}

/// Returns the `length` bytes at `offset`, or an error if they are out of bounds.
pub(crate) fn read_slice(bytes: &[u8], offset: usize, length: usize) -> Result<&[u8]> {
    let slice = bytes.get(offset..).and_then(|rest| rest.get(..length));
    slice.with_context(|| {
        format!(
            "the image is truncated: expected {length} bytes at offset {offset}, but it ends at \
             offset {}",
            bytes.len()
        )
    })
}

/// Reads a little-endian integer of `width` bytes.
pub(crate) fn read_integer(bytes: &[u8], offset: usize, width: usize) -> Result<usize> {
    let field = read_slice(bytes, offset, width)?;
    Ok(field.iter().rfold(0, |number, byte| number << 8 | usize::from(*byte)))
}
