//! Device memory, and copies to and from it.

use ::core::ffi::c_void;
use ::core::marker::PhantomData;
use ::core::mem::{size_of, size_of_val};
use ::core::ops::{Bound, RangeBounds};
use ::std::sync::Arc;
use ::std::vec::Vec;

use super::args::Slice;
use super::context::{Context, Stream};
use super::cubecl_hip_sys as sys;
use super::driver_error::{DriverError, check_status, read_output};

/// A type that can be copied to a GPU. A raw pointer is not one.
pub trait DeviceRepr: Copy + Send {}

impl<T: Copy + Send> DeviceRepr for T {}

/// A borrow of a buffer. Accesses are not tracked, so dropping it does nothing.
pub type SyncOnDrop<'a> = PhantomData<&'a ()>;

/// Device memory that can be read. Implement it and [`Slice`] to pass your own buffer type.
///
/// # Safety
/// The address must point to [`len`](Self::len) values of `T` while `self` is borrowed.
#[allow(clippy::len_without_is_empty, clippy::missing_safety_doc)]
pub unsafe trait DevicePtr<T> {
    /// Returns the number of elements.
    fn len(&self) -> usize;

    /// Returns the device address, for work on `stream`.
    fn device_ptr<'a>(&'a self, stream: &'a Stream) -> (u64, SyncOnDrop<'a>);
}

/// Device memory that can be written.
///
/// # Safety
/// An exclusive borrow of `self` must give exclusive access to the memory.
#[allow(clippy::missing_safety_doc)]
pub unsafe trait DevicePtrMut<T>: DevicePtr<T> {
    /// Returns the device address, for work on `stream`.
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a Stream) -> (u64, SyncOnDrop<'a>) {
        self.device_ptr(stream)
    }
}

/// Consecutive elements in device memory. `O` says whether they are owned or borrowed.
#[derive(Debug)]
pub struct DeviceSlice<T, O> {
    address: u64,
    element_count: usize,
    /// Invariant, so that a [`ViewMut`] cannot write a `T` with a shorter lifetime.
    element_type: PhantomData<(T, fn(T))>,
    _ownership: O,
}

/// An allocation in device memory. Dropping it waits for all work on the GPU.
pub type Buffer<T> = DeviceSlice<T, Owned>;

/// A shared borrow of device memory.
pub type View<'a, T> = DeviceSlice<T, Shared<'a>>;

/// An exclusive borrow of device memory.
pub type ViewMut<'a, T> = DeviceSlice<T, Exclusive<'a>>;

/// The ownership of a [`Buffer`].
#[derive(Debug)]
pub struct Owned {
    address: u64,
    context: Arc<Context>,
}

/// The ownership of a [`View`].
#[derive(Debug)]
pub struct Shared<'a>(PhantomData<&'a ()>);

/// The ownership of a [`ViewMut`].
#[derive(Debug)]
pub struct Exclusive<'a>(PhantomData<&'a mut ()>);

impl Stream {
    /// Allocates `element_count` uninitialized elements on the stream's GPU.
    ///
    /// # Errors
    /// If the GPU is out of memory.
    ///
    /// # Safety
    /// Each element must be written before it is read.
    pub unsafe fn alloc<T: DeviceRepr>(
        &self,
        element_count: usize,
    ) -> Result<Buffer<T>, DriverError> {
        self.context().bind_to_thread()?;
        let size = element_count.checked_mul(size_of::<T>());
        let size = size.ok_or(DriverError(sys::hipError_t_hipErrorOutOfMemory))?;
        // SAFETY: The output is a pointer.
        let address = unsafe { read_output(|out| sys::hipMalloc(out, size)) }? as u64;
        let ownership = Owned { address, context: Arc::clone(self.context()) };
        Ok(Buffer::new(address, element_count, ownership))
    }

    /// Copies `source` to a new buffer.
    ///
    /// # Errors
    /// If HIP returns an error.
    pub fn clone_htod<T: DeviceRepr>(&self, source: &[T]) -> Result<Buffer<T>, DriverError> {
        // SAFETY: The copy writes every element.
        let mut buffer = unsafe { self.alloc(source.len()) }?;
        self.memcpy_htod(source, &mut buffer)?;
        Ok(buffer)
    }

    /// Copies `source` to the start of `destination`, after the stream's earlier work.
    ///
    /// # Errors
    /// If HIP returns an error.
    ///
    /// # Panics
    /// If `destination` is shorter than `source`.
    pub fn memcpy_htod<T: DeviceRepr>(
        &self,
        source: &[T],
        destination: &mut impl DevicePtrMut<T>,
    ) -> Result<(), DriverError> {
        let (source_count, destination_count) = (source.len(), destination.len());
        assert!(
            source_count <= destination_count,
            "`source` has {source_count} elements, but `destination` has only {destination_count}"
        );
        let (address, _borrow) = destination.device_ptr_mut(self);
        // SAFETY: Both ranges are valid.
        unsafe {
            self.copy_bytes(address as *mut c_void, source.as_ptr().cast(), size_of_val(source))
        }
    }

    /// Copies `source` to a new vector, after the stream's earlier work.
    ///
    /// # Errors
    /// If HIP returns an error.
    pub fn clone_dtoh<T: DeviceRepr>(
        &self,
        source: &impl DevicePtr<T>,
    ) -> Result<Vec<T>, DriverError> {
        let element_count = source.len();
        let mut values = Vec::<T>::with_capacity(element_count);
        let (address, _borrow) = source.device_ptr(self);
        let size = element_count * size_of::<T>();
        // SAFETY: Both ranges are valid, and the copy initializes every element.
        unsafe {
            self.copy_bytes(values.as_mut_ptr().cast(), address as *const c_void, size)?;
            values.set_len(element_count);
        }
        Ok(values)
    }

    /// Blocks until the copy has completed.
    unsafe fn copy_bytes(
        &self,
        destination: *mut c_void,
        source: *const c_void,
        size: usize,
    ) -> Result<(), DriverError> {
        self.context().bind_to_thread()?;
        let kind = sys::hipMemcpyKind_hipMemcpyDefault;
        // SAFETY: The caller passes valid ranges.
        check_status(unsafe {
            sys::hipMemcpyWithStream(destination, source, size, kind, self.as_raw())
        })
    }
}

impl<T, O> DeviceSlice<T, O> {
    fn new(address: u64, element_count: usize, ownership: O) -> Self {
        Self { address, element_count, element_type: PhantomData, _ownership: ownership }
    }

    /// Returns the number of elements.
    #[must_use]
    pub fn len(&self) -> usize {
        self.element_count
    }

    /// Returns whether there are no elements.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.element_count == 0
    }

    /// Borrows the elements in `range`.
    ///
    /// # Panics
    /// If `range` is out of bounds.
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize>) -> View<'_, T> {
        let count = self.element_count;
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => count,
        };
        assert!(
            start <= end && end <= count,
            "range {start}..{end} is invalid for {count} elements"
        );
        View::new(self.address + (start * size_of::<T>()) as u64, end - start, Shared(PhantomData))
    }

    /// Borrows the elements in `range` exclusively.
    ///
    /// # Panics
    /// If `range` is out of bounds.
    #[track_caller]
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> ViewMut<'_, T>
    where
        Self: DevicePtrMut<T>,
    {
        let View { address, element_count, .. } = self.slice(range);
        ViewMut::new(address, element_count, Exclusive(PhantomData))
    }
}

impl<T> ViewMut<'_, T> {
    /// Borrows device memory that other code allocated, such as that of `hipMallocManaged`.
    ///
    /// # Safety
    /// `raw` must point to `element_count` values of `T` that only the view accesses.
    #[must_use]
    pub unsafe fn from_raw(raw: sys::hipDeviceptr_t, element_count: usize) -> Self {
        Self::new(raw as u64, element_count, Exclusive(PhantomData))
    }
}

// SAFETY: `self` owns or borrows the elements.
unsafe impl<T, O> DevicePtr<T> for DeviceSlice<T, O> {
    fn len(&self) -> usize {
        self.element_count
    }

    fn device_ptr<'a>(&'a self, _stream: &'a Stream) -> (u64, SyncOnDrop<'a>) {
        (self.address, PhantomData)
    }
}

// SAFETY: `self` owns the elements.
unsafe impl<T> DevicePtrMut<T> for Buffer<T> {}

// SAFETY: `self` borrows the elements exclusively.
unsafe impl<T> DevicePtrMut<T> for ViewMut<'_, T> {}

impl<T, O> Slice for DeviceSlice<T, O> {
    type Element = T;
}

impl Drop for Owned {
    fn drop(&mut self) {
        if self.context.bind_to_thread().is_ok() {
            // SAFETY: `self` owns the allocation, and `hipFree` waits for the work that uses it.
            unsafe { sys::hipFree(self.address as *mut c_void) };
        }
    }
}
