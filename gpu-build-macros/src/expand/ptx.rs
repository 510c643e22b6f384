//! Generates the constant `PTX`, for builds with `embed_ptx(true)`.

use proc_macro2::TokenStream;
use quote::quote;

use crate::manifest::Module;

pub(super) fn generate_ptx_constant(module: &Module, build_name: &str) -> TokenStream {
    let path = format!("/gpu-build/{build_name}/{}.ptx", module.name);
    let text = if module.has_ptx {
        quote!(::core::include_str!(::core::concat!(::core::env!("OUT_DIR"), #path)))
    } else {
        quote!("")
    };
    quote! {
        /// The PTX for the module's lowest NVIDIA arch. It is empty if the module has no such arch,
        /// or the build was skipped.
        pub const PTX: &str = #text;
    }
}
