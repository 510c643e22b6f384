//! The `cubecl_hip_sys` runtime, for AMD GPUs. That crate has only raw bindings, so the embedded
//! files also define contexts, streams and buffers, with cudarc's method names.

// cubecl-hip-sys selects its bindings by the machine's `hipconfig`, and has none for the ROCm of
// some distributions. So it is not a dev-dependency, and only the end-to-end tests compile these
// files. This declaration lets rustfmt find them.
#[cfg(any())]
mod embedded;

use quote::quote;

use super::common::{EmbeddedModule, RuntimeSpec, embed_module};

const MODULES: &[EmbeddedModule] = &[
    embed_module!("embedded", "backend"),
    embed_module!("embedded", "buffer"),
    embed_module!("embedded", "context"),
    embed_module!("embedded", "driver_error"),
    embed_module!("embedded", "graph"),
    embed_module!("embedded", "module"),
];

pub(super) fn create_spec() -> RuntimeSpec {
    RuntimeSpec {
        crate_name: "cubecl_hip_sys",
        modules: MODULES,
        stream_cpp_name: "hipStream_t",
        raw_stream_type: quote!(typed::cubecl_hip_sys::hipStream_t),
        tensor_map_type: None,
        device_repr_trait: None,
        zeroable_trait: None,
    }
}
