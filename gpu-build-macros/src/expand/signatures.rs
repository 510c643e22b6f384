//! Generates the private module `__signatures`, which has the code that depends only on a kernel's
//! parameters. Most kernels of a large module share them with others, and so share that code.

use std::collections::BTreeSet;

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use super::families::generate_generics;
use super::tokens::{create_ident, generate_device_type};
use crate::manifest::{Kernel, Module, Parameter, Type, UntypedReason};

/// The distinct signatures of a module's kernels.
pub(super) struct SignatureTable<'a> {
    module: &'a Module,
    /// The first kernel with each signature.
    representatives: Vec<&'a Kernel>,
    /// For each kernel of `module`, an index in `representatives`.
    indices: Vec<usize>,
}

impl<'a> SignatureTable<'a> {
    pub(super) fn new(module: &'a Module) -> Self {
        let mut representatives: Vec<&Kernel> = Vec::new();
        let mut indices = Vec::new();
        for kernel in &module.kernels {
            let index =
                representatives.iter().rposition(|other| has_same_parameters(kernel, other));
            indices.push(index.unwrap_or(representatives.len()));
            if index.is_none() {
                representatives.push(kernel);
            }
        }
        Self { module, representatives, indices }
    }

    /// Returns the name of the function that packs the arguments of the kernel at `kernel_index`.
    pub(super) fn get_pack_function(&self, kernel_index: usize) -> Ident {
        format_pack_function_name(self.indices[kernel_index])
    }

    /// The same for the family at `family_index`.
    pub(super) fn get_family_pack_function(&self, family_index: usize) -> Ident {
        format_pack_function_name(self.representatives.len() + family_index)
    }

    pub(super) fn generate_module(&self) -> TokenStream {
        let type_names = self.module.types.keys().map(|name| create_ident(name));
        let indices = self.indices.iter().copied().map(Literal::usize_unsuffixed);
        let mut signatures = Vec::new();
        let mut pack_functions = Vec::new();
        let mut parameter_counts = BTreeSet::new();
        for (index, kernel) in self.representatives.iter().enumerate() {
            match &kernel.parameters {
                Ok(parameters) => {
                    let types = parameters.iter().map(|parameter| &parameter.ty);
                    let type_tuple = quote!((#(#types,)*));
                    signatures.push(generate_signature(parameters, &type_tuple));
                    pack_functions.push(generate_pack_function(
                        index,
                        parameters,
                        Default::default(),
                    ));
                    parameter_counts.insert(parameters.len());
                }
                Err(UntypedReason(reason)) => {
                    signatures.push(quote!(__Signature::Untyped { reason: #reason }));
                }
            }
        }
        for (index, family) in (self.representatives.len()..).zip(&self.module.families) {
            let generics = generate_generics(family);
            pack_functions.push(generate_pack_function(index, &family.parameters, generics));
        }
        let families = (!self.module.families.is_empty()).then(|| quote!(families,));
        let pointer_functions = parameter_counts.into_iter().map(generate_pointer_function);
        quote! {
            #[allow(clippy::too_many_arguments)]
            mod __signatures {
                use super::super::__signature::{Signature as __Signature, TypeInfo as __TypeInfo};
                use super::super::Arguments as __Arguments;
                use super::{__Void, #families #(#type_names),*};

                pub(super) const __SIGNATURES: &[__Signature] = &[#(#signatures),*];
                pub(super) const __INDICES: &[usize] = &[#(#indices),*];

                #(#pack_functions)*
                #(#pointer_functions)*
            }
        }
    }
}

fn has_same_parameters(first: &Kernel, second: &Kernel) -> bool {
    let (Ok(first), Ok(second)) = (&first.parameters, &second.parameters) else { return false };
    first.len() == second.len()
        && first
            .iter()
            .zip(second)
            .rev()
            .all(|(first, second)| first.ty == second.ty && first.name == second.name)
}

fn format_pack_function_name(signature_index: usize) -> Ident {
    format_ident!("pack{signature_index}")
}

fn generate_signature(parameters: &[Parameter], type_tuple: &TokenStream) -> TokenStream {
    let names: Vec<_> = parameters.iter().map(|parameter| parameter.name.as_str()).collect();
    let names = names.join(" ");
    quote!(__Signature::Typed { names: #names, get_types: __TypeInfo::new::<#type_tuple> })
}

fn generate_pack_function(
    signature_index: usize,
    parameters: &[Parameter],
    [generics, where_clause]: [TokenStream; 2],
) -> TokenStream {
    let types = parameters.iter().map(|parameter| &parameter.ty);
    let function_name = format_pack_function_name(signature_index);
    let root = quote!(super::super);
    let mut declarations = Vec::new();
    let mut values = Vec::new();
    for Parameter { name, ty } in parameters {
        let name = create_ident(name);
        let device_type = generate_device_type(ty, &root);
        declarations.push(quote!(#name: #device_type));
        values.push(if matches!(ty, Type::Pointer { .. }) {
            quote!(#name.raw)
        } else {
            quote!(#name)
        });
    }
    let count = parameters.len();
    let get_pointers = format_ident!("__get_pointers{count}");
    quote! {
        ///
        /// Pointers are device addresses.
        #[inline]
        pub fn #function_name #generics(
            #(#declarations),*
        ) -> #root::Arguments<(#(#types,)*), #count> #where_clause {
            __Arguments { values: (#(#values,)*), get_pointers: #get_pointers }
        }
    }
}

/// Generates a function that returns a pointer to each element of a tuple with `count` elements.
fn generate_pointer_function(count: usize) -> TokenStream {
    let function_name = format_ident!("__get_pointers{count}");
    let types: Vec<_> = (0..count).map(|index| format_ident!("T{index}")).collect();
    let indices = (0..count).map(Literal::usize_unsuffixed);
    quote! {
        fn #function_name<#(#types),*>(
            _values: &mut (#(#types,)*),
        ) -> [*mut ::core::ffi::c_void; #count] {
            [#(&raw mut _values.#indices as _),*]
        }
    }
}
