//! Executes the tasks that run in this process.

pub(crate) mod host_functions;
pub(crate) mod locations;
pub(crate) mod manifest_parts;
mod reflection;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub(crate) use reflection::Reflector;

use super::BuiltinTask;
use crate::formats::relocatable;
use crate::formats::retarget::retarget_ptx;
use crate::formats::wrapper::{self, ObjectFormat, WrappedImage};
use crate::reflect::host_parameters;
use crate::reflect::signatures::Signatures;
use crate::target::Kind;
use crate::util::digest::compute_short_digest;
use crate::util::files;

/// Executes `task` and returns its warnings.
pub(crate) fn run_builtin(
    task: &BuiltinTask,
    reflector: &Reflector,
    signatures: &Signatures,
    object_format: ObjectFormat,
) -> Result<String> {
    match task {
        BuiltinTask::Reflect { module, codes, signatures: _, output } => {
            let symbols_by_arch = reflector.list_symbols_by_arch(codes)?;
            let (interface, warning) =
                manifest_parts::serialize_interface(module, symbols_by_arch, signatures)?;
            files::write_file(output, interface)?;
            return Ok(warning);
        }
        BuiltinTask::WriteTypeQueries { declaration_files, output } => {
            files::write_file(output, reflection::generate_type_queries(declaration_files)?)?;
        }
        BuiltinTask::WriteHostAssertions { stubs, images, output } => {
            let stubs_text = files::read_text(stubs)?;
            let assertions = reflector.with_parameter_tables(images, |tables| {
                Ok(host_parameters::format_assertions(&stubs_text, tables))
            })?;
            let stubs_name = stubs.file_name().unwrap_or_default().display();
            files::write_file(output, format!("#include \"{stubs_name}\"\n{assertions}"))?;
        }
        BuiltinTask::WriteHostQueries { images, output } => {
            let queries = reflector.with_parameter_tables(images, |tables| {
                Ok(host_parameters::format_queries(tables))
            })?;
            files::write_file(output, queries)?;
        }
        BuiltinTask::CheckHostParameters { source, images, results } => {
            let results = files::read_text(results)?;
            reflector
                .with_parameter_tables(images, |tables| {
                    host_parameters::check_results(tables, &results)
                })
                .with_context(|| format!("in {}", source.display()))?;
        }
        BuiltinTask::HostFunctions(task) => return host_functions::run_task(task),
        BuiltinTask::WrapImages { name, images, unique_id: identity, object, image_lists } => {
            let images = write_wrapper_object(object, name, images, identity, object_format)?;
            for (path, kinds) in image_lists {
                let module_images: Vec<_> =
                    images.iter().filter(|image| kinds.contains(&image.kind)).collect();
                files::write_file(path, manifest_parts::serialize_images(&module_images))?;
            }
        }
        BuiltinTask::ExportBundle { bundle, host_objects, object } => {
            let host_objects = read_files(host_objects)?;
            let bundle = files::read_file(bundle)?;
            let contents =
                relocatable::create_bundle_object(&bundle, &host_objects, object_format)?;
            files::write_file(object, contents)?;
        }
        BuiltinTask::ReplaceSourceId { from, to, id } => {
            files::write_file(to, relocatable::replace_source_id(&files::read_file(from)?, id)?)?;
        }
        BuiltinTask::RetainOffloadEntries { from, to } => {
            files::write_file(to, relocatable::retain_offload_entries(&files::read_file(from)?)?)?;
        }
        BuiltinTask::LocateKernels { passes, output } => {
            files::write_file(output, locations::serialize_locations(passes)?)?;
        }
        BuiltinTask::CopyText { from, to } => files::write_file(to, files::read_text(from)?)?,
        BuiltinTask::RetargetPtx { from, to, arch } => {
            files::write_file(to, retarget_ptx(&files::read_file(from)?, arch)?)?;
        }
    }
    Ok(String::new())
}

/// Embeds `images` in an object file at `object_path`, and returns their symbols.
fn write_wrapper_object(
    object_path: &Path,
    name: &str,
    images: &[(Kind, PathBuf)],
    identity: &str,
    object_format: ObjectFormat,
) -> Result<Vec<WrappedImage>> {
    let contents = read_files(images.iter().map(|(_, path)| path))?;
    // The symbols contain a digest of the code. So new code always changes the macro's expansion,
    // which invalidates compiler caches, and two copies of one crate version cannot collide.
    let digest = compute_short_digest(
        [identity.as_bytes()].into_iter().chain(contents.iter().map(Vec::as_slice)),
    );
    let mut wrapped_images = Vec::new();
    for (&(kind, _), bytes) in images.iter().zip(&contents) {
        let symbol = format!("gpu_build_{name}_{}_{digest}", kind.as_str());
        wrapped_images.push(WrappedImage { kind, symbol, size: bytes.len() });
    }
    let object =
        wrapper::create_wrapper_object(object_format, wrapped_images.iter().zip(&contents))?;
    files::write_file(object_path, object)?;
    Ok(wrapped_images)
}

fn read_files<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Vec<Vec<u8>>> {
    paths.into_iter().map(|path| files::read_file(path)).collect()
}
