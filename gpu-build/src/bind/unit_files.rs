//! The paths of one unit's intermediate files.

use std::path::{Path, PathBuf};

use crate::configure::{Language, Pass};
use crate::graph::{Action, FileType, Phase, Unit};
use crate::job::BuildLayout;
use crate::target::Kind;
use crate::target::arch::Arch;

/// Names files as clang does: `stem-kind-triple-arch.ext` and `stem-host-triple.ext`.
///
/// A `pass` of `None` is for a file that several passes share. Its name has no arch.
#[derive(Clone, Copy)]
pub(super) struct UnitFiles<'a> {
    pub(super) layout: &'a BuildLayout,
    pub(super) unit: Unit<'a>,
}

impl UnitFiles<'_> {
    pub(super) fn get_path(self, pass: Option<&Pass>, extension: &str) -> PathBuf {
        self.layout.get_intermediate_path(&self.unit.module.name, self.get_kind(), pass, extension)
    }

    pub(super) fn get_action_path(self, action: &Action<'_>) -> PathBuf {
        let pass = action.get_pass();
        match (action.phase, action.output) {
            (Phase::Backend, FileType::Ir) => self.get_path(pass.as_ref(), "optimised.bc"),
            _ => self.get_typed_path(pass.as_ref(), action.output),
        }
    }

    pub(super) fn get_typed_path(self, pass: Option<&Pass>, file_type: FileType) -> PathBuf {
        if let FileType::Source(_) = file_type {
            return self.get_main_path();
        }
        let arch = pass.and_then(Pass::get_arch);
        self.get_path(pass, get_extension(self.get_kind(), arch, file_type))
    }

    /// Returns the path of a file that all sources of the unit's variant share.
    pub(super) fn get_variant_path(self, pass: &Pass, extension: &str) -> PathBuf {
        // No module name contains a dot, so this stem is unique.
        let stem = format!("variant.{}", self.unit.variant.0);
        self.layout.get_intermediate_path(&stem, self.get_kind(), Some(pass), extension)
    }

    /// Returns `path` relative to the work directory.
    pub(super) fn get_name(self, path: &Path) -> String {
        self.layout.strip_work_directory(path).display().to_string()
    }

    fn get_kind(self) -> Option<Kind> {
        self.unit.language.get_kind()
    }
}

pub(super) fn get_extension(
    kind: Option<Kind>,
    arch: Option<&Arch>,
    file_type: FileType,
) -> &'static str {
    let is_nvidia = arch.is_some_and(|arch| arch.get_kind() == Kind::Cuda);
    match file_type {
        FileType::Preprocessed(Language::C | Language::OpenMpC) => "i",
        FileType::Preprocessed(Language::Gpu(Kind::Hip)) => "hipi",
        FileType::Preprocessed(_) => "ii",
        FileType::Ir if kind != Some(Kind::Cuda) => "bc",
        FileType::Ir if is_nvidia => "ltoir",
        FileType::Ir => "cpp",
        FileType::Assembly if is_nvidia => "ptx",
        FileType::Assembly => "s",
        FileType::Object | FileType::Image if is_nvidia => "cubin",
        FileType::Object => "o",
        FileType::Image if kind == Some(Kind::Hip) => "hsaco",
        FileType::Fatbin(Kind::Cuda) => "fatbin",
        FileType::Fatbin(_) => "hipfb",
        FileType::Archive => "a",
        FileType::Image | FileType::Source(_) | FileType::Nothing => "out",
    }
}
