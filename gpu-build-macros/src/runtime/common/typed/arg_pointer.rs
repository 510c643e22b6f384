//! The form in which a driver receives a kernel argument.

use ::core::ffi::c_void;
use ::core::marker::PhantomData;
use ::core::ptr;

/// A type-erased reference to the value of a kernel argument.
#[doc(hidden)]
pub struct ArgPointer<'a> {
    pub(super) raw: *mut c_void,
    /// Set if the value is a misaligned device pointer.
    pub(super) misalignment: Option<&'a Misalignment>,
    lifetime: PhantomData<&'a ()>,
}

/// A device address that is not a multiple of its pointee type's alignment.
pub(super) struct Misalignment {
    pub(super) address: u64,
    pub(super) alignment: usize,
}

impl<'a> ArgPointer<'a> {
    #[inline]
    pub(crate) fn new<P>(value: &'a P) -> Self {
        Self::with_misalignment(value, None)
    }

    #[inline]
    pub(super) fn with_misalignment<P>(
        value: &'a P,
        misalignment: Option<&'a Misalignment>,
    ) -> Self {
        // The drivers' signatures lack `const`, but they only read the value.
        Self { raw: ptr::from_ref(value).cast_mut().cast(), misalignment, lifetime: PhantomData }
    }
}
