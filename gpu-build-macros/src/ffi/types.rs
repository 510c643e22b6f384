//! Generates the types that host functions use.

use std::collections::BTreeSet;

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{quote, quote_spanned};

use super::functions::generate_pointer_type;
use super::model::{Definition, Enum, Field, Record, TypeKind};
use crate::expand::{AliasedMapping, TypeMappings, format_code_span};
use crate::input::RuntimeOption;

pub(super) struct TypeGenerator<'a> {
    pub(super) definitions: &'a [Definition],
    pub(super) register_records: BTreeSet<&'a Ident>,
    pub(super) mappings: &'a TypeMappings<'a>,
    pub(super) runtime: Option<&'a RuntimeOption>,
}

impl TypeGenerator<'_> {
    pub(super) fn generate_types(&self) -> TokenStream {
        let mut items = TokenStream::new();
        let mut raw_streams = TokenStream::new();
        for definition in self.definitions {
            let docs = format!("The C++ type {}.", format_code_span(&definition.cpp_name));
            if let Some(item) = self.generate_type(definition) {
                items.extend(quote!(#[doc = #docs] #item));
            }
            if let Definition { name, kind: TypeKind::Stream, .. } = definition {
                raw_streams
                    .extend(quote!(#[doc = #docs] pub type #name = *mut ::core::ffi::c_void;));
            }
        }
        quote! {
            #items

            // The runtime's stream type shadows this glob import, unless its `cfg` is false.
            mod __raw_streams { #raw_streams }
            pub use __raw_streams::*;
        }
    }

    /// Ignores a user's type for a record in `register_records`. Its members are unknown, so Rust
    /// might pass it in other registers than C++ does.
    fn find_mapping(&self, definition: &Definition) -> Option<&AliasedMapping<'_>> {
        let entry = self.mappings.find_by_name(&definition.cpp_name)?;
        let preserves_abi =
            entry.mapping.is_preset || !self.register_records.contains(&definition.name);
        preserves_abi.then_some(entry)
    }

    /// Returns `None` for a stream that stays a raw pointer.
    fn generate_type(&self, definition: &Definition) -> Option<TokenStream> {
        if let Some(mapping) = self.find_mapping(definition) {
            return Some(generate_mapped_type(definition, mapping));
        }
        let name = &definition.name;
        Some(match &definition.kind {
            TypeKind::Incomplete => quote! {
                ///
                /// Its layout is unknown, so it is used only through pointers.
                #[repr(C)]
                #[derive(Debug)]
                pub struct #name {
                    _bytes: [u8; 0],
                    _marker: ::core::marker::PhantomData<(*mut u8, ::core::marker::PhantomPinned)>,
                }
            },
            TypeKind::Stream => {
                let RuntimeOption { cfg_attributes, spec, .. } = self.runtime?;
                if spec.stream_cpp_name != definition.cpp_name {
                    return None;
                }
                let stream_type = &spec.raw_stream_type;
                quote!(#cfg_attributes pub type #name = super::#stream_type;)
            }
            TypeKind::Callback(signature) => {
                let pointer_type = generate_pointer_type(signature);
                quote!(pub type #name = ::core::option::Option<#pointer_type>;)
            }
            TypeKind::Enum(enumeration) => generate_enum(name, enumeration),
            TypeKind::Record(record) => {
                let item = generate_record(name, record);
                let size_assertion = generate_size_assertion(definition);
                let offset_assertions = record.fields.iter().map(|Field { name: field, offset, .. }| {
                    quote!(::core::assert!(::core::mem::offset_of!(#name, #field) == #offset);)
                });
                let default_impl =
                    self.is_zeroable(definition, 0).then(|| generate_default_impl(name));
                quote! {
                    #item
                    #default_impl
                    const _: () = { #size_assertion #(#offset_assertions)* };
                }
            }
        })
    }

    /// Returns whether the all-zero bit pattern is known to be valid. For a user's type it is not.
    fn is_zeroable(&self, definition: &Definition, depth: usize) -> bool {
        // Only a corrupt manifest has a record that contains itself. rustc rejects that record.
        if depth > self.definitions.len() {
            return false;
        }
        if let Some(entry) = self.find_mapping(definition) {
            return entry.mapping.is_preset;
        }
        let TypeKind::Record(record) = &definition.kind else { return true };
        let field_types = record.fields.iter().filter_map(|field| field.ty.value_name.as_ref());
        field_types
            .filter_map(|name| self.definitions.iter().find(|other| other.name == *name))
            .all(|field_type| self.is_zeroable(field_type, depth + 1))
    }
}

fn generate_mapped_type(
    definition: &Definition,
    AliasedMapping { mapping, alias }: &AliasedMapping<'_>,
) -> TokenStream {
    let name = &definition.name;
    let size_assertion = generate_size_assertion(definition);
    // With this span, rustc reports a failed assertion at the user's `types` entry.
    let layout_check = quote_spanned!(mapping.cpp_name.span()=> const _: () = { #size_assertion };);
    quote!(pub type #name = super::#alias; #layout_check)
}

fn generate_record(name: &Ident, record: &Record) -> TokenStream {
    let alignment = Literal::usize_unsuffixed(record.alignment);
    let modifier = if record.is_packed { quote!(packed) } else { quote!(align) };
    let attributes = quote!(#[repr(C, #modifier(#alignment))] #[derive(Clone, Copy)]);
    let size = record.size;
    let fields = match &record.fields[..] {
        [] => quote! {
            /// The bytes of the value. The type is opaque, so its fields are not available.
            pub bytes: [u8; #size],
        },
        fields => fields.iter().map(generate_field).collect(),
    };
    if !record.is_union {
        return quote!(#attributes #[derive(Debug)] pub struct #name { #fields });
    }
    quote! {
        #attributes
        pub union #name { #fields }

        impl ::core::fmt::Debug for #name {
            fn fmt(&self, __formatter: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                __formatter.debug_struct(::core::stringify!(#name)).finish_non_exhaustive()
            }
        }
    }
}

fn generate_field(Field { name, ty, offset }: &Field) -> TokenStream {
    let docs = format!("The field at byte offset {offset}.");
    let ty = &ty.tokens;
    quote!(#[doc = #docs] pub #name: #ty,)
}

/// Generates a struct, because a C++ enum can have values that are not among its enumerators.
fn generate_enum(name: &Ident, Enum { integer, enumerators }: &Enum) -> TokenStream {
    let integer = &integer.tokens;
    let constants = enumerators.iter().map(|(name, value)| {
        quote! {
            /// An enumerator of the C++ enum.
            pub const #name: Self = Self { value: #value as _ };
        }
    });
    quote! {
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct #name {
            /// The value, in the enum's underlying type.
            pub value: #integer,
        }

        impl #name { #(#constants)* }
    }
}

fn generate_default_impl(name: &Ident) -> TokenStream {
    quote! {
        impl ::core::default::Default for #name {
            fn default() -> Self { unsafe { ::core::mem::zeroed() } }
        }
    }
}

/// Asserts that the Rust type has the size and alignment of the C++ type, if that has any.
fn generate_size_assertion(Definition { name, cpp_name, kind }: &Definition) -> TokenStream {
    let get_layout = |ty| quote!((::core::mem::size_of::<#ty>(), ::core::mem::align_of::<#ty>()));
    let (expected, description) = match kind {
        TypeKind::Incomplete => return TokenStream::new(),
        TypeKind::Stream | TypeKind::Callback(_) => {
            (get_layout(quote!(*mut u8)), "the size and alignment of a pointer".to_owned())
        }
        TypeKind::Enum(Enum { integer, .. }) => {
            let integer = &integer.tokens;
            (get_layout(integer.clone()), format!("the size and alignment of {integer}"))
        }
        TypeKind::Record(Record { size, alignment, .. }) => {
            (quote!((#size, #alignment)), format!("size {size} and alignment {alignment}"))
        }
    };
    let actual = get_layout(quote!(#name));
    let message = format!("the Rust type for `{cpp_name}` must have {description}");
    quote!(::core::assert!(#actual.0 == #expected.0 && #actual.1 == #expected.1, "{}", #message);)
}
