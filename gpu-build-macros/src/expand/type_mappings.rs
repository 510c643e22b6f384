//! Resolves the `types` option against the types of a build.

use std::collections::BTreeSet;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use crate::input::TypeMapping;
use crate::manifest::{Manifest, TypeDefinition};

pub(crate) struct TypeMappings<'a> {
    entries: Vec<AliasedMapping<'a>>,
}

/// A mapping, and the alias through which generated modules name its Rust type. The user's own
/// path resolves only in the module that invokes the macro.
pub(crate) struct AliasedMapping<'a> {
    pub(crate) mapping: &'a TypeMapping,
    pub(crate) alias: Ident,
}

impl<'a> TypeMappings<'a> {
    pub(super) fn new(mappings: &'a [TypeMapping], manifest: &Manifest) -> syn::Result<Self> {
        reject_unused_mappings(mappings, manifest)?;
        let mut entries = Vec::new();
        for (index, mapping) in mappings.iter().enumerate() {
            entries.push(AliasedMapping { mapping, alias: format_ident!("__Mapped{index}") });
        }
        Ok(Self { entries })
    }

    /// Finds the mapping for `definition`. A later mapping overrides an earlier one.
    pub(super) fn find_mapping(&self, definition: &TypeDefinition) -> Option<&AliasedMapping<'a>> {
        self.find_by_name(&definition.cpp_name)
    }

    pub(crate) fn find_by_name(&self, cpp_name: &str) -> Option<&AliasedMapping<'a>> {
        self.entries.iter().rfind(|entry| entry.mapping.cpp_name.value() == cpp_name)
    }

    /// Generates the aliases, for the root of the expansion.
    pub(super) fn generate_aliases(&self) -> TokenStream {
        let mut aliases = TokenStream::new();
        for AliasedMapping { mapping, alias } in &self.entries {
            let rust_type = &mapping.rust_type;
            aliases.extend(quote!(type #alias = #rust_type;));
        }
        aliases
    }
}

/// Returns an error if a mapping names a C++ type that no module uses, which is probably a typo.
fn reject_unused_mappings(mappings: &[TypeMapping], manifest: &Manifest) -> syn::Result<()> {
    // The types of an excluded module are unknown, and a mapping can name one of them.
    if manifest.modules.iter().any(|module| module.archs.is_empty()) {
        return Ok(());
    }
    let definitions = manifest.modules.iter().flat_map(|module| module.types.values());
    let mut used_names: BTreeSet<_> = definitions.map(|definition| &definition.cpp_name).collect();
    used_names.extend(manifest.host_functions.iter().flat_map(|host| host.iter_cpp_names()));
    for mapping in mappings {
        let cpp_name = mapping.cpp_name.value();
        if !mapping.is_preset && !used_names.contains(&cpp_name) {
            let message = format!(
                "`types` maps the C++ type {cpp_name:?}, which no kernel or variable uses; remove \
                 the entry, or use one of {:?}",
                Vec::from_iter(used_names)
            );
            return Err(syn::Error::new(mapping.cpp_name.span(), message));
        }
    }
    Ok(())
}
