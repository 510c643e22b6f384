//! The libraries that a program has to link: a build's own archive, and its dependencies.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::shared_library;
use crate::configure::{Config, CudaRuntime, Env, Language, LinkOptions};
use crate::discover::Installation;
use crate::formats::{generated_symbols, weak_symbols};
use crate::job::BuildLayout;
use crate::target::Kind;
use crate::util::build_log::BuildLog;
use crate::util::files;

/// Follows a build's link name in the name of its private copy of `libcudadevrt.a`.
const DEVICE_RUNTIME_SUFFIX: &str = "_devrt";

#[derive(Clone, Debug)]
pub(crate) struct Library {
    pub(crate) name: String,
    pub(crate) link_kind: LinkKind,
    pub(crate) search_directories: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum LinkKind {
    Static,
    Dynamic,
}

/// Returns the libraries of a build that has an archive: that archive, and then its runtimes.
pub(crate) fn list_libraries(
    config: &Config,
    installations: &[Installation],
    has_device_runtime: bool,
    layout: &BuildLayout,
    env: &Env,
    log: &mut BuildLog,
) -> Result<Vec<Library>> {
    let archive = Library::new(&layout.link_name, LinkKind::Static, layout.link_path.parent());
    let mut libraries = vec![archive];
    if !config.mode.has_host_side {
        return Ok(libraries);
    }
    let options = LinkOptions::new(&config.package, env)?;
    if has_device_runtime {
        let name = format!("{}{DEVICE_RUNTIME_SUFFIX}", layout.link_name);
        libraries.push(Library::new(&name, LinkKind::Static, layout.link_path.parent()));
    }
    for installation in installations {
        for name in list_runtime_names(installation) {
            libraries.extend(resolve_toolkit_library(name, installation, &options, log)?);
        }
    }
    if config.variants.iter().any(|variant| variant.language.without_openmp() != Language::C) {
        libraries.extend(resolve_cpp_library(&options)?);
    }
    Ok(libraries)
}

/// Links libstdc++ by its versioned name, since only a C++ compiler's package has the plain one.
pub(crate) fn link_versioned_cpp_library(
    libraries: &mut [Library],
    config: &Config,
    env: &Env,
) -> Result<()> {
    let is_shared_libstdcxx = |library: &&mut Library| {
        library.name == "stdc++" && matches!(library.link_kind, LinkKind::Dynamic)
    };
    if let Some(library) = libraries.iter_mut().find(is_shared_libstdcxx)
        && !config.package.is_for_windows()
    {
        let options = LinkOptions::new(&config.package, env)?;
        let script = "INPUT(-l:libstdc++.so.6)\n";
        *library = shared_library::write_linker_script("gpu_build_stdc++", script, &options)?;
    }
    Ok(())
}

/// Writes the copies of a library's `archive` and of its device runtime that cargo links.
pub(crate) fn write_linked_archives(
    archive: &Path,
    mut runtime: Option<Vec<u8>>,
    layout: &BuildLayout,
) -> Result<()> {
    let mut library = files::read_file(archive)?;
    generated_symbols::rename_generated_symbols(&mut library, runtime.as_deref_mut())
        .with_context(|| format!("cannot parse the archive {}", archive.display()))?;
    if let Some(runtime) = runtime {
        let file_name = format!("lib{}{DEVICE_RUNTIME_SUFFIX}.a", layout.link_name);
        files::write_file(&layout.link_path.with_file_name(file_name), runtime)?;
    }
    files::write_file(&layout.link_path, library)
}

/// Finds a toolkit's library. Either name of the CUDA runtime gives the one that `options` select,
/// which is `None` if the application links it itself.
pub(crate) fn resolve_toolkit_library(
    name: &str,
    installation: &Installation,
    options: &LinkOptions,
    log: &mut BuildLog,
) -> Result<Option<Library>> {
    let is_cuda_runtime = name == "cudart" || name == "cudart_static";
    let name = match options.cuda_runtime {
        _ if !is_cuda_runtime => name,
        CudaRuntime::Static => "cudart_static",
        CudaRuntime::Shared => "cudart",
        CudaRuntime::None => return Ok(None),
    };
    let path = installation.find_library(name)?;
    log.inputs.track_path(&path);

    let is_archive = path.extension().is_some_and(|extension| extension == "a");
    let library = if installation.package.is_for_windows() {
        // The linker itself distinguishes an import library from a static one.
        Library::new(name, LinkKind::Dynamic, path.parent())
    } else if is_archive && is_cuda_runtime {
        write_weak_cuda_runtime(&path, options)?
    } else if is_archive {
        Library::new(name, LinkKind::Static, path.parent())
    } else {
        shared_library::resolve_shared_library(name, &path, installation, options)?
    };
    Ok(Some(library))
}

impl Library {
    pub(super) fn new(name: &str, link_kind: LinkKind, directory: Option<&Path>) -> Self {
        let search_directories = Vec::from_iter(directory.map(Path::to_owned));
        Self { name: name.to_owned(), link_kind, search_directories }
    }
}

impl LinkKind {
    /// As cargo and rustc spell it.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Static => "static",
            Self::Dynamic => "dylib",
        }
    }
}

/// Finds the library with which relocatable CUDA kernels launch kernels, if the build has any.
pub(crate) fn find_device_runtime(
    config: &Config,
    installations: &[Installation],
) -> Result<Option<PathBuf>> {
    let cuda = installations.iter().find(|installation| installation.kind == Kind::Cuda);
    let cuda = cuda.filter(|_| config.mode.is_relocatable && config.mode.has_host_side);
    cuda.map(|cuda| cuda.find_library("cudadevrt")).transpose()
}

/// The runtime libraries that the host code of an installation's kind calls.
fn list_runtime_names(installation: &Installation) -> &'static [&'static str] {
    match installation.kind {
        Kind::Cuda => &["cudart"],
        Kind::Hip => &["amdhip64"],
        // Reductions of wide types need libatomic. The linker drops it from other programs.
        Kind::OpenMp if installation.find_library("atomic").is_ok() => {
            &["omptarget", "omp", "atomic"]
        }
        Kind::OpenMp => &["omptarget", "omp"],
    }
}

/// The option is a name, with an optional link kind as cargo takes it: `static=stdc++`.
fn resolve_cpp_library(options: &LinkOptions) -> Result<Option<Library>> {
    let (link_kind, name) =
        options.cpp_stdlib.rsplit_once('=').unwrap_or(("", &options.cpp_stdlib));
    Ok(match link_kind {
        _ if name.is_empty() => None,
        "static" => Some(Library::new(name, LinkKind::Static, None)),
        // Only the linker knows the archive's directory. rustc would pass `-l` as `-Bdynamic`.
        _ if options.is_static_executable => {
            let script = format!("INPUT(-l:lib{name}.a)\n");
            let script_name = format!("gpu_build_static_{name}");
            Some(shared_library::write_linker_script(&script_name, &script, options)?)
        }
        _ => Some(Library::new(name, LinkKind::Dynamic, None)),
    })
}

/// With weak symbols, several packages in one program can each link the static runtime.
fn write_weak_cuda_runtime(path: &Path, options: &LinkOptions) -> Result<Library> {
    let name = "gpu_build_cudart";
    let archive = weak_symbols::weaken_symbols(&files::read_file(path)?)
        .with_context(|| format!("cannot parse the archive {}", path.display()))?;
    files::write_file(&options.derived_library_directory.join(format!("lib{name}.a")), archive)?;
    Ok(Library::new(name, LinkKind::Static, Some(&options.derived_library_directory)))
}
