//! Lists the data members of a record.

use super::dwarf::{Entry, PUBLIC_ACCESS, attribute, tag};

#[derive(Clone, Copy)]
pub(super) struct Member<'a> {
    pub(super) entry: Entry<'a>,
    pub(super) ty: Entry<'a>,
    pub(super) offset: u64,
    is_public: bool,
}

/// Lists the members of `record`, after those of its bases. Returns `None` if it has data that no
/// Rust field can represent: a bit-field, a vtable pointer or a virtual base.
pub(super) fn list_members(record: Entry<'_>) -> Option<Vec<Member<'_>>> {
    if record.has_attribute(attribute::DECLARATION) {
        return None;
    }
    let mut members = Vec::new();
    for entry in record.iter_children() {
        let is_static = || entry.has_attribute(attribute::DECLARATION);
        if !matches!(entry.tag, tag::MEMBER | tag::INHERITANCE) || is_static() {
            continue;
        }
        if entry.has_attribute(attribute::BIT_SIZE) || entry.has_attribute(attribute::ARTIFICIAL) {
            return None;
        }
        let ty = entry.get_type()?;
        let offset = match entry.has_attribute(attribute::DATA_MEMBER_LOCATION) {
            true => entry.get_unsigned(attribute::DATA_MEMBER_LOCATION)?,
            false => 0,
        };
        let is_public = match entry.get_unsigned(attribute::ACCESSIBILITY) {
            Some(access) => access == PUBLIC_ACCESS,
            None => record.tag != tag::CLASS,
        };
        if entry.tag == tag::MEMBER {
            members.push(Member { entry, ty, offset, is_public });
            continue;
        }
        for mut inherited in list_members(ty.strip_aliases()?)? {
            inherited.offset += offset;
            inherited.is_public &= is_public;
            members.push(inherited);
        }
    }
    Some(members)
}

/// Like [`list_members`], but also returns `None` if C++ code could not access all members. That
/// keeps the implementation of classes such as `std::vector` out of the bindings.
pub(super) fn list_public_members(record: Entry<'_>) -> Option<Vec<Member<'_>>> {
    list_members(record).filter(|members| members.iter().all(|member| member.is_public))
}

/// Returns the offset of the member `name`, which can be inside anonymous members.
pub(super) fn find_member_offset(record: Entry<'_>, name: &str) -> Option<u64> {
    list_members(record)?.iter().find_map(|member| match member.entry.get_name() {
        Some(member_name) => (member_name == name).then_some(member.offset),
        None => Some(member.offset + find_member_offset(member.ty.strip_aliases()?, name)?),
    })
}
