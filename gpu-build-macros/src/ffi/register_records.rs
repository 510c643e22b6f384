//! Finds the records whose members determine the registers in which a host function gets a value.

use std::collections::BTreeSet;

use proc_macro2::Ident;

use super::model::{HostInterface, Signature, TypeKind};

/// Every supported ABI passes a larger record in memory.
const MAX_REGISTER_RECORD_SIZE: usize = 64;

/// Returns the names of the small records that a function or callback passes by value, directly or
/// inside another such record.
pub(super) fn find_register_records(interface: &HostInterface) -> BTreeSet<&Ident> {
    let callbacks = interface.types.iter().filter_map(|definition| match &definition.kind {
        TypeKind::Callback(signature) => Some(signature),
        _ => None,
    });
    let signatures = interface.functions.iter().map(|function| &function.signature);
    let mut pending_types = Vec::new();
    for Signature { parameters, result, .. } in signatures.chain(callbacks) {
        pending_types.extend(parameters.iter().map(|parameter| &parameter.ty).chain(result));
    }
    let mut names = BTreeSet::new();
    while let Some(ty) = pending_types.pop() {
        if let Some(name) = &ty.value_name
            && let Some(definition) = interface.types.iter().find(|other| other.name == *name)
            && let TypeKind::Record(record) = &definition.kind
            && record.size <= MAX_REGISTER_RECORD_SIZE
            && names.insert(name)
        {
            pending_types.extend(record.fields.iter().map(|field| &field.ty));
        }
    }
    names
}
