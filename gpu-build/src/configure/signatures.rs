//! Opens the signatures file of a build, for verification or for writing.

use anyhow::{Context, Result, bail};

use super::{Config, Env};
use crate::reflect::signatures::Signatures;
use crate::util::build_log::BuildLog;
use crate::util::files;

/// The value of this variable is the name of the package whose signatures files are written.
pub(super) const WRITE_VARIABLE: &str = "GPU_BUILD_WRITE_SIGNATURES";

pub(crate) fn open_signatures(
    config: &Config,
    env: &Env,
    log: &mut BuildLog,
) -> Result<Signatures> {
    let Some(path) = &config.signatures_path else { return Ok(Signatures::new_unused()) };
    log.inputs.track_path(path);
    let absolute_path = config.package.root.join(path);
    let package_name = &config.package.name;

    if env.get_tracked(WRITE_VARIABLE) == Some(package_name) {
        if let Some(skip_variable) = config.skip_variable {
            bail!("{WRITE_VARIABLE} requires compiling the kernels; unset {skip_variable}");
        }
        return Ok(Signatures::new_writer(absolute_path));
    }
    let description =
        format!("{} (`{WRITE_VARIABLE}={package_name} cargo check` rewrites it)", path.display());
    let text =
        files::read_text(&absolute_path).with_context(|| format!("cannot use {description}"))?;
    Ok(Signatures::new_verifier(text, description))
}
