//! The metadata graph of LLVM assembly, in which each node is one line:
//! `!7 = !DIDerivedType(tag: DW_TAG_member, name: "x", baseType: !3, size: 32)`.
//!
//! A field is parsed on demand, because most nodes are never visited.

use std::collections::HashMap;
use std::iter;

use crate::reflect::declared::MAX_DEPTH;
use crate::reflect::demangle::ANONYMOUS_SCOPE;

pub(super) struct Metadata<'a> {
    nodes_by_id: HashMap<&'a str, Node<'a>>,
}

#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    /// For example, `!7`.
    pub(super) id: &'a str,
    /// The text after the `=`.
    pub(super) text: &'a str,
}

impl<'a> Metadata<'a> {
    pub(super) fn new(nodes: &[Node<'a>]) -> Self {
        Self { nodes_by_id: nodes.iter().map(|node| (node.id, *node)).collect() }
    }

    /// Returns the node that the field `key` of `node` references.
    pub(super) fn get_node(&self, node: Node<'a>, key: &str) -> Option<Node<'a>> {
        self.nodes_by_id.get(node.get_field(key)?).copied()
    }

    /// Returns the nodes in the list that the field `key` of `node` references, without `null`s.
    pub(super) fn list_nodes(&self, node: Node<'a>, key: &str) -> Vec<Node<'a>> {
        let list = self.get_node(node, key);
        let ids = list.and_then(|list| list.text.strip_prefix("!{")?.strip_suffix('}'));
        let ids = ids.unwrap_or_default().split(", ");
        ids.filter_map(|id| self.nodes_by_id.get(id).copied()).collect()
    }

    /// Yields the `baseType` of `node`, and continues through qualifiers, typedefs and arrays.
    pub(super) fn walk_base_types(&self, node: Node<'a>) -> impl Iterator<Item = Node<'a>> {
        let get_next = move |node: &Node<'a>| match node.get_tag() {
            "const_type" | "volatile_type" | "restrict_type" | "typedef" | "array_type" => {
                self.get_node(*node, "baseType")
            }
            _ => None,
        };
        iter::successors(self.get_node(node, "baseType"), get_next).take(MAX_DEPTH)
    }

    /// Returns the fully qualified name of a type or variable, or `None` if a scope has no name.
    pub(super) fn qualify_name(&self, node: Node<'a>) -> Option<String> {
        let scopes = iter::successors(Some(node), |node| self.get_node(*node, "scope"));
        let mut names = Vec::new();
        for scope in scopes.take(MAX_DEPTH) {
            if scope.is_kind("!DINamespace(") && scope.get_field("name").is_none() {
                names.push(ANONYMOUS_SCOPE.trim_end_matches(':'));
            } else if !scope.is_kind("!DIFile(") && !scope.is_kind("!DICompileUnit(") {
                names.push(scope.get_field("name")?);
            }
        }
        Some(names.iter().rev().flat_map(|name| ["::", name]).collect())
    }
}

impl<'a> Node<'a> {
    /// Returns `None` if `line` does not define a metadata node.
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        if !line.starts_with('!') {
            return None;
        }
        let (id, text) = line.split_once(" = ")?;
        Some(Self { id, text })
    }

    /// Returns the value of the field `key`, without quotes.
    pub(super) fn get_field(self, key: &str) -> Option<&'a str> {
        for (offset, _) in self.text.match_indices(key) {
            let is_field_start = self.text[..offset].ends_with([' ', '(']);
            if is_field_start && let Some(rest) = self.text[offset + key.len()..].strip_prefix(": ")
            {
                return match rest.strip_prefix('"') {
                    Some(quoted) => quoted.split('"').next(),
                    None => rest.split([',', ')']).next(),
                };
            }
        }
        None
    }

    /// Returns the DWARF tag without its `DW_TAG_` prefix, or an empty string.
    pub(super) fn get_tag(self) -> &'a str {
        self.get_field("tag").unwrap_or_default().trim_start_matches("DW_TAG_")
    }

    /// Returns the field `key` in bytes. LLVM writes sizes and offsets in bits, and omits a zero.
    pub(super) fn get_byte_count(self, key: &str) -> u64 {
        let bit_count = self.get_field(key).and_then(|value| value.parse::<u64>().ok());
        bit_count.unwrap_or(0) / 8
    }

    pub(super) fn is_distinct(self) -> bool {
        self.text.starts_with("distinct ")
    }

    /// Whether the node starts with `prefix`, such as `!DIFile(`.
    pub(super) fn is_kind(self, prefix: &str) -> bool {
        self.text.trim_start_matches("distinct ").starts_with(prefix)
    }

    pub(super) fn is_record(self) -> bool {
        matches!(self.get_tag(), "structure_type" | "class_type" | "union_type")
    }

    pub(super) fn has_flag(self, flag: &str) -> bool {
        self.get_field("flags").is_some_and(|flags| flags.contains(flag))
    }
}
