//! End-to-end tests: real packages, built by cargo with real compilers, and checked with the
//! vendors' tools.

mod bindings;
mod cache;
mod cache_faults;
mod clang_cuda;
mod commands;
mod cut_off;
mod diagnostics;
mod discovery;
mod docs;
mod image_selection;
mod images;
mod inputs;
mod installations;
mod launches;
mod layouts;
mod libraries;
mod linked_image;
mod linking;
mod modes;
mod module_names;
mod openmp;
mod options;
mod packaging;
mod platforms;
mod rebuilds;
mod relocatable;
mod scheduling;
mod sharing;
mod signatures;
mod skipping;
mod support;
mod teams;
mod tool;
mod unlisted;
mod warm;
