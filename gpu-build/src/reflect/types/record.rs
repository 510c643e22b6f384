//! Structs, classes and unions.

use std::collections::HashSet;

use super::Type;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Record {
    pub(crate) name: String,
    pub(crate) size: u64,
    pub(crate) align: u64,
    pub(crate) fields: Fields,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Fields {
    Known(Vec<Field>),
    /// The fields are unconfirmed, or `#[repr(C)]` cannot reproduce their layout.
    Opaque,
    /// nvcc omits the fields, because the device code accesses none of them.
    Unused,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) offset: u64,
    pub(crate) ty: Type,
}

impl Record {
    pub(super) fn new(name: &str, size: u64, align: u64, fields: Fields) -> Self {
        let mut record = Self { name: name.to_owned(), size, align, fields };
        if record.get_known_fields().is_some_and(|fields| !record.is_repr_c_layout(fields)) {
            record.fields = Fields::Opaque;
        }
        record
    }

    pub(crate) fn get_known_fields(&self) -> Option<&[Field]> {
        match &self.fields {
            Fields::Known(fields) => Some(fields),
            Fields::Opaque | Fields::Unused => None,
        }
    }

    /// Whether a field's type has a larger alignment than the record.
    pub(crate) fn is_packed(&self) -> bool {
        let fields = self.get_known_fields().unwrap_or_default();
        fields.iter().any(|field| field.ty.get_align() > self.align)
    }

    /// Whether a `#[repr(C)]` struct of `fields` compiles, and has their offsets and this size.
    fn is_repr_c_layout(&self, fields: &[Field]) -> bool {
        let is_packed = self.is_packed();
        let mut names = HashSet::new();
        let mut end = 0_u64;
        for field in fields {
            // Each generated record has `repr(align)`, which Rust rejects inside `repr(packed)`.
            if is_packed && matches!(field.ty.strip_arrays(), Type::Record(_)) {
                return false;
            }
            let rust_offset = end.next_multiple_of(field.ty.get_align().min(self.align));
            if field.offset != rust_offset || !names.insert(&field.name) {
                return false;
            }
            end = rust_offset.saturating_add(field.ty.get_size());
        }
        // An empty C++ struct has size 1.
        end.max(1).checked_next_multiple_of(self.align) == Some(self.size)
    }
}

impl Field {
    /// Returns the offset of the first byte after the field.
    pub(crate) fn get_end_offset(&self) -> u64 {
        self.offset + self.ty.get_size()
    }
}
