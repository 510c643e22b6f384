//! The errors of the HIP runtime.

use ::core::ffi::CStr;
use ::core::fmt;
use ::core::mem::MaybeUninit;

use super::cubecl_hip_sys as sys;

/// An error code of the HIP runtime.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DriverError(pub sys::hipError_t);

impl fmt::Display for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !sys::is_available() {
            return f.write_str(
                "cannot load the libraries `amdhip64` and `hiprtc`; install ROCm, or set ROCM_PATH",
            );
        }
        // SAFETY: HIP returns a static string for any code.
        let name = unsafe { CStr::from_ptr(sys::hipGetErrorName(self.0)) };
        write!(f, "HIP returned error {} ({})", self.0, name.to_string_lossy())
    }
}

// `unwrap` and a `main` that returns the error print the `Debug` form, so it must be readable too.
impl fmt::Debug for DriverError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl ::core::error::Error for DriverError {}

pub(super) fn check_status(status: sys::hipError_t) -> Result<(), DriverError> {
    if status == sys::hipError_t_hipSuccess { Ok(()) } else { Err(DriverError(status)) }
}

/// Returns the value that `call` writes through its argument.
///
/// # Safety
/// All bits zero must be a valid `T`.
pub(super) unsafe fn read_output<T>(
    call: impl FnOnce(*mut T) -> sys::hipError_t,
) -> Result<T, DriverError> {
    let mut output = MaybeUninit::zeroed();
    check_status(call(output.as_mut_ptr()))?;
    // SAFETY: `output` is zero or was written by HIP.
    Ok(unsafe { output.assume_init() })
}
