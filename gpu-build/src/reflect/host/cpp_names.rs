//! Formats types and declarations in C++ syntax.

use std::iter;

use super::dwarf::{Entry, attribute, tag};
use crate::reflect::builtin_types;
use crate::reflect::declared::ANONYMOUS_NAME;

/// nvcc gives an anonymous namespace a name with this prefix and the source's module id.
const GENERATED_NAMESPACE_PREFIX: &str = "_GLOBAL__N_";

/// Returns the entry whose name identifies `ty`. In `typedef struct { … } Name`, that is the
/// typedef.
pub(super) fn find_named_entry(ty: Entry<'_>) -> Option<Entry<'_>> {
    ty.walk_aliases().filter(|alias| alias.get_name().is_some()).last()
}

/// Returns the name of `ty` with its scopes. A vendor's built-in type gets CUDA's name for it.
pub(super) fn format_type_name(ty: Entry<'_>) -> String {
    let name = find_named_entry(ty).map_or(ANONYMOUS_NAME.to_owned(), qualify_name);
    builtin_types::canonicalize_template_arguments(builtin_types::canonicalize_name(name))
}

/// Joins the names of `entry` and its enclosing scopes, except anonymous namespaces.
pub(super) fn qualify_name(entry: Entry<'_>) -> String {
    let scopes = iter::successors(entry.get_parent(), |scope| scope.get_parent())
        .filter(|scope| scope.tag == tag::NAMESPACE || scope.is_record() && !scope.is_in_c_unit());
    let mut names: Vec<_> = iter::once(entry).chain(scopes).filter_map(Entry::get_name).collect();
    names.retain(|name| !name.starts_with(GENERATED_NAMESPACE_PREFIX));
    names.reverse();
    names.join("::")
}

/// Formats a declaration, such as `const float *x` for the `declarator` `x`.
pub(super) fn format_declaration(ty: Option<Entry<'_>>, declarator: &str) -> String {
    let Some(ty) = ty else { return format!("void {declarator}").trim_end().to_owned() };
    let inner = ty.get_type();
    let group_declarator = || match declarator.starts_with(['*', '&']) {
        true => format!("({declarator})"),
        false => declarator.to_owned(),
    };
    match ty.tag {
        tag::POINTER => format_declaration(inner, &format!("*{declarator}")),
        tag::REFERENCE => format_declaration(inner, &format!("&{declarator}")),
        tag::RVALUE_REFERENCE => format_declaration(inner, &format!("&&{declarator}")),
        tag::VOLATILE | tag::RESTRICT => format_declaration(inner, declarator),
        tag::CONST
            if inner.is_some_and(|inner| inner.is_pointer() || inner.tag == tag::RESTRICT) =>
        {
            format_declaration(inner, &format!("const {declarator}"))
        }
        tag::CONST => format!("const {}", format_declaration(inner, declarator)),
        tag::ARRAY => {
            let lengths = list_array_lengths(ty).into_iter();
            let dimensions: String = lengths.map(|length| format!("[{length}]")).collect();
            format_declaration(inner, &(group_declarator() + &dimensions))
        }
        tag::SUBROUTINE => format_function(inner, &group_declarator(), ty),
        _ if ty.get_name().is_none() => format!("{ANONYMOUS_NAME} {declarator}"),
        _ => format!("{} {declarator}", qualify_name(ty)).trim_end().to_owned(),
    }
}

/// `function` is the entry that has the parameters.
pub(super) fn format_function(
    result: Option<Entry<'_>>,
    declarator: &str,
    function: Entry<'_>,
) -> String {
    let mut parameters = Vec::new();
    for parameter in function.iter_children_with(tag::FORMAL_PARAMETER) {
        let name = parameter.get_name().unwrap_or_default();
        parameters.push(format_declaration(parameter.get_type(), name));
    }
    if function.iter_children_with(tag::UNSPECIFIED_PARAMETERS).next().is_some() {
        parameters.push("...".to_owned());
    }
    format_declaration(result, &format!("{declarator}({})", parameters.join(", ")))
}

/// Lists the dimensions of `array`, outermost first. One without a constant length has length 0.
pub(super) fn list_array_lengths(array: Entry<'_>) -> Vec<u64> {
    let get_length = |dimension: Entry<'_>| {
        let last_index = dimension.get_unsigned(attribute::UPPER_BOUND);
        dimension.get_unsigned(attribute::COUNT).or_else(|| last_index?.checked_add(1))
    };
    let dimensions = array.iter_children_with(tag::SUBRANGE);
    dimensions.map(|dimension| get_length(dimension).unwrap_or(0)).collect()
}
