//! Reads the declarations of kernels and variables from two intermediate files of `cicc`: the
//! device code lowered to C, and the launch stubs.
//!
//! The lowered C has the names and the structure of the C++ types, but its layouts can differ.

mod items;
mod lexer;
mod overlapping;
mod parser;
mod resolver;
mod stubs;

use std::collections::HashMap;

pub(crate) use overlapping::find_overlapping_members;
pub(super) use stubs::Stubs;

use super::declared::{DeclaredType, DeclaredValue};
use items::{Item, split_items};
use lexer::{split_list, split_tokens};
use parser::{Declaration, Derivation};
use resolver::TypeResolver;
use stubs::convert_to_device_spelling;

/// A C++ type that consists only of these tokens has the same width on every target.
const FIXED_WIDTH_TOKENS: [&str; 13] = [
    "*",
    "__restrict__",
    "bool",
    "char",
    "const",
    "double",
    "float",
    "int",
    "short",
    "signed",
    "unsigned",
    "void",
    "volatile",
];

pub(super) struct NvccDeclarations<'a> {
    resolver: TypeResolver<'a>,
    /// The tokens of each kernel's parameter list, by symbol.
    kernels: HashMap<&'a str, Vec<&'a str>>,
    variables: HashMap<&'a str, Declaration<'a>>,
    stubs: Stubs<'a>,
}

impl<'a> NvccDeclarations<'a> {
    pub(super) fn new(lowered_c: &'a str, stubs: &'a str) -> Self {
        let mut declarations = Self {
            resolver: TypeResolver::default(),
            kernels: HashMap::new(),
            variables: HashMap::new(),
            stubs: Stubs::parse(stubs),
        };
        for item in split_items(lowered_c) {
            declarations.add_item(item);
        }
        declarations
    }

    /// Lists the symbols of all kernels and variables, in no particular order.
    pub(super) fn list_symbols(&self) -> Vec<&'a str> {
        self.kernels.keys().chain(self.variables.keys()).copied().collect()
    }

    /// Returns `None` if `symbol` is not a kernel.
    pub(super) fn find_parameters(&self, symbol: &str) -> Option<Vec<DeclaredValue>> {
        let mut parameters = split_list(self.kernels.get(symbol)?, ",");
        parameters.retain(|tokens| *tokens != ["void"]);
        let cpp_types =
            self.stubs.get_parameter_types(symbol).filter(|types| types.len() == parameters.len());
        let mut values = Vec::new();
        for (index, tokens) in parameters.into_iter().enumerate() {
            let cpp_type = cpp_types.map(|types| types[index]);
            values.push(self.resolve_parameter(tokens, cpp_type));
        }
        Some(values)
    }

    pub(super) fn find_variable(&self, symbol: &str) -> Option<DeclaredValue> {
        let ty = self.resolver.resolve_type(self.variables.get(symbol)?);
        let spelling = self.stubs.format_variable_type(symbol);
        Some(DeclaredValue { name: String::new(), ty, spelling })
    }

    /// Returns the typedefs that the spellings of the parameter types refer to.
    pub(super) fn format_typedefs(&self) -> String {
        self.stubs.format_typedefs()
    }

    fn add_item(&mut self, item: Item<'a>) {
        match item.text.split_once(' ') {
            Some(("struct" | "union" | "enum", rest)) => {
                if let Some((tag, _)) = rest.split_once('{') {
                    self.resolver.add_tag(tag.trim(), item);
                }
            }
            Some(("typedef", rest)) => self.resolver.add_typedef(&split_tokens(rest)),
            _ if item.has_body && item.text.contains("__global__") => self.add_kernel(item.text),
            _ if is_variable_candidate(item.text) => self.add_variable(item.text),
            _ => {}
        }
    }

    fn add_kernel(&mut self, header: &'a str) {
        let tokens = split_tokens(header);
        let mut remaining = tokens.as_slice();
        while let [_, rest @ ..] = remaining {
            if let ["void", symbol, "(", parameters @ ..] = remaining {
                self.kernels.insert(symbol, parameters.to_vec());
                return;
            }
            remaining = rest;
        }
    }

    fn add_variable(&mut self, text: &'a str) {
        let Some((_, rest)) = text.split_once("__var_used__") else { return };
        let declaration = self.resolver.parse_declaration(&split_tokens(rest));
        let is_function = matches!(declaration.derivations.last(), Some(Derivation::Function));
        if !is_function && !text.contains("__shared__") {
            self.variables.insert(declaration.name, declaration);
        }
    }

    /// `tokens` are from the lowered C, and `cpp_type` is the parameter's type in the launch stubs.
    fn resolve_parameter(&self, tokens: &[&'a str], cpp_type: Option<&'a str>) -> DeclaredValue {
        let declaration = self.resolver.parse_declaration(tokens);
        let mut ty = self.resolver.resolve_type(&declaration);
        if let Some(cpp_type) = cpp_type {
            ty = self.refine_type(ty, cpp_type);
        }
        DeclaredValue {
            name: strip_generated_prefix(declaration.name).to_owned(),
            ty,
            spelling: cpp_type.map(convert_to_device_spelling),
        }
    }

    /// Adds the information that `cpp_type` has and the `lowered` type lacks.
    fn refine_type(&self, lowered: DeclaredType, cpp_type: &'a str) -> DeclaredType {
        let cpp_tokens = split_tokens(cpp_type);
        let ty = self.resolver.restore_enum(lowered, &cpp_tokens);
        let has_fixed_width = cpp_tokens.iter().all(|token| FIXED_WIDTH_TOKENS.contains(token));
        if has_fixed_width { ty.into_exact() } else { ty }
    }
}

/// Rejects most functions without tokenizing them. A variable's declaration has parentheses only
/// for an alignment or a pointer declarator.
fn is_variable_candidate(text: &str) -> bool {
    !text.contains('(') || text.contains("__aligned__") || text.contains("(*")
}

/// The front end names an unnamed parameter `__T4`, and an element of the parameter pack `rest`
/// `__2_49248_59_rest`.
fn strip_generated_prefix(name: &str) -> &str {
    match name.strip_prefix("__T").or(name.strip_prefix("__")) {
        Some(rest) if rest.starts_with(|first: char| first.is_ascii_digit()) => rest
            .trim_start_matches(|character: char| character.is_ascii_digit() || character == '_'),
        _ => name,
    }
}
