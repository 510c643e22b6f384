//! Collects the host functions of all sources for the manifest.

use anyhow::{Result, ensure};

use crate::configure::{Config, Source};
use crate::job::BuildLayout;
use crate::job::builtin::host_functions::read_interface;
use crate::reflect::host::HostInterface;
use crate::reflect::signatures::Signatures;
use crate::target::arch::{self, Arch};
use crate::util::build_log::BuildLog;

/// Returns the contents of the module `ffi`. `archs` are those of all sources.
pub(super) fn collect_host_functions(
    config: &Config,
    layout: &BuildLayout,
    archs: &[Arch],
    signatures: &Signatures,
    log: &mut BuildLog,
) -> Result<HostInterface> {
    let mut built = HostInterface::default();
    let mut compiled_sources = Vec::new();
    for module in &config.modules {
        // No job writes the file of a module that was not compiled.
        let path = layout.get_host_functions_path(&module.name);
        if path.exists() {
            built.merge_from(read_interface(&path)?)?;
            compiled_sources.extend(module.sources.iter().map(|source| &source.path));
        }
    }

    let is_for_msvc = config.package.is_for_msvc();
    ensure!(
        !is_for_msvc || signatures.is_verifier() || config.skip_variable.is_some(),
        "with MSVC, `generate_bindings` takes the types from a signatures file; set one with \
         `signatures`, and write it in a build for Linux"
    );
    let explain_unbuilt = |path: &str| {
        if let Some(variable) = config.skip_variable {
            return format!("{variable} was set");
        }
        let mut sources = config.iter_sources();
        match sources.find(|source| config.package.to_portable_path(&source.path) == path) {
            None => format!("{path} is not a source of this build"),
            Some(source) if compiled_sources.contains(&&source.path) => {
                format!("{path} does not define it with this build's options")
            }
            Some(source) => explain_exclusion(source, path, archs, config),
        }
    };
    let interface = signatures.verify_host_functions(built, is_for_msvc, explain_unbuilt)?;
    for warning in interface.list_warnings() {
        log.diagnostics.add_warning(warning);
    }
    Ok(interface)
}

fn explain_exclusion(source: &Source, path: &str, archs: &[Arch], config: &Config) -> String {
    let selections = source.variants.iter().filter_map(|id| config.variants[*id].archs.as_ref());
    let min_archs: Vec<_> = selections.filter_map(|selection| selection.min_archs.last()).collect();
    let requirement = match min_archs.is_empty() {
        true => "another kind of GPU".to_owned(),
        false => format!("{} or newer", arch::format_list(min_archs)),
    };
    match archs {
        [] => format!("{path} requires {requirement}, but the build has no arch for it"),
        _ => format!(
            "{path} requires {requirement}, but the build is for {}",
            arch::format_list(archs)
        ),
    }
}
