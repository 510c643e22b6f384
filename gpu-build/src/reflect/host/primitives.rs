//! Maps C's arithmetic types to Rust's.

use super::dwarf::{Entry, attribute, encoding, tag};
use super::model::VOID;
use crate::reflect::types::Scalar;

/// The width of `long` depends on the target, and a signatures file must be valid for all targets.
const LONG: &str = "c_long";
const UNSIGNED_LONG: &str = "c_ulong";

/// Whether the macro resolves `rust_name` without a definition.
pub(super) fn is_primitive(rust_name: &str) -> bool {
    [VOID, LONG, UNSIGNED_LONG].contains(&rust_name) || Scalar::from_rust_name(rust_name).is_some()
}

/// Returns the Rust name of `ty`, or `None` if it is not an arithmetic type that Rust has.
pub(super) fn find_rust_name(ty: Entry<'_>) -> Option<&'static str> {
    let base = ty.strip_aliases()?;
    let scalar = find_scalar(base)?;
    let typedefs = ty.walk_aliases().filter(|alias| alias.tag == tag::TYPEDEF);
    for name in typedefs.filter_map(Entry::get_name) {
        match Scalar::from_typedef_name(name) {
            Some(alias) if alias.size == scalar.size => return Some(alias.rust_name),
            _ if name.ends_with("int64_t") => return Some(scalar.rust_name),
            _ => {}
        }
    }
    Some(match base.get_name()? {
        "char" => Scalar::CHAR.rust_name,
        "long" | "long int" => LONG,
        "unsigned long" | "long unsigned int" => UNSIGNED_LONG,
        _ => scalar.rust_name,
    })
}

/// Returns the Rust type with the size and encoding of `base`.
pub(super) fn find_scalar(base: Entry<'_>) -> Option<Scalar> {
    if base.tag != tag::BASE {
        return None;
    }
    match (base.get_unsigned(attribute::ENCODING)?, base.get_size()?) {
        (encoding::BOOLEAN, 1) => Some(Scalar::BOOL),
        (encoding::FLOAT, 4) => Some(Scalar::F32),
        (encoding::FLOAT, 8) => Some(Scalar::F64),
        (encoding::SIGNED | encoding::SIGNED_CHAR, size) => Scalar::find_signed(size),
        (encoding::UNSIGNED | encoding::UNSIGNED_CHAR | encoding::UTF, size) => {
            Scalar::find_unsigned(size)
        }
        _ => None,
    }
}

/// Returns the underlying type of `enumeration`.
pub(super) fn find_enum_integer(enumeration: Entry<'_>) -> Option<Scalar> {
    let size = enumeration.get_size()?;
    let underlying = find_scalar(enumeration.get_type()?.strip_aliases()?)?;
    let is_signed = Scalar::find_signed(underlying.size) == Some(underlying);
    if is_signed { Scalar::find_signed(size) } else { Scalar::find_unsigned(size) }
}
