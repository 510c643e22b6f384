//! `cargo xtask layouts`: compares the Rust layouts that gpu-build generates for random C++ structs
//! with `sizeof`, `alignof` and `offsetof` in device code.

mod check;
mod compiler;
mod generate;
mod oracle;
mod probe;
mod summary;

pub use check::check_layouts;
pub use compiler::Compiler;
pub use summary::Summary;
