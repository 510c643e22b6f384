//! Navigation in the tree of debug information entries.

use std::iter;

use super::constants::C_LANGUAGES;
use super::reader::{OFFSET_SIZE, Reader, Value};
use super::{DebugInfo, Node, attribute, tag};

/// A function, a type, a member or another debug information entry.
#[derive(Clone, Copy)]
pub(in crate::reflect::host) struct Entry<'a> {
    info: &'a DebugInfo,
    /// Identifies the entry in its object.
    pub(in crate::reflect::host) index: usize,
    pub(in crate::reflect::host) tag: u64,
}

impl<'a> Entry<'a> {
    pub(super) fn new(info: &'a DebugInfo, index: usize) -> Self {
        Self { info, index, tag: info.tree.nodes[index].tag }
    }

    pub(crate) fn get_parent(self) -> Option<Self> {
        Some(Self::new(self.info, self.get_node().parent_index?))
    }

    pub(crate) fn iter_children(self) -> impl Iterator<Item = Self> {
        let end_index = self.get_node().end_index;
        let get_child = move |index| (index < end_index).then(|| Self::new(self.info, index));
        iter::successors(get_child(self.index + 1), move |child| {
            get_child(child.get_node().end_index)
        })
    }

    pub(crate) fn iter_children_with(self, tag: u64) -> impl Iterator<Item = Self> {
        self.iter_children().filter(move |child| child.tag == tag)
    }

    pub(crate) fn has_attribute(self, name: u64) -> bool {
        self.find_value(name).is_some()
    }

    pub(crate) fn get_integer(self, name: u64) -> Option<i128> {
        match self.find_value(name)? {
            Value::Integer(integer) => Some(integer),
            _ => None,
        }
    }

    pub(crate) fn get_unsigned(self, name: u64) -> Option<u64> {
        self.get_integer(name)?.try_into().ok()
    }

    pub(crate) fn get_reference(self, name: u64) -> Option<Self> {
        let Value::Reference(offset) = self.find_value(name)? else { return None };
        let index = self.info.tree.nodes.binary_search_by_key(&offset, |node| node.offset).ok()?;
        Some(Self::new(self.info, index))
    }

    pub(crate) fn get_string(self, name: u64) -> Option<&'a str> {
        let sections = &self.info.sections;
        let mut reader = match self.find_value(name)? {
            Value::InlineString(offset) => Reader::new(&sections.entries, offset),
            Value::StringOffset(offset) => Reader::new(&sections.strings, offset),
            Value::StringIndex(index) => {
                let base = self.get_unit().get_unsigned(attribute::STR_OFFSETS_BASE)? as usize;
                let mut offsets = Reader::new(&sections.string_offsets, base + index * OFFSET_SIZE);
                Reader::new(&sections.strings, offsets.read_fixed(OFFSET_SIZE)? as usize)
            }
            _ => return None,
        };
        str::from_utf8(reader.read_string()?).ok()
    }

    pub(crate) fn get_name(self) -> Option<&'a str> {
        self.get_string(attribute::NAME)
    }

    pub(crate) fn get_size(self) -> Option<u64> {
        if self.is_pointer() {
            return Some(self.info.tree.address_size as u64);
        }
        self.get_unsigned(attribute::BYTE_SIZE)
    }

    /// Returns the type of a member or parameter, the result of a function, or the type from which
    /// a type is derived. `None` is `void`.
    pub(crate) fn get_type(self) -> Option<Self> {
        self.get_reference(attribute::TYPE)
    }

    /// Yields this type, and continues through qualifiers and typedefs.
    pub(crate) fn walk_aliases(self) -> impl Iterator<Item = Self> {
        iter::successors(Some(self), |entry| entry.is_alias().then(|| entry.get_type())?)
    }

    /// Returns this type without qualifiers and typedefs. `None` is `void`.
    pub(crate) fn strip_aliases(self) -> Option<Self> {
        self.walk_aliases().find(|entry| !entry.is_alias())
    }

    /// Also true for a reference.
    pub(crate) fn is_pointer(self) -> bool {
        matches!(self.tag, tag::POINTER | tag::REFERENCE | tag::RVALUE_REFERENCE)
    }

    pub(crate) fn is_record(self) -> bool {
        matches!(self.tag, tag::STRUCTURE | tag::CLASS | tag::UNION)
    }

    /// Whether the source was compiled as C, and not as C++.
    pub(crate) fn is_in_c_unit(self) -> bool {
        let language = self.get_unit().get_unsigned(attribute::LANGUAGE);
        language.is_some_and(|language| C_LANGUAGES.contains(&language))
    }

    fn is_alias(self) -> bool {
        matches!(self.tag, tag::TYPEDEF | tag::CONST | tag::VOLATILE | tag::RESTRICT)
    }

    fn get_unit(self) -> Self {
        Self::new(self.info, 0)
    }

    fn get_node(self) -> &'a Node {
        &self.info.tree.nodes[self.index]
    }

    fn find_value(self, name: u64) -> Option<Value> {
        let attributes = &self.info.tree.attributes[self.get_node().attributes.clone()];
        attributes.iter().find(|attribute| attribute.0 == name).map(|attribute| attribute.1)
    }
}
