//! Decides for each C++ type whether a module defines it, aliases a user's type or re-exports it,
//! and which traits it implements.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};

use super::docs::document_type;
use super::layout_assertions::{generate_offset_assertions, generate_size_assertion};
use super::tokens::{create_ident, create_module_ident};
use super::type_items::generate_type_item;
use super::type_mappings::{AliasedMapping, TypeMappings};
use super::vendor_types::generate_vendor_impls;
use crate::input::RuntimeOption;
use crate::manifest::{Module, Type, TypeDefinition, TypeKind};

pub(super) struct TypeGenerator<'a> {
    mappings: &'a TypeMappings<'a>,
    runtime: Option<&'a RuntimeOption>,
    /// The first module that uses each type. Later modules re-export the type from it, so modules
    /// that share a header also share its Rust types.
    defining_modules: HashMap<TypeKey<'a>, &'a Module>,
}

/// Identifies a type across modules. Types with equal names can still differ in a nested type.
#[derive(PartialEq, Eq, Hash)]
struct TypeKey<'a> {
    rust_name: &'a str,
    /// The type's definition, then those of its fields' types and pointees, in depth-first order.
    definitions: Vec<&'a TypeDefinition>,
}

impl<'a> TypeGenerator<'a> {
    pub(super) fn new(mappings: &'a TypeMappings<'a>, runtime: Option<&'a RuntimeOption>) -> Self {
        Self { mappings, runtime, defining_modules: HashMap::new() }
    }

    /// Generates a definition, an alias or a re-export for each type of `module`.
    pub(super) fn generate_types(&mut self, module: &'a Module) -> TokenStream {
        let mut items = TokenStream::new();
        for (rust_name, definition) in &module.types {
            let name = create_ident(rust_name);
            let key = TypeKey { rust_name, definitions: collect_definitions(definition, module) };
            match self.defining_modules.entry(key) {
                Entry::Occupied(entry) => {
                    let defining_module = create_module_ident(entry.get());
                    items.extend(quote!(pub use super::#defining_module::#name;));
                }
                Entry::Vacant(entry) => {
                    entry.insert(module);
                    items.extend(self.generate_type(&name, definition, module));
                }
            }
        }
        items
    }

    fn generate_type(
        &self,
        name: &Ident,
        definition: &TypeDefinition,
        module: &Module,
    ) -> TokenStream {
        if let Some(mapping) = self.mappings.find_mapping(definition) {
            return generate_mapped_type(name, definition, mapping);
        }
        let item = generate_type_item(name, definition);
        if definition.kind == TypeKind::Incomplete {
            return item;
        }
        let size_assertion = generate_size_assertion(name, definition);
        let offset_assertions = generate_offset_assertions(name, definition);
        let zeroable_impls = self.generate_zeroable_impls(name, definition, module);
        let device_repr_impl = self.generate_device_repr_impl(name, definition, module);
        let vendor_impls =
            self.runtime.map(|runtime| generate_vendor_impls(name, definition, runtime));
        quote! {
            #item
            const _: () = { #size_assertion #offset_assertions };
            #zeroable_impls
            #device_repr_impl
            #vendor_impls
        }
    }

    /// Implements `Default` and the runtime's marker trait, if the type is valid when zeroed.
    fn generate_zeroable_impls(
        &self,
        name: &Ident,
        definition: &TypeDefinition,
        module: &Module,
    ) -> Option<TokenStream> {
        if !self.is_zeroable(definition, module) {
            return None;
        }
        let mut impls = quote! {
            impl ::core::default::Default for #name {
                fn default() -> Self { unsafe { ::core::mem::zeroed() } }
            }
        };
        if let Some(RuntimeOption { cfg_attributes, spec, .. }) = self.runtime
            && let Some(zeroable_trait) = &spec.zeroable_trait
        {
            impls.extend(quote!(#cfg_attributes unsafe impl #zeroable_trait for #name {}));
        }
        Some(impls)
    }

    /// Implements the runtime's marker trait for buffer elements, if all fields implement it. A
    /// user's type can have invalid bit patterns, and so may lack the trait.
    fn generate_device_repr_impl(
        &self,
        name: &Ident,
        definition: &TypeDefinition,
        module: &Module,
    ) -> Option<TokenStream> {
        let RuntimeOption { cfg_attributes, spec, .. } = self.runtime?;
        let device_repr_trait = spec.device_repr_trait.as_ref()?;
        let field_types = definition
            .get_fields()
            .iter()
            .map(|field| field.ty.strip_arrays())
            .filter(|ty| module.find_definition(ty).is_some());
        // With `for<'a>`, an unsatisfied bound disables the impl instead of causing an error.
        Some(quote! {
            #cfg_attributes
            unsafe impl #device_repr_trait for #name
            where #(for<'a> #field_types: #device_repr_trait),* {}
        })
    }

    /// Returns whether the all-zero bit pattern is known to be valid. For a user's type it is not.
    fn is_zeroable(&self, definition: &TypeDefinition, module: &Module) -> bool {
        match self.mappings.find_mapping(definition) {
            Some(entry) => entry.mapping.is_preset,
            None => list_field_definitions(definition, module)
                .all(|field_definition| self.is_zeroable(field_definition, module)),
        }
    }
}

fn generate_mapped_type(
    name: &Ident,
    definition: &TypeDefinition,
    AliasedMapping { mapping, alias }: &AliasedMapping<'_>,
) -> TokenStream {
    let docs = document_type(definition);
    let size_assertion = generate_size_assertion(name, definition);
    // With this span, rustc reports a failed assertion at the user's `types` entry.
    let layout_check = quote_spanned!(mapping.cpp_name.span()=> const _: () = { #size_assertion };);
    quote! {
        #[doc = #docs]
        pub type #name = super::#alias;
        #layout_check
    }
}

/// Returns `definition` and all definitions that its fields contain or point to, in depth-first
/// order. There are no cycles, because a pointer to a recursive struct has no pointee type.
fn collect_definitions<'a>(
    definition: &'a TypeDefinition,
    module: &'a Module,
) -> Vec<&'a TypeDefinition> {
    let mut definitions = vec![definition];
    for field in definition.get_fields() {
        let ty = match field.ty.strip_arrays() {
            Type::Pointer { pointee, .. } => pointee,
            ty => ty,
        };
        if let Some(field_definition) = module.find_definition(ty) {
            definitions.extend(collect_definitions(field_definition, module));
        }
    }
    definitions
}

/// Lists the structs and enums that the fields of `definition` contain, directly or in arrays.
fn list_field_definitions<'a>(
    definition: &'a TypeDefinition,
    module: &'a Module,
) -> impl Iterator<Item = &'a TypeDefinition> {
    definition.get_fields().iter().filter_map(|field| module.find_definition(&field.ty))
}
