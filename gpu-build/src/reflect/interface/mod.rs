//! A module's interface: its kernels and variables, each with one signature that is valid for all
//! archs and with a Rust name.

pub(crate) mod json;
mod merge;
mod names;
mod templates;

use std::collections::BTreeMap;

pub(crate) use merge::merge_archs;
pub(super) use names::{assign_names, sort_by_name};

use super::code::Symbol;
use super::demangle::demangle_name;
use super::types::{Parameter, Type};
use crate::formats::code::ResourceUsage;
use crate::target::Kind;
use crate::target::arch::Arch;

/// A kernel or a variable of a module.
#[derive(Clone, Debug)]
pub(crate) struct Item {
    /// A Rust identifier that is unique in the module.
    pub(super) name: String,
    pub(super) cpp_name: String,
    pub(super) is_variable: bool,
    /// The C++ declaration, for documentation and error messages.
    pub(super) declaration: String,
    /// The result of [`Type::to_cpp_base_name`] for each parameter.
    pub(super) cpp_types: Vec<String>,
    /// A variable has one entry, for its value.
    pub(super) parameters: Result<Vec<Parameter>, UntypedReason>,
    /// Empty for an item that is listed in the signatures file, but was not built.
    pub(super) symbols: BTreeMap<Kind, String>,
    pub(super) resources: BTreeMap<Arch, ResourceUsage>,
    /// From the signatures file: the path, and the text of the line below the doc comment.
    pub(super) comment_anchor: Option<[String; 2]>,
}

/// The reason why an item has no typed API.
#[derive(Clone, Copy, Debug)]
pub(super) enum UntypedReason {
    ParameterMismatch,
    InLibrary,
    Unlisted,
}

impl Item {
    pub(super) fn is_built(&self) -> bool {
        !self.symbols.is_empty()
    }

    /// Creates an item for one arch. [`assign_names`] sets its `name` later.
    fn new(arch: &Arch, symbol: Symbol) -> Self {
        let cpp_name = demangle_name(&symbol.name);
        let declaration = format_declaration(&symbol, &cpp_name);
        let mut parameters = symbol.parameters;
        let mut cpp_types = Vec::new();
        for Parameter { ty, .. } in parameters.iter_mut().flatten() {
            cpp_types.push(ty.to_cpp_base_name());
            *ty = if symbol.is_variable { ty.to_storage_type() } else { to_argument_type(ty) };
        }
        Self {
            name: String::new(),
            cpp_name,
            is_variable: symbol.is_variable,
            declaration,
            cpp_types,
            parameters: parameters.ok_or(UntypedReason::InLibrary),
            symbols: BTreeMap::from([(arch.get_kind(), symbol.name)]),
            resources: BTreeMap::from([(arch.clone(), symbol.resources)]),
            comment_anchor: None,
        }
    }
}

impl UntypedReason {
    /// Returns the text for the manifest, which the macro shows in documentation and errors.
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::ParameterMismatch => "its parameters differ between archs or vendors",
            Self::InLibrary => "it is in a library, not in a module that can be loaded",
            Self::Unlisted => "it is not in the signatures file",
        }
    }
}

fn format_declaration(symbol: &Symbol, cpp_name: &str) -> String {
    match symbol.parameters.as_deref() {
        Some([value]) if symbol.is_variable => value.ty.format_declaration(cpp_name),
        Some(parameters) => {
            let declarations: Vec<_> = parameters
                .iter()
                .map(|parameter| parameter.ty.format_declaration(&parameter.name))
                .collect();
            format!("__global__ void {cpp_name}({})", declarations.join(", "))
        }
        None => format!("__global__ void {cpp_name}(...)"),
    }
}

/// A kernel's pointer parameter stays a pointer in Rust. Only its pointee is in device memory.
fn to_argument_type(ty: &Type) -> Type {
    match ty {
        Type::Pointer { pointee, is_const } => {
            Type::new_pointer(pointee.to_storage_type(), *is_const)
        }
        _ => ty.to_storage_type(),
    }
}
