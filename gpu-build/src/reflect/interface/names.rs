//! Assigns unique Rust names to a module's items. `docs/typed-kernels.md` specifies the rules, and
//! any change to them breaks users' code.

use std::collections::HashMap;

use super::Item;
use crate::reflect::identifiers::{append_hash, to_identifier, to_type_identifier};
use crate::reflect::types::Type;

/// The methods that every loaded module has.
const RESERVED_METHOD_NAMES: [&str; 4] = ["clone", "function", "get_kernel", "raw_function"];

/// Gives `items` names that differ from each other and from those of `existing`, and sorts them.
pub(in crate::reflect) fn assign_names(items: &mut [Item], existing: &[Item]) {
    for item in items.iter_mut() {
        item.name = to_identifier(&item.cpp_name);
        if RESERVED_METHOD_NAMES.contains(&item.name.as_str()) {
            item.name.push('_');
        }
    }
    rename_collisions(items, existing, format_name_with_types);
    rename_collisions(items, existing, format_name_with_hash);
    sort_by_name(items);
}

pub(in crate::reflect) fn sort_by_name(items: &mut [Item]) {
    items.sort_by(|first, second| first.name.cmp(&second.name));
}

fn rename_collisions(items: &mut [Item], existing: &[Item], format_name: fn(&Item) -> String) {
    let mut name_counts: HashMap<String, usize> = HashMap::new();
    for item in items.iter().chain(existing) {
        *name_counts.entry(item.name.clone()).or_default() += 1;
    }
    for item in items.iter_mut().filter(|item| name_counts[&item.name] > 1) {
        // An `extern "C"` item keeps its name, because users know it by that symbol.
        let is_extern_c = item.symbols.values().any(|symbol| *symbol == item.name);
        if !is_extern_c || existing.iter().any(|other| other.name == item.name) {
            item.name = format_name(item);
        }
    }
}

fn format_name_with_types(item: &Item) -> String {
    let mut name = item.cpp_name.clone();
    for parameter in item.parameters.iter().flatten() {
        name.push(' ');
        name += &format_overload_suffix(&parameter.ty);
    }
    to_identifier(&name)
}

fn format_name_with_hash(item: &Item) -> String {
    let first_symbol = item.symbols.values().next();
    append_hash(&item.name, first_symbol)
}

/// Returns the text that a parameter of type `ty` adds to the name of an overload.
fn format_overload_suffix(ty: &Type) -> String {
    match ty {
        Type::Void | Type::Incomplete(_) => "void".to_owned(),
        Type::Scalar(scalar) => scalar.rust_name.to_owned(),
        Type::Pointer { pointee, is_const } => {
            let mutability = if *is_const { "const" } else { "mut" };
            format!("{mutability} {}", format_overload_suffix(pointee))
        }
        Type::Array { element, length } => format!("{}x{length}", format_overload_suffix(element)),
        Type::Record(record) => to_type_identifier(&record.name),
        Type::Enum(enumeration) => to_type_identifier(&enumeration.name),
    }
}
