//! Template instances, kernel families, doc comments, PTX constants and shared support types.

mod doc_comments;
mod generic_launches;
mod instances;
mod ptx;
mod reserved_names;
mod shared_memory;
mod shared_support;
