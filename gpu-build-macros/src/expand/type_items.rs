//! Generates the Rust item that has the layout of a C++ struct or enum.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;

use super::docs::document_type;
use super::tokens::{create_ident, generate_device_type};
use crate::manifest::{Enum, Enumerator, Field, Struct, TypeDefinition, TypeKind};

pub(super) fn generate_type_item(name: &Ident, definition: &TypeDefinition) -> TokenStream {
    let docs = document_type(definition);
    let item = match &definition.kind {
        TypeKind::Struct(cpp_struct) => generate_struct(name, cpp_struct),
        TypeKind::Enum(cpp_enum) => generate_enum(name, cpp_enum),
        TypeKind::Incomplete => generate_incomplete_type(name),
    };
    quote!(#[doc = #docs] #item)
}

fn generate_struct(name: &Ident, cpp_struct: &Struct) -> TokenStream {
    let size = cpp_struct.size;
    let fields = match cpp_struct.fields.as_deref() {
        None => quote! {
            /// The bytes of the value. The type is opaque, so its fields are not available.
            pub bytes: [u8; #size],
        },
        Some([]) => quote! {
            /// Padding, because an empty C++ struct has a nonzero size.
            pub padding: [u8; #size],
        },
        Some(fields) => fields.iter().map(generate_field).collect(),
    };
    let alignment = Literal::usize_unsuffixed(cpp_struct.alignment);
    let alignment_modifier =
        if cpp_struct.is_packed { quote!(packed(#alignment)) } else { quote!(align(#alignment)) };
    quote! {
        #[repr(C, #alignment_modifier)]
        #[derive(Clone, Copy, Debug)]
        pub struct #name { #fields }
    }
}

fn generate_field(Field { name, ty, offset }: &Field) -> TokenStream {
    let name = create_ident(name);
    let ty = generate_device_type(ty, &quote!(super));
    let docs = format!("The field at byte offset {offset}.");
    quote!(#[doc = #docs] pub #name: #ty,)
}

/// Generates a struct, because a C++ enum can have values that are not among its enumerators.
fn generate_enum(name: &Ident, Enum { underlying_type, enumerators }: &Enum) -> TokenStream {
    let constants = enumerators.iter().map(generate_enumerator);
    quote! {
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct #name {
            /// The value, in the enum's underlying type.
            pub value: #underlying_type,
        }

        impl #name {
            #(#constants)*
        }
    }
}

fn generate_enumerator(Enumerator { name, value }: &Enumerator) -> TokenStream {
    let name = create_ident(name);
    quote! {
        /// An enumerator of the C++ enum.
        pub const #name: Self = Self { value: #value as _ };
    }
}

fn generate_incomplete_type(name: &Ident) -> TokenStream {
    quote! {
        ///
        /// Its layout is unknown, so a pointer to it accepts a device address but no slice.
        #[derive(Debug)]
        pub enum #name {}
    }
}
