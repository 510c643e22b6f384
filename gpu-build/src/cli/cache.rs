//! The command `cache`: shows the size of the shared cache, or empties it.

use anyhow::{Context, Result, bail};

use super::create_default_config;
use crate::cache::store::Store;
use crate::configure::Env;
use crate::target::Kind;
use crate::util::build_log::BuildLog;

/// Evicts entries until at most `max_bytes` remain, and describes the cache.
pub(super) fn shrink_cache(max_bytes: u64) -> Result<String> {
    let settings = create_default_config(Kind::Cuda, &Env::from_process())?.execution.cache;
    let directory = (settings.shared_directory.as_ref())
        .context("there is no cache: GPU_BUILD_CACHE is off, or HOME names no directory")?;
    let mut log = BuildLog::default();
    let store = Store::open(&settings, &mut log);
    if let Some(warning) = log.diagnostics.warnings.pop() {
        bail!(warning);
    }
    let size = to_mebibytes(store.evict_lru_entries(max_bytes));
    let max_size = to_mebibytes(settings.max_size);
    Ok(format!("{}: {size:.1} MiB of at most {max_size:.0}\n", directory.display()))
}

fn to_mebibytes(bytes: u64) -> f64 {
    bytes as f64 / f64::from(1 << 20)
}
