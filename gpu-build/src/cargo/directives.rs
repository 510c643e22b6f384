//! Prints cargo's directives.

use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::Result;

use crate::configure::Env;
use crate::package::libraries::Library;
use crate::package::link_line::LinkLine;
use crate::package::manifest::ManifestLocation;
use crate::pipeline::BuildResult;
use crate::util::build_log::Diagnostics;
use crate::util::files;
use crate::util::sync::lock_mutex;

/// Cargo joins the directives of all calls in a script into one link line.
static LINK_LINE: Mutex<LinkLine> = Mutex::new(LinkLine::new());

pub(crate) fn emit_build_result(result: &BuildResult) -> Result<()> {
    if let Some(ManifestLocation { path, variable }) = &result.manifest {
        // A variable lasts only until the script's next run. A file at a fixed path would outlive
        // the build that wrote it.
        println!("cargo::rustc-env={variable}={}", path.display());
    }
    result.libraries.iter().for_each(emit_link_search);
    if let (Some(path), [archive, runtimes @ ..]) = (&result.host_archive, &result.libraries[..]) {
        emit_link_libraries(&lock_mutex(&LINK_LINE).add_archive(
            archive,
            path.clone(),
            runtimes,
        )?);
    }
    Ok(())
}

pub(crate) fn emit_toolkit_library(library: Library) {
    emit_link_search(&library);
    emit_link_libraries(&lock_mutex(&LINK_LINE).add_toolkit_library(library));
}

pub(super) fn emit_warnings(diagnostics: &Diagnostics) {
    let lines = diagnostics.warnings.iter().flat_map(|warning| warning.lines());
    emit_directives("warning", lines);
}

pub(super) fn emit_tracked_variables(env: &Env) {
    emit_directives("rerun-if-env-changed", env.list_tracked_variables());
}

pub(super) fn emit_watched_paths(paths: &[PathBuf]) -> Result<()> {
    let texts = paths.iter().map(|path| files::get_path_text(path));
    emit_directives("rerun-if-changed", texts.collect::<Result<Vec<_>>>()?);
    Ok(())
}

/// Links `libraries` into the package's library target, or if it has none, into all its targets.
fn emit_link_libraries(libraries: &[Library]) {
    for Library { name, link_kind, .. } in libraries {
        println!("cargo::rustc-link-lib={}={name}", link_kind.as_str());
    }
}

fn emit_link_search(library: &Library) {
    for directory in &library.search_directories {
        println!("cargo::rustc-link-search=native={}", directory.display());
    }
}

/// Prints all lines with one system call, since there can be thousands.
fn emit_directives(key: &str, values: impl IntoIterator<Item: AsRef<str>>) {
    let mut text = String::new();
    for value in values {
        text.extend(["cargo::", key, "=", value.as_ref(), "\n"]);
    }
    print!("{text}");
}
