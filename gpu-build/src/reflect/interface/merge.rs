//! Merges the symbols of a module's archs into one list of items.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::{Item, UntypedReason, assign_names};
use crate::reflect::code::Symbol;
use crate::reflect::reconcile::reconcile_parameters;
use crate::reflect::types::Parameter;
use crate::target::Kind;
use crate::target::arch::Arch;

/// Returns the items of one module, sorted by name.
pub(crate) fn merge_archs(symbols_by_arch: Vec<(Arch, Vec<Symbol>)>) -> Vec<Item> {
    // The vendors mangle names differently, so their items are matched by name and parameters.
    let mut overload_sets: BTreeMap<_, OverloadSet> = BTreeMap::new();
    for item in merge_equal_symbols(symbols_by_arch) {
        let overloads = overload_sets.entry((item.cpp_name.clone(), item.is_variable)).or_default();
        if is_built_for_hip(&item) {
            overloads.hip_items.push(item);
        } else {
            overloads.other_items.push(item);
        }
    }
    let mut items: Vec<_> =
        overload_sets.into_values().flat_map(OverloadSet::merge_vendors).collect();
    assign_names(&mut items, &[]);
    items
}

/// Returns one item per offload kind and symbol, sorted by both.
fn merge_equal_symbols(mut symbols_by_arch: Vec<(Arch, Vec<Symbol>)>) -> Vec<Item> {
    // Parameter and type names come from the first arch, so the order must be deterministic.
    symbols_by_arch.sort_by(|(first, _), (second, _)| first.cmp(second));
    let mut items = BTreeMap::new();
    for (arch, symbols) in symbols_by_arch {
        for symbol in symbols {
            let key = (arch.get_kind(), symbol.name.clone());
            let item = Item::new(&arch, symbol);
            match items.entry(key) {
                Entry::Occupied(mut entry) => merge_item(entry.get_mut(), item),
                Entry::Vacant(entry) => {
                    entry.insert(item);
                }
            }
        }
    }
    items.into_values().collect()
}

/// The kernels or the variables that have one C++ name.
#[derive(Default)]
struct OverloadSet {
    hip_items: Vec<Item>,
    other_items: Vec<Item>,
}

impl OverloadSet {
    fn merge_vendors(self) -> Vec<Item> {
        // Without overloads, the name alone identifies the item, even if its parameters differ.
        let is_unambiguous = self.hip_items.len() == 1 && self.other_items.len() == 1;
        let mut items = self.other_items;
        for hip_item in self.hip_items {
            let counterpart = items.iter_mut().find(|item| {
                !is_built_for_hip(item)
                    && (is_unambiguous || find_common_parameters(item, &hip_item).is_some())
            });
            match counterpart {
                Some(item) => merge_item(item, hip_item),
                None => items.push(hip_item),
            }
        }
        items
    }
}

/// Merges `other` into `item`. Both are the same kernel or variable, for different archs.
fn merge_item(item: &mut Item, other: Item) {
    if item.parameters.is_ok() {
        item.parameters =
            find_common_parameters(item, &other).ok_or(UntypedReason::ParameterMismatch);
    }
    item.symbols.extend(other.symbols);
    item.resources.extend(other.resources);
}

fn find_common_parameters(first: &Item, second: &Item) -> Option<Vec<Parameter>> {
    reconcile_parameters(first.parameters.as_ref().ok()?, second.parameters.as_ref().ok()?)
}

fn is_built_for_hip(item: &Item) -> bool {
    item.symbols.contains_key(&Kind::Hip)
}
