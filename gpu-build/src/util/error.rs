//! The public error type.

use std::{fmt, process};

/// The error of a failed build.
///
/// The message names the file or setting, the cause and the fix. If a compiler failed, the message
/// includes the compiler's complete output.
pub struct Error(pub(crate) anyhow::Error);

impl Error {
    /// Prints the message and exits the build script. A panic would add an irrelevant backtrace.
    pub(crate) fn report_and_exit(&self) -> ! {
        eprintln!("error: {self}");
        process::exit(1)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

// Same as `Display`, because `unwrap` and an error returned from `main` print the `Debug` output.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
