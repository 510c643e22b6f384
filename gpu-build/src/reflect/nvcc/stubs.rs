//! Parses nvcc's launch stubs, which contain the C++ spelling of each parameter's type and of each
//! variable's name.

use std::collections::HashMap;

use crate::reflect::demangle::ANONYMOUS_SCOPE;
use crate::reflect::type_expression::format_typedef;

/// The stubs are compiled in the host pass, where this macro names every anonymous namespace.
const ANONYMOUS_SCOPE_MACRO: &str = "_NV_ANON_NAMESPACE::";

pub(in crate::reflect) struct Stubs<'a> {
    text: &'a str,
    /// By the kernel's symbol.
    parameter_types: HashMap<&'a str, Vec<&'a str>>,
    /// The qualified C++ names, by symbol.
    variable_names: HashMap<&'a str, &'a str>,
}

impl<'a> Stubs<'a> {
    pub(in crate::reflect) fn parse(text: &'a str) -> Self {
        let mut parameter_types = HashMap::new();
        for arguments in find_calls(text, "__cudaRegisterEntry(") {
            if let [_handle, function, symbol, ..] = arguments[..]
                && let Some(types) = parse_function_cast(function)
            {
                parameter_types.insert(symbol, types);
            }
        }
        let mut variable_names = HashMap::new();
        for arguments in find_calls(text, "__shadow_var(") {
            if let [symbol, name, ..] = arguments[..] {
                variable_names.insert(symbol, name);
            }
        }
        Self { text, parameter_types, variable_names }
    }

    /// Returns the parameter types of the kernel `symbol`, as spelled for the host pass.
    pub(in crate::reflect) fn get_parameter_types(&self, symbol: &str) -> Option<&[&'a str]> {
        self.parameter_types.get(symbol).map(Vec::as_slice)
    }

    /// Returns the type of the variable `symbol`, as spelled for the device pass.
    pub(super) fn format_variable_type(&self, symbol: &str) -> Option<String> {
        let name = *self.variable_names.get(symbol)?;
        // A template instance is parenthesized, which would make `decltype` give a reference.
        let unparenthesized = name.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let name = unparenthesized.unwrap_or(name);
        Some(convert_to_device_spelling(&format!("decltype({name})")))
    }

    /// Returns the typedefs that the parameter types refer to, for the device pass.
    pub(super) fn format_typedefs(&self) -> String {
        let mut typedefs = String::new();
        for line in self.text.lines() {
            if let Some(declaration) = line.strip_prefix("typedef ")
                && let Some(declaration) = declaration.trim_end().strip_suffix(';')
                && let Some((ty, alias)) = declaration.rsplit_once(' ')
                // nvcc's placeholder for an unnamed type is not valid C++.
                && !ty.contains("[unnamed ")
            {
                let spelling = convert_to_device_spelling(&qualify_globally(ty));
                typedefs += &format_typedef(&spelling, alias);
            }
        }
        typedefs
    }
}

/// Converts a spelling from the stubs for the device pass, where a `using namespace` directive must
/// not affect its lookup.
pub(super) fn convert_to_device_spelling(host_spelling: &str) -> String {
    let mut spelling = String::new();
    let with_scopes = host_spelling.replace(ANONYMOUS_SCOPE_MACRO, ANONYMOUS_SCOPE);
    for token in with_scopes.split_inclusive([' ', '(']) {
        spelling += token;
        if matches!(token, "struct " | "class " | "union " | "enum ") {
            spelling += "::";
        }
    }
    spelling.replace("::::", "::")
}

/// Prepends `::` if `spelling` starts with a scope or a template name.
fn qualify_globally(spelling: &str) -> String {
    let after_first_name = spelling
        .trim_start_matches(|character: char| character.is_alphanumeric() || character == '_');
    if after_first_name.starts_with(['<', ':']) {
        format!("::{spelling}")
    } else {
        spelling.to_owned()
    }
}

/// Yields the arguments of each call in `text`. `call_prefix` includes the opening parenthesis.
fn find_calls<'a>(text: &'a str, call_prefix: &str) -> impl Iterator<Item = Vec<&'a str>> {
    text.split(call_prefix).skip(1).map(split_arguments)
}

/// Returns the parameter types in a cast such as `((void ( *)(int *, float))name)`.
fn parse_function_cast(cast: &str) -> Option<Vec<&str>> {
    let rest = cast.strip_prefix("((void ( *)(")?.strip_suffix(')')?;
    let mut parameter_types = split_arguments(rest);
    parameter_types.retain(|ty| *ty != "void");
    Some(parameter_types)
}

/// Splits `text` at the top-level commas, up to the first unmatched closing parenthesis.
fn split_arguments(text: &str) -> Vec<&str> {
    let mut arguments = Vec::new();
    let mut argument_start = 0;
    let mut list_end = text.len();
    let mut parenthesis_depth = 0;
    let mut angle_depth = 0;
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            b')' if parenthesis_depth == 0 => {
                list_end = offset;
                break;
            }
            b'(' => parenthesis_depth += 1,
            b')' => parenthesis_depth -= 1,
            // Inside parentheses, these can be operators.
            b'<' if parenthesis_depth == 0 => angle_depth += 1,
            b'>' if parenthesis_depth == 0 => angle_depth -= 1,
            b',' if parenthesis_depth == 0 && angle_depth == 0 => {
                arguments.push(text[argument_start..offset].trim());
                argument_start = offset + 1;
            }
            _ => {}
        }
    }
    arguments.push(text[argument_start..list_end].trim());
    arguments
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernel_registrations_give_parameter_types() {
        let stubs = Stubs::parse(
            "__cudaRegisterEntry(__T2, ((void ( *)(A<int, (1>2)>::B *, void (*)(int, int)))\
             k<1, 2> ), _Z1k, (-1)); \
             __cudaRegisterEntry(__T2, ((void ( *)(void))none), none, (-1));",
        );
        let expected = ["A<int, (1>2)>::B *", "void (*)(int, int)"];
        assert_eq!(stubs.get_parameter_types("_Z1k").unwrap(), expected);
        assert!(stubs.get_parameter_types("none").unwrap().is_empty());
    }

    #[test]
    fn variable_registration_gives_the_variable_type() {
        let stubs = Stubs::parse(
            "__cudaRegisterVariable(__T2, __shadow_var(_Z1v,(::_NV_ANON_NAMESPACE::v<1, 2> )), 0);",
        );
        let expected = "decltype(::(anonymous namespace)::v<1, 2> )";
        assert_eq!(stubs.format_variable_type("_Z1v").unwrap(), expected);
    }
}
