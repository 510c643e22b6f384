//! The runtimes, which are the crates through which generated code loads modules and launches
//! kernels.
//!
//! `common/typed` has all logic that does not depend on the vendor, and reaches the driver only
//! through a runtime's `backend` module. To add a runtime, add a module with that `backend` and its
//! [`RuntimeSpec`], a variant of [`Runtime`], and its entry in [`Runtime::ALL`]. `cudarc` is the
//! model. A public method of `Loaded` must be one of `RESERVED_METHOD_NAMES` in gpu-build, so that
//! no kernel has its name.
//!
//! The files in `common/typed` and in each `embedded` directory are copied into expansions as text,
//! so generated code depends on no gpu-build crate. Test builds also compile them here, to format,
//! lint and test them. The lints of the user's crate apply to the output of a `macro_rules!` in them,
//! which therefore contains no `unsafe` and no `pub`.

pub(crate) mod common;
mod cudarc;
mod hip;

use common::RuntimeSpec;

/// A value of the macro's `runtime` option.
#[derive(Clone, Copy)]
pub(crate) enum Runtime {
    Cudarc,
    Hip,
}

impl Runtime {
    pub(crate) const ALL: &[Self] = &[Self::Cudarc, Self::Hip];

    pub(crate) fn create_spec(self) -> RuntimeSpec {
        match self {
            Self::Cudarc => cudarc::create_spec(),
            Self::Hip => hip::create_spec(),
        }
    }
}
