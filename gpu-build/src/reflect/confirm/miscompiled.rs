//! Detects the records for which nvcc generates code that contradicts its own `sizeof`.
//!
//! That happens for a `[[no_unique_address]]` member, and for a member whose typedef lowers its
//! alignment.

use std::collections::{BTreeSet, HashMap};
use std::ptr;

use crate::reflect::declared::{DeclaredMember, DeclaredRecord, DeclaredType};
use crate::reflect::type_expression::{
    format_element_type, format_member_offset, format_member_type,
};
use crate::reflect::type_query::TypeQueries;

pub(super) struct MiscompileDetector {
    /// The names that a `[[no_unique_address]]` member may have. The lowered C omits such a member.
    candidate_names: BTreeSet<String>,
    results_by_address: HashMap<*const DeclaredRecord, bool>,
}

impl MiscompileDetector {
    pub(super) fn new(candidate_names: BTreeSet<String>) -> Self {
        Self { candidate_names, results_by_address: HashMap::new() }
    }

    /// Whether `record`, which `expression` names, contains such a member at any depth.
    pub(super) fn is_miscompiled(
        &mut self,
        queries: &mut TypeQueries,
        record: &DeclaredRecord,
        expression: &str,
    ) -> bool {
        let address = ptr::from_ref(record);
        if let Some(result) = self.results_by_address.get(&address) {
            return *result;
        }
        // The device code never accesses a record whose members are not declared.
        let Some(members) = &record.members else { return false };
        let mut result = self.has_omitted_member(queries, members, expression);
        for member in members {
            result |= is_underaligned(queries, member, expression);
            if let DeclaredType::Record(nested) = member.ty.strip_arrays() {
                let nested_expression = format_innermost_type(expression, member);
                result |= self.is_miscompiled(queries, nested, &nested_expression);
            }
        }
        self.results_by_address.insert(address, result);
        result
    }

    /// Whether the record `expression` has a member with a candidate name that `members` lack.
    ///
    /// The second traversal has no candidate names, so the first records each test as a query.
    fn has_omitted_member(
        &self,
        queries: &mut TypeQueries,
        members: &[DeclaredMember],
        expression: &str,
    ) -> bool {
        let is_declared = |name: &&String| members.iter().any(|member| member.name == **name);
        let (declared, undeclared): (Vec<_>, Vec<_>) =
            self.candidate_names.iter().partition(is_declared);

        let offsets = undeclared.iter().map(|name| format_member_offset(expression, name));
        let has_undeclared =
            queries.query_any_compiles(format!("undeclared in {expression}"), offsets);

        // If several bases have a member of one name, as in `std::tuple`, the lowered C declares
        // only some of them. `offsetof` is then ambiguous and does not compile.
        let sizes = declared.iter().map(|_| format!("sizeof({expression})"));
        let has_declared = queries.query_any_compiles(format!("declared in {expression}"), sizes);
        let offsets = declared.iter().map(|name| format_member_offset(expression, name));
        let is_unambiguous = queries.query_any_compiles(format!("unique in {expression}"), offsets);

        has_undeclared || (has_declared && !is_unambiguous)
    }
}

/// Whether a typedef may give `member` of the record `owner` less than its type's own alignment.
fn is_underaligned(queries: &mut TypeQueries, member: &DeclaredMember, owner: &str) -> bool {
    let Some(typedef_align) = member.typedef_align else { return false };
    let expression = format_innermost_type(owner, member);
    let max_natural_align = match member.ty.strip_arrays() {
        DeclaredType::Record(_) => {
            queries.query_record_layout(&expression).map(|layout| layout.align)
        }
        _ => queries.query_size(&expression),
    };
    max_natural_align.is_none_or(|natural_align| typedef_align < natural_align)
}

/// Names the type of `member` without its array dimensions. The members of an anonymous member are
/// accessed through `owner` itself.
fn format_innermost_type(owner: &str, member: &DeclaredMember) -> String {
    let mut expression = if member.name.is_empty() {
        owner.to_owned()
    } else {
        format_member_type(owner, &member.name)
    };
    let mut ty = &member.ty;
    while let DeclaredType::Array { element, .. } = ty {
        ty = element;
        expression = format_element_type(&expression);
    }
    expression
}
