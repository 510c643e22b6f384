//! The interface that each runtime implements, and the embedded code that all runtimes share.

#[cfg(test)]
#[allow(dead_code, unreachable_pub, unused_imports)]
pub(super) mod embedded;

// rustfmt does not follow the `include!` through which each runtime compiles these files.
#[cfg(any())]
#[path = "typed/scope.rs"]
mod typed;

use proc_macro2::TokenStream;

/// Everything that the generator needs to know about a runtime.
///
/// Types and traits are paths that start with `typed::<crate_name>`.
pub(crate) struct RuntimeSpec {
    /// The last segment of the path in `runtime = path`.
    pub(crate) crate_name: &'static str,
    /// Submodules of the generated module `typed`, which re-exports their public items.
    ///
    /// From `super` they can import the runtime crate as `crate_name`, `Module`, `Symbol`, `Void`,
    /// the [`ROOT_MODULES`] and the [`TYPED_MODULES`]. One of them is `backend`, which has the items
    /// that the [`TYPED_MODULES`] import. `Context`, `Stream` and `Global` must be public.
    pub(crate) modules: &'static [EmbeddedModule],
    /// The C++ name of the runtime's stream handle.
    pub(crate) stream_cpp_name: &'static str,
    /// The type that host functions take for that handle.
    pub(crate) raw_stream_type: TokenStream,
    /// The runtime's type for `CUtensorMap`, if it has one.
    pub(crate) tensor_map_type: Option<TokenStream>,
    /// The unsafe marker trait for element types of device buffers, if the runtime has one.
    pub(crate) device_repr_trait: Option<TokenStream>,
    /// The unsafe marker trait for types that are valid when zeroed, if the runtime has one.
    pub(crate) zeroable_trait: Option<TokenStream>,
}

/// A source file that is copied into expansions as `mod <name>`, up to its first `#[cfg(test)]`.
pub(crate) struct EmbeddedModule {
    pub(crate) name: &'static str,
    pub(crate) source: &'static str,
}

/// Creates the [`EmbeddedModule`] for `<directory>/<file_stem>.rs`, relative to the calling file.
macro_rules! embed_module {
    ($directory:literal, $file_stem:literal $(, prefix = $prefix:literal)?) => {
        EmbeddedModule {
            name: concat!($($prefix,)? $file_stem),
            source: include_str!(concat!($directory, "/", $file_stem, ".rs")),
        }
    };
}
pub(super) use embed_module;

/// The public types at the root of every expansion.
pub(crate) const ROOT_SOURCE: &str = include_str!("embedded/mod.rs");

/// The private modules at the root of every expansion. They use only `core`. The `__` prefix
/// avoids collisions with the modules that are named after source files.
pub(crate) const ROOT_MODULES: &[EmbeddedModule] = &[
    embed_module!("embedded", "device_pointer", prefix = "__"),
    embed_module!("embedded", "image_selection", prefix = "__"),
    embed_module!("embedded", "kernel_lookup", prefix = "__"),
    embed_module!("embedded", "signature", prefix = "__"),
];

/// The submodules that `typed` has with every runtime. They may use `std`.
pub(crate) const TYPED_MODULES: &[EmbeddedModule] = &[
    embed_module!("typed", "arg_pointer"),
    embed_module!("typed", "arg_tuples"),
    embed_module!("typed", "args"),
    embed_module!("typed", "capture"),
    embed_module!("typed", "error"),
    embed_module!("typed", "field_pointers"),
    embed_module!("typed", "function"),
    embed_module!("typed", "guard"),
    embed_module!("typed", "in_out"),
    embed_module!("typed", "kernel"),
    embed_module!("typed", "launch_options"),
    embed_module!("typed", "linked_images"),
    embed_module!("typed", "loaded"),
    embed_module!("typed", "suggest"),
];
