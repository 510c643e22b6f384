//! Gives declared types the layouts that the device compiler reports.
//!
//! The traversal runs twice, first to collect the queries. So which queries it makes, and in which
//! order, must not depend on their results.

mod miscompiled;

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::builtin_types;
use super::declared::{DeclaredMember, DeclaredRecord, DeclaredType, DeclaredValue};
use super::type_expression::{format_element_type, format_member_type};
use super::type_query::{TypeLayout, TypeQueries};
use super::types::{Field, Fields, Parameter, Type};
use miscompiled::MiscompileDetector;

/// A record is opaque if a member's size or offset reaches this, so their sums cannot overflow.
const MEMBER_BYTE_LIMIT: u64 = 1 << 32;

pub(super) struct Confirmer<'q> {
    queries: &'q mut TypeQueries,
    miscompile_detector: MiscompileDetector,
    records_by_address: HashMap<*const DeclaredRecord, ConfirmedRecord>,
}

struct ConfirmedRecord {
    /// Prevents another record from being allocated at the same address.
    _declared: Rc<DeclaredRecord>,
    ty: Type,
}

impl<'q> Confirmer<'q> {
    /// `overlapping_members` are the possible names of `[[no_unique_address]]` members. Only the
    /// run that collects the queries needs them.
    pub(super) fn new(queries: &'q mut TypeQueries, overlapping_members: BTreeSet<String>) -> Self {
        Self {
            queries,
            miscompile_detector: MiscompileDetector::new(overlapping_members),
            records_by_address: HashMap::new(),
        }
    }

    /// The resulting type is [`Type::Incomplete`] if the compiler reports no size for it.
    pub(super) fn confirm_value(&mut self, value: DeclaredValue) -> Parameter {
        let ty = if matches!(value.ty.strip_arrays(), DeclaredType::Lowered(_)) {
            // The image specifies the size of the whole value, so this needs no query.
            self.confirm_type(&value.ty.into_exact(), None)
        } else {
            let expression = self.resolve_spelling(value.spelling.as_deref());
            self.confirm_type(&value.ty, expression.as_deref())
        };
        Parameter { name: value.name, ty }
    }

    fn resolve_spelling(&mut self, spelling: Option<&str>) -> Option<String> {
        spelling.map(|spelling| self.queries.resolve_spelling(spelling))
    }

    /// `expression` names the type `declared` in C++.
    fn confirm_type(&mut self, declared: &DeclaredType, expression: Option<&str>) -> Type {
        match declared {
            DeclaredType::Exact(ty) => ty.clone(),
            DeclaredType::Unconfirmable => Type::new_unknown(),
            DeclaredType::Unknown => {
                match expression.and_then(|expression| self.queries.query_layout(expression)) {
                    Some(layout) => Type::new_unnamed(layout.size, layout.align),
                    None => Type::new_unknown(),
                }
            }
            DeclaredType::Lowered(ty) => {
                match expression.and_then(|expression| self.queries.query_size(expression)) {
                    Some(size) => ty.fit_to_size(size),
                    None => Type::new_unknown(),
                }
            }
            DeclaredType::Pointer { pointee, is_const } => {
                let expression = expression.map(format_element_type);
                Type::new_pointer(self.confirm_type(pointee, expression.as_deref()), *is_const)
            }
            DeclaredType::Array { element, length } => {
                let expression = expression.map(format_element_type);
                Type::new_array(self.confirm_type(element, expression.as_deref()), *length)
            }
            DeclaredType::Record(record) if record.is_unconfirmable => {
                Type::Incomplete(record.name.clone())
            }
            DeclaredType::Record(record) => self.get_or_confirm_record(record, expression),
        }
    }

    fn get_or_confirm_record(
        &mut self,
        record: &Rc<DeclaredRecord>,
        expression: Option<&str>,
    ) -> Type {
        let address = Rc::as_ptr(record);
        if let Some(confirmed) = self.records_by_address.get(&address) {
            return confirmed.ty.clone();
        }
        let fallback_expression = self.resolve_spelling(record.spelling.as_deref());
        let ty = match expression.or(fallback_expression.as_deref()) {
            Some(expression) => self.confirm_record(record, expression),
            None => create_unconfirmed_record(record),
        };
        let confirmed = ConfirmedRecord { _declared: Rc::clone(record), ty: ty.clone() };
        self.records_by_address.insert(address, confirmed);
        ty
    }

    fn confirm_record(&mut self, record: &DeclaredRecord, expression: &str) -> Type {
        let layout = self.queries.query_record_layout(expression);
        let layout = layout.filter(|layout| record.size.is_none_or(|size| size == layout.size));
        let builtin_fields = self.confirm_builtin_fields(&record.name, expression, layout);
        let declared_fields = self.confirm_declared_fields(record, expression);
        if self.miscompile_detector.is_miscompiled(self.queries, record, expression) {
            return Type::Incomplete(record.name.clone());
        }
        let Some(layout) = layout else { return create_unconfirmed_record(record) };
        let fields = builtin_fields.map_or(declared_fields, Fields::Known);
        Type::new_record(&record.name, layout.size, layout.align, fields)
    }

    /// The vendors declare their built-in types differently, but one list of fields matches both.
    fn confirm_builtin_fields(
        &mut self,
        record_name: &str,
        record_expression: &str,
        layout: Option<TypeLayout>,
    ) -> Option<Vec<Field>> {
        let fields = builtin_types::find_fields(record_name)?;
        let mut is_confirmed = true;
        for field in &fields {
            let size = if field.name == builtin_types::BITS_FIELD {
                layout.map(|layout| layout.size)
            } else {
                let offset = self.queries.query_offset(record_expression, &field.name);
                is_confirmed &= offset == Some(field.offset);
                self.queries.query_size(&format_member_type(record_expression, &field.name))
            };
            is_confirmed &= size == Some(field.ty.get_size());
        }
        is_confirmed.then_some(fields)
    }

    fn confirm_declared_fields(&mut self, record: &DeclaredRecord, expression: &str) -> Fields {
        let Some(members) = &record.members else { return Fields::Unused };
        if record.is_union || record.has_hidden_data {
            return Fields::Opaque;
        }
        match self.confirm_members(members, expression, 0) {
            Some(fields) => Fields::Known(remove_overlapping_empty_fields(fields)),
            None => Fields::Opaque,
        }
    }

    /// `owner` is the expression for the nearest enclosing record that is not anonymous, and the
    /// resulting offsets are relative to it. `members` start at `base_offset` within it.
    fn confirm_members(
        &mut self,
        members: &[DeclaredMember],
        owner: &str,
        base_offset: u64,
    ) -> Option<Vec<Field>> {
        // An unconfirmed member must not end the loop, which would skip the remaining queries.
        let mut fields = Vec::new();
        for (index, member) in members.iter().enumerate() {
            let declared_offset = member.offset.map(|offset| offset.saturating_add(base_offset));
            let field = match &member.ty {
                DeclaredType::Record(record) if member.name.is_empty() => {
                    self.confirm_anonymous_member(record, index, owner, declared_offset)
                }
                _ => self.confirm_member(member, owner, declared_offset),
            };
            fields.push(field);
        }
        fields.into_iter().collect()
    }

    fn confirm_member(
        &mut self,
        member: &DeclaredMember,
        owner: &str,
        declared_offset: Option<u64>,
    ) -> Option<Field> {
        let offset = declared_offset.or_else(|| self.queries.query_offset(owner, &member.name));
        let expression = format_member_type(owner, &member.name);
        let ty = self.confirm_type(&member.ty, Some(&expression)).to_field_type();
        let offset = offset?;
        if !ty.is_complete() || offset >= MEMBER_BYTE_LIMIT || ty.get_size() >= MEMBER_BYTE_LIMIT {
            return None;
        }
        Some(Field { name: member.name.clone(), offset, ty })
    }

    /// No expression names the type of an anonymous member, so its field spans its own members.
    fn confirm_anonymous_member(
        &mut self,
        record: &DeclaredRecord,
        index: usize,
        owner: &str,
        declared_offset: Option<u64>,
    ) -> Option<Field> {
        if record.has_hidden_data {
            return None;
        }
        let members = record.members.as_deref()?;
        let mut fields = self.confirm_members(members, owner, declared_offset.unwrap_or(0))?;
        let offset = fields.iter().map(|field| field.offset).min()?;
        let end_offset = fields.iter().map(Field::get_end_offset).max()?;
        let align = fields.iter().map(|field| field.ty.get_align()).max()?;
        let size = (end_offset - offset).next_multiple_of(align);
        for field in &mut fields {
            field.offset -= offset;
        }
        let fields = if record.is_union { Fields::Opaque } else { Fields::Known(fields) };
        let ty = Type::new_record(&record.name, size, align, fields);
        Some(Field { name: format!("anonymous{index}"), offset, ty })
    }
}

/// Returns the type for a record whose layout no query has confirmed.
fn create_unconfirmed_record(record: &DeclaredRecord) -> Type {
    match record.size {
        Some(size) => Type::new_record(&record.name, size, 1, Fields::Opaque),
        None => Type::Incomplete(record.name.clone()),
    }
}

/// Removes the empty members that occupy no space of their own, which only clang declares.
fn remove_overlapping_empty_fields(fields: Vec<Field>) -> Vec<Field> {
    let (empty_fields, mut retained): (Vec<_>, Vec<_>) =
        fields.into_iter().partition(|field| field.ty.is_empty_record());
    for field in empty_fields {
        let index = retained.partition_point(|other| other.offset < field.offset);
        let previous = retained[..index].last();
        let next = retained.get(index);
        if previous.is_none_or(|previous| previous.get_end_offset() <= field.offset)
            && next.is_none_or(|next| field.get_end_offset() <= next.offset)
        {
            retained.insert(index, field);
        }
    }
    retained
}
