//! Devices and streams.

use ::core::ffi::{CStr, c_int};
use ::core::ptr;
use ::std::string::String;
use ::std::sync::Arc;

use super::cubecl_hip_sys as sys;
use super::driver_error::{DriverError, check_status, read_output};

/// An AMD GPU. HIP has one context per GPU, which all values with the same ordinal share.
#[derive(Debug, PartialEq, Eq)]
pub struct Context {
    ordinal: c_int,
}

/// A HIP stream. Its work is not synchronized with that of other streams automatically.
#[derive(Debug)]
pub struct Stream {
    context: Arc<Context>,
    raw: sys::hipStream_t,
    is_owned: bool,
}

impl Context {
    /// Returns the context of the GPU with the index `ordinal`.
    ///
    /// # Errors
    /// If ROCm is not installed, or there is no such GPU.
    pub fn new(ordinal: usize) -> Result<Arc<Self>, DriverError> {
        if !sys::is_available() {
            return Err(DriverError(sys::hipError_t_hipErrorSharedObjectInitFailed));
        }
        let ordinal = c_int::try_from(ordinal);
        let ordinal = ordinal.map_err(|_| DriverError(sys::hipError_t_hipErrorInvalidDevice))?;
        let context = Self { ordinal };
        context.bind_to_thread()?;
        Ok(Arc::new(context))
    }

    /// Makes the GPU the current device of this thread.
    ///
    /// # Errors
    /// If HIP returns an error.
    pub fn bind_to_thread(&self) -> Result<(), DriverError> {
        // SAFETY: HIP validates the ordinal.
        check_status(unsafe { sys::hipSetDevice(self.ordinal) })
    }

    /// Returns the GPU's target ID, such as `gfx90a:sramecc+:xnack-`.
    ///
    /// # Errors
    /// If HIP returns an error.
    pub fn get_target_id(&self) -> Result<String, DriverError> {
        // SAFETY: The properties are integers, and HIP terminates the name.
        unsafe {
            let properties =
                read_output(|out| sys::hipGetDevicePropertiesR0600(out, self.ordinal))?;
            Ok(CStr::from_ptr(properties.gcnArchName.as_ptr()).to_string_lossy().into_owned())
        }
    }

    /// Returns HIP's null stream.
    #[must_use]
    pub fn default_stream(self: &Arc<Self>) -> Arc<Stream> {
        // SAFETY: The null stream is always valid.
        unsafe { Stream::from_raw(self, ptr::null_mut()) }
    }

    /// Creates a stream that does not synchronize with the null stream.
    ///
    /// # Errors
    /// If HIP returns an error.
    pub fn new_stream(self: &Arc<Self>) -> Result<Arc<Stream>, DriverError> {
        self.bind_to_thread()?;
        // SAFETY: The output is a handle.
        let raw = unsafe {
            read_output(|out| sys::hipStreamCreateWithFlags(out, sys::hipStreamNonBlocking))
        }?;
        Ok(Arc::new(Stream { context: Arc::clone(self), raw, is_owned: true }))
    }

    pub(super) fn get_attribute(
        &self,
        attribute: sys::hipDeviceAttribute_t,
    ) -> Result<u32, DriverError> {
        // SAFETY: The output is an integer.
        let value =
            unsafe { read_output(|out| sys::hipDeviceGetAttribute(out, attribute, self.ordinal)) }?;
        Ok(value.cast_unsigned())
    }
}

impl Stream {
    /// Borrows a stream that other code created.
    ///
    /// # Safety
    /// `raw` must be a stream of the GPU of `context`, and must outlive the result.
    #[must_use]
    pub unsafe fn from_raw(context: &Arc<Context>, raw: sys::hipStream_t) -> Arc<Self> {
        Arc::new(Self { context: Arc::clone(context), raw, is_owned: false })
    }

    /// Returns HIP's handle.
    #[must_use]
    pub fn as_raw(&self) -> sys::hipStream_t {
        self.raw
    }

    /// Returns the stream's context.
    #[must_use]
    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }

    /// Blocks until the stream's work has completed.
    ///
    /// # Errors
    /// If HIP returns an error, which can be that of earlier work.
    pub fn synchronize(&self) -> Result<(), DriverError> {
        self.context.bind_to_thread()?;
        // SAFETY: The stream is valid.
        check_status(unsafe { sys::hipStreamSynchronize(self.raw) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.is_owned {
            // SAFETY: `self` owns the stream. HIP completes its pending work.
            unsafe { sys::hipStreamDestroy(self.raw) };
        }
    }
}

// SAFETY: HIP's functions are thread-safe.
unsafe impl Send for Stream {}
// SAFETY: See `Send`.
unsafe impl Sync for Stream {}
