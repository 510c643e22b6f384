//! Types as a compiler's declaration files declare them: names and structure, with unconfirmed
//! layouts.

mod depth_limit;
mod record_cache;

use std::rc::Rc;

pub(super) use depth_limit::{DepthLimit, MAX_DEPTH};
pub(super) use record_cache::RecordCache;

use super::types::Type;

/// The name of a record that has none in C++.
pub(super) const ANONYMOUS_NAME: &str = "Anonymous";

/// A kernel's parameter, or a variable.
#[derive(Debug)]
pub(super) struct DeclaredValue {
    /// Empty for an unnamed parameter and for a variable.
    pub(super) name: String,
    pub(super) ty: DeclaredType,
    /// The C++ spelling of `ty`, if the declaration files provide one.
    pub(super) spelling: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(super) enum DeclaredType {
    /// A type of which only the size and alignment can be queried.
    #[default]
    Unknown,
    /// nvcc's `long double`. It has 8 bytes in the generated code, regardless of its `sizeof`.
    Unconfirmable,
    /// `void`, or a type whose layout the declaration files specify. It needs no query.
    Exact(Type),
    /// A scalar or enum from nvcc's lowered C, whose width can differ from that of the C++ type.
    Lowered(Type),
    Pointer {
        pointee: Box<DeclaredType>,
        /// Whether the pointee is `const`.
        is_const: bool,
    },
    Array {
        element: Box<DeclaredType>,
        length: u64,
    },
    Record(Rc<DeclaredRecord>),
}

#[derive(Debug, Default)]
pub(super) struct DeclaredRecord {
    pub(super) name: String,
    /// The record's C++ spelling, for use when the value that contains it has none.
    pub(super) spelling: Option<String>,
    /// `None` if the declaration files do not specify it.
    pub(super) size: Option<u64>,
    /// The members of base classes come first. `None` if the declaration files lack the definition.
    pub(super) members: Option<Vec<DeclaredMember>>,
    pub(super) is_union: bool,
    /// Whether it has bit-fields, a vtable pointer or other data that no Rust field can represent.
    pub(super) has_hidden_data: bool,
    /// Whether nvcc's code can contradict its `sizeof`, because it contains a
    /// [`DeclaredType::Unconfirmable`] or combines packing with inheritance, at any depth.
    pub(super) is_unconfirmable: bool,
}

#[derive(Clone, Debug)]
pub(super) struct DeclaredMember {
    /// Empty for an anonymous struct or union.
    pub(super) name: String,
    /// `None` if the declaration files do not specify it.
    pub(super) offset: Option<u64>,
    /// For nvcc: the lowest alignment that a typedef of its type specifies.
    pub(super) typedef_align: Option<u64>,
    pub(super) ty: DeclaredType,
}

impl DeclaredType {
    pub(super) fn new_pointer(pointee: Self, is_const: bool) -> Self {
        Self::Pointer { pointee: Box::new(pointee), is_const }
    }

    pub(super) fn new_array(element: Self, length: u64) -> Self {
        Self::Array { element: Box::new(element), length }
    }

    /// Returns the innermost element type of an array, and any other type unchanged.
    pub(super) fn strip_arrays(&self) -> &Self {
        match self {
            Self::Array { element, .. } => element.strip_arrays(),
            _ => self,
        }
    }

    /// Marks the lowered scalars as exact, for a caller that knows that their width is correct.
    pub(super) fn into_exact(self) -> Self {
        match self {
            Self::Lowered(ty) => Self::Exact(ty),
            Self::Pointer { pointee, is_const } => {
                Self::new_pointer(pointee.into_exact(), is_const)
            }
            Self::Array { element, length } => Self::new_array(element.into_exact(), length),
            Self::Unknown | Self::Unconfirmable | Self::Exact(_) | Self::Record(_) => self,
        }
    }

    fn is_unconfirmable(&self) -> bool {
        match self.strip_arrays() {
            Self::Unconfirmable => true,
            Self::Record(record) => record.is_unconfirmable,
            _ => false,
        }
    }
}

impl DeclaredRecord {
    /// Adds the members of the base class `base`, which starts at `base_offset`.
    pub(super) fn add_base(&mut self, base: &DeclaredType, base_offset: Option<u64>) {
        let DeclaredType::Record(base) = base else {
            self.has_hidden_data = true;
            return;
        };
        self.has_hidden_data |= base.has_hidden_data || base.members.is_none();
        self.is_unconfirmable |= base.is_unconfirmable;
        for member in base.members.iter().flatten() {
            let offset = base_offset.and_then(|start| Some(start.saturating_add(member.offset?)));
            self.add_member(DeclaredMember { offset, ..member.clone() });
        }
    }

    pub(super) fn add_member(&mut self, member: DeclaredMember) {
        self.is_unconfirmable |= member.ty.is_unconfirmable();
        self.members.get_or_insert_default().push(member);
    }
}
