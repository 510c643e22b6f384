//! The statistics of a successful layout check.

use std::fmt;

/// The number of structs that were checked, by their representation in Rust.
#[derive(Debug, Default)]
pub struct Summary {
    /// All structs.
    pub struct_count: usize,
    /// The structs that have no fields in Rust.
    pub opaque_count: usize,
    /// The opaque structs that have a bit-field.
    pub bit_field_count: usize,
    /// The opaque structs for which nvcc's code can contradict `sizeof`.
    pub inconsistent_count: usize,
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { struct_count, opaque_count, bit_field_count, inconsistent_count } = self;
        write!(
            f,
            "{struct_count} structs, no mismatch; {opaque_count} are opaque, of which \
             {bit_field_count} have a bit-field and {inconsistent_count} a construct for which nvcc's \
             code can contradict `sizeof`"
        )
    }
}
