//! Calls the host launcher in `kernels/squares.cu`, which uses the CUDA runtime directly.

use std::ffi::{CStr, c_char};

unsafe extern "C" {
    fn squares(n: usize, out: *mut u32) -> *const c_char;
}

/// Runs the launcher. Returns an error if the CUDA runtime fails or the result is incorrect.
pub(crate) fn check_squares() -> Result<(), String> {
    let mut output = vec![0; 10_000];
    // SAFETY: The pointer is valid for writes of `output.len()` elements.
    let error_message = unsafe { squares(output.len(), output.as_mut_ptr()) };
    if !error_message.is_null() {
        // SAFETY: `cudaGetErrorString` returns a static, null-terminated string.
        let error_message = unsafe { CStr::from_ptr(error_message) };
        return Err(error_message.to_string_lossy().into_owned());
    }
    for (index, actual) in (0_u32..).zip(output) {
        let expected = index * index;
        if actual != expected {
            return Err(format!("expected {expected} at index {index}, found {actual}"));
        }
    }
    Ok(())
}
