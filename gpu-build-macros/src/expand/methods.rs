//! Generates `load` and the struct `Loaded`, which has one method per kernel and variable.
//!
//! The time to check a large module depends on the size of each launch method. So a method only
//! forwards to a function that all kernels with the same pattern of values and pointers share.

use std::collections::BTreeSet;

use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};

use super::docs::{document_kernel_method, document_variable_method};
use super::tokens::create_ident;
use super::vendor_types::is_tensor_map;
use crate::input::RuntimeOption;
use crate::manifest::{Module, Parameter, Symbol, Type};

/// A method of `Loaded` that launches a kernel.
pub(super) struct LaunchMethod<'a> {
    pub(super) name: &'a str,
    pub(super) docs: String,
    /// Empty, or generic parameters in angle brackets.
    pub(super) generics: TokenStream,
    /// Empty, or `where` and its predicates.
    pub(super) where_clause: TokenStream,
    /// An expression for the kernel's index in `MODULE.kernels()`.
    pub(super) index: TokenStream,
    /// Apart from their types, they must be the parameters of one of the module's kernels.
    pub(super) parameters: &'a [Parameter],
}

pub(super) fn generate_loaded_struct(module: &Module, runtime: &RuntimeOption) -> TokenStream {
    let cfg_attributes = &runtime.cfg_attributes;
    let methods = generate_methods(module);
    let kernel_id = generate_kernel_id(module, cfg_attributes);
    let parameter_names = generate_parameter_names(module);
    let launch_functions = generate_launch_functions(module, cfg_attributes);
    quote! {
        #cfg_attributes
        use super::typed;

        /// Loads this module into `context`.
        ///
        /// # Errors
        /// If no image is compatible with the GPU, or the driver returns an error.
        #cfg_attributes
        pub fn load(
            context: &::std::sync::Arc<typed::Context>,
        ) -> ::core::result::Result<Loaded, typed::Error> {
            typed::Loaded::new(&MODULE, context).map(|module| Loaded { module })
        }

        /// This module, loaded into a context, with one method per kernel and variable. Clones
        /// share the loaded image.
        #cfg_attributes
        #[derive(Clone, Debug)]
        pub struct Loaded {
            module: typed::Loaded,
        }

        #cfg_attributes
        impl ::core::ops::Deref for Loaded {
            type Target = typed::Loaded;

            fn deref(&self) -> &typed::Loaded {
                &self.module
            }
        }

        #cfg_attributes
        #[allow(clippy::too_many_arguments)]
        impl Loaded {
            #methods
        }

        #kernel_id

        #cfg_attributes
        #parameter_names

        #launch_functions
    }
}

/// Generates `method` for an `impl Loaded` in the Rust module of `module`.
pub(super) fn generate_launch_method(method: &LaunchMethod<'_>, module: &Module) -> TokenStream {
    let LaunchMethod { docs, generics, where_clause, index, parameters, .. } = method;
    let name = create_ident(method.name);
    let launch_function = format_launch_function_name(&format_pattern(parameters));
    // Mixed-site hygiene prevents collisions with kernel parameters of the same names.
    let stream = Ident::new("stream", Span::mixed_site());
    let config = Ident::new("config", Span::mixed_site());
    let mut declarations = TokenStream::new();
    let mut args = TokenStream::new();
    for Parameter { name, ty } in *parameters {
        let name = create_ident(name);
        if matches!(ty, Type::Pointer { .. }) {
            declarations.extend(quote!(#name: impl typed::PointerArg<#ty, __parameter::#name>,));
        } else if module.find_definition(ty).is_some_and(is_tensor_map) {
            declarations.extend(quote!(#name: impl ::core::convert::Into<#ty>,));
            args.extend(quote!(::core::convert::Into::<#ty>::into(#name),));
            continue;
        } else {
            declarations.extend(quote!(#name: #ty,));
        }
        args.extend(quote!(#name,));
    }
    quote! {
        #[doc = #docs]
        pub unsafe fn #name #generics(
            &self,
            #stream: &typed::Stream,
            #config: impl typed::LaunchSpec,
            #declarations
        ) -> typed::LaunchResult #where_clause {
            unsafe { #launch_function(self, #index, #stream, #config, #args) }
        }
    }
}

/// Untyped kernels and variables get no method, but they count toward the indices.
fn generate_methods(module: &Module) -> TokenStream {
    let mut methods = Vec::new();
    for (index, kernel) in module.kernels.iter().enumerate() {
        if let Ok(parameters) = &kernel.parameters {
            let method = LaunchMethod {
                name: &kernel.symbol.name,
                docs: document_kernel_method(&kernel.symbol),
                generics: TokenStream::new(),
                where_clause: TokenStream::new(),
                index: Literal::usize_unsuffixed(index).into_token_stream(),
                parameters,
            };
            methods.push(generate_launch_method(&method, module));
        }
    }
    for (index, variable) in module.variables.iter().enumerate() {
        if let Ok(ty) = &variable.ty {
            methods.push(generate_variable_method(index, &variable.symbol, ty));
        }
    }
    methods.into_iter().collect()
}

fn generate_variable_method(index: usize, variable: &Symbol, ty: &Type) -> TokenStream {
    let name = create_ident(&variable.name);
    let docs = document_variable_method(variable);
    let element_type = match ty {
        Type::Array { element, .. } => element,
        _ => ty,
    };
    quote! {
        #[doc = #docs]
        pub fn #name<'a>(
            &'a self,
            stream: &'a ::std::sync::Arc<typed::Stream>,
        ) -> ::core::result::Result<typed::Global<'a, #element_type>, typed::Error> {
            self.module.get_global(#index, stream)
        }
    }
}

/// Generates `KernelId` and `Loaded::get_kernel`. A variant's discriminant is the kernel's index.
fn generate_kernel_id(module: &Module, cfg_attributes: &TokenStream) -> TokenStream {
    let names = module.kernels.iter().map(|kernel| create_ident(&kernel.symbol.name));
    quote! {
        /// Identifies a kernel of this module for [`Loaded::get_kernel`].
        #cfg_attributes
        #[derive(Clone, Copy)]
        pub enum KernelId { #(#[doc = "The kernel of this name."] #names),* }

        // A derived implementation would have a match arm per kernel.
        #cfg_attributes
        impl ::core::fmt::Debug for KernelId {
            fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                f.write_str(MODULE.kernels[*self as usize].name)
            }
        }

        #cfg_attributes
        impl Loaded {
            /// Returns the kernel `id`, for querying its limits and occupancy.
            ///
            /// # Errors
            /// If the kernel was not built for the GPU.
            pub fn get_kernel(
                &self,
                id: KernelId,
            ) -> ::core::result::Result<&typed::Kernel, typed::Error> {
                self.module.resolve_kernel(id as usize)
            }
        }
    }
}

/// Generates a type for each name of a pointer parameter, which rustc prints in type errors.
fn generate_parameter_names(module: &Module) -> TokenStream {
    let pointers = list_parameter_lists(module)
        .flatten()
        .filter(|parameter| matches!(parameter.ty, Type::Pointer { .. }));
    let names: BTreeSet<_> = pointers.map(|parameter| parameter.name.as_str()).collect();
    let names = names.into_iter().map(create_ident);
    quote!(mod __parameter { #(pub enum #names {})* })
}

fn generate_launch_functions(module: &Module, cfg_attributes: &TokenStream) -> TokenStream {
    let patterns: BTreeSet<_> = list_parameter_lists(module).map(format_pattern).collect();
    let functions = patterns.iter().map(|pattern| generate_launch_function(pattern));
    quote!(#(#cfg_attributes #functions)*)
}

fn generate_launch_function(pattern: &str) -> TokenStream {
    let function_name = format_launch_function_name(pattern);
    let mut generics = Vec::new();
    let mut declarations = Vec::new();
    let mut arg_pointers = Vec::new();
    for (index, kind) in pattern.chars().enumerate() {
        let name = format_ident!("arg{index}");
        if kind == POINTER_KIND {
            let ty = format_ident!("P{index}");
            let name_type = format_ident!("N{index}");
            generics.push(quote!(#ty, #name_type));
            declarations.push(quote!(#name: impl typed::PointerArg<#ty, #name_type>));
            // The guard is a temporary, so it is dropped after the launch call returns.
            arg_pointers.push(quote!(#name.acquire_named_guard(stream).as_pointer()));
        } else {
            declarations.push(quote!(#name: impl ::core::marker::Sized));
            arg_pointers.push(quote!(typed::ArgPointer::new(&#name)));
        }
    }
    quote! {
        #[allow(clippy::too_many_arguments)]
        unsafe fn #function_name<#(#generics),*>(
            loaded: &Loaded,
            index: usize,
            stream: &typed::Stream,
            config: impl typed::LaunchSpec,
            #(#declarations),*
        ) -> typed::LaunchResult {
            unsafe { loaded.module.launch_kernel(index, stream, &config, &[#(#arg_pointers),*]) }
        }
    }
}

const POINTER_KIND: char = 'p';
const VALUE_KIND: char = 'v';

/// Returns one character per parameter, such as `vvpp` for two values and two pointers.
fn format_pattern(parameters: &[Parameter]) -> String {
    let get_kind = |parameter: &Parameter| match parameter.ty {
        Type::Pointer { .. } => POINTER_KIND,
        _ => VALUE_KIND,
    };
    parameters.iter().map(get_kind).collect()
}

fn format_launch_function_name(pattern: &str) -> Ident {
    format_ident!("__launch_{pattern}")
}

fn list_parameter_lists(module: &Module) -> impl Iterator<Item = &[Parameter]> {
    module.kernels.iter().filter_map(|kernel| kernel.parameters.as_deref().ok())
}
