//! Reads the declarations of kernels and variables from the debug information in LLVM assembly.

mod locations;
mod metadata;
mod resolver;

use std::collections::{HashMap, HashSet};

use super::declared::DeclaredValue;
pub(crate) use locations::locate_kernels;
use metadata::{Metadata, Node};
use resolver::TypeResolver;

pub(super) struct LlvmDeclarations<'a> {
    resolver: TypeResolver<'a>,
    /// The nodes of the defined functions and variables, by symbol.
    definitions: HashMap<&'a str, Node<'a>>,
    kernels: HashSet<&'a str>,
    visible_variables: HashSet<&'a str>,
    parameter_names: HashMap<ParameterKey<'a>, &'a str>,
}

#[derive(PartialEq, Eq, Hash)]
struct ParameterKey<'a> {
    function_id: &'a str,
    /// Starts at 1.
    number: u64,
}

impl<'a> LlvmDeclarations<'a> {
    pub(super) fn new(ir: &'a str) -> Self {
        let nodes: Vec<_> = ir.lines().filter_map(Node::parse).collect();
        let metadata = Metadata::new(&nodes);
        let mut definitions = HashMap::new();
        let mut parameter_names = HashMap::new();
        for node in nodes {
            if is_definition(node) {
                if let Some(symbol) = find_symbol(&metadata, node) {
                    definitions.insert(symbol, node);
                }
            } else if node.is_kind("!DILocalVariable(")
                && let Some(key) = ParameterKey::from_local_variable(node)
                && let Some(name) = node.get_field("name")
            {
                parameter_names.insert(key, name);
            }
        }
        Self {
            resolver: TypeResolver::new(metadata),
            definitions,
            kernels: find_kernels(ir),
            visible_variables: find_visible_variables(ir),
            parameter_names,
        }
    }

    /// Lists the symbols of all defined functions and variables, in no particular order.
    pub(super) fn list_symbols(&self) -> Vec<&'a str> {
        self.definitions.keys().copied().collect()
    }

    /// Returns `None` if `symbol` is not a kernel.
    pub(super) fn find_parameters(&self, symbol: &str) -> Option<Vec<DeclaredValue>> {
        if !self.kernels.contains(symbol) {
            return None;
        }
        let metadata = &self.resolver.metadata;
        let function = *self.definitions.get(symbol)?;
        let function_type = metadata.get_node(function, "type")?;
        let mut parameters = Vec::new();
        // The first entry is the return type. For a kernel it is `null`, which `list_nodes` skips.
        for (number, type_node) in (1..).zip(metadata.list_nodes(function_type, "types")) {
            let key = ParameterKey { function_id: function.id, number };
            let name = self.parameter_names.get(&key).copied().unwrap_or_default();
            let ty = self.resolver.resolve_type(type_node);
            parameters.push(DeclaredValue { name: name.to_owned(), ty, spelling: None });
        }
        Some(parameters)
    }

    pub(super) fn find_variable(&self, symbol: &str) -> Option<DeclaredValue> {
        if !self.visible_variables.contains(symbol) {
            return None;
        }
        let variable = *self.definitions.get(symbol)?;
        let ty = self.resolver.resolve_field_type(variable, "type");
        // The name of a variable template's instance lacks the template arguments.
        let name = match variable.get_field("templateParams") {
            Some(_) => None,
            None => self.resolver.metadata.qualify_name(variable),
        };
        let spelling = name.map(|name| format!("decltype({name})"));
        Some(DeclaredValue { name: String::new(), ty, spelling })
    }
}

impl<'a> ParameterKey<'a> {
    /// Returns `None` if the local variable `node` is not a parameter.
    fn from_local_variable(node: Node<'a>) -> Option<Self> {
        let number = node.get_field("arg")?.parse().ok()?;
        Some(Self { function_id: node.get_field("scope")?, number })
    }
}

/// Whether `node` defines a function or a global variable.
fn is_definition(node: Node<'_>) -> bool {
    node.is_distinct() && (node.is_kind("!DISubprogram(") || node.is_kind("!DIGlobalVariable("))
}

fn find_symbol<'a>(metadata: &Metadata<'a>, definition: Node<'a>) -> Option<&'a str> {
    if let Some(mangled_name) = definition.get_field("linkageName") {
        return Some(mangled_name);
    }
    // Constants and static locals also lack a `linkageName`, but their names are not symbols.
    let is_in_function = metadata
        .get_node(definition, "scope")
        .is_some_and(|scope| scope.is_kind("!DISubprogram(") || scope.is_kind("!DILexicalBlock"));
    if is_in_function || definition.get_field("isLocal") == Some("true") {
        return None;
    }
    definition.get_field("name")
}

/// Returns the symbols of the kernels. AMDGPU and newer NVPTX mark them with a calling convention,
/// and older NVPTX with an annotation.
fn find_kernels(ir: &str) -> HashSet<&str> {
    let mut kernels = HashSet::new();
    for line in ir.lines() {
        let is_kernel = (line.starts_with("define ") && line.contains("_kernel void "))
            || (line.starts_with('!') && line.ends_with("!\"kernel\", i32 1}"));
        if is_kernel && let Some((_, rest)) = line.split_once('@') {
            let symbol = &rest[..rest.find(['(', ',']).unwrap_or(rest.len())];
            kernels.insert(symbol.trim_matches('"'));
        }
    }
    kernels
}

/// Returns the variables that the image can list. An AMD code object omits those with internal
/// linkage.
fn find_visible_variables(ir: &str) -> HashSet<&str> {
    let is_amd = ir.contains("\ntarget triple = \"amdgcn");
    ir.lines()
        .filter_map(|line| line.strip_prefix('@')?.split_once(" = "))
        .filter(|(_, definition)| !(is_amd && definition.starts_with("internal ")))
        .map(|(symbol, _)| symbol.trim_matches('"'))
        .collect()
}
