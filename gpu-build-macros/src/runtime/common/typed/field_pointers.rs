//! Converts slices to the pointer fields of structs.

use ::core::any::type_name;
use ::std::format;

use super::__device_pointer::{DevicePointer, DevicePointerMut};
use super::arg_pointer::Misalignment;
use super::args::KernelArg;
use super::backend::Stream;
use super::error::Error;
use super::guard::{AccessGuard, ArgGuard};

/// Returns a pointer to `slice` for a `const T*` field, and a guard to drop after the launch.
/// Together they synchronize `stream` as passing `slice` for a parameter does.
///
/// # Errors
/// If `slice` is not aligned for `T`.
pub fn acquire_pointer<'a, T>(
    stream: &'a Stream,
    slice: impl KernelArg<*const T> + 'a,
) -> Result<(DevicePointer<T>, AccessGuard<'a>), Error> {
    let guard = check_alignment(slice.acquire_guard(stream))?;
    Ok((DevicePointer::from_raw(guard.value), guard.access))
}

/// Like [`acquire_pointer`], for a `T*` field.
///
/// # Errors
/// If `slice` is not aligned for `T`.
pub fn acquire_pointer_mut<'a, T>(
    stream: &'a Stream,
    slice: impl KernelArg<*mut T> + 'a,
) -> Result<(DevicePointerMut<T>, AccessGuard<'a>), Error> {
    let guard = check_alignment(slice.acquire_guard(stream))?;
    Ok((DevicePointerMut::from_raw(guard.value), guard.access))
}

fn check_alignment<P>(guard: ArgGuard<'_, P>) -> Result<ArgGuard<'_, P>, Error> {
    let Some(Misalignment { address, alignment }) = guard.misalignment else { return Ok(guard) };
    Err(Error::MisalignedPointer {
        pointer: format!("a `{}`", type_name::<P>()),
        address,
        alignment,
    })
}
