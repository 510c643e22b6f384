//! Passes one mutable slice for several parameters of a kernel.

use ::core::cell::Cell;
use ::core::fmt;
use ::core::marker::PhantomData;
use ::core::ptr::NonNull;

use super::args::{KernelArg, Pointee, Slice};
use super::backend::{DevicePtrMut, Stream};
use super::guard::{AccessGuard, ArgGuard, PointerType};

/// A mutable slice that a kernel uses as both input and output. Pass a reference to it for any
/// number of pointer parameters. Each launch counts as one write.
pub struct InOut<'a, S> {
    slice: NonNull<S>,
    /// The slice's device address, while an [`AccessGuard`] borrows the slice.
    active_address: Cell<Option<u64>>,
    lifetime: PhantomData<&'a mut S>,
}

impl<'a, S: Slice + DevicePtrMut<S::Element>> InOut<'a, S> {
    /// Borrows `slice` exclusively.
    pub fn new(slice: &'a mut S) -> Self {
        Self { slice: NonNull::from(slice), active_address: Cell::new(None), lifetime: PhantomData }
    }

    /// Only the first use in a launch synchronizes. The others reuse its address.
    fn acquire_write<'b, P: PointerType>(&'b self, stream: &'b Stream) -> ArgGuard<'b, P> {
        if let Some(address) = self.active_address.get() {
            return ArgGuard::from_address(address);
        }
        // SAFETY: `self` borrows the slice exclusively, and no guard borrows it from `self`,
        // because `active_address` is `None`.
        let slice = unsafe { &mut *self.slice.as_ptr() };
        let (address, record_write) = slice.device_ptr_mut(stream);
        self.active_address.set(Some(address));
        let access = AccessGuard {
            sync_on_drop: Some(record_write),
            is_unified: S::IS_UNIFIED,
            active_address: Some(&self.active_address),
        };
        ArgGuard::from_buffer(address, access)
    }
}

impl<S, T> KernelArg<*const T> for &InOut<'_, S>
where
    S: Slice + DevicePtrMut<S::Element>,
    T: Pointee<S::Element>,
{
    fn acquire_guard<'a>(self, stream: &'a Stream) -> ArgGuard<'a, *const T>
    where
        Self: 'a,
    {
        self.acquire_write(stream)
    }
}

impl<S, T> KernelArg<*mut T> for &InOut<'_, S>
where
    S: Slice + DevicePtrMut<S::Element>,
    T: Pointee<S::Element>,
{
    fn acquire_guard<'a>(self, stream: &'a Stream) -> ArgGuard<'a, *mut T>
    where
        Self: 'a,
    {
        self.acquire_write(stream)
    }
}

impl<S> fmt::Debug for InOut<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InOut").finish_non_exhaustive()
    }
}
