//! Converts the manifest's names and types to tokens.
//!
//! A manifest's text becomes only an `Ident`, which validates it, or a literal.

#[cfg(test)]
mod tests;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};

use crate::manifest::{Module, Type};

/// Creates an identifier for any name but a module's. `gpu-build` has escaped keywords in those.
pub(super) fn create_ident(name: &str) -> Ident {
    Ident::new(name, Span::call_site())
}

/// Creates a raw identifier, because a source file's stem can be a keyword in any edition.
pub(super) fn create_module_ident(module: &Module) -> Ident {
    Ident::new_raw(&module.name, Span::call_site())
}

/// Generates `ty` with typed device pointers instead of raw pointers. `root` is the path of the
/// expansion's root.
pub(super) fn generate_device_type(ty: &Type, root: &TokenStream) -> TokenStream {
    match ty {
        Type::Pointer { pointee, is_const: true } => quote!(#root::DevicePointer<#pointee>),
        Type::Pointer { pointee, is_const: false } => quote!(#root::DevicePointerMut<#pointee>),
        Type::Array { element, length } => {
            let element = generate_device_type(element, root);
            quote!([#element; #length])
        }
        Type::Named(_) | Type::Generic(_) => ty.to_token_stream(),
    }
}

/// Tokenizes Rust code, which must contain no unvalidated text from a manifest.
pub(super) fn parse_source(source: &str) -> TokenStream {
    const MESSAGE: &str = "the source contains valid Rust tokens";
    // proc-macro2 would first run its own lexer, which is unoptimized in most builds.
    if proc_macro::is_available() {
        return source.parse::<proc_macro::TokenStream>().expect(MESSAGE).into();
    }
    source.parse().expect(MESSAGE)
}

impl ToTokens for Type {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        match self {
            Self::Pointer { pointee, is_const: true } => tokens.extend(quote!(*const #pointee)),
            Self::Pointer { pointee, is_const: false } => tokens.extend(quote!(*mut #pointee)),
            Self::Array { element, length } => tokens.extend(quote!([#element; #length])),
            Self::Generic(source) => tokens.extend(parse_source(source)),
            Self::Named(name) => match name.as_str() {
                "c_char" => tokens.extend(quote!(::core::ffi::c_char)),
                "c_void" => tokens.extend(quote!(__Void)),
                _ => create_ident(name).to_tokens(tokens),
            },
        }
    }
}
