//! The files of a variant besides its record. Their names come from the build, never from a record.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::inputs;
use super::record::Digests;
use crate::configure::Config;
use crate::formats::wrapper;
use crate::job::{BuildLayout, SHARED_WRAPPER_NAME};
use crate::package::manifest;
use crate::target::Kind;
use crate::util::digest::Digest;
use crate::util::files;

const ARCHIVE: &str = "library.a";
const DEVICE_RUNTIME: &str = "device-runtime.a";
const MANIFEST: &str = "manifest.json";

/// The contents of the files, by name.
pub(super) struct Outputs(BTreeMap<String, Vec<u8>>);

/// The files of a variant, as if the build had produced them.
pub(crate) struct InstalledOutputs {
    /// The archive is last, if there is one.
    pub(crate) artifacts: Vec<PathBuf>,
    pub(crate) archive: Option<PathBuf>,
    pub(crate) device_runtime: Option<Vec<u8>>,
    /// It lists no libraries yet.
    pub(crate) manifest: Value,
}

impl Outputs {
    /// Reads the outputs of a build that has just succeeded.
    pub(super) fn collect(
        config: &Config,
        layout: &BuildLayout,
        device_runtime: Option<&Path>,
    ) -> Result<Self> {
        let mut outputs = BTreeMap::new();
        let device_runtime =
            device_runtime.map(|path| (DEVICE_RUNTIME.to_owned(), path.to_owned()));
        for (name, path) in list_artifacts(config, layout).into_iter().chain(device_runtime) {
            if path.exists() {
                outputs.insert(name, inputs::read_normalized_file(&path)?);
            }
        }
        // The user's build supplies what depends on its machine.
        let mut json: Value =
            serde_json::from_slice(&files::read_file(&layout.get_manifest_path())?)?;
        json["libraries"] = json!([]);
        for module in json["modules"].as_array_mut().into_iter().flatten() {
            module["sources"] = json!([]);
        }
        json.sort_all_objects();
        outputs.insert(MANIFEST.to_owned(), format!("{json}\n").into_bytes());
        Ok(Self(outputs))
    }

    /// Reads the files in a variant's `directory`, which must have the `expected` digests.
    pub(super) fn read(
        directory: &Path,
        expected: &Digests,
        config: &Config,
        layout: &BuildLayout,
    ) -> Result<Self> {
        let mut known_names =
            Vec::from_iter(list_artifacts(config, layout).into_iter().map(|(name, _)| name));
        known_names.extend([DEVICE_RUNTIME, MANIFEST].map(str::to_owned));
        let mut outputs = BTreeMap::new();
        for (name, digest) in expected {
            ensure!(known_names.contains(name), "{name:?} is not an output of this build");
            let bytes = read_stored_file(directory, name)?;
            ensure!(Digest::from_bytes(&bytes).as_str() == digest, "{name} is corrupt");
            outputs.insert(name.clone(), bytes);
        }
        let outputs = Self(outputs);
        outputs.parse_manifest(config)?;
        Ok(outputs)
    }

    pub(super) fn iter_files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.0.iter().map(|(name, bytes)| (name.as_str(), bytes.as_slice()))
    }

    pub(super) fn compute_digests(&self) -> Digests {
        self.iter_files()
            .map(|(name, bytes)| (name.into(), Digest::from_bytes(bytes).to_string()))
            .collect()
    }

    pub(super) fn list_archives(&self) -> Vec<&[u8]> {
        [ARCHIVE, DEVICE_RUNTIME]
            .iter()
            .filter_map(|name| self.0.get(*name))
            .map(Vec::as_slice)
            .collect()
    }

    /// Writes the artifacts into the build's directory. A skipped build gets only the manifest.
    pub(super) fn install(
        mut self,
        config: &Config,
        layout: &BuildLayout,
    ) -> Result<InstalledOutputs> {
        let manifest = self.parse_manifest(config)?;
        let mut installed = InstalledOutputs {
            artifacts: Vec::new(),
            archive: None,
            device_runtime: None,
            manifest,
        };
        if config.skip_variable.is_some() {
            return Ok(installed);
        }
        if let Some(archive) = self.0.get(ARCHIVE).filter(|_| !config.mode.has_host_side) {
            installed.artifacts = install_images(archive, config, layout)?;
        }
        for (name, path) in list_artifacts(config, layout) {
            let Some(bytes) = self.0.get(&name) else { continue };
            files::write_file(&path, bytes)?;
            if name == ARCHIVE {
                installed.archive = Some(path.clone());
            }
            installed.artifacts.push(path);
        }
        installed.device_runtime = self.0.remove(DEVICE_RUNTIME);
        Ok(installed)
    }

    fn parse_manifest(&self, config: &Config) -> Result<Value> {
        let bytes = self.0.get(MANIFEST).with_context(|| format!("{MANIFEST} is not recorded"))?;
        let json = serde_json::from_slice(bytes).map_err(Into::into);
        json.and_then(|json| manifest::adapt_prebuilt_manifest(json, config))
            .with_context(|| format!("{MANIFEST} is invalid"))
    }
}

/// Reads a regular file. A symlink could lead out of the variant's `directory`.
pub(super) fn read_stored_file(directory: &Path, name: &str) -> Result<Vec<u8>> {
    let path = directory.join(name);
    ensure!(path.is_file() && !path.is_symlink(), "{name} is missing, or is not a regular file");
    inputs::read_normalized_file(&path)
}

/// Writes the images in the `archive` of `embed` to the files that a source build has for them.
fn install_images(archive: &[u8], config: &Config, layout: &BuildLayout) -> Result<Vec<PathBuf>> {
    let module_names = config.modules.iter().map(|module| module.name.as_str());
    let mut paths = Vec::new();
    for name in module_names.chain([SHARED_WRAPPER_NAME]) {
        let wrapper_path = layout.get_wrapper_path(name);
        let member_name = wrapper_path.file_name().unwrap_or_default().to_string_lossy();
        for (kind, extension) in [(Kind::Cuda, "fatbin"), (Kind::Hip, "hipfb")] {
            let Some(image) = wrapper::extract_image(archive, &member_name, kind) else { continue };
            let path = layout.get_installed_path(&match name {
                SHARED_WRAPPER_NAME => layout.get_link_path(kind, None, extension),
                _ => layout.get_intermediate_path(name, Some(kind), None, extension),
            });
            files::write_file(&path, image)?;
            paths.push(path);
        }
    }
    Ok(paths)
}

/// Returns the stored name and the installed path of each artifact that the build can have.
fn list_artifacts(config: &Config, layout: &BuildLayout) -> Vec<(String, PathBuf)> {
    let modules = config.modules.iter().filter(|_| config.embeds_ptx);
    let ptx_files =
        modules.map(|module| (format!("{}.ptx", module.name), layout.get_ptx_path(&module.name)));
    let artifacts = ptx_files.chain([(ARCHIVE.to_owned(), layout.get_archive_path())]);
    artifacts.map(|(name, path)| (name, layout.get_installed_path(&path))).collect()
}
