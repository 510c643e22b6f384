//! The user's files that a build depends on, but that no depfile lists.

use anyhow::{Context, Result, ensure};

use crate::configure::{Config, Source, Variant};
use crate::target::Kind;
use crate::util::build_log::BuildLog;

/// Has cargo track the sources and include directories. Fails if a source is missing.
pub(crate) fn track_inputs(config: &Config, log: &mut BuildLog) -> Result<()> {
    for source in config.iter_sources() {
        log.inputs.track_source(&source.path);
        let path = config.package.root.join(&source.path);
        let metadata =
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(metadata.is_file(), "{} is a directory; list the sources in it", path.display());
    }
    if !cfg!(windows) {
        for source in config.iter_sources() {
            ensure_no_backslashes(source, config)?;
        }
    }

    // A fallback nvcc job does not print its include search path.
    let include_dirs = config.variants.iter().flat_map(Variant::iter_include_dirs);
    log.inputs.searched_directories.extend(include_dirs.map(Into::into));
    Ok(())
}

/// Rejects the paths that clang would write incorrectly to the depfile of `source`.
fn ensure_no_backslashes(source: &Source, config: &Config) -> Result<()> {
    for &variant_id in &source.variants {
        let variant = &config.variants[variant_id];
        let uses_clang = match variant.language.get_kind() {
            Some(Kind::Cuda) => config.cuda.get_clang().is_some(),
            Some(Kind::Hip | Kind::OpenMp) => true,
            None => false,
        };
        if !uses_clang {
            continue;
        }
        for path in variant.iter_include_dirs().chain([&source.path]) {
            ensure!(
                !path.to_string_lossy().contains('\\'),
                "clang's depfile lists {} with a slash for its backslash, so cargo could not track \
                 it; rename it",
                path.display()
            );
        }
    }
    Ok(())
}
