//! Host functions and their types.
//!
//! Unlike a kernel's types, these can be recursive, because Rust follows a host pointer in a
//! struct. So a type refers to its definition by name.

use std::collections::BTreeMap;
use std::fmt;

pub(super) const VOID: &str = "c_void";

/// The host functions of one source, of a build, or of a signatures file.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct HostInterface {
    /// By symbol.
    pub(super) functions: BTreeMap<String, Function>,
    /// By Rust name.
    pub(super) types: BTreeMap<String, Definition>,
    /// For each symbol that gets no declaration, the reason.
    pub(super) omitted: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Function {
    /// The C++ declaration, for documentation and error messages.
    pub(super) declaration: String,
    /// The portable path of the source that defines the function.
    pub(super) source: String,
    pub(super) signature: Signature,
    /// Set for a function that the signatures file lists, but the build does not define.
    pub(super) unbuilt_reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Signature {
    pub(super) parameters: Vec<Parameter>,
    /// `None` is `void`.
    pub(super) result: Option<Type>,
    pub(super) is_variadic: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Parameter {
    pub(super) name: String,
    pub(super) ty: Type,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Type {
    Pointer {
        pointee: Box<Type>,
        /// Whether the pointee is `const`.
        is_const: bool,
    },
    Array {
        element: Box<Type>,
        length: u64,
    },
    /// A primitive, a type of `core::ffi`, or a key of [`HostInterface::types`].
    Named(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Definition {
    pub(super) cpp_name: String,
    pub(super) kind: TypeKind,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum TypeKind {
    /// A type whose layout the compiler did not report. Occurs only as a pointee.
    Incomplete,
    /// `cudaStream_t` or `hipStream_t`.
    Stream,
    /// A function pointer.
    Callback(Signature),
    Enum(Enum),
    Record(Record),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Enum {
    pub(super) integer: Type,
    pub(super) enumerators: Vec<(String, i128)>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Record {
    pub(super) size: u64,
    pub(super) align: u64,
    pub(super) is_union: bool,
    pub(super) is_packed: bool,
    /// Empty if the record is opaque.
    pub(super) fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Field {
    pub(super) name: String,
    pub(super) ty: Type,
    pub(super) offset: u64,
}

impl HostInterface {
    /// Lists the symbols of the functions that have a declaration.
    pub(crate) fn list_symbols(&self) -> Vec<&str> {
        self.functions.keys().map(String::as_str).collect()
    }
}

impl Signature {
    pub(super) fn iter_types_mut(&mut self) -> impl Iterator<Item = &mut Type> {
        self.parameters.iter_mut().map(|parameter| &mut parameter.ty).chain(&mut self.result)
    }
}

impl Definition {
    /// Lists the types that the definition refers to directly.
    pub(super) fn list_types_mut(&mut self) -> Vec<&mut Type> {
        match &mut self.kind {
            TypeKind::Callback(signature) => signature.iter_types_mut().collect(),
            TypeKind::Record(record) => {
                record.fields.iter_mut().map(|field| &mut field.ty).collect()
            }
            TypeKind::Incomplete | TypeKind::Stream | TypeKind::Enum(_) => Vec::new(),
        }
    }
}

impl Record {
    pub(super) fn new_opaque(size: u64, align: u64) -> Self {
        Self { size, align, is_union: false, is_packed: false, fields: Vec::new() }
    }
}

impl Type {
    pub(super) fn new_named(name: &str) -> Self {
        Self::Named(name.to_owned())
    }

    pub(super) fn new_pointer(pointee: Self, is_const: bool) -> Self {
        Self::Pointer { pointee: Box::new(pointee), is_const }
    }

    pub(super) fn new_array(element: Self, length: u64) -> Self {
        Self::Array { element: Box::new(element), length }
    }

    /// Returns the name inside all pointers and arrays.
    pub(super) fn get_base_name_mut(&mut self) -> &mut String {
        match self {
            Self::Pointer { pointee: inner, .. } | Self::Array { element: inner, .. } => {
                inner.get_base_name_mut()
            }
            Self::Named(name) => name,
        }
    }
}

/// Uses Rust syntax.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pointer { pointee, is_const: true } => write!(f, "*const {pointee}"),
            Self::Pointer { pointee, is_const: false } => write!(f, "*mut {pointee}"),
            Self::Array { element, length } => write!(f, "[{element}; {length}]"),
            Self::Named(name) => f.write_str(name),
        }
    }
}
