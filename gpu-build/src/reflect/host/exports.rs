//! Finds the `extern "C"` host functions that an object defines.

use std::collections::{HashMap, HashSet};

use object::{File, Object, ObjectComdat, ObjectSymbol, SymbolKind};

use super::dwarf::{DebugInfo, Entry, attribute, tag};

/// Starts the name of the host function that launches a kernel.
const LAUNCH_STUB_PREFIX: &str = "__device_stub_";

/// With nvcc, a kernel's symbol is a host function whose parameters have this prefix.
const KERNEL_PARAMETER_PREFIX: &str = "__cuda_";

/// With nvcc, a `__device__` function's symbol is a host function that exits with this variable.
const DEVICE_FUNCTION_VARIABLE: &str = "___";

/// A function's definition in the debug information.
#[derive(Clone, Copy)]
pub(super) struct Subprogram<'a> {
    /// Has the parameters.
    pub(super) definition: Entry<'a>,
    /// Has the attributes that `definition` does not repeat. It can be the same entry.
    declaration: Entry<'a>,
}

/// Lists the global function symbols that are not mangled, in no particular order.
pub(super) fn list_symbols<'a>(object: &File<'a>) -> Vec<&'a str> {
    // An inline function is defined only in the objects that happen to call it.
    let inline_sections: HashSet<_> =
        object.comdats().flat_map(|comdat| comdat.sections()).collect();
    let mut names = Vec::new();
    for symbol in object.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
        let Some(section) = symbol.section_index() else { continue };
        let is_inline = symbol.is_weak() && inline_sections.contains(&section);
        let name = symbol.name().unwrap_or_default();
        let is_generated = name.contains(['.', '?']) || name.starts_with(LAUNCH_STUB_PREFIX);
        if symbol.is_global() && !is_inline && !is_generated && !name.starts_with("_Z") {
            names.push(name);
        }
    }
    names
}

/// Pairs each of `symbols` with its definition, if the debug information has one. Omits the symbols
/// that nvcc defines for kernels and `__device__` functions.
pub(super) fn match_subprograms<'a, 's>(
    symbols: &[&'s str],
    info: &'a DebugInfo,
) -> Vec<(&'s str, Option<Subprogram<'a>>)> {
    let subprograms: Vec<_> = info.iter_entries().filter_map(Subprogram::from_entry).collect();
    let subprograms_by_symbol: HashMap<_, _> = subprograms
        .iter()
        .filter_map(|subprogram| Some((subprogram.get_symbol()?, *subprogram)))
        .collect();
    let mut matches = Vec::new();
    for symbol in symbols {
        let subprogram = subprograms_by_symbol.get(symbol).copied();
        if subprogram.is_none_or(|subprogram| !subprogram.is_device_code(&subprograms)) {
            matches.push((*symbol, subprogram));
        }
    }
    matches
}

impl<'a> Subprogram<'a> {
    /// Returns `None` unless `entry` is the primary definition of a function. Its inlined and
    /// specialized copies can lack parameters.
    fn from_entry(entry: Entry<'a>) -> Option<Self> {
        let is_definition = entry.tag == tag::SUBPROGRAM
            && !entry.has_attribute(attribute::DECLARATION)
            && !entry.has_attribute(attribute::ABSTRACT_ORIGIN);
        is_definition.then(|| Self {
            definition: entry,
            declaration: entry.get_reference(attribute::SPECIFICATION).unwrap_or(entry),
        })
    }

    /// `None` is `void`.
    pub(super) fn get_result_type(self) -> Option<Entry<'a>> {
        self.definition.get_type().or_else(|| self.declaration.get_type())
    }

    pub(super) fn get_name(self) -> &'a str {
        self.get_string(attribute::NAME).unwrap_or_default()
    }

    /// Returns `None` for a function with internal linkage.
    fn get_symbol(self) -> Option<&'a str> {
        if !self.declaration.has_attribute(attribute::EXTERNAL) {
            return None;
        }
        let names = [attribute::LINKAGE_NAME, attribute::MIPS_LINKAGE_NAME, attribute::NAME];
        names.into_iter().find_map(|name| self.get_string(name))
    }

    fn get_string(self, name: u64) -> Option<&'a str> {
        self.definition.get_string(name).or_else(|| self.declaration.get_string(name))
    }

    fn find_first_parameter(self) -> Option<Entry<'a>> {
        self.definition.iter_children_with(tag::FORMAL_PARAMETER).next()
    }

    /// `all` are the functions of the same object.
    fn is_device_code(self, all: &[Self]) -> bool {
        let mut variables = self.definition.iter_children_with(tag::VARIABLE);
        if variables.any(|variable| variable.get_name() == Some(DEVICE_FUNCTION_VARIABLE)) {
            return true;
        }
        match self.find_first_parameter() {
            Some(first) => {
                first.get_name().unwrap_or_default().starts_with(KERNEL_PARAMETER_PREFIX)
            }
            None => self.is_kernel_without_parameters(all),
        }
    }

    /// A launch stub's name ends with the kernel's mangled name. Kernels in other namespaces can
    /// have the same name, so this is a kernel only if each function of that name has a stub.
    fn is_kernel_without_parameters(self, all: &[Self]) -> bool {
        let name = self.get_name();
        let suffixes = ["v", "Ev"].map(|parameters| format!("{}{name}{parameters}", name.len()));
        let mut stub_count = 0;
        let mut function_count = 0;
        for other in all.iter().filter(|other| other.find_first_parameter().is_none()) {
            let other_name = other.get_name();
            if other_name == name {
                function_count += 1;
            } else if other_name.starts_with(LAUNCH_STUB_PREFIX)
                && suffixes.iter().any(|suffix| other_name.ends_with(suffix))
            {
                stub_count += 1;
            }
        }
        stub_count >= function_count
    }
}
