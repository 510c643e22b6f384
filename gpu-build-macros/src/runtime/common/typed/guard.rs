//! The value of an argument, and the access to its buffer that lasts until the launch is enqueued.

use ::core::cell::Cell;
use ::core::fmt;
use ::core::mem::align_of;

use super::arg_pointer::{ArgPointer, Misalignment};
use super::backend::{SyncOnDrop, record_unified_access};

/// An access to a buffer. Dropping it records the access on the stream, so it must outlive the
/// launch call.
#[derive(Default)]
#[must_use]
pub struct AccessGuard<'a> {
    pub(super) sync_on_drop: Option<SyncOnDrop<'a>>,
    pub(super) is_unified: bool,
    /// For an `InOut`: the cell that contains the buffer's address during the access.
    pub(super) active_address: Option<&'a Cell<Option<u64>>>,
}

/// The value of an argument for a parameter of type `P`.
#[doc(hidden)]
pub struct ArgGuard<'a, P> {
    pub(super) value: P,
    pub(super) misalignment: Option<Misalignment>,
    pub(super) access: AccessGuard<'a>,
}

/// The type of a pointer parameter: `*const T` or `*mut T`.
#[doc(hidden)]
pub trait PointerType {
    type Pointee;

    fn from_address(address: u64) -> Self;
}

impl<'a> AccessGuard<'a> {
    #[inline]
    pub(super) fn new(sync_on_drop: SyncOnDrop<'a>, is_unified: bool) -> Self {
        Self { sync_on_drop: Some(sync_on_drop), is_unified, active_address: None }
    }
}

impl Drop for AccessGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.is_unified {
            record_unified_access(self.sync_on_drop.take());
        }
        if let Some(active_address) = self.active_address {
            // The borrow of the buffer must end before the `InOut` can start another one.
            self.sync_on_drop = None;
            active_address.set(None);
        }
    }
}

impl fmt::Debug for AccessGuard<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AccessGuard").finish_non_exhaustive()
    }
}

impl<P> ArgGuard<'_, P> {
    pub(super) fn from_value(value: P) -> Self {
        Self { value, misalignment: None, access: AccessGuard::default() }
    }

    pub(crate) fn as_pointer(&self) -> ArgPointer<'_> {
        ArgPointer::with_misalignment(&self.value, self.misalignment.as_ref())
    }
}

impl<'a, P: PointerType> ArgGuard<'a, P> {
    pub(super) fn from_address(address: u64) -> Self {
        Self::from_buffer(address, AccessGuard::default())
    }

    pub(super) fn from_buffer(address: u64, access: AccessGuard<'a>) -> Self {
        let alignment = align_of::<P::Pointee>();
        let is_aligned = address.is_multiple_of(alignment as u64);
        let misalignment =
            if is_aligned { None } else { Some(Misalignment { address, alignment }) };
        Self { value: P::from_address(address), misalignment, access }
    }
}

impl<T> PointerType for *const T {
    type Pointee = T;

    fn from_address(address: u64) -> Self {
        address as Self
    }
}

impl<T> PointerType for *mut T {
    type Pointee = T;

    fn from_address(address: u64) -> Self {
        address as Self
    }
}
