//! A kernel's parameters at run time, for checking a kernel that is found by name and for errors.

use ::core::any::{TypeId, type_name};

#[derive(Debug)]
pub(crate) enum Signature {
    Typed {
        /// The parameter names, separated by spaces.
        names: &'static str,
        /// Returns the tuple of the parameter types. `type_name` cannot be called in a constant.
        get_types: fn() -> TypeInfo,
    },
    Untyped {
        reason: &'static str,
    },
}

pub(crate) struct TypeInfo {
    pub(crate) id: TypeId,
    pub(crate) name: &'static str,
}

impl Signature {
    pub(crate) fn get_parameter_name(&self, index: usize) -> Option<&'static str> {
        match self {
            Self::Typed { names, .. } => names.split(' ').nth(index),
            Self::Untyped { .. } => None,
        }
    }
}

impl TypeInfo {
    pub(crate) fn new<T: 'static>() -> Self {
        Self { id: TypeId::of::<T>(), name: type_name::<T>() }
    }
}
