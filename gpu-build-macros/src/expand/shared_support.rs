//! Imports the support types of another expansion, for the option `support`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Path;
use syn::spanned::Spanned as _;

use super::tokens::create_ident;
use crate::input::RuntimeOption;
use crate::runtime::common::ROOT_MODULES;

/// Replaces the root items, the module `typed`, and `Module::named`.
pub(super) fn generate_imports(support: &Path, runtime: Option<&RuntimeOption>) -> TokenStream {
    let root_modules = ROOT_MODULES.iter().map(|module| create_ident(module.name));
    let typed_import = runtime.map(|RuntimeOption { cfg_attributes, crate_path, spec }| {
        let crate_name = create_ident(spec.crate_name);
        // With this span, rustc reports a missing or different runtime at the user's option.
        quote_spanned! {crate_path.span()=>
            #cfg_attributes
            pub use #support::typed;
            #cfg_attributes
            #[allow(unused_imports)]
            use #support::typed::#crate_name as __runtime_crate;
        }
    });
    quote! {
        pub use #support::{Arguments, DevicePointer, DevicePointerMut, Module, Symbol, Void};
        // `as` makes `reject_reserved_module_names` see these names.
        #(pub(crate) use #support::#root_modules as #root_modules;)*
        #typed_import

        /// Finds this build's module whose name is `name`. `Module::named` searches the build that
        /// defines `Module`.
        #[must_use]
        pub fn find_module(name: &str) -> ::core::option::Option<&'static Module> {
            MODULES.iter().find(|module| module.name() == name)
        }
    }
}
