//! The state of a builder as plain data.

use std::path::PathBuf;

use super::{CudaOptions, FileOptions, HipOptions, OpenMpOptions, Options};
use crate::target::Kind;

/// The unvalidated arguments of all builder calls. See the methods of `Build` for each field.
#[derive(Clone, Debug, Default)]
pub(crate) struct BuildSpec {
    /// One element per builder call, so a file can occur more than once.
    pub(crate) inputs: Vec<(Input, FileOptions)>,
    pub(crate) excludes: Vec<String>,
    /// Each element is an unparsed arch list.
    pub(crate) archs: Vec<String>,
    pub(crate) min_archs: Vec<String>,
    pub(crate) allows_no_archs: bool,
    pub(crate) kinds: Vec<Kind>,
    /// The options for all kinds.
    pub(crate) options: Options,
    pub(crate) cuda: CudaOptions,
    pub(crate) hip: HipOptions,
    pub(crate) openmp: OpenMpOptions,
    pub(crate) rdc: bool,
    pub(crate) generates_bindings: bool,
    pub(crate) embeds_ptx: bool,
    pub(crate) signatures: Option<PathBuf>,
    pub(crate) prebuilt_dir: Option<PathBuf>,
    pub(crate) launcher: Option<PathBuf>,
    pub(crate) host_only: bool,
    pub(crate) device_only: bool,
    pub(crate) keep_intermediates: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Input {
    File(PathBuf),
    Glob(String),
    /// The `NAME` of `-lNAME` on a command line.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    Library(String),
}
