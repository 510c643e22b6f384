//! The signatures file. A crate's author commits it, so that the generated API does not depend on
//! the archs and kinds of a particular build.

mod apply;
mod check;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Map, Value, json};

use super::host::HostInterface;
use super::interface::Item;
use super::interface::json::{parse_items, strip_build_details};
use crate::util::digest::Digest;
use crate::util::files;
use apply::{AppliedSignatures, apply_signatures};

/// Each release must read all earlier versions. Version 2 adds incomplete types and host functions.
const VERSION: u64 = 2;

const BYTE_ORDER_MARK: char = '\u{feff}';

pub(crate) struct Signatures {
    mode: Mode,
    /// Covers every input that can affect the result of [`Self::verify_module`].
    pub(crate) digest: Digest,
}

enum Mode {
    Unused,
    Write(PathBuf),
    Verify(SignaturesFile),
}

struct SignaturesFile {
    /// The file's path and the command that rewrites it, for messages.
    description: String,
    text: String,
    /// Parsed on first use, because a build whose modules are all cached does not need it.
    contents: OnceLock<Result<Contents, String>>,
}

struct Contents {
    items_by_module: HashMap<String, Vec<Item>>,
    host_functions: HostInterface,
}

impl Signatures {
    /// For a build without a signatures file.
    pub(crate) fn new_unused() -> Self {
        Self { mode: Mode::Unused, digest: Digest::from_bytes("") }
    }

    /// For a build that writes the file at `path`.
    pub(crate) fn new_writer(path: PathBuf) -> Self {
        Self { mode: Mode::Write(path), ..Self::new_unused() }
    }

    /// For a build that is verified against the file's `text`. Messages refer to the file by
    /// `description`.
    pub(crate) fn new_verifier(text: String, description: String) -> Self {
        let digest = Digest::from_parts([&description, &text]);
        let file = SignaturesFile { description, text, contents: OnceLock::new() };
        Self { mode: Mode::Verify(file), digest }
    }

    /// Checks the `built` items of `module` against the file. Returns the module's final items, and
    /// a warning that is empty if the file lists all of them.
    pub(crate) fn verify_module(
        &self,
        module: &str,
        built: Vec<Item>,
    ) -> Result<(Vec<Item>, String)> {
        let Mode::Verify(file) = &self.mode else { return Ok((built, String::new())) };
        let listed = file.list_items(module)?;
        let AppliedSignatures { items, unlisted_names } = apply_signatures(listed, built)
            .with_context(|| format!("the kernels differ from {}", file.description))?;
        if unlisted_names.is_empty() {
            return Ok((items, String::new()));
        }
        let warning = format!(
            "module `{module}` has no typed API for `{}`: not listed in {}",
            unlisted_names.join("`, `"),
            file.description
        );
        Ok((items, warning))
    }

    /// Whether the build writes the file.
    pub(crate) fn is_writer(&self) -> bool {
        matches!(self.mode, Mode::Write(_))
    }

    /// Whether the build is checked against an existing file.
    pub(crate) fn is_verifier(&self) -> bool {
        matches!(self.mode, Mode::Verify(_))
    }

    /// Checks the `built` host functions against the file, and returns the final ones. See
    /// [`HostInterface::apply_to_build`].
    pub(crate) fn verify_host_functions(
        &self,
        built: HostInterface,
        trusts_file: bool,
        explain_unbuilt: impl Fn(&str) -> String,
    ) -> Result<HostInterface> {
        let Mode::Verify(file) = &self.mode else { return Ok(built) };
        let listed = file.get_contents()?.host_functions.clone();
        listed
            .apply_to_build(&built, trusts_file, explain_unbuilt)
            .with_context(|| format!("the host functions differ from {}", file.description))
    }

    /// `interfaces` contains each module's name and the JSON of its interface in the manifest.
    pub(crate) fn write_if_requested(
        &self,
        interfaces: &[(&str, String)],
        host_functions: Option<&HostInterface>,
    ) -> Result<()> {
        let Mode::Write(path) = &self.mode else { return Ok(()) };
        let mut modules = Map::new();
        for (name, interface) in interfaces {
            modules
                .insert((*name).to_owned(), strip_build_details(serde_json::from_str(interface)?));
        }
        let mut json = json!({ "version": VERSION, "modules": modules });
        if let Some(host_functions) = host_functions {
            json["host_functions"] = host_functions.to_json();
        }
        // Another build dependency can enable serde_json's `preserve_order`.
        json.sort_all_objects();
        let text = format!("{json:#}\n");
        // Cargo watches the file, so a new mtime would rerun the build script in every build.
        if files::read_file(path).is_ok_and(|existing| existing == text.as_bytes()) {
            return Ok(());
        }
        files::write_file(path, text)
    }
}

impl SignaturesFile {
    /// Returns an empty list if the file has no entry for `module`.
    fn list_items(&self, module: &str) -> Result<Vec<Item>> {
        Ok(self.get_contents()?.items_by_module.get(module).cloned().unwrap_or_default())
    }

    fn get_contents(&self) -> Result<&Contents> {
        let parse_text = || parse_contents(&self.text).map_err(|error| format!("{error:#}"));
        let contents = self.contents.get_or_init(parse_text).as_ref();
        contents.map_err(|cause| anyhow!("cannot use {}: {cause}", self.description))
    }
}

fn parse_contents(text: &str) -> Result<Contents> {
    let json: Value = serde_json::from_str(text.trim_start_matches(BYTE_ORDER_MARK))?;
    let version = json["version"].as_u64().context("`version` is missing or not an integer")?;
    ensure!(
        version <= VERSION,
        "expected `version` {VERSION} or lower, found {version}; upgrade gpu-build"
    );
    let entries = json["modules"].as_object().context("`modules` is missing or not an object")?;
    let mut items_by_module = HashMap::new();
    for (name, entry) in entries {
        let items = parse_items(entry)
            .with_context(|| format!("the entry for module `{name}` is corrupt"))?;
        items_by_module.insert(name.clone(), items);
    }
    let host_functions = match &json["host_functions"] {
        Value::Null => HostInterface::default(),
        entry => HostInterface::from_json(entry).context("`host_functions` is corrupt")?,
    };
    Ok(Contents { items_by_module, host_functions })
}
