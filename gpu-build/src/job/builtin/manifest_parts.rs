//! Serializes the parts of `manifest.json` that describe one module.

use anyhow::Result;
use serde_json::json;

use crate::formats::wrapper::WrappedImage;
use crate::reflect::Symbol;
use crate::reflect::interface;
use crate::reflect::signatures::Signatures;
use crate::target::arch::{self, Arch};

/// Returns the interface of `module` as JSON, and a warning, which may be empty.
pub(crate) fn serialize_interface(
    module: &str,
    codes: Vec<(Arch, Vec<Symbol>)>,
    signatures: &Signatures,
) -> Result<(String, String)> {
    let archs = arch::sort_unique(codes.iter().map(|(arch, _)| arch.clone()).collect());
    let (items, warning) = signatures.verify_module(module, interface::merge_archs(codes))?;
    let mut json = interface::json::serialize_items(&items);
    json["archs"] = arch::list_names(&archs).into();
    Ok((json.to_string(), warning))
}

/// Returns the symbol and size of each image as JSON, by kind.
pub(crate) fn serialize_images(images: &[&WrappedImage]) -> String {
    let mut json = json!({});
    for image in images {
        json[image.kind.as_str()] = json!({ "symbol": image.symbol, "size": image.size });
    }
    json.to_string()
}
