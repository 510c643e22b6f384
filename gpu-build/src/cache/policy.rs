//! The conditions under which a job's result may be reused.

use std::path::PathBuf;

/// What must be unchanged, besides a job's tools and command, for a cached result to be valid.
#[derive(Debug)]
pub(crate) enum CachePolicy {
    /// The job always runs.
    Never,
    /// The contents of its inputs.
    ByInputs,
    /// The tokens of its inputs. The result is valid for every arch, so the key omits these two
    /// spellings of the job's own arch.
    IgnoringArch([String; 2]),
    /// The contents of its inputs, and everything in its include manifest.
    ByIncludeManifest,
    /// For a compiler front end: the tokens of its inputs, regardless of their line numbers.
    ByTokens {
        /// The output that contains all code that kernels can reach.
        reachable_code: PathBuf,
        /// The two spellings of the job's arch in its command.
        arch: [String; 2],
        /// The groups that contain the job's arch, largest first.
        arch_groups: Vec<ArchGroup>,
    },
}

/// Archs for which a front end generates identical code from identical tokens.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ArchGroup {
    pub(crate) name: &'static str,
    /// The group does not share a result whose reachable code contains one of these symbols.
    pub(crate) arch_dependent_symbols: &'static [&'static str],
}
