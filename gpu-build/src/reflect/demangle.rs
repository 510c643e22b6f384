//! Converts symbols to C++ names that are the same for nvcc and clang.

use cpp_demangle::DemangleOptions;

use super::builtin_types;

/// The demangled scope of a name in an anonymous namespace.
pub(super) const ANONYMOUS_SCOPE: &str = "(anonymous namespace)::";

/// With rdc, clang appends one of these and a source id to a symbol with internal linkage.
const CLANG_SOURCE_ID_SEPARATORS: [&str; 4] = [".intern.", ".static.", "__intern__", "__static__"];

/// Returns the C++ name of `symbol`, with named namespaces and template arguments.
pub(crate) fn demangle_name(symbol: &str) -> String {
    let symbol = strip_source_id(symbol);
    let Some(name) = demangle_without_signature(symbol) else { return symbol.to_owned() };
    let mut name = name.replace(ANONYMOUS_SCOPE, "");
    // nvcc moves entities with internal linkage into a namespace that is named after the source.
    while let Some(start) = name.find("_INTERNAL_")
        && let Some(length) = name[start..].find("::")
    {
        name.replace_range(start..start + length + "::".len(), "");
    }
    builtin_types::canonicalize_template_arguments(name)
}

/// Removes the id that makes a symbol with internal linkage unique in relocatable code.
pub(super) fn strip_source_id(symbol: &str) -> &str {
    strip_nvcc_source_id(symbol).or_else(|| strip_clang_source_id(symbol)).unwrap_or(symbol)
}

pub(super) fn is_mangled(symbol: &str) -> bool {
    symbol.starts_with("_Z")
}

fn demangle_without_signature(symbol: &str) -> Option<String> {
    // The demangler would parse an unmangled name such as `f` as the encoding of a type.
    if !is_mangled(symbol) {
        return None;
    }
    let options = DemangleOptions::new().no_params().no_return_type();
    cpp_demangle::Symbol::new(symbol).ok()?.demangle_with_options(&options).ok()
}

/// nvcc's format is `__nv_static_<id length>_<id>_<symbol>`.
fn strip_nvcc_source_id(symbol: &str) -> Option<&str> {
    let (id_length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
    let id_length: usize = id_length.parse().ok()?;
    rest.get(id_length..)?.get(1..)
}

fn strip_clang_source_id(symbol: &str) -> Option<&str> {
    let mut separators = CLANG_SOURCE_ID_SEPARATORS.into_iter();
    let id_offset = separators.find_map(|separator| symbol.find(separator))?;
    Some(&symbol[..id_offset])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unmangled_symbol_is_unchanged() {
        assert_eq!(demangle_name("f"), "f");
    }

    #[test]
    fn template_arguments_are_kept_and_parameters_are_omitted() {
        assert_eq!(demangle_name("_Z1tImLi3EEvPT_S0_m"), "t<unsigned long, 3>");
    }

    #[test]
    fn source_ids_of_both_compilers_are_removed() {
        let symbols = ["__nv_static_9__c6_4_s_k__Z2stPi", "_ZL2stPi.intern.1f", "st__static__1f"];
        assert_eq!(symbols.map(demangle_name), ["st"; 3]);
    }

    #[test]
    fn internal_linkage_does_not_affect_the_name() {
        assert_eq!(demangle_name("_ZL5localPi"), demangle_name("_Z5localPi"));
        assert_eq!(demangle_name("_ZN12_GLOBAL__N_12ns1vE"), "ns::v");
        assert_eq!(
            demangle_name("_ZN20_INTERNAL_b7ac_4_w_x22_GLOBAL__N__b7ac_4_w_x2ns1vE"),
            "ns::v"
        );
    }
}
