//! Reads and writes the files from which `reflect::locations` determines where kernels are defined.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use crate::cache::key::{KeyBuilder, KeyField};
use crate::reflect::locations::{self, KernelLocations, Location};
use crate::util::files;

/// The extension of [`LineIndexReport::file`].
pub(crate) const LINE_INDICES_EXTENSION: &str = "lines.log";

/// The outputs of one device pass that contain the current locations of its kernels.
#[derive(Debug)]
pub(crate) enum LocationFiles {
    /// LLVM assembly with debug information.
    Llvm(PathBuf),
    /// From a run of `cicc` whose cache key includes line numbers.
    LoweredC(PathBuf),
    /// A [`LineIndexReport::file`], and the current preprocessed source.
    LineIndices { indices: PathBuf, preprocessed: PathBuf },
}

/// An additional output of a `cicc` job that is cached by tokens.
///
/// After a cache hit, the line numbers in `lowered_c` are those of an earlier source. So they are
/// converted to line indices as soon as `cicc` has run, and cached in the same entry.
#[derive(Debug)]
pub(crate) struct LineIndexReport {
    pub(crate) file: PathBuf,
    pub(crate) lowered_c: PathBuf,
    pub(crate) preprocessed: PathBuf,
}

impl LineIndexReport {
    pub(crate) fn write_file(&self) -> Result<()> {
        // The validation of the job's outputs reports a missing file, and the job is then retried.
        let lowered_c = files::read_text(&self.lowered_c).unwrap_or_default();
        let preprocessed = files::read_text(&self.preprocessed)?;
        let indices = locations::index_kernel_lines(&lowered_c, &preprocessed);
        files::write_file(&self.file, serde_json::to_string(&indices)?)
    }
}

impl LocationFiles {
    pub(crate) fn list_paths(&self) -> Vec<PathBuf> {
        match self {
            Self::Llvm(path) | Self::LoweredC(path) => vec![path.clone()],
            Self::LineIndices { indices, preprocessed } => {
                vec![indices.clone(), preprocessed.clone()]
            }
        }
    }

    /// May omit the kernels that are in `known_locations`.
    fn read_locations(&self, known_locations: &KernelLocations) -> Result<KernelLocations> {
        Ok(match self {
            Self::Llvm(path) => locations::locate_in_llvm(&files::read_text(path)?),
            Self::LoweredC(path) => locations::locate_in_lowered_c(&files::read_text(path)?),
            Self::LineIndices { indices, preprocessed } => {
                let mut indices: BTreeMap<String, usize> =
                    serde_json::from_slice(&files::read_file(indices)?)?;
                indices.retain(|symbol, _| !known_locations.contains_key(symbol));
                if indices.is_empty() {
                    return Ok(KernelLocations::new());
                }
                locations::resolve_line_indices(indices, &files::read_text(preprocessed)?)
            }
        })
    }
}

impl KeyField for LocationFiles {
    fn add_to_key(&self, key: &mut KeyBuilder<'_>) {
        match self {
            Self::Llvm(path) => key.add_tag("Llvm").add_field(path),
            Self::LoweredC(path) => key.add_tag("LoweredC").add_field(path),
            Self::LineIndices { indices, preprocessed } => {
                key.add_tag("LineIndices").add_field(indices).add_field(preprocessed)
            }
        };
    }
}

/// Line numbers by file and then by symbol.
pub(crate) type LinesByFile = BTreeMap<String, BTreeMap<String, usize>>;

/// Returns [`LinesByFile`] as JSON. Each kernel's location is from the first pass that has it.
pub(super) fn serialize_locations(passes: &[LocationFiles]) -> Result<String> {
    let mut locations = KernelLocations::new();
    for pass in passes {
        for (symbol, location) in pass.read_locations(&locations)? {
            locations.entry(symbol).or_insert(location);
        }
    }
    let mut lines_by_file = LinesByFile::new();
    for (symbol, Location { file, line }) in locations {
        lines_by_file.entry(file).or_default().insert(symbol, line);
    }
    Ok(serde_json::to_string(&lines_by_file)?)
}
