//! Runs a build that has a prebuilt directory.

use anyhow::{Result, anyhow};

use super::{BuildFailure, BuildResult, compile_sources, list_excluded_sources, skip_build};
use crate::configure::{Config, Env, PrebuiltMode, PrebuiltOptions};
use crate::discover;
use crate::job::BuildLayout;
use crate::package::{libraries, manifest};
use crate::prebuilt::{self, InstalledOutputs, Selector, Snapshot, Variant};
use crate::target::arch;
use crate::util::build_log::BuildLog;
use crate::util::files;

pub(super) fn run_prebuilt_build(
    config: &Config,
    PrebuiltOptions { directory, mode }: &PrebuiltOptions,
    env: &Env,
    log: &mut BuildLog,
) -> Result<BuildResult, BuildFailure> {
    discover::inputs::track_inputs(config, log)?;
    if *mode != PrebuiltMode::Use {
        prebuilt::ensure_portable(config, env)?;
    }
    let selector = Selector::new(config, env, log)?;
    match mode {
        PrebuiltMode::Use => match selector.select_usable(directory, log) {
            Ok(variant) => Ok(install_variant(variant, &selector, config, env, log)?),
            Err(difference) => compile_instead(&difference, config, env, log),
        },
        PrebuiltMode::Write => {
            let result = compile_sources(config, None, env, log)?;
            Snapshot::new(&selector, &result.variant_archs, log)?
                .store(&selector, directory, log)?;
            Ok(result)
        }
        PrebuiltMode::Verify => {
            let variant = selector.select_reproducible(directory, &mut BuildLog::default())?;
            log.inputs.track_path(directory);
            let result = compile_sources(config, Some(&variant.archs), env, log)?;
            Snapshot::new(&selector, &result.variant_archs, log)?
                .verify(&variant, &selector, directory, log)?;
            Ok(result)
        }
    }
}

/// `difference` says why no variant can be used.
fn compile_instead(
    difference: &anyhow::Error,
    config: &Config,
    env: &Env,
    log: &mut BuildLog,
) -> Result<BuildResult, BuildFailure> {
    log.diagnostics.add_warning(format!("{difference:#}"));
    if let Some(variable) = config.skip_variable {
        return Ok(skip_build(config, variable, env, log)?);
    }
    let result = compile_sources(config, None, env, log);
    result.map_err(|failure| {
        let error = anyhow!("{difference:#}\n\nCompiling from source failed: {:#}", failure.error);
        BuildFailure { error, ..failure }
    })
}

fn install_variant(
    variant: Variant,
    selector: &Selector<'_>,
    config: &Config,
    env: &Env,
    log: &mut BuildLog,
) -> Result<BuildResult> {
    let layout = BuildLayout::new(config);
    files::remove_directory(&layout.directory)?;
    let archs = variant.archs.clone();
    let InstalledOutputs { artifacts, archive, device_runtime, manifest } =
        selector.install_variant(variant)?;

    let mut result = BuildResult {
        archs: arch::list_names(&arch::sort_unique(archs.concat())),
        artifacts,
        excluded_sources: list_excluded_sources(config, &archs),
        is_skipped: config.skip_variable.is_some(),
        is_prebuilt: true,
        ..BuildResult::default()
    };
    if let Some(variable) = config.skip_variable {
        log.diagnostics.add_warning(super::format_skip_warning(variable, config));
    }
    if let Some(archive) = archive {
        let installations = selector.list_installations();
        let has_device_runtime = device_runtime.is_some();
        result.libraries = libraries::list_libraries(
            config,
            &installations,
            has_device_runtime,
            &layout,
            env,
            log,
        )?;
        if config.mode.has_host_side {
            libraries::link_versioned_cpp_library(&mut result.libraries, config, env)?;
            libraries::write_linked_archives(&archive, device_runtime, &layout)?;
            result.host_archive = Some(layout.link_path.clone());
        }
    }
    result.manifest =
        Some(manifest::write_prebuilt_manifest(manifest, config, &layout, &result.libraries)?);
    Ok(result)
}
