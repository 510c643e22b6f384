//! The result of a build, as a build script sees it.

use std::path::{Path, PathBuf};

use crate::pipeline::BuildResult;

/// The result of a build.
#[derive(Clone, Debug)]
pub struct Output(pub(super) BuildResult);

impl Output {
    /// The archs that any source was built for, fallback PTX included, such as `sm_80`,
    /// `compute_80` and `gfx90a`.
    pub fn archs(&self) -> &[String] {
        &self.0.archs
    }

    /// The output files, all under `OUT_DIR`: from `embed`, each fatbin and HIP bundle and then the
    /// archive that contains them; from `compile`, the library; from `emit`, the requested files.
    pub fn files(&self) -> &[PathBuf] {
        &self.0.artifacts
    }

    /// The sources that were not compiled, because no kind or arch was left for them. A file
    /// with several modules is listed once per module that was left out.
    pub fn left_out(&self) -> &[PathBuf] {
        &self.0.excluded_sources
    }

    /// Whether nothing was compiled, because `GPU_BUILD_SKIP` or `DOCS_RS` is set. There are then
    /// no archs and no files.
    pub fn is_skipped(&self) -> bool {
        self.0.is_skipped
    }

    /// Whether the result came from the [prebuilt directory](crate::Build::prebuilt_dir).
    pub fn is_prebuilt(&self) -> bool {
        self.0.is_prebuilt
    }

    /// The directory of the intermediate files, if they were
    /// [kept](crate::Build::keep_intermediates).
    pub fn intermediates(&self) -> Option<&Path> {
        self.0.intermediates_directory.as_deref()
    }
}
