//! Typed access to device variables.

use ::core::marker::PhantomData;
use ::std::sync::Arc;

use super::cudarc::driver::{CudaModule, CudaStream, CudaView, CudaViewMut, DriverError};

/// A `__device__` or `__constant__` variable, as a slice of `T`. A variable that is not an array
/// has one element.
#[derive(Debug)]
pub struct Global<'a, T> {
    bytes: CudaViewMut<'a, u8>,
    element_type: PhantomData<T>,
}

impl<'a, T> Global<'a, T> {
    /// The variable `name` must contain elements of type `T`.
    pub(super) fn resolve(
        module: &'a Arc<CudaModule>,
        name: &str,
        stream: &'a Arc<CudaStream>,
    ) -> Result<Self, DriverError> {
        Ok(Self { bytes: module.get_global(name, stream)?, element_type: PhantomData })
    }

    /// Returns a view for reading the variable.
    #[must_use]
    pub fn view(&self) -> CudaView<'_, T> {
        // SAFETY: `self.bytes` contains elements of type `T`.
        let view = unsafe { self.bytes.transmute(self.count_elements()) };
        view.expect("the element count is derived from the variable's size")
    }

    /// Returns a view for writing the variable.
    pub fn view_mut(&mut self) -> CudaViewMut<'_, T> {
        // SAFETY: `self.bytes` contains elements of type `T`.
        let view = unsafe { self.bytes.transmute_mut(self.count_elements()) };
        view.expect("the element count is derived from the variable's size")
    }

    fn count_elements(&self) -> usize {
        self.bytes.len() / ::core::mem::size_of::<T>()
    }
}
