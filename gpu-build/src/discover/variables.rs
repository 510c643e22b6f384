//! The environment variables that compilers read themselves, and so belong in cache keys.
//!
//! Add a variable that changes only a dry run to one of the `NVCC_` lists, and one that any tool
//! reads while it runs to `COMPILER_VARIABLES`.

use crate::cache::tool;
use crate::configure::{Env, NVCC_FLAG_VARIABLES, Package};
use crate::util::digest::Digest;

/// `nvcc.profile` passes the contents of these to individual steps.
pub(crate) const NVCC_PROFILE_VARIABLES: [&str; 4] =
    ["INCLUDES", "SYSTEM_INCLUDES", "CUDAFE_FLAGS", "PTXAS_FLAGS"];

/// These change what any C or C++ compiler reads or writes.
pub(crate) const COMPILER_VARIABLES: [&str; 9] = [
    "CCC_OVERRIDE_OPTIONS",
    "CLANG_NO_DEFAULT_CONFIG",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
    "NIX_CFLAGS_COMPILE",
    "SOURCE_DATE_EPOCH",
];

/// These select the programs that a driver runs.
const PROGRAM_VARIABLES: [&str; 2] = ["NVCC_CCBIN", "PATH"];

/// Returns the digest of what any job may read besides its command, tools and inputs.
pub(super) fn compute_environment_digest(flag_inputs_digest: &Digest, env: &Env) -> Digest {
    let values = COMPILER_VARIABLES.map(|name| env.get_tracked(name).unwrap_or_default());
    Digest::from_parts(values.into_iter().chain([flag_inputs_digest.as_str()]))
}

/// Extends `environment_digest` with the variables that only change a driver's dry run.
pub(super) fn compute_probe_digest(
    environment_digest: &Digest,
    package: &Package,
    env: &Env,
) -> Digest {
    let get_value = |name| env.get_untracked(name).unwrap_or_default();
    let mut parts = vec![environment_digest.as_str()];
    parts.extend(NVCC_FLAG_VARIABLES.map(get_value));
    parts.extend(NVCC_PROFILE_VARIABLES.map(get_value));
    parts.extend(PROGRAM_VARIABLES.map(get_value));

    // nvcc's dry run repeats this variable, to which cargo adds directories of the current profile.
    parts.extend(tool::list_library_directories(get_value("LD_LIBRARY_PATH"), &package.out_dir));
    Digest::from_parts(parts)
}
