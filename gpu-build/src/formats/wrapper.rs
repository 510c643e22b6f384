//! Writes the host object that contains a module's images, in the sections where the vendors' tools
//! expect them.

use anyhow::{Result, bail};
use object::read::archive::ArchiveFile;
use object::read::{Object as _, ObjectSection};
use object::write::{Object, Relocation, SectionId, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind,
    SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};

use crate::target::Kind;

/// The wrapper struct has a magic number, this version, the image's address and a null pointer.
const WRAPPER_VERSION: u32 = 1;
const IMAGE_ADDRESS_OFFSET: u64 = 8;
const WRAPPER_SIZE: usize = 24;
const WRAPPER_ALIGNMENT: u64 = 8;

#[derive(Debug)]
pub(crate) struct WrappedImage {
    pub(crate) kind: Kind,
    /// The symbol of the image's wrapper struct.
    pub(crate) symbol: String,
    pub(crate) size: usize,
}

/// The object file format of a supported target.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ObjectFormat {
    architecture: Architecture,
    binary_format: BinaryFormat,
}

impl ObjectFormat {
    /// Returns an error if the target triple `target` is not supported.
    pub(crate) fn from_target(target: &str) -> Result<Self> {
        match (parse_architecture(target), parse_binary_format(target)) {
            (Some(architecture), Some(binary_format)) => Ok(Self { architecture, binary_format }),
            _ => bail!(
                "cannot build kernels for {target}, only for Linux and Windows on x86-64 and \
                 AArch64. To check or document this crate without kernels, set GPU_BUILD_SKIP=1"
            ),
        }
    }

    /// Creates an object without code or data.
    pub(super) fn create_object<'a>(self) -> Object<'a> {
        let mut object = Object::new(self.binary_format, self.architecture, Endianness::Little);
        if self.binary_format == BinaryFormat::Elf {
            // Without this empty section, GNU ld makes the whole program's stack executable.
            object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);
        }
        object
    }
}

/// Writes an object that contains the bytes of each image and a wrapper struct that points to them.
pub(crate) fn create_wrapper_object<'a>(
    format: ObjectFormat,
    images: impl Iterator<Item = (&'a WrappedImage, &'a Vec<u8>)>,
) -> Result<Vec<u8>> {
    let mut object = format.create_object();
    for (image, bytes) in images {
        let image_section = add_image(&mut object, image.kind, bytes);
        add_wrapper_struct(&mut object, image, image_section)?;
    }
    Ok(object.write()?)
}

/// Returns the image of `kind` in the wrapper object `member_name` of `archive`, if there is one.
pub(crate) fn extract_image<'a>(
    archive: &'a [u8],
    member_name: &str,
    kind: Kind,
) -> Option<&'a [u8]> {
    let mut members = ArchiveFile::parse(archive).ok()?.members().flatten();
    let member = members.find(|member| member.name() == member_name.as_bytes())?;
    let object = object::File::parse(member.data(archive).ok()?).ok()?;
    object.section_by_name(VendorAbi::from_kind(kind).image_section)?.data().ok()
}

/// Adds a section that contains the image `bytes`.
pub(super) fn add_image<'a>(object: &mut Object<'a>, kind: Kind, bytes: &'a [u8]) -> SectionId {
    let VendorAbi { image_section, image_alignment, .. } = VendorAbi::from_kind(kind);
    let section = object.add_section(Vec::new(), image_section.into(), SectionKind::ReadOnlyData);
    object.set_section_data(section, bytes, image_alignment);
    section
}

/// Defines the symbol `name` at the start of `section`, with hidden visibility.
pub(super) fn add_symbol(object: &mut Object<'_>, name: &str, section: SectionId) {
    object.add_symbol(Symbol {
        name: name.into(),
        value: 0,
        size: object.section(section).data().len() as u64,
        kind: SymbolKind::Data,
        scope: SymbolScope::Linkage,
        weak: false,
        section: SymbolSection::Section(section),
        flags: SymbolFlags::None,
    });
}

fn add_wrapper_struct(
    object: &mut Object<'_>,
    image: &WrappedImage,
    image_section: SectionId,
) -> Result<()> {
    let abi = VendorAbi::from_kind(image.kind);
    let mut data = [abi.wrapper_magic.to_le_bytes(), WRAPPER_VERSION.to_le_bytes()].concat();
    data.resize(WRAPPER_SIZE, 0);
    let section = object.add_section(Vec::new(), abi.wrapper_section.into(), SectionKind::Data);
    object.set_section_data(section, data, WRAPPER_ALIGNMENT);
    add_symbol(object, &image.symbol, section);

    let image_address = Relocation {
        offset: IMAGE_ADDRESS_OFFSET,
        symbol: object.section_symbol(image_section),
        addend: 0,
        flags: RelocationFlags::Generic {
            kind: RelocationKind::Absolute,
            encoding: RelocationEncoding::Generic,
            size: 64,
        },
    };
    Ok(object.add_relocation(section, image_address)?)
}

fn parse_architecture(target: &str) -> Option<Architecture> {
    match target.split_once('-')? {
        ("x86_64", _) => Some(Architecture::X86_64),
        ("aarch64", _) => Some(Architecture::Aarch64),
        _ => None,
    }
}

fn parse_binary_format(target: &str) -> Option<BinaryFormat> {
    if target.ends_with("-linux-gnu") || target.ends_with("-linux-musl") {
        Some(BinaryFormat::Elf)
    } else if target.ends_with("-windows-msvc") || target.ends_with("-windows-gnu") {
        Some(BinaryFormat::Coff)
    } else {
        None
    }
}

/// How a vendor's compiler embeds an image in a host object.
struct VendorAbi {
    image_section: &'static str,
    image_alignment: u64,
    wrapper_section: &'static str,
    wrapper_magic: u32,
}

impl VendorAbi {
    fn from_kind(kind: Kind) -> Self {
        match kind {
            Kind::Cuda => Self {
                image_section: ".nv_fatbin",
                image_alignment: 8,
                wrapper_section: ".nvFatBinSegment",
                wrapper_magic: 0x4662_43B1,
            },
            Kind::Hip | Kind::OpenMp => Self {
                image_section: ".hip_fatbin",
                image_alignment: 4096,
                wrapper_section: ".hipFatBinSegment",
                wrapper_magic: 0x4849_5046,
            },
        }
    }
}
