//! The file formats of device code and of the host objects that contain it. Nothing here does I/O.

pub(crate) mod code;
pub(crate) mod container;
pub(crate) mod depfile;
pub(crate) mod generated_symbols;
pub(crate) mod library_symbols;
pub(crate) mod relocatable;
pub(crate) mod retarget;
pub(crate) mod spill_report;
pub(crate) mod stub_library;
pub(crate) mod validate;
pub(crate) mod weak_symbols;
pub(crate) mod wrapper;
