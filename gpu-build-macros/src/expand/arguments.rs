//! Generates the module `arguments`, for launching kernels without a runtime.

use proc_macro2::TokenStream;
use quote::quote;

use super::docs::{document_family_function, document_kernel};
use super::signatures::SignatureTable;
use super::tokens::create_ident;
use crate::manifest::Module;

/// Generates `arguments`, and `__signatures`, whose functions it re-exports.
pub(super) fn generate_arguments_module(module: &Module) -> TokenStream {
    let signature_table = SignatureTable::new(module);
    let signatures_module = signature_table.generate_module();
    let mut functions = Vec::new();
    for (index, kernel) in module.kernels.iter().enumerate() {
        if kernel.parameters.is_ok() {
            let name = create_ident(&kernel.symbol.name);
            let docs = document_kernel(&kernel.symbol);
            let pack_function = signature_table.get_pack_function(index);
            functions
                .push(quote!(#[doc = #docs] pub use super::__signatures::#pack_function as #name;));
        }
    }
    for (index, family) in module.families.iter().enumerate() {
        let name = create_ident(&family.name);
        let docs = document_family_function(family, module);
        let pack_function = signature_table.get_family_pack_function(index);
        functions
            .push(quote!(#[doc = #docs] pub use super::__signatures::#pack_function as #name;));
    }
    quote! {
        #signatures_module

        /// One function per kernel, which creates the arguments for `cuLaunchKernel` or
        /// `hipModuleLaunchKernel`.
        pub mod arguments {
            #(#functions)*
        }
    }
}
