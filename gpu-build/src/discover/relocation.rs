//! Selects the toolkit directories whose paths stay out of outputs and cache keys.

use std::path::{Path, PathBuf};

use super::variables::COMPILER_VARIABLES;
use super::{HipClang, Nvcc};
use crate::cache::{Relocations, tool};
use crate::configure::{Env, Package};
use crate::util::os;

pub(super) fn find_relocations(
    nvcc: Option<&Nvcc>,
    hip: Option<&HipClang>,
    package: &Package,
    env: &Env,
) -> Relocations {
    let directories = [
        ("CUDA_PATH", nvcc.and_then(|nvcc| find_prefix(&nvcc.program))),
        ("ROCM_PATH", hip.map(|clang| clang.rocm_root.clone())),
        ("LLVM_PATH", hip.and_then(|clang| find_prefix(&clang.program))),
    ];
    let mut relocations = Relocations::new(&package.out_dir);
    for (name, directory) in directories {
        if let Some(directory) = directory
            && !is_system_directory(&directory)
            && !package.root.starts_with(&directory)
        {
            relocations.add_toolkit(name, &directory);
        }
    }
    for name in COMPILER_VARIABLES {
        relocations.pin_mentioned_roots(env.get_tracked(name).unwrap_or_default());
    }
    relocations
}

/// Returns the directory that contains the `bin` of `compiler`. A wrapper can be anywhere.
fn find_prefix(compiler: &Path) -> Option<PathBuf> {
    let real_path = os::real_path(compiler).ok().filter(|path| !tool::is_wrapper(path))?;
    Some(real_path.parent().filter(|directory| directory.ends_with("bin"))?.parent()?.to_owned())
}

/// A distribution installs its toolchains at the same path on every machine.
fn is_system_directory(directory: &Path) -> bool {
    Path::new("/usr/local").starts_with(directory) || directory.starts_with("/usr/lib")
}
