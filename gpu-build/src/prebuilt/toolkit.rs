//! Describes the toolkit of a prebuilt variant, for a build script that queries a missing one.

use std::path::Path;

use super::options::TARGET_OPTION;
use super::record::{Record, Toolchain};
use super::select;
use crate::configure::{Config, Env};
use crate::discover::{self, Installation, runtime};
use crate::target::Kind;
use crate::target::arch::Arch;
use crate::util::build_log::BuildLog;

/// Returns the toolkit of the variant in `prebuilt_dir` that a build would prefer, with the archs
/// that `config` requests from it. The script then selects the sources that the variant has.
pub(crate) fn find_recorded_toolkit(
    prebuilt_dir: &Path,
    kind: Kind,
    config: &Config,
    env: &Env,
    log: &mut BuildLog,
) -> Option<(Vec<Vec<Arch>>, Installation)> {
    log.inputs.track_path(prebuilt_dir);
    let build_directories = select::list_variants(prebuilt_dir).into_values();
    let variants = build_directories.flat_map(|path| select::list_variants(&path).into_values());
    let records = variants.flat_map(|path| select::read_record(&path));
    let is_for_target = |record: &Record| {
        let targets = record.options.get(TARGET_OPTION);
        targets.is_some_and(|targets| targets.contains(&config.package.target))
    };
    let records = records.filter(|record| config.skip_variable.is_some() || is_for_target(record));
    let toolchains = records.flat_map(|record| record.toolchains);

    let runtime = runtime::find_runtime(kind, config, env);
    let runtime_major = runtime.as_ref().map(|runtime| runtime.version.0);
    let Toolchain { version, supported_archs, .. } = toolchains
        .filter(|toolchain| toolchain.kind == kind)
        .min_by_key(|toolchain| (Some(toolchain.version.0) != runtime_major, toolchain.version))?;
    let archs = discover::resolve_local_archs(config, &supported_archs, env, log).ok()?;
    let installation =
        runtime.unwrap_or_else(|| Installation::without_files(kind, version, config));
    Some((archs, Installation { version, ..installation }))
}
