//! Finds the type that is valid for two archs or compilers. Each function returns `None` if there
//! is no such type.
//!
//! Compilers differ in detail: one reports the members of a struct or enum, and the other only its
//! size. If both are equally detailed, the names come from `first`.

use super::types::{Enum, Field, Fields, Parameter, Record, Type};

pub(super) fn reconcile_parameters(
    first: &[Parameter],
    second: &[Parameter],
) -> Option<Vec<Parameter>> {
    if first.len() != second.len() || is_reordered(first, second, |parameter| &parameter.name) {
        return None;
    }
    let mut parameters = Vec::new();
    for (first, second) in first.iter().zip(second) {
        let ty = reconcile_types(&first.ty, &second.ty)?;
        parameters.push(Parameter { name: first.name.clone(), ty });
    }
    Some(parameters)
}

/// Reconciles scalars and enums of equal size.
pub(super) fn reconcile_scalars(first: &Type, second: &Type) -> Option<Type> {
    match (first, second) {
        (Type::Scalar(first_scalar), Type::Scalar(second_scalar))
            if first_scalar.to_underlying() == second_scalar.to_underlying() =>
        {
            Some(first.clone())
        }
        (Type::Enum(first_enum), Type::Enum(second_enum))
            if first_enum.name == second_enum.name
                && !has_conflicting_value(first_enum, second_enum) =>
        {
            Some(first.clone())
        }
        (enumeration @ Type::Enum(_), Type::Scalar(scalar))
        | (Type::Scalar(scalar), enumeration @ Type::Enum(_))
            if !scalar.is_float() =>
        {
            Some(enumeration.clone())
        }
        _ => None,
    }
}

/// Whether the records differ in name and one is a vendor's type. `__half` and `__nv_bfloat16` have
/// the same fields, but are different number formats.
pub(super) fn is_different_format(first: &Record, second: &Record) -> bool {
    first.name != second.name && (first.name.starts_with("__") || second.name.starts_with("__"))
}

fn reconcile_types(first: &Type, second: &Type) -> Option<Type> {
    match (first, second) {
        _ if first == second => Some(first.clone()),
        // A layout that one compiler does not report may differ from the other compiler's.
        (Type::Incomplete(_), _) => Some(first.clone()),
        (_, Type::Incomplete(_)) => Some(second.clone()),
        (Type::Void, _) | (_, Type::Void) => Some(Type::Void),
        _ if first.get_size() != second.get_size() => None,
        (
            Type::Pointer { pointee, is_const },
            Type::Pointer { pointee: second_pointee, is_const: is_second_const },
        ) if is_const == is_second_const => {
            Some(Type::new_pointer(reconcile_types(pointee, second_pointee)?, *is_const))
        }
        (
            Type::Array { element, length },
            Type::Array { element: second_element, length: second_length },
        ) if length == second_length => {
            Some(Type::new_array(reconcile_types(element, second_element)?, *length))
        }
        (Type::Record(first), Type::Record(second)) => reconcile_records(first, second),
        (Type::Record(opaque), other) | (other, Type::Record(opaque))
            if opaque.get_known_fields().is_none() =>
        {
            let align = opaque.align.max(other.get_align());
            Some(Type::new_record(&opaque.name, opaque.size, align, Fields::Opaque))
        }
        _ => reconcile_scalars(first, second),
    }
}

/// Reconciles records of equal size. The larger alignment satisfies both.
fn reconcile_records(first: &Record, second: &Record) -> Option<Type> {
    if is_different_format(first, second) {
        return None;
    }
    let fields = match (&first.fields, &second.fields) {
        (Fields::Known(first), Fields::Known(second)) => {
            Fields::Known(reconcile_fields(first, second)?)
        }
        (Fields::Unused, fields) | (fields, Fields::Unused) if first.name == second.name => {
            fields.clone()
        }
        _ => Fields::Opaque,
    };
    Some(Type::new_record(&first.name, first.size, first.align.max(second.align), fields))
}

fn reconcile_fields(first: &[Field], second: &[Field]) -> Option<Vec<Field>> {
    if first.len() != second.len() || is_reordered(first, second, |field| &field.name) {
        return None;
    }
    let mut fields = Vec::new();
    for (first, second) in first.iter().zip(second) {
        if first.offset != second.offset {
            return None;
        }
        // Pointers to different types are still both addresses.
        let ty = reconcile_types(&first.ty, &second.ty).or_else(|| {
            reconcile_types(&first.ty.to_storage_type(), &second.ty.to_storage_type())
        })?;
        fields.push(Field { name: first.name.clone(), offset: first.offset, ty });
    }
    Some(fields)
}

/// Whether an enumerator has different values in `first` and `second`.
fn has_conflicting_value(first: &Enum, second: &Enum) -> bool {
    first.enumerators.iter().any(|enumerator| {
        let mut others = second.enumerators.iter();
        others.any(|other| other.name == enumerator.name && other.value != enumerator.value)
    })
}

/// Whether a name has different indices in `first` and `second`. Comparing types would not detect
/// that two entries of the same type were swapped.
fn is_reordered<T>(first: &[T], second: &[T], get_name: fn(&T) -> &String) -> bool {
    first.iter().zip(second).any(|(first_entry, second_entry)| {
        let first_name = get_name(first_entry);
        let second_name = get_name(second_entry);
        first_name != second_name
            && !first_name.is_empty()
            && !second_name.is_empty()
            && second.iter().any(|entry| get_name(entry) == first_name)
    })
}
