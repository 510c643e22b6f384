//! Copies the embedded source files of `runtime` into the expansion.

use proc_macro2::TokenStream;
use quote::quote;

use super::tokens::{create_ident, parse_source};
use crate::input::RuntimeOption;
use crate::runtime::common::{EmbeddedModule, ROOT_MODULES, ROOT_SOURCE, TYPED_MODULES};

/// Generates the items that every expansion has, with or without a runtime.
pub(super) fn generate_root_items() -> TokenStream {
    let mut items = tokenize_source(ROOT_SOURCE);
    items.extend(ROOT_MODULES.iter().map(generate_embedded_module));
    items
}

/// Generates the module `typed`, which contains the support code for `runtime`.
pub(super) fn generate_typed_module(runtime: &RuntimeOption) -> TokenStream {
    let RuntimeOption { cfg_attributes, crate_path, spec } = runtime;
    let docs = format!("Loads modules and launches kernels through `{}`.", spec.crate_name);
    let crate_name = create_ident(spec.crate_name);
    let root_module_names = ROOT_MODULES.iter().map(|module| create_ident(module.name));
    let submodules: Vec<_> = TYPED_MODULES.iter().chain(spec.modules).collect();
    let submodule_names = submodules.iter().map(|module| create_ident(module.name));
    let submodule_items = submodules.iter().copied().map(generate_embedded_module);
    quote! {
        // `crate_path` resolves only in the module that invokes the macro.
        #cfg_attributes
        pub(crate) use #crate_path as __runtime_crate;

        #[doc = #docs]
        #cfg_attributes
        pub mod typed {
            use super::{Module, Symbol, Void, #(#root_module_names),*};
            pub(crate) use super::__runtime_crate as #crate_name;
            pub use self::{#(#submodule_names::*),*};

            #(#submodule_items)*
        }
    }
}

fn generate_embedded_module(module: &EmbeddedModule) -> TokenStream {
    let name = create_ident(module.name);
    let items = tokenize_source(module.source);
    quote!(pub(crate) mod #name { #items })
}

/// Tokenizes `source` up to its first `#[cfg(test)]`.
fn tokenize_source(source: &str) -> TokenStream {
    let end = source.find("#[cfg(test)]").unwrap_or(source.len());
    parse_source(&source[..end])
}
