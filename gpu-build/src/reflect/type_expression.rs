//! Builds the C++ expressions that name types in queries. `type_query` declares the templates that
//! they use.
//!
//! A *spelling* is a type as a compiler prints it, which may contain [`ANONYMOUS_SCOPE`]. A *type
//! expression* is valid C++ at global scope.

use super::demangle::ANONYMOUS_SCOPE;

/// Wraps any type expression, such as `float (*)[4]`, so that it can be used as a type name.
pub(super) fn format_type_name(type_expression: &str) -> String {
    format!("gpu_build_type< {type_expression} >::type")
}

/// Names the pointee of a pointer or reference type, or the element type of an array.
pub(super) fn format_element_type(type_expression: &str) -> String {
    format!("gpu_build_element< {type_expression} >::type")
}

pub(super) fn format_member_type(record_expression: &str, member: &str) -> String {
    format!("decltype((({record_expression}*)0)->{member})")
}

pub(super) fn format_member_offset(record_expression: &str, member: &str) -> String {
    format!("__builtin_offsetof({record_expression}, {member})")
}

/// Declares `alias` at global scope for the type with this `spelling`.
///
/// From outside, a name in an anonymous namespace can resolve to another declaration in the
/// enclosing namespace. So the first such namespace is reopened, and the type is named there.
pub(super) fn format_typedef(spelling: &str, alias: &str) -> String {
    let Some(scope) = find_anonymous_scope(spelling) else {
        return format!("typedef {} {alias};\n", format_type_name(spelling));
    };
    let inner_spelling = spelling.replace(scope, "").replace(ANONYMOUS_SCOPE, "");
    let mut declaration = format!("typedef {} {alias}_inner;", format_type_name(&inner_spelling));
    let relative_scope = scope.trim_start_matches("::");
    for namespace in relative_scope.rsplit_terminator("::") {
        let is_anonymous = namespace.starts_with('(');
        let name = if is_anonymous { "" } else { namespace };
        declaration = format!("namespace {name} {{ {declaration} }}");
    }
    let named_scope = relative_scope.replace(ANONYMOUS_SCOPE, "");
    format!("{declaration}\ntypedef ::{named_scope}{alias}_inner {alias};\n")
}

/// Returns the first sequence of scopes in `spelling` that ends with an anonymous namespace.
fn find_anonymous_scope(spelling: &str) -> Option<&str> {
    let is_scope_character =
        |character: char| character.is_alphanumeric() || matches!(character, '_' | ':');
    let mut end = spelling.find(ANONYMOUS_SCOPE)?;
    let start = spelling[..end].trim_end_matches(is_scope_character).len();
    while let Some(rest) =
        spelling[end..].trim_start_matches(is_scope_character).strip_prefix(ANONYMOUS_SCOPE)
    {
        end = spelling.len() - rest.len();
    }
    Some(&spelling[start..end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typedef_reopens_anonymous_namespaces() {
        let spelling = format!("::Box< ::a::{ANONYMOUS_SCOPE}b::{ANONYMOUS_SCOPE}T>");
        assert_eq!(
            format_typedef(&spelling, "x"),
            "namespace a { namespace  { namespace b { namespace  { \
             typedef gpu_build_type< ::Box< T> >::type x_inner; } } } }\n\
             typedef ::a::b::x_inner x;\n"
        );
    }
}
