//! Information about a toolkit, which a build script can query before it builds.

use std::path::PathBuf;

use crate::cargo::{self, ErrorHandling};
use crate::package::libraries::resolve_toolkit_library;
use crate::pipeline::ToolkitInfo;
use crate::util::Error;

/// A vendor's toolkit, as [`Build::toolkit`](crate::Build::toolkit) found it.
///
/// ```no_run
/// use gpu_build::{Build, Kind};
///
/// let mut build = Build::new();
/// let cuda = build.toolkit(Kind::Cuda);
/// if cuda.version() >= (12, 8) {
///     build.file("src/fp4.cu");
/// }
/// build.file("src/gemm.cu").compile("gemm");
/// cuda.link("cublas");
/// ```
#[derive(Clone, Debug)]
pub struct Toolkit(pub(super) ToolkitInfo);

impl Toolkit {
    /// The archs that a source with no limits of its own would be built for, fallback PTX included.
    pub fn archs(&self) -> &[String] {
        &self.0.archs
    }

    /// The major and minor version of CUDA, HIP or LLVM.
    ///
    /// Under `GPU_BUILD_SKIP` the toolkit may be missing. It then has the newest version that
    /// gpu-build knows, and no directories.
    pub fn version(&self) -> (u32, u32) {
        self.0.installation.version
    }

    /// The directories of the toolkit's headers.
    pub fn include_dirs(&self) -> &[PathBuf] {
        &self.0.installation.include_dirs
    }

    /// The directories of the toolkit's libraries.
    pub fn library_dirs(&self) -> &[PathBuf] {
        &self.0.installation.library_dirs
    }

    /// Links one of the toolkit's libraries, such as `cublas` or `nvrtc_static`. It can be
    /// called before or after the builds that use the library. Under `GPU_BUILD_SKIP` it does nothing.
    ///
    /// On failure it prints the error and exits the build script.
    pub fn link(&self, library: &str) {
        self.try_link(library).unwrap_or_else(|error| error.report_and_exit());
    }

    /// Like [`link`](Self::link), but returns the error.
    pub fn try_link(&self, library: &str) -> Result<(), Error> {
        let ToolkitInfo { installation, is_skipped, link_options, .. } = &self.0;
        if *is_skipped {
            return Ok(());
        }
        let resolved = cargo::run_in_build_script(ErrorHandling::Return, |_, log| {
            Ok(resolve_toolkit_library(library, installation, link_options, log)?)
        })?;
        if let Some(library) = resolved {
            cargo::emit_toolkit_library(library);
        }
        Ok(())
    }
}
