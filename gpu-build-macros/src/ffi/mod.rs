//! Generates the module `ffi`, which declares a library's `extern "C"` host functions.

mod functions;
mod model;
mod parse;
mod register_records;
#[cfg(test)]
mod tests;
mod types;

use proc_macro2::TokenStream;
use quote::quote;

pub(crate) use model::HostInterface;
pub(crate) use parse::{MAX_TYPE_LENGTH, parse_interface};

use crate::expand::{TypeMappings, format_code_span};
use crate::input::RuntimeOption;
use types::TypeGenerator;

pub(crate) fn generate_module(
    interface: &HostInterface,
    mappings: &TypeMappings<'_>,
    runtime: Option<&RuntimeOption>,
) -> TokenStream {
    let docs = document_module(interface);
    let register_records = register_records::find_register_records(interface);
    let types =
        TypeGenerator { definitions: &interface.types, register_records, mappings, runtime }
            .generate_types();
    let functions = functions::generate_functions(&interface.functions);
    quote! {
        #[doc = #docs]
        // The names and signatures are those of the C++ code.
        #[allow(dead_code, non_camel_case_types, non_snake_case, non_upper_case_globals)]
        #[allow(clashing_extern_declarations, improper_ctypes, unused_imports, clippy::all)]
        pub mod ffi {
            use ::core::ffi::{c_char, c_long, c_ulong, c_void};

            #types
            #functions
        }
    }
}

fn document_module(interface: &HostInterface) -> String {
    let mut docs = "The `extern \"C\"` host functions that the sources define.\n".to_owned();
    for (symbol, reason) in &interface.omitted {
        let [symbol, reason] = [symbol, reason].map(|text| format_code_span(text));
        docs += &format!("\n- {symbol} has no declaration: {reason}.");
    }
    docs
}
