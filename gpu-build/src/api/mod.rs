//! The types that a build script uses.

mod build;
mod output;
mod toolkit;

pub use build::Build;
pub use output::Output;
pub use toolkit::Toolkit;
