//! Platform-specific code for the machine that runs the build script.
//!
//! `unix` and `windows` export the same items. The documentation in `unix` applies to both.

#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;
