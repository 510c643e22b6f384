//! Gives a family's items names that are valid and unused. `docs/templates.md` specifies the rules.

use std::collections::HashSet;

use crate::manifest::Module;

/// The methods of every loaded module, and a keyword that syn accepts as an identifier.
const RESERVED_NAMES: [&str; 5] = ["clone", "function", "get_kernel", "raw_function", "gen"];

/// The names in one namespace.
#[derive(Default)]
pub(super) struct NameAllocator {
    used_names: HashSet<String>,
}

impl NameAllocator {
    pub(super) fn for_methods(module: &Module) -> Self {
        let kernels = module.kernels.iter().map(|kernel| &kernel.symbol.name);
        let variables = module.variables.iter().map(|variable| &variable.symbol.name);
        let families = module.families.iter().map(|family| &family.name);
        Self::from_names(kernels.chain(variables).chain(families))
    }

    pub(super) fn for_traits(module: &Module) -> Self {
        Self::from_names(module.families.iter().map(|family| &family.trait_name))
    }

    /// A generic parameter must not shadow a type, and no kernel parameter may name a constant.
    pub(super) fn for_generics(module: &Module, parameter_names: &[String]) -> Self {
        Self::from_names(module.types.keys().chain(parameter_names))
    }

    /// Appends `_` to `base_name` until it is an unused identifier.
    pub(super) fn allocate_name(&mut self, base_name: &str) -> String {
        let mut name = base_name.to_owned();
        if name.starts_with(|first: char| first.is_ascii_digit()) {
            name.insert(0, '_');
        }
        while !is_valid_name(&name) || !self.used_names.insert(name.clone()) {
            name.push('_');
        }
        name
    }

    /// Converts `base_name` to upper camel case first.
    pub(super) fn allocate_type_name(&mut self, base_name: &str) -> String {
        let mut name = String::new();
        for word in base_name.split('_').filter(|word| !word.is_empty()) {
            let (first, rest) = word.split_at(1);
            name.extend([&first.to_ascii_uppercase(), rest]);
        }
        self.allocate_name(&name)
    }

    fn from_names<'a>(names: impl Iterator<Item = &'a String>) -> Self {
        Self { used_names: names.cloned().collect() }
    }
}

/// `name` contains only ASCII letters, digits and `_`.
fn is_valid_name(name: &str) -> bool {
    !RESERVED_NAMES.contains(&name) && syn::parse_str::<syn::Ident>(name).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keywords_and_used_names_get_underscores() {
        let mut allocator = NameAllocator::default();
        let names = ["where", "clone", "a", "a", "2d"].map(|name| allocator.allocate_name(name));
        assert_eq!(names, ["where_", "clone_", "a", "a_", "_2d"]);
        let names = ["ns_fill2d", "self_", "_"].map(|name| allocator.allocate_type_name(name));
        assert_eq!(names, ["NsFill2d", "Self_", "__"]);
    }
}
