//! Extracts and decompresses fatbins and offload bundles, standalone or embedded in a host file.

use std::borrow::Cow;
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};

use crate::formats::container::{
    self, BUNDLE_MAGIC, COMPRESSED_BUNDLE_MAGIC, Container, FATBIN_MAGIC, read_integer, read_slice,
};
use crate::target::arch::{Arch, CodeKind};

/// No linked program can contain more.
const MAX_DECOMPRESSED_SIZE: usize = 2 << 30;

const MAX_LZ4_RATIO: usize = 255;

const IMAGE_SECTIONS: [&str; 3] = [".nv_fatbin", "__nv_relfatbin", ".hip_fatbin"];

// The flags of a fatbin's entry.
const LZ4_FLAG: usize = 0x2000;
const ZSTD_FLAG: usize = 0x8000;
const ARCH_SPECIFIC_FLAG: usize = 0x10_0000;
const FAMILY_SPECIFIC_FLAG: usize = 0x20_0000;

/// A fatbin or a bundle.
pub(super) struct Image<'a> {
    pub(super) format_name: &'static str,
    pub(super) size: usize,
    pub(super) entries: Vec<ImageEntry<'a>>,
}

pub(super) struct ImageEntry<'a> {
    pub(super) arch: Arch,
    /// Decompressed.
    pub(super) code: Cow<'a, [u8]>,
}

pub(super) fn parse_images(file: &[u8]) -> Result<Vec<Image<'_>>> {
    let magics = [FATBIN_MAGIC, BUNDLE_MAGIC, COMPRESSED_BUNDLE_MAGIC];
    if magics.iter().any(|magic| file.starts_with(magic)) {
        return parse_concatenated_images(file);
    }
    let Ok(archive) = ArchiveFile::parse(file) else { return parse_object(file) };
    let mut images = Vec::new();
    for member in archive.members() {
        let member = member?.data(file)?;
        // An rlib also contains Rust's metadata.
        if object::FileKind::parse(member).is_ok() {
            images.extend(parse_object(member)?);
        }
    }
    Ok(images)
}

fn parse_object(file: &[u8]) -> Result<Vec<Image<'_>>> {
    let object = object::File::parse(file)
        .context("expected a fatbin, bundle, archive, object or ELF program")?;
    let mut images = Vec::new();
    for section in object.sections() {
        if IMAGE_SECTIONS.contains(&section.name()?) {
            images.extend(parse_concatenated_images(section.data()?)?);
        }
    }
    Ok(images)
}

/// A linker concatenates images, with zeros as padding.
fn parse_concatenated_images(mut bytes: &[u8]) -> Result<Vec<Image<'_>>> {
    let mut images = Vec::new();
    while let Some(start) = bytes.iter().position(|byte| *byte != 0) {
        let image = match &bytes[start..] {
            rest if rest.starts_with(FATBIN_MAGIC) => parse_fatbin(rest)?,
            rest if rest.starts_with(BUNDLE_MAGIC) => parse_bundle(rest)?,
            rest if rest.starts_with(COMPRESSED_BUNDLE_MAGIC) => parse_compressed_bundle(rest)?,
            _ => bail!("expected a fatbin or a bundle, found other data between the images"),
        };
        bytes = &bytes[start + image.size..];
        images.push(image);
    }
    Ok(images)
}

fn parse_fatbin(bytes: &[u8]) -> Result<Image<'_>> {
    let Container { size, contents: mut remaining } = container::parse_fatbin(bytes)?;
    let mut entries = Vec::new();
    while !remaining.is_empty() {
        let header_size = read_integer(remaining, 4, 4)?.max(64);
        let payload = read_slice(remaining, header_size, read_integer(remaining, 8, 8)?)?;
        entries.extend(parse_fatbin_entry(&remaining[..header_size], payload)?);
        remaining = &remaining[header_size + payload.len()..];
    }
    Ok(Image { format_name: "fatbin", size, entries })
}

/// `None` for an entry that is neither PTX nor a cubin, such as LTO's IR.
fn parse_fatbin_entry<'a>(header: &[u8], payload: &'a [u8]) -> Result<Option<ImageEntry<'a>>> {
    let code_kind = match read_integer(header, 0, 2)? {
        1 => CodeKind::Ptx,
        2 => CodeKind::Binary,
        _ => return Ok(None),
    };
    let compressed_size = read_integer(header, 16, 4)?;
    let capability = read_integer(header, 28, 4)?;
    let flags = read_integer(header, 40, 8)?;
    let decompressed_size = read_integer(header, 56, 8)?;

    let suffix = if flags & ARCH_SPECIFIC_FLAG != 0 {
        "a"
    } else if flags & FAMILY_SPECIFIC_FLAG != 0 {
        "f"
    } else {
        ""
    };
    let arch = Arch::parse(&format!("sm_{capability}{suffix}"))?.with_code_kind(code_kind);
    let code = if flags & ZSTD_FLAG != 0 {
        decompress_zstd(read_slice(payload, 0, compressed_size)?)?.into()
    } else if flags & LZ4_FLAG != 0 {
        decompress_lz4(read_slice(payload, 0, compressed_size)?, decompressed_size)?.into()
    } else {
        payload.into()
    };
    Ok(Some(ImageEntry { arch, code }))
}

fn parse_bundle(bytes: &[u8]) -> Result<Image<'_>> {
    let bundle = container::parse_bundle(bytes)?;
    let mut entries = Vec::new();
    for entry in bundle.contents {
        let id = String::from_utf8_lossy(entry.id);
        if let Some(start) = id.find("gfx") {
            entries.push(ImageEntry { arch: Arch::parse(&id[start..])?, code: entry.code.into() });
        }
    }
    Ok(Image { format_name: "bundle", size: bundle.size, entries })
}

fn parse_compressed_bundle(bytes: &[u8]) -> Result<Image<'_>> {
    let Container { size, contents: compressed } = container::parse_compressed_bundle(bytes)?;
    let decompressed = match read_integer(bytes, 6, 2)? {
        0 => decompress_zlib(compressed)?,
        _ => decompress_zstd(compressed)?,
    };
    let mut entries = Vec::new();
    for ImageEntry { arch, code } in parse_bundle(&decompressed)?.entries {
        entries.push(ImageEntry { arch, code: code.into_owned().into() });
    }
    Ok(Image { format_name: "compressed bundle", size, entries })
}

fn decompress_zlib(compressed: &[u8]) -> Result<Vec<u8>> {
    miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(compressed, MAX_DECOMPRESSED_SIZE)
        .ok()
        .context("the zlib stream of a bundle is corrupt")
}

fn decompress_zstd(compressed: &[u8]) -> Result<Vec<u8>> {
    let mut decompressed = Vec::new();
    let decoder = ruzstd::decoding::StreamingDecoder::new(compressed)?;
    decoder.take(MAX_DECOMPRESSED_SIZE as u64).read_to_end(&mut decompressed)?;
    Ok(decompressed)
}

fn decompress_lz4(compressed: &[u8], size: usize) -> Result<Vec<u8>> {
    let max_size = MAX_DECOMPRESSED_SIZE.min(MAX_LZ4_RATIO * compressed.len());
    ensure!(
        size <= max_size,
        "a fatbin entry is corrupt: expected at most {max_size} decompressed bytes, found {size}"
    );
    Ok(lz4_flex::decompress(compressed, size)?)
}
