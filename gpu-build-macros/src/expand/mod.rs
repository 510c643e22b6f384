//! Generates Rust items from a manifest. All runtime-specific code comes from a `RuntimeSpec`.

mod arguments;
mod comments;
mod docs;
mod embedded;
mod families;
mod layout_assertions;
mod metadata;
mod methods;
mod ptx;
mod shared_support;
mod signatures;
#[cfg(test)]
mod tests;
mod tokens;
mod type_items;
mod type_mappings;
mod types;
mod vendor_types;

use proc_macro2::TokenStream;
use quote::quote;

use crate::ffi;
use crate::input::{MacroInput, RuntimeOption};
use crate::manifest::{Library, Manifest, Module};
use crate::name_conflicts::reject_reserved_module_names;
pub(crate) use docs::format_code_span;
use tokens::create_module_ident;
pub(crate) use type_mappings::{AliasedMapping, TypeMappings};
use types::TypeGenerator;

/// Generates the whole expansion. `manifest_env_var` is the environment variable that contains the
/// path of `manifest`.
pub(crate) fn expand_manifest(
    input: &MacroInput,
    manifest: &Manifest,
    manifest_env_var: &str,
) -> syn::Result<TokenStream> {
    let runtime = input.runtime.as_ref();
    let type_mappings = TypeMappings::new(&input.type_mappings, manifest)?;
    let mut type_generator = TypeGenerator::new(&type_mappings, runtime);
    let mut modules = TokenStream::new();
    for module in &manifest.modules {
        let ptx_constant = manifest
            .embeds_ptx
            .then(|| ptx::generate_ptx_constant(module, &input.build_name.value()));
        modules.extend(generate_module(module, ptx_constant, &mut type_generator, runtime));
    }

    let link_block = generate_link_block(&manifest.libraries);
    let support_items = match &input.support_path {
        Some(path) => shared_support::generate_imports(path, runtime),
        None => generate_support_items(runtime),
    };
    let type_aliases = type_mappings.generate_aliases();
    let build_constants = metadata::generate_build_constants(manifest);
    let ffi_module = manifest
        .host_functions
        .as_ref()
        .map(|interface| ffi::generate_module(interface, &type_mappings, runtime));
    let other_items = quote!(#ffi_module #support_items #type_aliases #build_constants);
    reject_reserved_module_names(manifest, &other_items, input.build_name.span())?;
    Ok(quote! {
        // rustc does not track the files that a macro reads, so this makes the manifest an input.
        const _: &[u8] = ::core::include_bytes!(::core::env!(#manifest_env_var));

        #link_block
        #other_items
        #modules
    })
}

fn generate_support_items(runtime: Option<&RuntimeOption>) -> TokenStream {
    let root_items = embedded::generate_root_items();
    let module_lookup = metadata::generate_module_lookup();
    let typed_module = runtime.map(embedded::generate_typed_module);
    quote!(#root_items #module_lookup #typed_module)
}

/// Links `libraries` by attribute, because cargo does not apply a build script's `rustc-link-lib`
/// to the binaries of a package that also has a library target.
fn generate_link_block(libraries: &[Library]) -> TokenStream {
    let attributes =
        libraries.iter().map(|Library { name, kind }| quote!(#[link(name = #name, kind = #kind)]));
    quote! {
        #(#attributes)*
        unsafe extern "C" {}
    }
}

fn generate_module<'a>(
    module: &'a Module,
    ptx_constant: Option<TokenStream>,
    type_generator: &mut TypeGenerator<'a>,
    runtime: Option<&RuntimeOption>,
) -> TokenStream {
    let name = create_module_ident(module);
    let docs = docs::document_module(module);
    let types = type_generator.generate_types(module);
    let module_constant = metadata::generate_module_constant(module);
    let arguments_module = arguments::generate_arguments_module(module);
    let loaded_struct = runtime.map(|runtime| methods::generate_loaded_struct(module, runtime));
    let families = families::generate_families(module, runtime);
    quote! {
        #[doc = #docs]
        pub mod #name {
            // The alias cannot collide with a C++ type named `Void`.
            use super::Void as __Void;

            #types
            #module_constant
            #ptx_constant
            #arguments_module
            #loaded_struct
            #families
        }
    }
}
