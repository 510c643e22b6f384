//! Reads the kernels' doc comments from the sources. No job does this, so they are never cached.
//!
//! No compiler reports the line of a kernel that was not built. For those, the signatures file has
//! an *anchor*: a file, and the text of a line that is unique in it.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::configure::{Module, Package};
use crate::job::BuildLayout;
use crate::job::builtin::locations::LinesByFile;
use crate::reflect::interface::json::ANCHOR_KEY;
use crate::reflect::locations::find_doc_comment;
use crate::util::build_log::BuildLog;
use crate::util::{OUT_DIR_PLACEHOLDER, byte_search, files};

/// The comments of one module.
#[derive(Default)]
pub(super) struct DocComments {
    /// By symbol, or by name for a kernel that was not built.
    pub(super) texts: Map<String, Value>,
    /// By symbol.
    anchors: HashMap<String, Value>,
}

impl DocComments {
    /// `interface` is the module's interface as JSON.
    pub(super) fn read(
        module: &Module,
        interface: &str,
        layout: &BuildLayout,
        package: &Package,
        log: &mut BuildLog,
    ) -> Result<Self> {
        let mut comments = Self::default();
        // Parsing a large interface would slow down every cached build.
        if byte_search::contains_any(interface.as_bytes(), &[&format!("\"{ANCHOR_KEY}\":[")]) {
            comments.read_at_anchors(&serde_json::from_str(interface)?, package, log)?;
        }
        let locations_path = layout.get_locations_path(&module.name);
        if locations_path.exists() {
            let lines_by_file = serde_json::from_slice(&files::read_file(&locations_path)?)?;
            comments.read_at_lines(lines_by_file, package)?;
        }
        Ok(comments)
    }

    /// Returns `interface` with an anchor for each kernel that has a comment.
    pub(super) fn add_anchors(&self, interface: &str) -> Result<String> {
        let mut interface: Value = serde_json::from_str(interface)?;
        let kernels = interface["kernels"].as_object_mut().into_iter().flat_map(Map::values_mut);
        for kernel in kernels {
            let mut symbols = kernel["symbols"].as_object().into_iter().flat_map(Map::values);
            if let Some(anchor) = symbols.find_map(|symbol| self.anchors.get(symbol.as_str()?)) {
                kernel[ANCHOR_KEY] = anchor.clone();
            }
        }
        Ok(interface.to_string())
    }

    fn read_at_lines(&mut self, lines_by_file: LinesByFile, package: &Package) -> Result<()> {
        for (file, lines_by_symbol) in lines_by_file {
            let path = resolve_path(&file, package);
            let Some(text) = read_commented_source(&path) else { continue };
            let lines: Vec<_> = text.lines().collect();
            let path = package.to_compiler_path(&path)?;
            let portable_path = package.to_portable_path(&path).replace('\\', "/");
            for (symbol, line) in lines_by_symbol {
                let Some(comment) = find_doc_comment(&lines, line) else { continue };
                // An absolute path would be valid only on this machine.
                if let Some(line_text) = lines.get(line - 1)
                    && Path::new(&portable_path).is_relative()
                {
                    self.anchors.insert(symbol.clone(), json!([portable_path, line_text.trim()]));
                }
                self.texts.insert(symbol, comment.into());
            }
        }
        Ok(())
    }

    fn read_at_anchors(
        &mut self,
        interface: &Value,
        package: &Package,
        log: &mut BuildLog,
    ) -> Result<()> {
        let mut anchors_by_file: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for (name, kernel) in interface["kernels"].as_object().into_iter().flatten() {
            let anchor = &kernel[ANCHOR_KEY];
            if let (Some(file), Some(line_text)) = (anchor[0].as_str(), anchor[1].as_str()) {
                anchors_by_file.entry(file).or_default().push((name, line_text));
            }
        }
        for (file, anchors) in anchors_by_file {
            let path = resolve_path(file, package);
            // No depfile lists the headers of a source that was not compiled.
            if path.exists() {
                log.inputs.track_source(&package.to_compiler_path(&path)?);
            }
            let Some(text) = read_commented_source(&path) else { continue };
            let lines: Vec<_> = text.lines().collect();
            let unique_lines = index_unique_lines(&lines);
            for (name, line_text) in anchors {
                let line = unique_lines.get(line_text).copied().flatten();
                if let Some(comment) = line.and_then(|line| find_doc_comment(&lines, line)) {
                    self.texts.insert(name.clone(), comment.into());
                }
            }
        }
        Ok(())
    }
}

/// Maps the trimmed text of each line to its number, or to `None` if several lines have that text.
fn index_unique_lines<'a>(lines: &[&'a str]) -> HashMap<&'a str, Option<usize>> {
    let mut numbers = HashMap::new();
    for (number, line) in (1..).zip(lines) {
        numbers.entry(line.trim()).and_modify(|entry| *entry = None).or_insert(Some(number));
    }
    numbers
}

/// Returns `None` if the file has no doc comment, or does not exist, as after a `#line` directive.
fn read_commented_source(path: &Path) -> Option<String> {
    let text = files::read_text(path).ok()?;
    let has_comment = byte_search::contains_any(text.as_bytes(), &["///", "/**"]);
    has_comment.then(|| text.trim_start_matches('\u{feff}').to_owned())
}

/// clang's debug information and anchors have a placeholder for `OUT_DIR`.
fn resolve_path(file: &str, package: &Package) -> PathBuf {
    match Path::new(file).strip_prefix(OUT_DIR_PLACEHOLDER) {
        Ok(generated) => package.out_dir.join(generated),
        Err(_) => package.root.join(file),
    }
}
