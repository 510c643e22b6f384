// The items of the generated module `typed` that all runtimes have. Test builds include this file in
// each runtime's `embedded/mod.rs`.

mod arg_pointer;
mod arg_tuples;
mod args;
mod capture;
mod error;
mod field_pointers;
mod function;
mod guard;
mod in_out;
mod kernel;
mod launch_options;
mod linked_images;
mod loaded;
mod suggest;

use crate::runtime::common::embedded::{
    __device_pointer, __kernel_lookup, __signature, Module, Symbol, Void,
};
