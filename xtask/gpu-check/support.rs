//! Definitions that all checks share.

use std::error::Error;
use std::fmt::Debug;

use cudarc::driver::LaunchConfig;

pub type CheckResult = Result<(), Box<dyn Error>>;

pub const ONE_THREAD: LaunchConfig =
    LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };

/// Fails unless `actual` equals `expected`. Prints `label` on success.
pub fn check_equal<T: PartialEq + Debug>(label: &str, actual: &[T], expected: &[T]) -> CheckResult {
    if actual != expected {
        return Err(format!("{label}: expected {expected:?}, found {actual:?}").into());
    }
    println!("ok: {label}");
    Ok(())
}
