//! The host functions of a manifest. Names and types are already tokens.

use proc_macro2::{Ident, TokenStream};

pub(crate) struct HostInterface {
    pub(super) functions: Vec<Function>,
    pub(super) types: Vec<Definition>,
    /// Each symbol that has no declaration, with the reason.
    pub(super) omitted: Vec<(String, String)>,
}

pub(super) struct Function {
    pub(super) name: Ident,
    /// Set if the symbol is not a valid Rust name.
    pub(super) symbol: Option<String>,
    pub(super) declaration: String,
    pub(super) source: String,
    pub(super) signature: Signature,
    /// Set for a function that the signatures file lists, but the build does not define.
    pub(super) unbuilt_reason: Option<String>,
}

pub(super) struct Signature {
    pub(super) parameters: Vec<Parameter>,
    pub(super) result: Option<Type>,
    pub(super) is_variadic: bool,
}

pub(super) struct Parameter {
    pub(super) name: Ident,
    pub(super) ty: Type,
}

pub(super) struct Type {
    pub(super) tokens: TokenStream,
    /// The name of the type itself, or of its elements if it is an array. `None` for a pointer.
    pub(super) value_name: Option<Ident>,
}

pub(super) struct Definition {
    pub(super) name: Ident,
    pub(super) cpp_name: String,
    pub(super) kind: TypeKind,
}

pub(super) enum TypeKind {
    /// A type with an unknown layout, which occurs only as a pointee.
    Incomplete,
    /// `cudaStream_t` or `hipStream_t`.
    Stream,
    /// A function pointer.
    Callback(Signature),
    Enum(Enum),
    Record(Record),
}

pub(super) struct Enum {
    pub(super) integer: Type,
    pub(super) enumerators: Vec<(Ident, i128)>,
}

pub(super) struct Record {
    pub(super) size: usize,
    pub(super) alignment: usize,
    pub(super) is_union: bool,
    pub(super) is_packed: bool,
    /// Empty if the record is opaque.
    pub(super) fields: Vec<Field>,
}

pub(super) struct Field {
    pub(super) name: Ident,
    pub(super) ty: Type,
    pub(super) offset: usize,
}

impl HostInterface {
    /// Yields the names that the `types` option can map.
    pub(crate) fn iter_cpp_names(&self) -> impl Iterator<Item = &String> {
        self.types.iter().map(|definition| &definition.cpp_name)
    }
}
