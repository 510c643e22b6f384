//! Finds the toolkit that a build would use, without building.

use anyhow::Result;

use super::BuildEnv;
use crate::cache::store::Store;
use crate::configure::{Config, LinkOptions, PrebuiltMode, PrebuiltOptions};
use crate::discover::archs::{self, BuildMachine};
use crate::discover::{self, Installation};
use crate::options::BuildSpec;
use crate::prebuilt;
use crate::target::Kind;
use crate::target::arch::{self, Arch};
use crate::util::build_log::BuildLog;

/// A toolkit, and the archs that a build would use with it.
#[derive(Clone, Debug)]
pub(crate) struct ToolkitInfo {
    pub(crate) archs: Vec<String>,
    pub(crate) installation: Installation,
    /// Whether compilation is skipped, so that nothing is linked.
    pub(crate) is_skipped: bool,
    pub(crate) link_options: LinkOptions,
}

pub(crate) fn find_toolkit(
    spec: &BuildSpec,
    kind: Kind,
    BuildEnv { package, variables: env }: &BuildEnv,
    log: &mut BuildLog,
) -> Result<ToolkitInfo> {
    let config = Config::from_kind(spec, kind, package.clone(), env)?;
    let link_options = LinkOptions::new(package, env)?;
    let is_skipped = config.skip_variable.is_some();
    let store = Store::open(&config.execution.cache, log);
    let (archs, installation) = match discover::discover_toolchains(&config, env, Some(&store), log)
    {
        Ok(mut toolchains) => {
            let installation = toolchains.installations.pop();
            (toolchains.archs, installation.expect("a library needs its kind's installation"))
        }
        // The script selects sources by these values, also if the build needs no compiler.
        Err(error) => {
            let recorded = match &config.prebuilt {
                Some(PrebuiltOptions { directory, mode: PrebuiltMode::Use }) => {
                    prebuilt::find_recorded_toolkit(directory, kind, &config, env, log)
                }
                _ => None,
            };
            let assume_toolkit = || is_skipped.then(|| assume_newest_toolkit(kind, &config, log));
            recorded.or_else(assume_toolkit).ok_or(error)?
        }
    };
    let archs = arch::list_names(&archs.concat());
    Ok(ToolkitInfo { archs, installation, is_skipped, link_options })
}

/// A script includes the most sources for the newest version, so the crate has its whole API.
fn assume_newest_toolkit(
    kind: Kind,
    config: &Config,
    log: &mut BuildLog,
) -> (Vec<Vec<Arch>>, Installation) {
    let version @ (major, minor) = match kind {
        Kind::Cuda => (13, 5),
        Kind::Hip => (7, 2),
        Kind::OpenMp => (23, 1),
    };
    let warning =
        format!("no {kind} toolkit was found, so its version is assumed to be {major}.{minor}");
    log.diagnostics.add_warning(warning);
    // This fails only if a local GPU would have selected the archs.
    let machine = BuildMachine { supported_archs: None, detect_local_gpus: &Vec::new };
    let archs = archs::resolve_archs(config, &machine, &mut BuildLog::default());
    (archs.unwrap_or_default(), Installation::without_files(kind, version, config))
}
