//! The C++ types that Rust can represent, with their layouts.

mod enumeration;
mod record;
mod scalar;

use std::sync::Arc;

pub(super) use enumeration::{Enum, Enumerator};
pub(super) use record::{Field, Fields, Record};
pub(super) use scalar::Scalar;

/// The prefix of the generated name of a type that has no C++ name. Its size follows.
const UNNAMED_PREFIX: &str = "Opaque";

const POINTER_SIZE: u64 = 8;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    /// Occurs only as a pointee.
    Void,
    /// A named type whose layout the compiler did not report. Occurs only as a pointee.
    Incomplete(String),
    Scalar(Scalar),
    Pointer {
        pointee: Box<Type>,
        /// Whether the pointee is `const`.
        is_const: bool,
    },
    Array {
        element: Box<Type>,
        length: u64,
    },
    Record(Arc<Record>),
    Enum(Arc<Enum>),
}

/// A kernel's parameter, or the value of a variable.
#[derive(Clone, Debug)]
pub(crate) struct Parameter {
    /// Empty for an unnamed parameter and for a variable.
    pub(super) name: String,
    pub(crate) ty: Type,
}

impl Type {
    pub(super) fn new_pointer(pointee: Self, is_const: bool) -> Self {
        Self::Pointer { pointee: Box::new(pointee), is_const }
    }

    pub(super) fn new_array(element: Self, length: u64) -> Self {
        Self::Array { element: Box::new(element), length }
    }

    /// The record is opaque if `#[repr(C)]` would not reproduce the offsets in `fields`.
    pub(super) fn new_record(name: &str, size: u64, align: u64, fields: Fields) -> Self {
        Self::Record(Arc::new(Record::new(name, size, align, fields)))
    }

    pub(super) fn new_enum(enumeration: Enum) -> Self {
        Self::Enum(Arc::new(enumeration))
    }

    /// An opaque record with a generated name.
    pub(super) fn new_unnamed(size: u64, align: u64) -> Self {
        Self::new_record(&format!("{UNNAMED_PREFIX}{size}"), size, align, Fields::Opaque)
    }

    /// A type with neither a name nor a layout.
    pub(super) fn new_unknown() -> Self {
        Self::Incomplete(format!("{UNNAMED_PREFIX}0"))
    }

    pub(crate) fn get_size(&self) -> u64 {
        match self {
            Self::Void | Self::Incomplete(_) => 0,
            Self::Scalar(scalar) => scalar.size,
            Self::Pointer { .. } => POINTER_SIZE,
            Self::Array { element, length } => element.get_size().saturating_mul(*length),
            Self::Record(record) => record.size,
            Self::Enum(enumeration) => enumeration.integer.size,
        }
    }

    pub(super) fn get_align(&self) -> u64 {
        match self {
            Self::Array { element, .. } => element.get_align(),
            Self::Record(record) => record.align,
            _ => self.get_size().max(1),
        }
    }

    pub(super) fn is_complete(&self) -> bool {
        !matches!(self.strip_arrays(), Self::Void | Self::Incomplete(_))
    }

    /// Whether this is a record that contains no data at any depth.
    pub(super) fn is_empty_record(&self) -> bool {
        let Self::Record(record) = self else { return false };
        let Some(fields) = record.get_known_fields() else { return false };
        fields.iter().all(|field| field.ty.is_empty_record())
    }

    /// Returns this type with the `size` that the compiler reports. An integer changes its width,
    /// and any other type whose size differs becomes opaque.
    pub(super) fn fit_to_size(&self, size: u64) -> Self {
        self.with_size(size).unwrap_or_else(|| self.to_opaque(size))
    }

    /// Returns the type for a variable or a buffer's element, where Rust represents a pointer as a `u64`.
    pub(super) fn to_storage_type(&self) -> Self {
        match self {
            Self::Pointer { .. } => Self::Scalar(Scalar::U64),
            Self::Array { element, length } => {
                let element = element.to_storage_type();
                if element.is_complete() { Self::new_array(element, *length) } else { element }
            }
            _ => self.clone(),
        }
    }

    /// Returns the type for a record's field. A pointer keeps its pointee if that has a layout.
    pub(super) fn to_field_type(&self) -> Self {
        match self {
            Self::Pointer { pointee, is_const } => {
                let pointee =
                    if pointee.is_complete() { pointee.to_storage_type() } else { Self::Void };
                Self::new_pointer(pointee, *is_const)
            }
            Self::Array { element, length } if element.is_complete() => {
                Self::new_array(element.to_field_type(), *length)
            }
            _ => self.to_storage_type(),
        }
    }

    /// Formats a C++ declaration, such as `const float *x` for the `declarator` `x`.
    pub(super) fn format_declaration(&self, declarator: &str) -> String {
        let specifier = match self {
            Self::Void => "void",
            Self::Incomplete(name) => name,
            Self::Scalar(scalar) => scalar.cpp_name,
            Self::Record(record) => &record.name,
            Self::Enum(enumeration) => &enumeration.name,
            Self::Array { element, length } if declarator.starts_with('*') => {
                return element.format_declaration(&format!("({declarator})[{length}]"));
            }
            Self::Array { element, length } => {
                return element.format_declaration(&format!("{declarator}[{length}]"));
            }
            Self::Pointer { pointee, is_const: false } => {
                return pointee.format_declaration(&format!("*{declarator}"));
            }
            Self::Pointer { pointee, .. } if matches!(**pointee, Self::Pointer { .. }) => {
                return pointee.format_declaration(&format!("const *{declarator}"));
            }
            Self::Pointer { pointee, .. } => {
                return format!("const {}", pointee.format_declaration(&format!("*{declarator}")));
            }
        };
        format!("{specifier} {declarator}").trim_end().to_owned()
    }

    /// Formats the type in C++ syntax, such as `const float *`.
    pub(super) fn to_cpp_name(&self) -> String {
        self.format_declaration("")
    }

    /// Returns the C++ name without pointers and arrays, or an empty string if that name can differ
    /// between compilers.
    pub(super) fn to_cpp_base_name(&self) -> String {
        match self {
            Self::Scalar(scalar) => scalar.to_underlying().cpp_name.to_owned(),
            Self::Enum(_) => String::new(),
            _ if self.to_cpp_name().starts_with(UNNAMED_PREFIX) => String::new(),
            Self::Pointer { pointee, .. } => pointee.to_cpp_base_name(),
            Self::Array { element, .. } => element.to_cpp_base_name(),
            _ => self.to_cpp_name(),
        }
    }

    /// Returns the innermost element type of an array, and any other type unchanged.
    fn strip_arrays(&self) -> &Self {
        match self {
            Self::Array { element, .. } => element.strip_arrays(),
            _ => self,
        }
    }

    /// Returns `None` if the size differs and this is not an integer, an enum or an array of them.
    fn with_size(&self, size: u64) -> Option<Self> {
        match self {
            _ if self.is_complete() && self.get_size() == size => Some(self.clone()),
            Self::Scalar(scalar) => scalar.with_size(size).map(Self::Scalar),
            Self::Enum(enumeration) => {
                let integer = enumeration.integer.with_size(size)?;
                Some(Self::new_enum(enumeration.with_integer(integer)))
            }
            Self::Array { element, length } if *length > 0 && size.is_multiple_of(*length) => {
                Some(Self::new_array(element.with_size(size / length)?, *length))
            }
            _ => None,
        }
    }

    /// Returns an opaque record of `size` bytes, with this type's name if it has one.
    fn to_opaque(&self, size: u64) -> Self {
        match self {
            Self::Incomplete(name) if *self != Self::new_unknown() => {
                Self::new_record(name, size, 1, Fields::Opaque)
            }
            Self::Record(record) => Self::new_record(&record.name, size, 1, Fields::Opaque),
            _ => Self::new_unnamed(size, 1),
        }
    }
}
