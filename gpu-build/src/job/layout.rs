//! The paths of a build's files.

use std::path::{Path, PathBuf};

use crate::configure::{Config, OutputKind, Pass};
use crate::target::Kind;
use crate::target::arch::Arch;

/// The name of the wrapper for the images that all modules share. No module can have this name.
pub(crate) const SHARED_WRAPPER_NAME: &str = "crate";

#[derive(Debug)]
pub(crate) struct BuildLayout {
    /// Used by this build alone. The artifacts are moved here after it has succeeded.
    pub(crate) directory: PathBuf,
    /// Where jobs write their outputs. All file names in it are ASCII.
    pub(crate) work_directory: PathBuf,
    /// The argument of the linker's `-l`. Dependents search our directories too, so it must differ
    /// from every other library's name.
    pub(crate) link_name: String,
    /// The file that the linker finds for `link_name`.
    pub(crate) link_path: PathBuf,
    archive_name: String,
    host_triple: String,
}

impl BuildLayout {
    pub(crate) fn new(config: &Config) -> Self {
        let directory = config.package.out_dir.join("gpu-build").join(&config.name);
        let format_file_name = |name: &str| match config.package.is_for_msvc() {
            true => format!("{name}.lib"),
            false => format!("lib{name}.a"),
        };
        let link_name = format!("gpu_build_{}", config.compute_unique_id("library"));
        let (archive_name, link_directory) = match config.mode.output_kind {
            OutputKind::Modules => (format_file_name(&link_name), directory.clone()),
            _ => (format_file_name(&config.name), config.package.get_library_directory()),
        };
        Self {
            work_directory: directory.join("work"),
            directory,
            link_path: link_directory.join(format_file_name(&link_name)),
            link_name,
            archive_name,
            host_triple: config.package.target.clone(),
        }
    }

    pub(crate) fn get_manifest_path(&self) -> PathBuf {
        self.directory.join("manifest.json")
    }

    pub(crate) fn get_archive_path(&self) -> PathBuf {
        self.work_directory.join(&self.archive_name)
    }

    /// The output of a `Reflect` task.
    pub(crate) fn get_interface_path(&self, module: &str) -> PathBuf {
        self.work_directory.join(format!("{module}-interface.json"))
    }

    /// The output of a `HostFunctionTask::Describe`.
    pub(crate) fn get_host_functions_path(&self, module: &str) -> PathBuf {
        self.work_directory.join(format!("{module}-functions.json"))
    }

    /// The output of a `WrapImages` task that lists the symbols of the module's images.
    pub(crate) fn get_image_list_path(&self, module: &str) -> PathBuf {
        self.work_directory.join(format!("{module}-images.json"))
    }

    /// The output of a `LocateKernels` task.
    pub(crate) fn get_locations_path(&self, module: &str) -> PathBuf {
        self.work_directory.join(format!("{module}-locations.json"))
    }

    /// The PTX for `embed_ptx`, before it is moved to `directory`.
    pub(crate) fn get_ptx_path(&self, module: &str) -> PathBuf {
        self.work_directory.join(format!("{module}.ptx"))
    }

    pub(crate) fn get_wrapper_path(&self, module: &str) -> PathBuf {
        self.work_directory.join(format!("{module}-wrapper.o"))
    }

    /// An output of a device link, for `arch` or for all archs. The dot in its stem keeps it from
    /// colliding with a module's files.
    pub(crate) fn get_link_path(
        &self,
        kind: Kind,
        arch: Option<&Arch>,
        extension: &str,
    ) -> PathBuf {
        let pass = arch.cloned().map(Pass::Device);
        self.get_intermediate_path("all.linked", Some(kind), pass.as_ref(), extension)
    }

    /// Returns `<stem>-<kind>-<triple>-<arch>.<extension>`, as clang's `-save-temps` names files.
    pub(crate) fn get_intermediate_path(
        &self,
        stem: &str,
        kind: Option<Kind>,
        pass: Option<&Pass>,
        extension: &str,
    ) -> PathBuf {
        let arch = pass.and_then(Pass::get_arch);
        let target = match kind {
            Some(kind) if pass != Some(&Pass::Host) => {
                format!("{}-{}", kind.as_str(), kind.get_device_triple(arch, &self.host_triple))
            }
            _ => format!("host-{}", self.host_triple),
        };
        // Depfiles and some file systems do not allow a colon in a file name.
        let arch_suffix = arch.map(|arch| format!("-{arch}").replace(':', "@")).unwrap_or_default();
        self.work_directory.join(format!("{stem}-{target}{arch_suffix}.{extension}"))
    }

    /// Returns where the `artifact` in the work directory is after a successful build.
    pub(crate) fn get_installed_path(&self, artifact: &Path) -> PathBuf {
        self.directory.join(artifact.file_name().unwrap_or_default())
    }

    /// Makes `path` relative to the work directory, if it is inside it.
    pub(crate) fn strip_work_directory<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.work_directory).unwrap_or(path)
    }
}
