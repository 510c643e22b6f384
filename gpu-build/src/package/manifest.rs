//! Writes the manifest, which is all that `include_kernels!` knows about a build.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::doc_comments::DocComments;
use super::host_functions::collect_host_functions;
use super::instances;
use super::libraries::Library;
use crate::configure::{Config, Module};
use crate::job::BuildLayout;
use crate::job::builtin::manifest_parts::{serialize_images, serialize_interface};
use crate::reflect::signatures::Signatures;
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;
use crate::util::files;

/// `gpu-build-macros` reads this version and rejects any other.
const FORMAT_VERSION: u64 = 2;

#[derive(Clone, Debug)]
pub(crate) struct ManifestLocation {
    pub(crate) path: PathBuf,
    /// The environment variable from which the macro reads `path`.
    pub(crate) variable: String,
}

/// Also writes the signatures file, if that was requested.
///
/// Jobs have serialized each module's parts, which are large and mostly come from the cache. So
/// they are inserted as text, without being parsed.
pub(crate) fn write_manifest(
    config: &Config,
    layout: &BuildLayout,
    libraries: &[Library],
    signatures: &Signatures,
    archs: &[Arch],
    log: &mut BuildLog,
) -> Result<ManifestLocation> {
    let mut modules = Vec::new();
    let mut interfaces = Vec::new();
    for module in config.modules.iter().filter(|module| module.is_public) {
        let name = module.name.as_str();
        let sources = serialize_sources(module, config);
        let images = read_image_list(module, layout)?;
        let interface = read_interface(module, layout, signatures)?;
        instances::check_instantiated_kernels(module, &interface)?;
        let doc_comments = DocComments::read(module, &interface, layout, &config.package, log)?;
        let comments = serde_json::to_string(&doc_comments.texts)?;
        let has_ptx = layout.get_ptx_path(name).exists();
        modules.push(format!(
            r#"{{"name":"{name}","sources":{sources},"images":{images},"has_ptx":{has_ptx},"comments":{comments},"interface":{interface}}}"#
        ));
        if signatures.is_writer() {
            interfaces.push((name, doc_comments.add_anchors(&interface)?));
        }
    }
    let mut host_functions = None;
    if config.generates_bindings {
        host_functions = Some(collect_host_functions(config, layout, archs, signatures, log)?);
    }
    signatures.write_if_requested(&interfaces, host_functions.as_ref())?;

    let is_skipped = config.skip_variable.is_some();
    let is_linked = config.mode.is_relocatable;
    let embeds_ptx = config.embeds_ptx;
    let libraries = Value::from_iter(libraries.iter().map(serialize_library));
    let host_functions = Value::from(host_functions.map(|interface| interface.to_json()));
    let modules = modules.join(",");
    let manifest = format!(
        r#"{{"version":{FORMAT_VERSION},"is_skipped":{is_skipped},"is_linked":{is_linked},"embeds_ptx":{embeds_ptx},"libraries":{libraries},"host_functions":{host_functions},"modules":[{modules}]}}"#
    );
    store_manifest(&manifest, config, layout)
}

/// Validates an untrusted prebuilt `manifest`, and adds what the build supplies itself.
pub(crate) fn adapt_prebuilt_manifest(mut manifest: Value, config: &Config) -> Result<Value> {
    ensure!(manifest["version"] == FORMAT_VERSION, "expected the version {FORMAT_VERSION}");
    ensure!(!has_control_characters(&manifest), "it contains a control character");
    let is_skipped = config.skip_variable.is_some();
    manifest["is_skipped"] = is_skipped.into();

    let modules = Vec::from_iter(config.modules.iter().filter(|module| module.is_public));
    let entries =
        manifest["modules"].as_array_mut().filter(|entries| entries.len() == modules.len());
    let entries = entries.with_context(|| format!("expected {} modules", modules.len()))?;
    for (entry, module) in entries.iter_mut().zip(modules) {
        ensure!(entry["name"] == module.name, "expected the module `{}`", module.name);
        entry["sources"] = serialize_sources(module, config);
        if is_skipped {
            entry["images"] = json!({});
            entry["has_ptx"] = false.into();
        }
    }
    Ok(manifest)
}

/// `manifest` is the result of [`adapt_prebuilt_manifest`].
pub(crate) fn write_prebuilt_manifest(
    mut manifest: Value,
    config: &Config,
    layout: &BuildLayout,
    libraries: &[Library],
) -> Result<ManifestLocation> {
    manifest["libraries"] = libraries.iter().map(serialize_library).collect();
    store_manifest(&manifest.to_string(), config, layout)
}

fn store_manifest(text: &str, config: &Config, layout: &BuildLayout) -> Result<ManifestLocation> {
    let path = layout.get_manifest_path();
    files::write_file(&path, text)?;
    let id = config.compute_unique_id("manifest").to_uppercase();
    Ok(ManifestLocation { path, variable: format!("GPU_BUILD_MANIFEST_{id}") })
}

/// No job writes the interface of a module that was not compiled.
fn read_interface(
    module: &Module,
    layout: &BuildLayout,
    signatures: &Signatures,
) -> Result<String> {
    let path = layout.get_interface_path(&module.name);
    if path.exists() {
        return files::read_text(&path);
    }
    Ok(serialize_interface(&module.name, Vec::new(), signatures)?.0)
}

fn read_image_list(module: &Module, layout: &BuildLayout) -> Result<String> {
    let path = layout.get_image_list_path(&module.name);
    if path.exists() { files::read_text(&path) } else { Ok(serialize_images(&[])) }
}

/// A line break could start a code block in rustdoc. The macro escapes those in C++ comments.
fn has_control_characters(json: &Value) -> bool {
    match json {
        Value::String(text) => text.contains(char::is_control),
        Value::Array(elements) => elements.iter().any(has_control_characters),
        Value::Object(members) => members.iter().any(|(key, value)| {
            let is_comment_table = key == "comments" && json["interface"].is_object();
            key.contains(char::is_control) || !is_comment_table && has_control_characters(value)
        }),
        Value::Null | Value::Bool(_) | Value::Number(_) => false,
    }
}

fn serialize_sources(module: &Module, config: &Config) -> Value {
    module.sources.iter().map(|source| config.package.to_portable_path(&source.path)).collect()
}

fn serialize_library(library: &Library) -> Value {
    json!({ "name": library.name, "kind": library.link_kind.as_str() })
}
