//! Connects the vendors' vector types and `CUtensorMap` to the runtime.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use crate::input::RuntimeOption;
use crate::manifest::{Type, TypeDefinition};

const VECTOR_FIELD_NAMES: [&str; 4] = ["x", "y", "z", "w"];

pub(super) fn generate_vendor_impls(
    name: &Ident,
    definition: &TypeDefinition,
    RuntimeOption { cfg_attributes, spec, .. }: &RuntimeOption,
) -> TokenStream {
    if let Some(element) = find_vector_element(definition) {
        return quote!(#cfg_attributes impl typed::Pointee<#element> for #name {});
    }
    match &spec.tensor_map_type {
        // An alias would have the alignment of the runtime's CUDA version, which can differ from
        // the compiler's: it is 64 in CUDA 12 and 128 in CUDA 13.
        Some(tensor_map_type) if is_tensor_map(definition) => quote! {
            #cfg_attributes
            impl ::core::convert::From<#tensor_map_type> for #name {
                fn from(tensor_map: #tensor_map_type) -> Self {
                    unsafe { ::core::mem::transmute(tensor_map) }
                }
            }
        },
        _ => TokenStream::new(),
    }
}

pub(super) fn is_tensor_map(definition: &TypeDefinition) -> bool {
    definition.cpp_name == "CUtensorMap_st"
}

/// Returns the element type of a vector such as `float4`, `__half2` or `double4_32a`.
fn find_vector_element(definition: &TypeDefinition) -> Option<&Type> {
    let fields = definition.get_fields();
    let element = &fields.first()?.ty;
    let name = definition.cpp_name.trim_end_matches("_16a").trim_end_matches("_32a");
    let field_names = fields.iter().map(|field| field.name.as_str());
    let is_vector = matches!(element, Type::Named(_))
        && name.ends_with(&fields.len().to_string())
        && field_names.eq(VECTOR_FIELD_NAMES.into_iter().take(fields.len()))
        && fields.iter().all(|field| field.ty == *element);
    is_vector.then_some(element)
}
