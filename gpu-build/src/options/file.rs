//! Options for individual source files.

use std::path::Path;

use super::{Instance, Options, Scope, kind_scope_setters, option_setters};
use crate::target::Kind;
use crate::target::arch::CrossAssembly;

/// Options for individual source files. See [`Build::file_with`](crate::Build::file_with).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct FileOptions {
    pub(crate) module: Option<String>,
    pub(crate) kinds: Vec<Kind>,
    /// The configure stage sets this from the `-x` flags of the build. It applies if `kinds` is
    /// empty and the file is neither `.cu` nor `.hip`.
    pub(crate) default_kinds: Vec<Kind>,
    pub(crate) archs: Vec<String>,
    /// The configure stage sets this from the `-gencode` flags of the file.
    pub(crate) cross_assemblies: Vec<CrossAssembly>,
    pub(crate) min_archs: Vec<String>,
    pub(crate) instances: Vec<Instance>,
    pub(crate) options: Options,
}

impl FileOptions {
    /// Sets the name of the file's Rust module. The default is the file stem.
    ///
    /// A file that is added with several names is compiled once per name. See
    /// [`Build::file_with`](crate::Build::file_with).
    pub fn module(&mut self, name: &str) -> &mut Self {
        self.module = Some(name.to_owned());
        self
    }

    /// Compiles the file as CUDA or HIP, whatever its extension and the archs of the build.
    ///
    /// Call it once per kind to compile the file as both. The flags `-x cu` and `-x hip` are
    /// equivalent.
    pub fn kind(&mut self, kind: Kind) -> &mut Self {
        self.kinds.push(kind);
        self
    }

    /// Pins the file to `arch`.
    ///
    /// The file is compiled only for its pinned archs, without fallback PTX. The archs of the build
    /// and of the environment do not apply to it.
    pub fn arch(&mut self, arch: impl AsRef<str>) -> &mut Self {
        self.archs.push(arch.as_ref().to_owned());
        self
    }

    /// Pins the file to several archs. See [`arch`](Self::arch).
    pub fn archs(&mut self, archs: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        for arch in archs {
            self.arch(arch);
        }
        self
    }

    /// Skips the archs of the same vendor that are older than `arch`, for this file only.
    ///
    /// If no arch remains, the file is not compiled and is listed in
    /// [`Output::left_out`](crate::Output::left_out).
    pub fn min_arch(&mut self, arch: impl AsRef<str>) -> &mut Self {
        self.min_archs.push(arch.as_ref().to_owned());
        self
    }

    option_setters!();
    kind_scope_setters!();

    /// Returns the kinds that override the extension of the file `path`.
    pub(crate) fn get_explicit_kinds(&self, path: &Path) -> &[Kind] {
        let is_gpu_source = path.extension().is_some_and(|extension| {
            ["cu", "hip"].iter().any(|name| extension.eq_ignore_ascii_case(name))
        });
        if self.kinds.is_empty() && !is_gpu_source { &self.default_kinds } else { &self.kinds }
    }

    /// Merges the options of a later builder call for the same file.
    pub(crate) fn merge_from(&mut self, later: &Self) {
        if later.module.is_some() {
            self.module.clone_from(&later.module);
        }
        self.kinds.extend_from_slice(&later.kinds);
        self.default_kinds.clone_from(&later.default_kinds);
        self.archs.extend_from_slice(&later.archs);
        self.cross_assemblies.extend_from_slice(&later.cross_assemblies);
        self.min_archs.extend_from_slice(&later.min_archs);
        self.instances.extend_from_slice(&later.instances);
        self.options.merge_from(&later.options);
    }

    fn get_options_mut(&mut self) -> &mut Options {
        &mut self.options
    }
}
