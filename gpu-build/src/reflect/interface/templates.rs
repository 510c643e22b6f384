//! Parses the demangled name of a template's instance, such as `ns::sum<float, (unsigned int)256>`.
//!
//! `docs/templates.md` specifies the Rust type of each argument, and any change breaks users' code.

use crate::reflect::types::Scalar;

/// The demangler's spellings.
const SCALARS: [(&str, Scalar); 14] = [
    ("bool", Scalar::BOOL),
    ("char", Scalar::CHAR),
    ("signed char", Scalar::I8),
    ("unsigned char", Scalar::U8),
    ("short", Scalar::I16),
    ("unsigned short", Scalar::U16),
    ("int", Scalar::I32),
    ("unsigned int", Scalar::U32),
    ("long", Scalar::I64),
    ("unsigned long", Scalar::U64),
    ("long long", Scalar::I64),
    ("unsigned long long", Scalar::U64),
    ("float", Scalar::F32),
    ("double", Scalar::F64),
];

#[derive(Debug, PartialEq, Eq)]
pub(super) struct TemplateInstance<'a> {
    pub(super) template: &'a str,
    pub(super) arguments: Vec<TemplateArgument<'a>>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum TemplateArgument<'a> {
    Scalar(Scalar),
    /// A value that a Rust const parameter can have.
    Constant {
        literal: &'a str,
        rust_type: &'static str,
    },
    /// The C++ spelling of any other type or value.
    Other(&'a str),
}

impl<'a> TemplateInstance<'a> {
    /// Returns `None` unless `cpp_name` has at least one template argument.
    pub(super) fn parse(cpp_name: &'a str) -> Option<Self> {
        let (template, list) = cpp_name.strip_suffix('>')?.split_once('<')?;
        let mut depth = 0;
        let is_separator = |character| {
            match character {
                '<' | '(' | '[' | '{' => depth += 1,
                '>' | ')' | ']' | '}' => depth -= 1,
                _ => {}
            }
            character == ',' && depth == 0
        };
        // An empty parameter pack is an empty element.
        let spellings = list.split(is_separator).map(str::trim).filter(|text| !text.is_empty());
        let arguments: Vec<_> = spellings.map(TemplateArgument::parse).collect();
        (!arguments.is_empty()).then_some(Self { template, arguments })
    }
}

impl<'a> TemplateArgument<'a> {
    fn parse(spelling: &'a str) -> Self {
        let scalar = find_scalar(spelling).map(Self::Scalar);
        scalar.or_else(|| Self::parse_constant(spelling)).unwrap_or(Self::Other(spelling))
    }

    /// An integer has a cast unless it is an `int`.
    fn parse_constant(spelling: &'a str) -> Option<Self> {
        let cast = spelling.strip_prefix('(').and_then(|rest| rest.rsplit_once(')'));
        let (cpp_type, literal) = cast.unwrap_or(("int", spelling));
        let rust_type = match find_scalar(cpp_type) {
            _ if literal.parse::<bool>().is_ok() => "bool",
            Some(Scalar::U32) if literal.parse::<u32>().is_ok() => "u32",
            Some(Scalar::I64) if literal.parse::<i64>().is_ok() => "i64",
            Some(Scalar::U64) if literal.parse::<u64>().is_ok() => "usize",
            _ if literal.parse::<i32>().is_ok() => "i32",
            _ => return None,
        };
        Some(Self::Constant { literal, rust_type })
    }
}

fn find_scalar(spelling: &str) -> Option<Scalar> {
    SCALARS.iter().find(|(cpp_name, _)| *cpp_name == spelling).map(|(_, scalar)| *scalar)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reflect::demangle::demangle_name;

    #[test]
    fn each_kind_of_argument_is_parsed_from_a_symbol() {
        let name = demangle_name("_ZN2ns2stImL2Op1ELb1ELj3ELi7ELln5E4PairIifEEEvPT_");
        let create_constant =
            |literal, rust_type| TemplateArgument::Constant { literal, rust_type };
        let arguments = vec![
            TemplateArgument::Scalar(Scalar::U64),
            create_constant("1", "i32"),
            create_constant("true", "bool"),
            create_constant("3", "u32"),
            create_constant("7", "i32"),
            create_constant("-5", "i64"),
            TemplateArgument::Other("Pair<int, float>"),
        ];
        let expected = TemplateInstance { template: "ns::st", arguments };
        assert_eq!(TemplateInstance::parse(&name), Some(expected));
    }

    #[test]
    fn name_without_arguments_is_not_an_instance() {
        assert_eq!(["k", "k<>"].map(TemplateInstance::parse), [None, None]);
    }
}
