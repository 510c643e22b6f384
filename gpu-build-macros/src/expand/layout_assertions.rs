//! Generates compile-time assertions that a Rust type has the layout of a C++ type.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};

use super::tokens::create_ident;
use crate::manifest::{Enum, Field, Struct, TypeDefinition, TypeKind};

/// Asserts the size and alignment of the Rust type `name`. An incomplete type has neither.
pub(super) fn generate_size_assertion(name: &Ident, definition: &TypeDefinition) -> TokenStream {
    let expected = match &definition.kind {
        TypeKind::Struct(Struct { size, alignment, .. }) => ExpectedLayout {
            size: quote!(#size),
            alignment: quote!(#alignment),
            description: format!("size {size} and alignment {alignment}"),
        },
        TypeKind::Enum(Enum { underlying_type, .. }) => ExpectedLayout {
            size: quote!(::core::mem::size_of::<#underlying_type>()),
            alignment: quote!(::core::mem::align_of::<#underlying_type>()),
            description: format!("the size and alignment of {}", underlying_type.to_token_stream()),
        },
        TypeKind::Incomplete => return TokenStream::new(),
    };
    let ExpectedLayout { size, alignment, description } = expected;
    // A panic in a constant cannot format integers, so the message omits the actual values.
    let message = format!("the Rust type for `{}` must have {description}", definition.cpp_name);
    quote! {
        ::core::assert!(
            ::core::mem::size_of::<#name>() == #size
                && ::core::mem::align_of::<#name>() == #alignment,
            "{}",
            #message
        );
    }
}

/// Asserts the offset of each field of the Rust type `name`.
pub(super) fn generate_offset_assertions(name: &Ident, definition: &TypeDefinition) -> TokenStream {
    let mut assertions = TokenStream::new();
    for Field { name: field_name, offset, .. } in definition.get_fields() {
        let field_name = create_ident(field_name);
        assertions.extend(quote! {
            ::core::assert!(::core::mem::offset_of!(#name, #field_name) == #offset);
        });
    }
    assertions
}

struct ExpectedLayout {
    size: TokenStream,
    alignment: TokenStream,
    description: String,
}
