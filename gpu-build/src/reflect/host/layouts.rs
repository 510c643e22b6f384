//! Decides which types Rust can represent, and which of those it passes as C++ does.
//!
//! Sizes and offsets come from the debug information, and alignments from `queries`.

use std::collections::HashMap;

use super::dwarf::{Entry, attribute, tag};
use super::members::{Member, find_member_offset, list_members, list_public_members};
use super::{cpp_names, primitives, queries};
use crate::reflect::type_query::{self, TypeLayout};
use crate::reflect::{builtin_types, types};

/// Every supported ABI passes a larger record in memory, regardless of its members' types.
const MAX_REGISTER_BYTES: u64 = 64;

pub(super) struct Layouts {
    /// The alignment and triviality of each queried record.
    results_by_index: HashMap<usize, [u64; 2]>,
}

/// The members of a record that `#[repr(C)]` reproduces.
pub(super) struct TransparentRecord<'a> {
    pub(super) members: Vec<Member<'a>>,
    pub(super) is_packed: bool,
}

impl Layouts {
    pub(super) fn new(query_results: &str) -> Self {
        Self { results_by_index: type_query::index_results(query_results) }
    }

    /// Returns `None` if no Rust type can contain a value of type `ty`.
    pub(super) fn find_layout(&self, ty: Entry<'_>) -> Option<TypeLayout> {
        let base = ty.strip_aliases()?;
        if base.tag == tag::ARRAY && !base.has_attribute(attribute::GNU_VECTOR) {
            let element = self.find_layout(base.get_type()?)?;
            let lengths = cpp_names::list_array_lengths(base);
            let size = lengths.into_iter().try_fold(element.size, u64::checked_mul)?;
            return Some(TypeLayout { size, ..element });
        }
        let size = base.get_size()?;
        let align = match base.tag {
            _ if base.is_record() => self.find_record_align(ty, base)?,
            _ if is_scalar(base) || find_builtin_fields(ty).is_some() => size,
            _ => return None,
        };
        (align.is_power_of_two() && size.is_multiple_of(align))
            .then_some(TypeLayout { size, align })
    }

    /// Returns `None` if the record `ty` must be opaque.
    pub(super) fn find_transparent_record<'a>(
        &self,
        ty: Entry<'a>,
    ) -> Option<TransparentRecord<'a>> {
        let record = ty.strip_aliases()?;
        let layout = self.find_layout(ty)?;
        let members = list_public_members(record).filter(|members| !members.is_empty())?;
        let mut is_packed = false;
        let mut end = 0_u64;
        for member in &members {
            let member_layout = self.find_layout(member.ty)?;
            is_packed |= member_layout.align > layout.align;
            let start = if record.tag == tag::UNION { 0 } else { end };
            if member.offset != start.next_multiple_of(member_layout.align.min(layout.align)) {
                return None;
            }
            end = end.max(member.offset.checked_add(member_layout.size)?);
        }
        // Each generated record has `repr(align)`, which Rust rejects inside `repr(packed)`.
        if is_packed && members.iter().any(|member| !is_scalar_or_scalar_array(member.ty)) {
            return None;
        }
        (end.checked_next_multiple_of(layout.align) == Some(layout.size))
            .then_some(TransparentRecord { members, is_packed })
    }

    /// Whether Rust passes and returns a value of type `ty` exactly as the compiled code does.
    pub(super) fn is_passable(&self, ty: Entry<'_>) -> bool {
        if ty.strip_aliases().is_some_and(is_scalar) {
            return true;
        }
        let Some(layout) = self.find_layout(ty) else { return false };
        let is_trivial = self.find_result(ty).is_some_and(|[_, is_trivial]| is_trivial == 1);
        is_trivial && (layout.size > MAX_REGISTER_BYTES || self.has_same_register_classes(ty))
    }

    /// The types of a small record's members select the registers in which it is passed. So the
    /// Rust type needs the same members, and not only the same layout.
    fn has_same_register_classes(&self, ty: Entry<'_>) -> bool {
        let Some(base) = ty.strip_aliases() else { return false };
        if base.tag == tag::ARRAY {
            return self.find_layout(ty).is_some_and(|layout| layout.size > 0)
                && base.get_type().is_some_and(|element| self.has_same_register_classes(element));
        }
        if !base.is_record() {
            return is_scalar(base);
        }
        let members = match find_builtin_fields(ty) {
            Some(_) => list_members(base),
            None => self.find_transparent_record(ty).map(|record| record.members),
        };
        let is_compatible = |member: &Member<'_>| {
            // On AArch64, `alignas` on a member affects the call, and `repr(align)` does not.
            let stated_align = member.entry.get_unsigned(attribute::ALIGNMENT).unwrap_or(1);
            self.find_layout(member.ty).is_some_and(|layout| stated_align <= layout.align)
                && self.has_same_register_classes(member.ty)
        };
        members.is_some_and(|members| members.iter().all(is_compatible))
    }

    fn find_record_align(&self, ty: Entry<'_>, record: Entry<'_>) -> Option<u64> {
        if let Some(align) = queries::find_stated_align(record) {
            return Some(align);
        }
        if cpp_names::find_named_entry(ty).is_some() {
            return self.find_result(ty).map(|[align, _]| align);
        }
        // No query can name the type of an anonymous member. The enclosing record is transparent
        // only if this alignment reproduces all of its offsets.
        let mut align = record.get_unsigned(attribute::ALIGNMENT).unwrap_or(1);
        for member in list_public_members(record)? {
            align = align.max(self.find_layout(member.ty)?.align);
        }
        Some(align)
    }

    fn find_result(&self, ty: Entry<'_>) -> Option<[u64; 2]> {
        self.results_by_index.get(&cpp_names::find_named_entry(ty)?.index).copied()
    }
}

/// Returns the fields that all compilers' versions of a type such as `float4` or `__half` share, if
/// `ty` is one and the debug information confirms them.
pub(super) fn find_builtin_fields(ty: Entry<'_>) -> Option<Vec<types::Field>> {
    let base = ty.strip_aliases()?;
    let fields = builtin_types::find_fields(&cpp_names::format_type_name(ty))?;
    let is_confirmed = |field: &types::Field| {
        field.name == builtin_types::BITS_FIELD
            || find_member_offset(base, &field.name) == Some(field.offset)
    };
    let has_same_size = fields.last().map(types::Field::get_end_offset) == base.get_size();
    (has_same_size && fields.iter().all(is_confirmed)).then_some(fields)
}

/// `base` is a type without qualifiers and typedefs.
fn is_scalar(base: Entry<'_>) -> bool {
    match base.tag {
        tag::ENUMERATION => primitives::find_enum_integer(base).is_some(),
        _ => base.is_pointer() || primitives::find_scalar(base).is_some(),
    }
}

fn is_scalar_or_scalar_array(ty: Entry<'_>) -> bool {
    ty.strip_aliases().is_some_and(|base| match base.tag {
        tag::ARRAY => base.get_type().is_some_and(is_scalar_or_scalar_array),
        _ => is_scalar(base),
    })
}
