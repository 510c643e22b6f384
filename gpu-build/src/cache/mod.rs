//! Everything that decides whether an earlier result is still valid, and where it is stored.
//!
//! A job's result is reused only if its key is unchanged and, for a job that includes headers, its
//! include manifest is fresh. Where an input belongs depends on when it is known:
//!
//! | The input | Add it to |
//! | --- | --- |
//! | Is an environment variable that a tool reads | A list in `discover/variables.rs` |
//! | Is specific to a job, and known before it runs | [`results::CacheRequest`], and hash it in `results/keys.rs` |
//! | Is a file that a tool reads as configuration | [`tool::find_config_files`] |
//! | Is a program or library that a tool loads | `find_components` in `tool_contents.rs` |
//! | Is a file that affects a dry run | [`probe::ProbeKey`] |
//! | Is known only after preprocessing | `ManifestLine` in `include_manifest/format.rs` |

pub(crate) mod fingerprint;
mod include_manifest;
pub(crate) mod key;
pub(crate) mod line_markers;
mod miss_reason;
mod policy;
pub(crate) mod probe;
mod relocation;
pub(crate) mod results;
pub(crate) mod store;
pub(crate) mod tool;
mod tool_contents;

use std::path::PathBuf;

pub(crate) use include_manifest::IncludeTrace;
pub(crate) use miss_reason::MissReason;
pub(crate) use policy::{ArchGroup, CachePolicy};
pub(crate) use relocation::Relocations;

#[derive(Clone, Debug)]
pub(crate) struct CacheSettings {
    /// False if no result of an earlier build may be used.
    pub(crate) is_enabled: bool,
    /// The per-user cache. `None` if the cache is disabled, or the user has no home directory.
    pub(crate) shared_directory: Option<PathBuf>,
    /// The size limit of the per-user cache, in bytes.
    pub(crate) max_size: u64,
    /// The fallback in `OUT_DIR`, which only this build uses.
    pub(crate) local_directory: PathBuf,
}
