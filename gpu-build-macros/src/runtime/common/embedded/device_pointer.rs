//! Typed addresses in device memory.

use ::core::fmt;

/// A `const T*` that points to device memory, which it neither owns nor borrows. A host pointer
/// does not convert to it implicitly.
#[repr(transparent)]
pub struct DevicePointer<T> {
    pub(crate) raw: *const T,
}

/// A `T*` that points to device memory. See [`DevicePointer`].
#[repr(transparent)]
pub struct DevicePointerMut<T> {
    pub(crate) raw: *mut T,
}

impl<T> DevicePointer<T> {
    /// The null pointer.
    pub const NULL: Self = Self::new(0);

    /// Creates a pointer from a device address, such as a `CUdeviceptr`.
    #[must_use]
    pub const fn new(address: u64) -> Self {
        Self { raw: address as *const T }
    }

    /// Creates a pointer from a raw pointer that contains a device address.
    #[must_use]
    pub const fn from_raw(raw: *const T) -> Self {
        Self { raw }
    }

    /// Returns the device address as a raw pointer.
    #[must_use]
    pub const fn as_raw(self) -> *const T {
        self.raw
    }

    /// Changes the pointee type.
    #[must_use]
    pub const fn cast<U>(self) -> DevicePointer<U> {
        DevicePointer { raw: self.raw.cast() }
    }
}

impl<T> DevicePointerMut<T> {
    /// The null pointer.
    pub const NULL: Self = Self::new(0);

    /// Creates a pointer from a device address, such as a `CUdeviceptr`.
    #[must_use]
    pub const fn new(address: u64) -> Self {
        Self { raw: address as *mut T }
    }

    /// Creates a pointer from a raw pointer that contains a device address.
    #[must_use]
    pub const fn from_raw(raw: *mut T) -> Self {
        Self { raw }
    }

    /// Returns the device address as a raw pointer.
    #[must_use]
    pub const fn as_raw(self) -> *mut T {
        self.raw
    }

    /// Changes the pointee type.
    #[must_use]
    pub const fn cast<U>(self) -> DevicePointerMut<U> {
        DevicePointerMut { raw: self.raw.cast() }
    }
}

impl<T> From<DevicePointerMut<T>> for DevicePointer<T> {
    fn from(pointer: DevicePointerMut<T>) -> Self {
        Self { raw: pointer.raw }
    }
}

// SAFETY: The types are only addresses, and have no method that dereferences them.
unsafe impl<T> Send for DevicePointer<T> {}
// SAFETY: See above.
unsafe impl<T> Sync for DevicePointer<T> {}
// SAFETY: See above.
unsafe impl<T> Send for DevicePointerMut<T> {}
// SAFETY: See above.
unsafe impl<T> Sync for DevicePointerMut<T> {}

/// The derived implementations would require each trait of `T`.
macro_rules! impl_standard_traits {
    ($($name:ident),*) => {$(
        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        impl<T> PartialEq for $name<T> {
            fn eq(&self, other: &Self) -> bool {
                self.raw == other.raw
            }
        }

        impl<T> Eq for $name<T> {}

        impl<T> Default for $name<T> {
            fn default() -> Self {
                Self::NULL
            }
        }

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Pointer::fmt(&self.raw, f)
            }
        }
    )*};
}
impl_standard_traits!(DevicePointer, DevicePointerMut);
