//! The JSON format of a module's interface, for both the manifest and the signatures file.
//!
//! Types are written in Rust syntax. Each record and enum is defined once, in the `types` table.

mod parse;
mod serialize;

use serde_json::{Map, Value};

pub(in crate::reflect) use parse::parse_items;
pub(crate) use serialize::serialize_items;

/// The key of an item's `comment_anchor`.
pub(crate) const ANCHOR_KEY: &str = "documented_at";

/// Converts an interface from the manifest to one for the signatures file, by removing everything
/// that depends on the archs and kinds of the build, or follows from a C++ name.
pub(in crate::reflect) fn strip_build_details(mut interface: Map<String, Value>) -> Value {
    interface.remove("archs");
    for key in ["kernels", "variables"] {
        let Some(items) = interface.get_mut(key).and_then(Value::as_object_mut) else { continue };
        items.retain(|_, item| item["untyped"].is_null());
        for item in items.values_mut().filter_map(Value::as_object_mut) {
            item.retain(|key, _| !matches!(key.as_str(), "symbols" | "archs" | "instance"));
        }
    }
    interface.into()
}
