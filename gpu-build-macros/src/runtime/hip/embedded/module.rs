//! Loaded code objects, and their kernels and variables.

use ::core::mem::size_of;
use ::core::ptr;
use ::std::ffi::CString;
use ::std::sync::Arc;

use super::buffer::{View, ViewMut};
use super::context::{Context, Stream};
use super::cubecl_hip_sys as sys;
use super::driver_error::{DriverError, read_output};

#[derive(Debug)]
pub(super) struct RawModule {
    raw: sys::hipModule_t,
    context: Arc<Context>,
}

/// HIP's handle for a kernel. It keeps the kernel's module loaded.
#[derive(Clone, Debug)]
pub struct RawFunction {
    raw: sys::hipFunction_t,
    _module: Arc<RawModule>,
}

/// A `__device__` or `__constant__` variable, as a slice of `T`. A variable that is not an array
/// has one element.
#[derive(Debug)]
pub struct Global<'a, T> {
    elements: ViewMut<'a, T>,
}

impl RawModule {
    pub(super) fn load(image: &'static [u8], context: &Arc<Context>) -> Result<Self, DriverError> {
        context.bind_to_thread()?;
        // SAFETY: `image` is an offload bundle, and the output is a handle.
        let raw = unsafe { read_output(|out| sys::hipModuleLoadData(out, image.as_ptr().cast())) }?;
        Ok(Self { raw, context: Arc::clone(context) })
    }

    pub(super) fn load_function(self: &Arc<Self>, name: &str) -> Result<RawFunction, DriverError> {
        let name = convert_name(name)?;
        // SAFETY: The module is loaded, and the output is a handle.
        let raw =
            unsafe { read_output(|out| sys::hipModuleGetFunction(out, self.raw, name.as_ptr())) }?;
        Ok(RawFunction { raw, _module: Arc::clone(self) })
    }
}

impl Drop for RawModule {
    fn drop(&mut self) {
        if self.context.bind_to_thread().is_ok() {
            // SAFETY: `self` owns the module. The synchronization completes its running kernels.
            unsafe {
                sys::hipDeviceSynchronize();
                sys::hipModuleUnload(self.raw);
            }
        }
    }
}

impl RawFunction {
    /// Returns the handle for `hipModuleLaunchKernel`.
    #[must_use]
    pub fn hip_function(&self) -> sys::hipFunction_t {
        self.raw
    }

    pub(super) fn get_attribute(
        &self,
        attribute: sys::hipFunction_attribute,
    ) -> Result<u32, DriverError> {
        // SAFETY: The function is loaded, and the output is an integer.
        let value =
            unsafe { read_output(|out| sys::hipFuncGetAttribute(out, attribute, self.raw)) }?;
        Ok(value.cast_unsigned())
    }
}

impl<'a, T> Global<'a, T> {
    /// The variable `name` must contain elements of type `T`.
    pub(super) fn resolve(
        module: &'a Arc<RawModule>,
        name: &str,
        _stream: &'a Arc<Stream>,
    ) -> Result<Self, DriverError> {
        let name = convert_name(name)?;
        let mut address = ptr::null_mut();
        // SAFETY: The module is loaded while the result exists, and the output is an integer.
        unsafe {
            let size = read_output(|out| {
                sys::hipModuleGetGlobal(&raw mut address, out, module.raw, name.as_ptr())
            })?;
            Ok(Self { elements: ViewMut::from_raw(address, size / size_of::<T>().max(1)) })
        }
    }

    /// Returns a view for reading the variable.
    ///
    /// # Safety
    /// Each element that is copied to the host must be a valid `T`. That is not guaranteed for a
    /// type from the macro's `types` option, such as a Rust enum.
    #[must_use]
    pub unsafe fn view(&self) -> View<'_, T> {
        self.elements.slice(..)
    }

    /// Returns a view for writing the variable.
    ///
    /// # Safety
    /// The view can also be read, so the requirement of [`view`](Self::view) applies.
    pub unsafe fn view_mut(&mut self) -> ViewMut<'_, T> {
        self.elements.slice_mut(..)
    }
}

// SAFETY: HIP's functions are thread-safe.
unsafe impl Send for RawModule {}
// SAFETY: See `Send`.
unsafe impl Sync for RawModule {}
// SAFETY: HIP's functions are thread-safe.
unsafe impl Send for RawFunction {}
// SAFETY: See `Send`.
unsafe impl Sync for RawFunction {}

fn convert_name(name: &str) -> Result<CString, DriverError> {
    CString::new(name).map_err(|_| DriverError(sys::hipError_t_hipErrorInvalidValue))
}
