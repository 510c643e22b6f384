//! Matches the built items of a module with those that the signatures file lists.

use std::collections::HashMap;

use anyhow::{Context, Result};

use super::check::check_item;
use crate::reflect::interface::{Item, UntypedReason, assign_names, sort_by_name};

pub(super) struct AppliedSignatures {
    /// The listed and the unlisted items, sorted by name.
    pub(super) items: Vec<Item>,
    /// The items that have no typed API only because the file does not list them.
    pub(super) unlisted_names: Vec<String>,
}

/// Gives each `listed` item the symbols and resources of the `built` item that matches it. Returns
/// an error if the signature of a listed item has changed.
pub(super) fn apply_signatures(listed: Vec<Item>, built: Vec<Item>) -> Result<AppliedSignatures> {
    let mut listed = ListedItems::new(listed);
    let mut unlisted = Vec::new();
    for item in built {
        match listed.find_best_match(&item) {
            Some(index) => {
                listed.items[index].symbols = item.symbols;
                listed.items[index].resources = item.resources;
            }
            None => unlisted.push(item),
        }
    }
    for item in &unlisted {
        listed.check_new_overload(item)?;
    }

    let mut items = listed.items;
    assign_names(&mut unlisted, &items);
    let mut unlisted_names = Vec::new();
    for mut item in unlisted {
        if item.parameters.is_ok() {
            item.parameters = Err(UntypedReason::Unlisted);
            unlisted_names.push(item.name.clone());
        }
        items.push(item);
    }
    sort_by_name(&mut items);
    Ok(AppliedSignatures { items, unlisted_names })
}

struct ListedItems {
    items: Vec<Item>,
    indices_by_cpp_name: HashMap<String, Vec<usize>>,
}

impl ListedItems {
    fn new(items: Vec<Item>) -> Self {
        let mut indices_by_cpp_name: HashMap<_, Vec<_>> = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            indices_by_cpp_name.entry(item.cpp_name.clone()).or_default().push(index);
        }
        Self { items, indices_by_cpp_name }
    }

    /// Returns the index of the first unmatched item that is compatible with `built`.
    fn find_best_match(&self, built: &Item) -> Option<usize> {
        let mut candidates = self.list_candidates(built).into_iter();
        candidates.find(|index| check_item(&self.items[*index], built).is_ok())
    }

    /// An unlisted item is a new overload only if all listed items with its name were built too.
    /// Otherwise it is a listed item whose signature has changed, and this returns the difference.
    fn check_new_overload(&self, built: &Item) -> Result<()> {
        let Some(&index) = self.list_candidates(built).first() else { return Ok(()) };
        let listed = &self.items[index];
        check_item(listed, built).with_context(|| {
            if listed.declaration == built.declaration {
                format!("in `{}`", built.declaration)
            } else {
                format!("`{}` was built, but `{}` is listed", built.declaration, listed.declaration)
            }
        })
    }

    /// Returns the indices of the unmatched items with the C++ name of `built`.
    ///
    /// Identical declarations come first, so that they take precedence over merely compatible ones,
    /// such as `size_t` for `uint64_t`.
    fn list_candidates(&self, built: &Item) -> Vec<usize> {
        let mut indices =
            self.indices_by_cpp_name.get(&built.cpp_name).cloned().unwrap_or_default();
        indices.retain(|index| !self.items[*index].is_built());
        indices.sort_by_key(|index| self.items[*index].declaration != built.declaration);
        indices
    }
}
