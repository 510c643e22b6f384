//! Asks the host compiler for what debug information omits: the alignment of a record, and whether
//! it is passed like a C struct.
//!
//! Each query is an invalid initialization, whose error message contains the values as array
//! lengths. Unlike the templates of `type_query`, that also works in C.

use std::collections::{BTreeMap, HashSet};

use super::cpp_names;
use super::dwarf::{Entry, attribute, tag};
use super::exports::Subprogram;
use super::members::list_public_members;
use crate::reflect::type_query;

/// A class with a non-trivial copy constructor, move constructor or destructor is passed by a
/// hidden reference.
const IS_TRIVIAL_MACRO: &str = "\
#ifdef __cplusplus
#define gpu_build_is_trivial(T) (__is_trivially_constructible(T, T&) \\
    && __is_trivially_constructible(T, const T&) && __is_trivially_constructible(T, T) \\
    && __has_trivial_destructor(T))
#else
#define gpu_build_is_trivial(T) 1
#endif
";

/// Returns the source to compile after the translation unit. It is empty if the debug information
/// suffices, as it does for scalars and pointers to the vendors' built-in types.
pub(super) fn format_queries(functions: &[Subprogram<'_>]) -> String {
    let mut collector = Collector::default();
    for function in functions {
        collector.add_signature(function.get_result_type(), function.definition);
    }
    while let Some((ty, is_by_value)) = collector.pending_types.pop() {
        collector.visit_type(ty, is_by_value);
    }
    let mut code = String::new();
    for (index, QueriedRecord { spelling, size }) in &collector.records {
        let alias = format!("gpu_build_type{index}");
        // The size check rejects another type that has the same name.
        let align = format!("sizeof({alias}) == {size} ? __alignof__({alias}) : 0");
        let is_trivial = format!("gpu_build_is_trivial({alias})");
        // The translation unit's macros are still defined, but this name is already expanded.
        code += &type_query::undefine_identifiers(spelling);
        code += &format!("typedef {spelling} {alias};\n");
        code += &type_query::format_array_query(*index, [&align, &is_trivial]);
    }
    if code.is_empty() {
        return code;
    }
    type_query::format_array_source(&format!("{IS_TRIVIAL_MACRO}{code}"))
}

/// Returns the alignment of `record` if it follows from the debug information. The stated alignment
/// is a lower bound, and the size is an upper bound.
pub(super) fn find_stated_align(record: Entry<'_>) -> Option<u64> {
    let align = record.get_unsigned(attribute::ALIGNMENT).unwrap_or(1);
    (record.get_size() == Some(align)).then_some(align)
}

struct QueriedRecord {
    spelling: String,
    size: u64,
}

/// Finds the records that are reachable from the functions.
#[derive(Default)]
struct Collector<'a> {
    /// Each type, and whether a function takes or returns it by value.
    pending_types: Vec<(Entry<'a>, bool)>,
    visited: HashSet<(usize, bool)>,
    /// By the index of the entry that names the record.
    records: BTreeMap<usize, QueriedRecord>,
}

impl<'a> Collector<'a> {
    fn add_signature(&mut self, result: Option<Entry<'a>>, function: Entry<'a>) {
        let parameters = function.iter_children_with(tag::FORMAL_PARAMETER);
        let types = parameters.filter_map(Entry::get_type).chain(result);
        self.pending_types.extend(types.map(|ty| (ty, true)));
    }

    fn visit_type(&mut self, ty: Entry<'a>, is_by_value: bool) {
        if !self.visited.insert((ty.index, is_by_value)) {
            return;
        }
        let Some(base) = ty.strip_aliases() else { return };
        if base.tag == tag::SUBROUTINE {
            self.add_signature(base.get_type(), base);
        } else if base.is_pointer() || base.tag == tag::ARRAY {
            self.pending_types.extend(base.get_type().map(|inner| (inner, false)));
        } else if base.is_record() {
            let members = list_public_members(base).unwrap_or_default();
            self.pending_types.extend(members.iter().map(|member| (member.ty, false)));
            if (is_by_value || find_stated_align(base).is_none())
                && let Some(size) = base.get_size()
                && let Some(named) = cpp_names::find_named_entry(ty)
            {
                let spelling = format_spelling(named);
                self.records.insert(named.index, QueriedRecord { spelling, size });
            }
        }
    }
}

fn format_spelling(named: Entry<'_>) -> String {
    // With the keyword, a function or variable of the same name does not hide the type.
    let keyword = match named.tag {
        tag::TYPEDEF => "",
        tag::UNION => "union ",
        _ => "struct ",
    };
    format!("{keyword}{}", cpp_names::qualify_name(named))
}
