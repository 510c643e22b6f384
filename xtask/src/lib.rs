//! The implementation of `cargo xtask`, and the harness of the end-to-end tests.

pub mod bench;
pub mod candle;
pub mod gpu_check;
pub mod host_functions;
pub mod layouts;
pub mod ports;
pub mod process;
pub mod random;
pub mod sccache;
pub mod scratch;
pub mod setup;
pub mod tools;
pub mod vendor;
pub mod verify;

use std::path::Path;

/// Returns the root directory of this workspace.
pub fn get_workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a workspace member")
}
