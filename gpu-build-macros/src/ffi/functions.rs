//! Generates the declarations of host functions, and the stubs of those that were not built.

use proc_macro2::TokenStream;
use quote::quote;

use super::model::{Function, Parameter, Signature};
use crate::expand::format_code_span;

const SAFETY_SECTION: &str = "\
# Safety
The arguments must satisfy the requirements of the C++ function, which must not throw.
If it uses the GPU, the context of its streams and buffers must be current on the calling thread.";

pub(super) fn generate_functions(functions: &[Function]) -> TokenStream {
    let mut declarations = TokenStream::new();
    let mut stubs = TokenStream::new();
    for function in functions {
        match &function.unbuilt_reason {
            Some(reason) => stubs.extend(generate_stub(function, reason)),
            None => declarations.extend(generate_declaration(function)),
        }
    }
    let constants = functions.iter().map(generate_is_built_constant);
    quote! {
        unsafe extern "C" { #declarations }
        #stubs

        /// One constant per function, which tells whether the build defines it. A call of a
        /// function that was not built aborts the process.
        pub mod is_built { #(#constants)* }
    }
}

pub(super) fn generate_pointer_type(signature: &Signature) -> TokenStream {
    let signature = generate_signature(signature);
    quote!(unsafe extern "C" fn #signature)
}

fn generate_declaration(function: &Function) -> TokenStream {
    let Function { name, symbol, signature, .. } = function;
    let docs = document_function(function);
    let link_name = symbol.as_ref().map(|symbol| quote!(#[link_name = #symbol]));
    let signature = generate_signature(signature);
    quote!(#[doc = #docs] #link_name pub fn #name #signature;)
}

/// A panic cannot unwind out of an `extern "C"` function, so it prints its message and aborts.
fn generate_stub(function: &Function, reason: &str) -> TokenStream {
    let Function { name, signature, .. } = function;
    let docs = document_function(function);
    let message = format!("the host function `{name}` was not built: {reason}");
    let body = quote!({ ::core::panic!("{}", #message) });
    if !signature.is_variadic {
        let signature = generate_signature(signature);
        return quote!(#[doc = #docs] #[allow(unused_variables)] pub unsafe extern "C" fn #name #signature #body);
    }
    // Stable Rust cannot define a variadic function. The stub reads no argument and never returns.
    let pointer_type = generate_pointer_type(signature);
    quote! {
        #[doc = #docs]
        pub static #name: #pointer_type = {
            extern "C" fn abort() #body
            unsafe { ::core::mem::transmute::<extern "C" fn(), #pointer_type>(abort) }
        };
    }
}

fn generate_is_built_constant(Function { name, unbuilt_reason, .. }: &Function) -> TokenStream {
    let docs = format!("Whether the build defines `{name}`.");
    let is_built = unbuilt_reason.is_none();
    quote!(#[doc = #docs] pub const #name: bool = #is_built;)
}

/// Generates the parameter list and the return type.
fn generate_signature(signature: &Signature) -> TokenStream {
    let parameters = signature.parameters.iter().map(|Parameter { name, ty }| {
        let ty = &ty.tokens;
        quote!(#name: #ty,)
    });
    let ellipsis = signature.is_variadic.then(|| quote!(...));
    let result = signature.result.iter().map(|result| &result.tokens);
    quote!((#(#parameters)* #ellipsis) #(-> #result)*)
}

fn document_function(function: &Function) -> String {
    let declaration = format_code_span(&function.declaration);
    let mut docs =
        format!("{declaration}\n\nDefined in {}.\n\n", format_code_span(&function.source));
    if let Some(reason) = &function.unbuilt_reason {
        docs += &format!("It was not built, so a call aborts: {}.\n\n", format_code_span(reason));
    }
    docs + SAFETY_SECTION
}
