//! Generates the constants that describe a build: `IS_SKIPPED`, `MODULES` and each `MODULE`.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::tokens::create_module_ident;
use crate::manifest::{Image, Manifest, Module, Symbol};

/// Generates `IS_SKIPPED` and `MODULES`.
pub(super) fn generate_build_constants(manifest: &Manifest) -> TokenStream {
    let Manifest { is_skipped, is_linked, .. } = manifest;
    let module_names = manifest.modules.iter().map(create_module_ident);
    quote! {
        /// Whether the crate was built with `GPU_BUILD_SKIP` or `DOCS_RS` set, and so has no
        /// kernels.
        pub const IS_SKIPPED: bool = #is_skipped;

        const __IS_LINKED: bool = #is_linked;

        /// All modules, in the order in which the build script lists the source files.
        pub const MODULES: &[Module] = &[#(#module_names::MODULE),*];
    }
}

pub(super) fn generate_module_lookup() -> TokenStream {
    quote! {
        impl Module {
            /// Finds the module whose name is `name`.
            #[must_use]
            pub fn named(name: &str) -> ::core::option::Option<&'static Self> {
                MODULES.iter().find(|module| module.name == name)
            }
        }
    }
}

/// Generates `MODULE` and the private items that it refers to, except `__signatures`.
pub(super) fn generate_module_constant(module: &Module) -> TokenStream {
    let Module { name, archs, .. } = module;
    let mut generator = SymbolGenerator::default();
    let kernels = generator.generate_array(module.kernels.iter().map(|kernel| &kernel.symbol));
    let variables =
        generator.generate_array(module.variables.iter().map(|variable| &variable.symbol));
    let arch_constants = generator.generate_arch_constants();
    let cuda_image_body = generate_image_getter_body(module.cuda_image.as_ref());
    let hip_image_body = generate_image_getter_body(module.hip_image.as_ref());
    quote! {
        use super::Symbol as __Symbol;

        const __ARCHS: &[&str] = &[#(#archs),*];
        #arch_constants

        /// The compiled images, and the kernels and variables that they contain.
        pub const MODULE: super::Module = super::Module {
            name: #name,
            archs: __ARCHS,
            kernels: &#kernels,
            variables: &#variables,
            signatures: __signatures::__SIGNATURES,
            signature_indices: __signatures::__INDICES,
            is_skipped: super::IS_SKIPPED,
            is_linked: super::__IS_LINKED,
            get_cuda_image,
            get_hip_image,
        };

        // The wrapper symbols have hidden visibility, so a getter that is inlined into another
        // shared library would not link.
        #[inline(never)]
        fn get_cuda_image() -> ::core::option::Option<&'static [u8]> { #cuda_image_body }

        #[inline(never)]
        fn get_hip_image() -> ::core::option::Option<&'static [u8]> { #hip_image_body }
    }
}

/// Generates the symbols of one module. Symbols with the same archs share a constant for them.
#[derive(Default)]
struct SymbolGenerator<'a> {
    arch_lists: Vec<ArchList<'a>>,
}

struct ArchList<'a> {
    constant_name: Ident,
    archs: Vec<&'a str>,
}

impl<'a> SymbolGenerator<'a> {
    fn generate_array(&mut self, symbols: impl Iterator<Item = &'a Symbol>) -> TokenStream {
        let elements = symbols.map(|symbol| self.generate_symbol(symbol));
        quote!([#(#elements),*])
    }

    fn generate_symbol(&mut self, symbol: &'a Symbol) -> TokenStream {
        let Symbol { name, declaration, .. } = symbol;
        let archs = self.intern_archs(symbol);
        let cuda_symbol = symbol.cuda_symbol.as_deref().unwrap_or_default();
        let hip_symbol = symbol.hip_symbol.as_deref().unwrap_or_default();
        quote! {
            __Symbol {
                name: #name,
                declaration: #declaration,
                archs: #archs,
                cuda_symbol: #cuda_symbol,
                hip_symbol: #hip_symbol
            }
        }
    }

    /// Returns the name of the constant for the archs of `symbol`.
    fn intern_archs(&mut self, symbol: &'a Symbol) -> &Ident {
        let archs: Vec<_> = symbol.archs.iter().map(|resources| resources.arch.as_str()).collect();
        let list_count = self.arch_lists.len();
        let index = self.arch_lists.iter().position(|list| list.archs == archs);
        if index.is_none() {
            let constant_name = format_ident!("__ARCHS{list_count}");
            self.arch_lists.push(ArchList { constant_name, archs });
        }
        &self.arch_lists[index.unwrap_or(list_count)].constant_name
    }

    fn generate_arch_constants(&self) -> TokenStream {
        let ty = quote!(super::__image_selection::SymbolArchs);
        let generate_constant = |ArchList { constant_name, archs }: &ArchList<'_>| quote!(const #constant_name: #ty = #ty { symbol: &[#(#archs),*], module: __ARCHS };);
        self.arch_lists.iter().map(generate_constant).collect()
    }
}

fn generate_image_getter_body(image: Option<&Image>) -> TokenStream {
    let Some(Image { wrapper_symbol, size }) = image else {
        let message = "this program has no kernels: it was built with GPU_BUILD_SKIP or DOCS_RS \
                       set; unset both and rebuild";
        return quote! {
            if super::IS_SKIPPED {
                ::core::panic!(#message);
            }
            None
        };
    };
    quote! {
        #[repr(C)]
        struct Wrapper {
            magic: u32,
            version: u32,
            image: &'static [u8; #size],
            unused: usize,
        }
        // SAFETY: gpu-build defines this struct and its image, and both are immutable. The symbol
        // name contains a hash of the image, so it cannot resolve to an image of another size.
        unsafe extern "C" {
            #[link_name = #wrapper_symbol]
            safe static WRAPPER: Wrapper;
        }
        Some(WRAPPER.image)
    }
}
