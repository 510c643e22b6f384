//! Makes a toolkit's shared library available to the linker and to the dynamic loader.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use object::ReadCache;

use super::libraries::{Library, LinkKind};
use super::loader;
use crate::configure::LinkOptions;
use crate::discover::Installation;
use crate::formats::stub_library;
use crate::target::Kind;
use crate::util::digest::compute_short_digest;
use crate::util::{files, os};

/// `path` is the file of the library `name`.
pub(super) fn resolve_shared_library(
    name: &str,
    path: &Path,
    installation: &Installation,
    options: &LinkOptions,
) -> Result<Library> {
    ensure!(
        !options.is_static_executable,
        "the target feature `crt-static` makes a static executable, which cannot load the shared \
         library {}; build without `crt-static`, or link a static library",
        path.display()
    );
    if let Some(load_path) = select_load_path(path, installation, options)? {
        return write_stub_library(name, &load_path, options);
    }
    if path.extension().is_some_and(|extension| extension == "so") {
        return Ok(Library::new(name, LinkKind::Dynamic, path.parent()));
    }
    // Wheels have only versioned file names, which a linker does not search for.
    let script = format!("INPUT(\"{}\")\n", files::get_path_text(path)?);
    let mut library = write_linker_script(name, &script, options)?;
    library.search_directories.extend(path.parent().map(Path::to_owned));
    Ok(library)
}

/// Writes a linker script that takes the place of the shared library `name`.
pub(super) fn write_linker_script(
    name: &str,
    script: &str,
    options: &LinkOptions,
) -> Result<Library> {
    // One directory per script, so that the script of an earlier toolkit is not found.
    let directory = options.derived_library_directory.join(compute_short_digest([script]));
    files::write_file(&directory.join(format!("lib{name}.so")), script)?;
    Ok(Library::new(name, LinkKind::Dynamic, Some(&directory)))
}

/// Returns the absolute path by which the program should load `library`, or `None` if the loader
/// is to search for it.
fn select_load_path(
    library: &Path,
    installation: &Installation,
    options: &LinkOptions,
) -> Result<Option<PathBuf>> {
    if !options.records_library_paths {
        return Ok(None);
    }
    match installation.kind {
        // Shared CUDA libraries are an explicit choice, for programs that are deployed with them.
        Kind::Cuda => Ok(None),
        Kind::OpenMp => {
            let llvm_directory = installation.library_dirs.first().map(PathBuf::as_path);
            Ok((library.parent() == llvm_directory).then(|| os::real_path(library)).transpose()?)
        }
        Kind::Hip if installation.package.target != installation.package.host => Ok(None),
        Kind::Hip => {
            let soname = stub_library::read_soname(&open_library(library)?)
                .with_context(|| format_parse_error(library))?;
            let Some(soname) = soname else { return Ok(None) };
            if loader::finds_library(&soname, library) {
                return Ok(None);
            }
            // Unlike the file's full version, its `SONAME` survives an upgrade of the toolkit.
            let paths = [library.with_file_name(soname), library.to_owned()];
            Ok(paths.into_iter().find(|path| path.exists()))
        }
    }
}

/// Cargo passes no rpath to dependents. So the program links a stub whose `SONAME` is `load_path`.
fn write_stub_library(name: &str, load_path: &Path, options: &LinkOptions) -> Result<Library> {
    let soname = files::get_path_text(load_path)?;
    let stub = stub_library::create_stub_library(&open_library(load_path)?, soname)
        .with_context(|| format_parse_error(load_path))?;
    let stub_name = format!("gpu_build_{name}_{}", compute_short_digest([&stub]));
    files::write_file(&options.derived_library_directory.join(format!("lib{stub_name}.so")), stub)?;
    Ok(Library::new(&stub_name, LinkKind::Dynamic, Some(&options.derived_library_directory)))
}

/// A library can have hundreds of megabytes, of which only the dynamic tables are read.
fn open_library(path: &Path) -> Result<ReadCache<File>> {
    Ok(ReadCache::new(File::open(path).with_context(|| format!("cannot read {}", path.display()))?))
}

fn format_parse_error(library: &Path) -> String {
    format!("cannot parse the shared library {}", library.display())
}
