//! Prebuilt results: the outputs of a build, stored with everything that they depend on.
//!
//! A build's directory has one subdirectory per *variant*, such as one per target and CUDA version.
//! A variant consists of a [`record`] and the [`outputs`]. Anyone may have written it, so a record's
//! text is only compared. It never selects a file to read outside the [`roots`], or one to write.

mod archs;
mod inputs;
mod options;
mod outputs;
mod record;
mod requirements;
mod roots;
mod select;
mod toolkit;
mod variables;
mod write;

pub(crate) use outputs::InstalledOutputs;
pub(crate) use select::{Selector, Variant};
pub(crate) use toolkit::find_recorded_toolkit;
pub(crate) use write::{Snapshot, ensure_portable};
