//! Parses the DWARF debug information of an object into a tree of entries.
//!
//! An object has one compilation unit, and only its functions and types are needed. That subset of
//! the format does not justify the time that every user would spend compiling `gimli`.

mod constants;
mod entry;
mod reader;
mod sections;

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result};

pub(super) use constants::{NORMAL_CALLING_CONVENTION, PUBLIC_ACCESS, attribute, encoding, tag};
pub(super) use entry::Entry;

use reader::{IMPLICIT_CONST_FORM, OFFSET_SIZE, Reader, Value};
use sections::Sections;

/// `DW_UT_compile`: a unit that is not split into another file.
const COMPLETE_UNIT_TYPE: u64 = 1;

pub(super) struct DebugInfo {
    sections: Sections,
    tree: Tree,
}

#[derive(Default)]
struct Tree {
    address_size: usize,
    /// In depth-first order, and so sorted by offset. The first is the compilation unit.
    nodes: Vec<Node>,
    attributes: Vec<(u64, Value)>,
}

struct Node {
    offset: usize,
    tag: u64,
    parent_index: Option<usize>,
    /// The index of the first node that is not a descendant.
    end_index: usize,
    /// A range of [`Tree::attributes`].
    attributes: Range<usize>,
}

/// The encoding that several entries share.
struct Abbreviation {
    tag: u64,
    has_children: bool,
    attributes: Vec<AttributeSpec>,
}

struct AttributeSpec {
    name: u64,
    form: u64,
    /// The value, if it is part of the abbreviation.
    constant: Option<i128>,
}

impl DebugInfo {
    /// Returns `None` if `object` has no DWARF.
    pub(super) fn parse(object: &object::File<'_>) -> Result<Option<Self>> {
        let sections = Sections::from_object(object)?;
        if sections.entries.is_empty() {
            return Ok(None);
        }
        let tree = Tree::parse(&sections).context("expected one complete unit of 32-bit DWARF")?;
        Ok(Some(Self { sections, tree }))
    }

    pub(super) fn iter_entries(&self) -> impl Iterator<Item = Entry<'_>> {
        (0..self.tree.nodes.len()).map(|index| Entry::new(self, index))
    }
}

impl Tree {
    fn parse(sections: &Sections) -> Option<Self> {
        let mut reader = Reader::new(&sections.entries, 0);
        let unit_size = reader.read_fixed(OFFSET_SIZE)? as usize + OFFSET_SIZE;
        let (abbreviations_offset, address_size) = match reader.read_fixed(2)? {
            2..=4 => (reader.read_fixed(OFFSET_SIZE)?, reader.read_fixed(1)?),
            5 if reader.read_fixed(1)? == COMPLETE_UNIT_TYPE => {
                let address_size = reader.read_fixed(1)?;
                (reader.read_fixed(OFFSET_SIZE)?, address_size)
            }
            _ => return None,
        };
        let abbreviations = parse_abbreviations(&sections.abbreviations, abbreviations_offset)?;

        let mut tree = Self { address_size: address_size as usize, ..Self::default() };
        let mut parent_index: Option<usize> = None;
        while reader.offset < unit_size {
            let offset = reader.offset;
            let index = tree.nodes.len();
            let code = reader.read_unsigned()?;
            if code == 0 {
                // This ends a list of children. Without a parent, it is padding.
                if let Some(finished_index) = parent_index {
                    tree.nodes[finished_index].end_index = index;
                    parent_index = tree.nodes[finished_index].parent_index;
                }
                continue;
            }
            let Abbreviation { tag, has_children, attributes } = abbreviations.get(&code)?;
            let attributes = tree.read_attributes(&mut reader, attributes)?;
            let end_index = index + 1;
            tree.nodes.push(Node { offset, tag: *tag, parent_index, end_index, attributes });
            if *has_children {
                parent_index = Some(index);
            }
        }
        (unit_size == sections.entries.len()).then_some(tree)
    }

    fn read_attributes(
        &mut self,
        reader: &mut Reader<'_>,
        specs: &[AttributeSpec],
    ) -> Option<Range<usize>> {
        let start = self.attributes.len();
        for spec in specs {
            let value = match spec.constant {
                Some(constant) => Value::Integer(constant),
                None => reader.read_value(spec.form, self.address_size)?,
            };
            self.attributes.push((spec.name, value));
        }
        Some(start..self.attributes.len())
    }
}

/// Returns the abbreviations by their codes.
fn parse_abbreviations(section: &[u8], offset: u64) -> Option<HashMap<u64, Abbreviation>> {
    let mut reader = Reader::new(section, offset as usize);
    let mut abbreviations = HashMap::new();
    while let code @ 1.. = reader.read_unsigned()? {
        let tag = reader.read_unsigned()?;
        let has_children = reader.read_fixed(1)? != 0;
        let mut attributes = Vec::new();
        while let (name @ 1.., form) = (reader.read_unsigned()?, reader.read_unsigned()?) {
            let is_constant = form == IMPLICIT_CONST_FORM;
            let constant = if is_constant { Some(reader.read_signed()?) } else { None };
            attributes.push(AttributeSpec { name, form, constant });
        }
        abbreviations.insert(code, Abbreviation { tag, has_children, attributes });
    }
    Some(abbreviations)
}
