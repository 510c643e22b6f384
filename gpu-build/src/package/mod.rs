//! What a finished build provides to rustc: the manifest, and the libraries to link.

mod doc_comments;
mod host_functions;
mod instances;
pub(crate) mod libraries;
pub(crate) mod link_line;
mod loader;
pub(crate) mod manifest;
mod shared_library;
pub(crate) mod size_limit;
