//! The `cudarc` runtime, for NVIDIA GPUs.

#[cfg(test)]
#[allow(dead_code, unreachable_pub)]
mod embedded;

use quote::quote;

use super::common::{EmbeddedModule, RuntimeSpec, embed_module};

const MODULES: &[EmbeddedModule] = &[
    embed_module!("embedded", "attributes"),
    embed_module!("embedded", "backend"),
    embed_module!("embedded", "global"),
    embed_module!("embedded", "graph"),
];

pub(super) fn create_spec() -> RuntimeSpec {
    let driver = quote!(typed::cudarc::driver);
    RuntimeSpec {
        crate_name: "cudarc",
        modules: MODULES,
        stream_cpp_name: "cudaStream_t",
        raw_stream_type: quote!(#driver::sys::CUstream),
        tensor_map_type: Some(quote!(#driver::sys::CUtensorMap)),
        device_repr_trait: Some(quote!(#driver::DeviceRepr)),
        zeroable_trait: Some(quote!(#driver::ValidAsZeroBits)),
    }
}
