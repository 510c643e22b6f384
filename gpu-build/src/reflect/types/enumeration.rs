//! Enums and their underlying types.

use std::ops::Range;

use super::Scalar;

/// The underlying types that a compiler chooses from, in order of preference.
const DEFAULT_INTEGERS: [Scalar; 4] = [Scalar::I32, Scalar::U32, Scalar::I64, Scalar::U64];

/// For a packed enum, these come before `DEFAULT_INTEGERS`.
const PACKED_INTEGERS: [Scalar; 4] = [Scalar::U8, Scalar::I8, Scalar::U16, Scalar::I16];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Enum {
    pub(crate) name: String,
    /// The underlying type.
    pub(crate) integer: Scalar,
    pub(crate) enumerators: Vec<Enumerator>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Enumerator {
    pub(crate) name: String,
    pub(crate) value: i128,
}

impl Enum {
    /// Creates an enum without a fixed underlying type. Returns `None` if no integer can represent
    /// all `enumerators`.
    pub(crate) fn with_default_integer(
        name: String,
        enumerators: Vec<Enumerator>,
        is_packed: bool,
    ) -> Option<Self> {
        let preferred: &[Scalar] = if is_packed { &PACKED_INTEGERS } else { &[] };
        let integer = preferred.iter().copied().chain(DEFAULT_INTEGERS).find(|integer| {
            let range = compute_value_range(*integer);
            enumerators.iter().all(|enumerator| range.contains(&enumerator.value))
        })?;
        Some(Self { name, integer, enumerators })
    }

    pub(crate) fn with_integer(&self, integer: Scalar) -> Self {
        Self { integer, ..self.clone() }
    }
}

fn compute_value_range(integer: Scalar) -> Range<i128> {
    let value_count = 1 << (8 * integer.size);
    if integer.is_signed_integer() { -value_count / 2..value_count / 2 } else { 0..value_count }
}
