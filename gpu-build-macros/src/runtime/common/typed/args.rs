//! Converts Rust values, device addresses and buffers to kernel arguments.

use super::__device_pointer::{DevicePointer, DevicePointerMut};
use super::Void;
use super::backend::{DevicePtr, DevicePtrMut, DeviceRepr, Stream};
use super::guard::{AccessGuard, ArgGuard};

/// An argument for a kernel parameter of type `P`.
///
/// | Parameter type | Argument |
/// | --- | --- |
/// | `*const T` | `&slice`, `&mut slice`, `DevicePointer<T>`, `DevicePointerMut<T>` |
/// | `*mut T` | `&mut slice`, [`AssumeMut`], `DevicePointerMut<T>` |
/// | Both | [`&InOut`](super::InOut), a `u64` device address, [`Null`] |
///
/// `slice` is any [`Slice`] whose element type [matches](Pointee) `T`. Each of these arguments can
/// be wrapped in an `Option`, where `None` is the null pointer. A raw pointer is not accepted,
/// because it may point to host memory.
#[diagnostic::on_unimplemented(
    message = "a kernel's parameter `{P}` cannot take `{Self}`",
    label = "expected an argument for `{P}`",
    note = "pass `&slice` for `*const T` and `&mut slice` for `*mut T`, with element type `T`",
    note = "pass a device address as a `u64` or `DevicePointer`, and a null pointer as `typed::Null`"
)]
pub trait KernelArg<P> {
    /// Converts `self` to `P`. If `self` is a buffer, makes `stream` wait for earlier accesses.
    #[doc(hidden)]
    fn acquire_guard<'a>(self, stream: &'a Stream) -> ArgGuard<'a, P>
    where
        Self: 'a;
}

/// A [`KernelArg`] for the pointer type `P`. `Name` only puts the parameter's name into errors.
#[diagnostic::on_unimplemented(
    message = "kernel parameter `{Name}` has type `{P}`, and cannot take `{Self}`",
    label = "expected an argument for `{P}`",
    note = "pass `&slice` for `*const T` and `&mut slice` for `*mut T`, with element type `T`",
    note = "pass a device address as a `u64` or `DevicePointer`, and a null pointer as `typed::Null`",
    note = "`typed::InOut` passes one slice for several parameters"
)]
pub trait PointerArg<P, Name> {
    #[doc(hidden)]
    fn acquire_named_guard<'a>(self, stream: &'a Stream) -> ArgGuard<'a, P>
    where
        Self: 'a;
}

/// A buffer in device memory or unified memory, or a view of one.
pub trait Slice: DevicePtr<Self::Element> {
    /// The element type.
    type Element;

    /// Whether the host accesses the memory directly, after waiting for the last recorded access.
    #[doc(hidden)]
    const IS_UNIFIED: bool = false;
}

/// The pointee type of a parameter that accepts a slice of `E`: `E`, an array of `E`, a vector of
/// `E` such as `float4`, or `Void`.
#[diagnostic::on_unimplemented(
    message = "a kernel's pointer to `{Self}` cannot take a slice of `{E}`"
)]
pub trait Pointee<E> {}

/// The null pointer, for any pointer parameter.
#[derive(Clone, Copy, Debug)]
pub struct Null;

/// Passes a shared slice for a pointer parameter that is not `const`.
///
/// The launch counts as a read, so the kernel's writes are not synchronized with other streams.
#[derive(Debug)]
pub struct AssumeMut<'a, S>(pub &'a S);

#[diagnostic::do_not_recommend]
impl<P, Name, A: KernelArg<P>> PointerArg<P, Name> for A {
    fn acquire_named_guard<'a>(self, stream: &'a Stream) -> ArgGuard<'a, P>
    where
        Self: 'a,
    {
        self.acquire_guard(stream)
    }
}

#[diagnostic::do_not_recommend]
impl<E: DeviceRepr> Pointee<E> for E {}

#[diagnostic::do_not_recommend]
impl<E, const N: usize> Pointee<E> for [E; N] {}

#[diagnostic::do_not_recommend]
impl<E> Pointee<E> for Void {}

/// Implements `KernelArg`. Each rule has the generics, the argument type, the parameter type, and
/// the conversion.
macro_rules! impl_kernel_arg {
    ($([$($generics:tt)*] $arg:ty => $parameter:ty, |$value:pat_param, $stream:pat_param| $guard:expr;)*) => {
        $(impl<$($generics)*> KernelArg<$parameter> for $arg {
            fn acquire_guard<'a>(self, $stream: &'a Stream) -> ArgGuard<'a, $parameter>
            where
                Self: 'a,
            {
                let $value = self;
                $guard
            }
        })*
    };
}

impl_kernel_arg! {
    // A raw pointer is not `DeviceRepr`.
    [P: DeviceRepr] P => P, |value, _| ArgGuard::from_value(value);

    [T] Null => *const T, |_, _| ArgGuard::from_address(0);
    [T] Null => *mut T, |_, _| ArgGuard::from_address(0);
    [T] u64 => *const T, |address, _| ArgGuard::from_address(address);
    [T] u64 => *mut T, |address, _| ArgGuard::from_address(address);
    [T] DevicePointer<T> => *const T, |pointer, _| ArgGuard::from_address(pointer.raw as u64);
    [T] DevicePointerMut<T> => *const T, |pointer, _| ArgGuard::from_address(pointer.raw as u64);
    [T] DevicePointerMut<T> => *mut T, |pointer, _| ArgGuard::from_address(pointer.raw as u64);

    [S: Slice, T: Pointee<S::Element>] &S => *const T, |slice, stream| {
        let (address, record_read) = slice.device_ptr(stream);
        ArgGuard::from_buffer(address, AccessGuard::new(record_read, S::IS_UNIFIED))
    };
    [S: Slice, T: Pointee<S::Element>] &mut S => *const T, |slice, stream| {
        KernelArg::acquire_guard(&*slice, stream)
    };
    [S: Slice + DevicePtrMut<S::Element>, T: Pointee<S::Element>] &mut S => *mut T, |slice, stream| {
        let (address, record_write) = slice.device_ptr_mut(stream);
        ArgGuard::from_buffer(address, AccessGuard::new(record_write, S::IS_UNIFIED))
    };
    [S: Slice, T: Pointee<S::Element>] AssumeMut<'_, S> => *mut T, |AssumeMut(slice), stream| {
        let (address, record_read) = slice.device_ptr(stream);
        ArgGuard::from_buffer(address, AccessGuard::new(record_read, S::IS_UNIFIED))
    };

    [T, A: KernelArg<*const T>] Option<A> => *const T, |option, stream| match option {
        Some(arg) => arg.acquire_guard(stream),
        None => ArgGuard::from_address(0),
    };
    [T, A: KernelArg<*mut T>] Option<A> => *mut T, |option, stream| match option {
        Some(arg) => arg.acquire_guard(stream),
        None => ArgGuard::from_address(0),
    };
}
