//! The flags that make the host compiler describe its functions in the object.
//!
//! Debug information does not affect the machine code that gcc and clang generate.

use crate::bind::context::Context;
use crate::discover::{CompilerFamily, HostCompiler};
use crate::options::Settings;
use crate::target::Kind;

/// The others override settings that would move the types out of `.debug_info`, or compress it.
const DEBUG_FLAGS: [&str; 4] = ["-g", "-gno-split-dwarf", "-gz=none", "-fno-debug-types-section"];

/// Without it, clang omits the definition of a struct that is used only through pointers.
const CLANG_FLAG: &str = "-fstandalone-debug";

/// The locations of local variables are the most expensive part of gcc's debug information.
const GCC_FLAG: &str = "-fno-var-tracking";

/// Returns the flags that follow the user's `settings` in the host pass.
pub(in crate::bind) fn list_debug_flags(context: Context<'_>, settings: &Settings) -> Vec<String> {
    if !context.config.generates_bindings || context.variant_id.is_none() {
        return Vec::new();
    }
    let flags = DEBUG_FLAGS.into_iter().map(str::to_owned);
    match find_host_family(context) {
        CompilerFamily::Gcc if has_user_debug_flag(context, settings) => flags.collect(),
        CompilerFamily::Gcc => flags.chain([GCC_FLAG.to_owned()]).collect(),
        CompilerFamily::Clang => flags.chain([CLANG_FLAG.to_owned()]).collect(),
        CompilerFamily::Msvc => Vec::new(),
    }
}

/// Returns `args` without the result of [`list_debug_flags`].
///
/// A precompiled header changes the bytes of debug information. That matters only if the user
/// requested it.
pub(in crate::bind) fn remove_debug_flags(args: &[String]) -> Vec<String> {
    match args.windows(DEBUG_FLAGS.len()).position(|window| window == DEBUG_FLAGS) {
        Some(index) => [&args[..index], &args[index + DEBUG_FLAGS.len()..]].concat(),
        None => args.to_vec(),
    }
}

/// Whether the host pass runs in the same clang as the device passes.
pub(super) fn uses_offload_clang(context: Context<'_>) -> bool {
    match context.variant.language.get_kind() {
        Some(Kind::Cuda) => context.config.cuda.get_clang().is_some(),
        kind => kind.is_some(),
    }
}

pub(super) fn find_host_family(context: Context<'_>) -> CompilerFamily {
    if context.config.package.is_for_msvc() {
        return CompilerFamily::Msvc;
    }
    if uses_offload_clang(context) {
        return CompilerFamily::Clang;
    }
    // clang also accepts the flags for gcc.
    find_host_compiler(context).map_or(CompilerFamily::Gcc, |compiler| compiler.family)
}

/// Whether cargo's profile, the environment or build.rs sets a debug flag for gcc.
fn has_user_debug_flag(context: Context<'_>, settings: &Settings) -> bool {
    let cc_flags = find_host_compiler(context).map(|compiler| compiler.flags).unwrap_or_default();
    let mut flags = cc_flags.iter().chain(&settings.flags).chain(&settings.host_flags);
    flags.any(|flag| flag.starts_with("-g"))
}

/// Returns `None` if nvcc's flags select the compiler, or after an error, which the driver reports.
fn find_host_compiler(context: Context<'_>) -> Option<HostCompiler> {
    let machine = context.get_machine();
    let language = context.variant.language;
    if language.get_kind().is_none() {
        return machine.find_host_compiler(language).ok();
    }
    let program = context.toolchains.nvcc.as_ref()?.host_compiler.as_ref()?;
    machine.find_offload_host_compiler(program, language).ok()
}
